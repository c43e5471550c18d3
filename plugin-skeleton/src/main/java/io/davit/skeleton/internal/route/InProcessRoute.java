package io.davit.skeleton.internal.route;

import io.davit.core.PluginStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Retry;
import io.davit.core.internal.discovery.EndpointRegistry;
import io.davit.core.internal.discovery.PluginConnection;
import io.grpc.ManagedChannel;
import io.grpc.Server;
import io.grpc.inprocess.AnonymousInProcessSocketAddress;
import io.grpc.inprocess.InProcessChannelBuilder;
import io.grpc.inprocess.InProcessServerBuilder;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Registration with a host in the same process. It goes through gRPC's in-process transport, so the
 * host treats the plugin as any other, with the same deadlines and checks.
 */
public final class InProcessRoute implements Route {
  private static final Logger log = LoggerFactory.getLogger(InProcessRoute.class);

  private final ComponentRuntime runtime;
  private final RoutedPlugin service;
  private final EndpointRegistry<?> host;
  private final AnonymousInProcessSocketAddress address = new AnonymousInProcessSocketAddress();
  private final Server server;
  private final Retry retry;
  private @Nullable PluginConnection connection;
  private boolean registered;
  private boolean closed;

  public InProcessRoute(ComponentRuntime runtime, RoutedPlugin service, EndpointRegistry<?> host) {
    this.runtime = runtime;
    this.service = service;
    this.host = host;
    retry =
        new Retry(
            runtime.loop(),
            log,
            "the registration of " + service.name(),
            Duration.ofMillis(100),
            Duration.ofSeconds(30));
    server =
        InProcessServerBuilder.forAddress(address)
            .directExecutor()
            .scheduledExecutorService(runtime.transport().timers())
            .addServices(service.services())
            .build();
  }

  @Override
  public void start(Runnable onCrash) {
    try {
      server.start();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    connect();
  }

  private void connect() {
    ManagedChannel channel =
        InProcessChannelBuilder.forAddress(address)
            .directExecutor()
            .scheduledExecutorService(runtime.transport().timers())
            .idleTimeout(365, TimeUnit.DAYS)
            .build();
    // The agent's author chose this instance, so no socket of the same name displaces it.
    PluginConnection made =
        new PluginConnection(service.registeredName(), Optional.empty(), Instant.MAX, channel);
    connection = made;

    made.onClose(reason -> {
      registered = false;
      if (!closed) {
        retry.failed("cannot host " + service.name() + ": " + reason, this::connect);
      }
    });
    runtime
        .loop()
        .then(
            host.accept(made),
            (_, error) -> {
              if (!made.isClosed()) {
                registered = true;
                retry.established();
              }
            });
  }

  @Override
  public CompletableFuture<?> close() {
    closed = true;
    retry.cancel();
    if (connection != null) {
      connection.close("the plugin is stopping");
    }
    server.shutdownNow();
    return CompletableFuture.completedFuture(true);
  }

  @Override
  public PluginStatus status() {
    return new PluginStatus(
        service.type(),
        service.registeredName(),
        Optional.empty(),
        registered,
        registered ? List.of() : List.of(retry.problem().orElse("registering")));
  }
}

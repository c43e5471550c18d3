package io.davit.resource.internal;

import io.davit.core.ComponentHealth;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.discovery.EndpointRegistry;
import io.davit.core.internal.discovery.PluginConnection;
import io.davit.core.internal.discovery.PluginType;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.grpc.Sockets;
import io.davit.core.internal.grpc.UnixServer;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.text.Errors;
import io.davit.proto.qrm.Empty;
import io.davit.proto.qrm.RegisterRequest;
import io.davit.proto.qrm.RegistrationGrpc;
import io.davit.proto.qrm.ResourcePluginOptions;
import io.davit.resource.internal.admission.PluginClient;
import io.grpc.ServerServiceDefinition;
import io.grpc.Status;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Serves the Register call of plugins that do not wait to be discovered. It touches no file but its
 * own socket, which it re-creates if lost. Confined to the loop.
 */
final class LegacyRegistration {
  private static final Logger log = LoggerFactory.getLogger(LegacyRegistration.class);
  private static final int MAX_PLUGINS = 1000;

  private record Registered(PluginConnection connection, ResourcePluginOptions options) {}

  private final ComponentRuntime runtime;
  private final Path socket;
  private final Path dir;
  private final EndpointRegistry<PluginClient> registry;
  private final Map<List<String>, Registered> registered = new HashMap<>();
  private final FailureState outage = new FailureState(log, "the legacy Register socket");
  private final Cancellable watch;
  private CompletableFuture<Optional<UnixServer>> server =
      CompletableFuture.completedFuture(Optional.empty());
  private boolean tried;
  private boolean closed;

  LegacyRegistration(
      ComponentRuntime runtime, Path socket, EndpointRegistry<PluginClient> registry) {
    this.runtime = runtime;
    this.socket = socket;
    this.dir = Objects.requireNonNull(socket.getParent());
    this.registry = registry;
    // After a failure only the timer tries again: trying makes files, which would wake this watch.
    this.watch = runtime.watcher().watch(dir, () -> serve(false));
  }

  /** Serves unless it does already. */
  void serve(boolean afterFailure) {
    if (closed || !server.isDone() || (!afterFailure && outage.problem().isPresent())) {
      return;
    }
    Optional<UnixServer> old = server.join();
    if (old.filter(open -> open.ownsFile() && !open.crashed()).isPresent()) {
      return;
    }
    server = runtime.loop().blocking(() -> open(old));
    runtime
        .loop()
        .then(
            server,
            (opened, error) -> {
              tried = true;
              serve(false);
            });
  }

  private Optional<UnixServer> open(Optional<UnixServer> old) {
    old.ifPresent(UnixServer::close);
    ServerServiceDefinition service =
        ServerServiceDefinition.builder(RegistrationGrpc.SERVICE_NAME)
            .addMethod(
                RegistrationGrpc.getRegisterMethod(),
                Rpc.async(request ->
                    CompletableFuture.completedFuture(request)
                        .thenComposeAsync(this::register, runtime.loop())
                        .handle((accepted, error) -> verdict(request, error))))
            .build();
    try {
      UnixServer opened = UnixServer.open(runtime.transport(), socket, List.of(service));
      outage.end();
      return Optional.of(opened);
    } catch (IOException e) {
      outage.fail(Errors.describe(e) + "; plugins cannot use the legacy Register call meanwhile");
      return Optional.empty();
    }
  }

  private CompletableFuture<Boolean> register(RegisterRequest request) {
    if (!request.getVersion().equals(PluginType.VERSION)) {
      throw new IllegalArgumentException(
          "it speaks %s, and this agent speaks %s"
              .formatted(Errors.quote(request.getVersion()), PluginType.VERSION));
    }
    String name = request.getEndpoint();
    if (name.contains("/") || name.contains("\0") || Files.isSymbolicLink(dir.resolve(name))) {
      throw new IllegalArgumentException(
          "its endpoint " + Errors.quote(name) + " is not the name of a file in " + dir);
    }
    Path endpoint = dir.resolve(name);
    Sockets.Identity identity =
        Sockets.identify(endpoint)
            .filter(found -> !endpoint.equals(socket))
            .orElseThrow(() ->
                new IllegalArgumentException(
                    "its endpoint " + Errors.quote(name) + " is no plugin's socket in " + dir));
    List<String> key = List.of(name, request.getResourceName());
    if (registered.size() >= MAX_PLUGINS && !registered.containsKey(key)) {
      throw new IllegalStateException("the limit is " + MAX_PLUGINS + " plugins");
    }
    PluginConnection connection =
        new PluginConnection(
            request.getResourceName(),
            Optional.of(endpoint),
            identity.boundAt(),
            runtime.transport().dial(endpoint));
    Registered entry = new Registered(connection, request.getOptions());
    Registered previous = registered.put(key, entry);
    connection.onClose(reason -> registered.remove(key, entry));
    CompletableFuture<?> accepted = registry.accept(connection);
    // Not sooner, or the resource would be without a plugin in between.
    runtime
        .loop()
        .then(
            accepted,
            (done, error) -> {
              if (previous != null) {
                previous.connection().close("it registered again");
              }
            });
    return accepted.thenApply(done -> true);
  }

  private Empty verdict(RegisterRequest request, @Nullable Throwable error) {
    if (error == null) {
      return Empty.getDefaultInstance();
    }
    String problem =
        "refused the plugin "
            + Errors.quote(request.getResourceName())
            + ": "
            + Errors.describe(error);
    log.warn(problem);
    runtime.metrics().count("plugin_registration_refused");
    throw Status.FAILED_PRECONDITION.withDescription(problem).asRuntimeException();
  }

  /** The options from the connection's Register call, if it came by one. */
  Optional<ResourcePluginOptions> options(PluginConnection connection) {
    return registered.values().stream()
        .filter(entry -> entry.connection().equals(connection))
        .map(Registered::options)
        .findAny();
  }

  ComponentHealth health() {
    return tried
        ? outage.problem().map(ComponentHealth::degraded).orElse(ComponentHealth.OK)
        : ComponentHealth.notReady(socket + " is not served yet");
  }

  /** The future completes when the socket is gone. */
  CompletableFuture<?> close() {
    closed = true;
    watch.cancel();
    return server.thenAcceptAsync(
        open -> open.ifPresent(UnixServer::close), runtime.loop().workers());
  }
}

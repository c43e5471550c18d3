package io.davit.skeleton.internal.route;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.Settings;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.grpc.UnixServer;
import io.davit.proto.qrm.Empty;
import io.davit.proto.qrm.RegisterRequest;
import io.davit.proto.qrm.RegistrationGrpc;
import io.davit.skeleton.internal.PluginService;
import io.davit.skeleton.internal.PluginTimings;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.Sandbox;
import io.grpc.ManagedChannel;
import io.grpc.ServerServiceDefinition;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** The route to a QRM host. The device plugins' tests cover the route to the device manager. */
@ExtendWith(DavitExtension.class)
class DirectRouteTest {
  private final List<String> registered = new CopyOnWriteArrayList<>();
  private final AtomicReference<ManagedChannel> held = new AtomicReference<>();
  private Sandbox sandbox;
  private ComponentRuntime runtime;

  /** A host that connects to the newest instance, and drops the one before. */
  @BeforeEach
  void startHost(Sandbox sandbox) throws IOException {
    this.sandbox = sandbox;
    Settings settings = new Settings();
    settings.scheduler = sandbox.clock();
    runtime = sandbox.closeAfter(ComponentRuntime.standalone("test", settings));
    sandbox.closeAfter(() -> hold(null));
    ServerServiceDefinition host =
        ServerServiceDefinition.builder(RegistrationGrpc.SERVICE_NAME)
            .addMethod(RegistrationGrpc.getRegisterMethod(), Rpc.async(this::dialBack))
            .build();
    sandbox.closeAfter(
        UnixServer.open(runtime.transport(), sandbox.dir().resolve("kubelet.sock"), List.of(host)));
  }

  private CompletableFuture<Empty> dialBack(RegisterRequest request) {
    ManagedChannel channel = runtime.transport().dial(sandbox.dir().resolve(request.getEndpoint()));
    // Any answer, UNIMPLEMENTED too, shows that the connection is up.
    return Rpc.call(channel, RegistrationGrpc.getRegisterMethod(), request, Duration.ofMinutes(1))
        .exceptionally(error -> {
          hold(channel);
          registered.add(request.getResourceName());
          return Empty.getDefaultInstance();
        });
  }

  private void hold(ManagedChannel channel) {
    Optional.ofNullable(held.getAndSet(channel)).ifPresent(ManagedChannel::shutdownNow);
  }

  private Route start(String instance) {
    PluginService service =
        new PluginService(runtime, "ResourcePlugin", () -> "cpu", PluginTimings.DEFAULT) {
          @Override
          public List<ServerServiceDefinition> services() {
            return List.of();
          }
        };
    Route route =
        new DirectRoute(
            runtime,
            service,
            sandbox.dir(),
            DirectRoute.Hold.WHILE_CONNECTED,
            (host, endpoint, timeout) ->
                Rpc.call(
                    host,
                    RegistrationGrpc.getRegisterMethod(),
                    RegisterRequest.newBuilder()
                        .setEndpoint(endpoint)
                        .setResourceName(instance)
                        .build(),
                    timeout));
    runtime.loop().run(() -> route.start(() -> {}));
    sandbox.closeAfter(() -> runtime.loop().call(route::close).join());
    return route;
  }

  private void advanceUntil(Callable<Boolean> condition) {
    await()
        .atMost(Duration.ofMinutes(1))
        .pollInterval(Duration.ofMillis(5))
        .until(() -> {
          sandbox.clock().advance(Duration.ofMillis(20));
          return condition.call();
        });
  }

  @Test
  void registersAgainWhenDroppedButYieldsToANewerInstance() {
    Route older = start("older");
    advanceUntil(() -> runtime.loop().call(older::status).registered());
    hold(null);
    advanceUntil(() -> registered.size() == 2 && runtime.loop().call(older::status).registered());

    Route newer = start("newer");
    advanceUntil(() -> runtime.loop().call(newer::status).registered());
    long since = runtime.loop().nanoTime();
    advanceUntil(() -> runtime.loop().nanoTime() - since > Duration.ofSeconds(1).toNanos());
    assertThat(registered).containsExactly("older", "older", "newer");

    runtime.loop().call(newer::close).join();
    advanceUntil(() -> registered.size() == 4);
    assertThat(registered).endsWith("older");
  }

  @Test
  void aDeprecationFileSkipsTheCall() throws IOException {
    Path marker = Files.createFile(sandbox.dir().resolve("DEPRECATION"));
    Route route = start("only");
    advanceUntil(() -> runtime.loop().call(route::status).socket().isPresent());
    assertThat(runtime.loop().call(route::status).problems())
        .singleElement()
        .asString()
        .contains("DEPRECATION");
    assertThat(registered).isEmpty();
    Files.delete(marker);
    advanceUntil(() -> runtime.loop().call(route::status).registered());
  }
}

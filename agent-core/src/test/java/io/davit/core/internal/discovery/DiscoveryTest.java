package io.davit.core.internal.discovery;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import io.davit.core.PluginStatus;
import io.davit.core.internal.RawPlugin;
import io.davit.core.internal.WithRuntime;
import io.davit.core.internal.grpc.UnixServer;
import io.davit.proto.registration.PluginInfo;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;

public class DiscoveryTest extends WithRuntime
    implements EndpointRegistry.Handler<PluginConnection> {
  private final List<String> events = new CopyOnWriteArrayList<>();
  private EndpointRegistry<PluginConnection> registry;

  @Override
  public CompletableFuture<PluginConnection> open(PluginConnection connection) {
    if (connection.name().equals("unwelcome")) {
      throw new IllegalStateException("its token is wrong");
    }
    return CompletableFuture.completedFuture(connection);
  }

  @Override
  public void activated(String name, PluginConnection connection) {
    events.add("+" + dir.relativize(connection.socket().orElseThrow()));
  }

  @Override
  public void deactivated(String name, PluginConnection connection) {
    events.add("-" + dir.relativize(connection.socket().orElseThrow()));
  }

  @Override
  public void expired(String name) {
    events.add("expired " + name);
  }

  private void host(Duration grace) {
    registry = new EndpointRegistry<>(runtime.loop(), PluginType.REPORTER, grace, this);
    runtime.loop().run(() -> registry.discover(runtime.discovery()));
    keep(() -> runtime.loop().run(registry::close));
  }

  private void awaitEvents(String... expected) {
    eventually().untilAsserted(() -> assertThat(events).containsExactly(expected));
  }

  @Test
  void findsAPluginAmongStaleHungHiddenAndOtherFiles() throws Exception {
    leaveStaleSocket(dir.resolve("stale.sock"));
    Files.writeString(dir.resolve("notes.txt"), "x");
    serve("hung.sock", new RawPlugin());
    serve(".hidden.sock", RawPlugin.named("hidden"));
    keep(UnixServer.open(runtime.transport(), dir.resolve("kubelet.sock"), List.of()));
    host(Duration.ofHours(1));
    RawPlugin good = RawPlugin.named("good");
    serve("a/b/good.sock", good);

    awaitEvents("+a/b/good.sock");
    eventually().until(() -> !good.verdicts.isEmpty());
    assertThat(good.verdicts.get(0).getPluginRegistered()).isTrue();
    assertThat(runtime.loop().call(runtime::unclaimedSockets))
        .singleElement()
        .satisfies(stale -> assertThat(stale.problems()).containsExactly("nobody listens on it"));
  }

  @Test
  void tellsARefusedPluginWhy() throws Exception {
    host(Duration.ofHours(1));
    Map<PluginInfo, String> reasons =
        Map.of(
            RawPlugin.info("old").clearSupportedVersions().addSupportedVersions("v0").build(),
                "it speaks \"v0\", and this agent speaks v1alpha1",
            RawPlugin.info("far").setEndpoint(dir + "/../x.sock").build(), "is outside " + dir,
            RawPlugin.info("two\nlines").build(), "\"two\\x0alines\" must be",
            RawPlugin.info("unwelcome").build(), "its token is wrong");
    int n = 0;
    for (var reason : reasons.entrySet()) {
      RawPlugin plugin = RawPlugin.of(reason.getKey());
      serve(n++ + ".sock", plugin);
      eventually().until(() -> !plugin.verdicts.isEmpty());
      assertThat(plugin.verdicts.get(0).getError()).contains(reason.getValue());
    }
    assertThat(events).isEmpty();
    assertThat(runtime.loop().call(registry::plugins))
        .hasSize(4)
        .noneMatch(PluginStatus::registered);
  }

  @Test
  void givesNoVerdictOnAKindThatItDoesNotHost() throws Exception {
    host(Duration.ofHours(1));
    RawPlugin other = RawPlugin.of(RawPlugin.info("e").setType(PluginType.EVICTION).build());
    UnixServer server = serve("other.sock", other);

    eventually()
        .untilAsserted(() ->
            assertThat(runtime.loop().call(runtime::unclaimedSockets))
                .flatMap(PluginStatus::problems)
                .containsExactly("this agent hosts no plugins of type \"EvictionPlugin\""));
    eventually().until(() -> server.connections() == 0);
    assertThat(other.verdicts).isEmpty();
  }

  @Test
  void aHostThatHasClosedRefusesNobody() throws Exception {
    var other =
        new EndpointRegistry<>(runtime.loop(), PluginType.EVICTION, Duration.ofHours(1), this);
    runtime.loop().run(() -> other.discover(runtime.discovery()));
    host(Duration.ofHours(1));
    runtime.loop().run(other::close);
    RawPlugin late = new RawPlugin();
    UnixServer server = serve("late.sock", late);
    eventually().until(() -> late.info.getNumberOfDependents() > 0);

    late.info.complete(RawPlugin.info("late").setType(PluginType.EVICTION).build());
    eventually().until(() -> server.connections() == 0);
    assertThat(late.verdicts).isEmpty();
    serve("p.sock", RawPlugin.named("p"));
    awaitEvents("+p.sock");
  }

  @Test
  void dialsTheEndpointThatAPluginNames() throws Exception {
    host(Duration.ofHours(1));
    Path service = serve(".service.sock", RawPlugin.named("the service")).socket();
    serve("p.sock", RawPlugin.of(RawPlugin.info("p").setEndpoint(service.toString()).build()));
    awaitEvents("+p.sock");
    assertThat(
            RawPlugin.ask(runtime.loop().call(() -> registry.get("p")).orElseThrow().channel())
                .get()
                .getName())
        .isEqualTo("the service");
  }

  @Test
  void anOldInstanceLeavingKeepsItsSuccessorAndASuccessorLeavingBringsBackTheOld()
      throws Exception {
    host(Duration.ofHours(1));
    UnixServer first = serve("1.sock", RawPlugin.named("p"));
    awaitEvents("+1.sock");
    serve("2.sock", RawPlugin.named("p"));
    awaitEvents("+1.sock", "-1.sock", "+2.sock");
    first.close();
    eventually().until(() -> runtime.loop().call(registry::plugins).size() == 1);
    UnixServer third = serve("3.sock", RawPlugin.named("p"));
    awaitEvents("+1.sock", "-1.sock", "+2.sock", "-2.sock", "+3.sock");
    third.abort();
    awaitEvents("+1.sock", "-1.sock", "+2.sock", "-2.sock", "+3.sock", "-3.sock", "+2.sock");
  }

  @Test
  void reconnectsWhileTheSocketStaysAndFollowsANewSocketAtTheOldPath() throws Exception {
    host(Duration.ofHours(1));
    UnixServer server = serve("p.sock", RawPlugin.named("p"));
    awaitEvents("+p.sock");
    runtime.loop().run(() -> registry.get("p").orElseThrow().close("its stream broke"));
    awaitEvents("+p.sock", "-p.sock", "+p.sock");
    server.abort();
    serve("p.sock", RawPlugin.named("q"));
    eventually()
        .until(() -> runtime.loop().call(() -> registry.active().keySet()).equals(Set.of("q")));
    assertThat(runtime.loop().call(registry::names)).containsExactly("p", "q");
  }

  @Test
  void forgetsAStoppedOrRestoredNameAfterTheGracePeriod() throws Exception {
    host(Duration.ofMillis(50));
    runtime.loop().run(() -> registry.restore("restored"));
    awaitEvents("expired restored");
    UnixServer server = serve("p.sock", RawPlugin.named("p"));
    awaitEvents("expired restored", "+p.sock");
    server.close();
    awaitEvents("expired restored", "+p.sock", "-p.sock", "expired p");
    assertThat(runtime.loop().call(registry::names)).isEmpty();
  }

  @Test
  void ignoresSocketsPastItsLimitsAndSaysSo() throws Exception {
    for (int i = 0; i <= Discovery.MAX_SOCKETS; i++) {
      leaveStaleSocket(dir.resolve(i + ".sock"));
    }
    host(Duration.ofHours(1));
    eventually()
        .until(() ->
            runtime
                .loop()
                .call(runtime::health)
                .problems()
                .toString()
                .contains("the limit is 1000 sockets"));
    assertThat(runtime.loop().call(runtime::unclaimedSockets)).hasSize(Discovery.MAX_SOCKETS);
  }

  @Test
  void staleSocketsAtTheLimitGiveWayToALivePlugin() throws Exception {
    for (int i = 0; i < Discovery.MAX_SOCKETS; i++) {
      leaveStaleSocket(dir.resolve(i + ".sock"));
    }
    host(Duration.ofHours(1));
    eventually()
        .until(
            () -> runtime.loop().call(runtime::unclaimedSockets).size() == Discovery.MAX_SOCKETS);
    serve("p.sock", RawPlugin.named("p"));
    awaitEvents("+p.sock");
    assertThat(runtime.loop().call(runtime::health).ready()).isTrue();
  }

  @Test
  void aDirectoryThatCannotBeListedKeepsItsPluginsAndIsTriedAgain() throws Exception {
    host(Duration.ofHours(1));
    serve("p.sock", RawPlugin.named("p"));
    awaitEvents("+p.sock");
    Path hidden = serve(".q.sock", RawPlugin.named("q")).socket();
    Files.setPosixFilePermissions(dir, PosixFilePermissions.fromString("-wx------"));
    try {
      assumeFalse(Files.isReadable(dir), "root can list any directory");
      Files.createLink(dir.resolve("q.sock"), hidden);
      eventually()
          .until(() ->
              runtime.loop().call(runtime::health).problems().toString().contains("cannot list"));
      assertThat(runtime.loop().call(runtime::health).ready()).isFalse();
      assertThat(events).containsExactly("+p.sock");
    } finally {
      Files.setPosixFilePermissions(dir, PosixFilePermissions.fromString("rwx------"));
    }
    awaitEvents("+p.sock", "+q.sock");
  }

  @Test
  void warnsOnceOfAPluginThatIsRefusedOnEachNewSocket() throws Exception {
    List<String> logged = captureLog();
    host(Duration.ofHours(1));
    for (int i = 0; i < 3; i++) {
      RawPlugin plugin = RawPlugin.named("unwelcome");
      UnixServer server = serve(i + ".sock", plugin);
      eventually().until(() -> !plugin.verdicts.isEmpty());
      server.close();
    }
    assertThat(logged).singleElement().asString().contains("its token is wrong");
  }

  @Test
  void doesNotLogEachReconnectionOfAPluginThatKeepsBreaking() throws Exception {
    List<String> logged = captureLog();
    host(Duration.ofHours(1));
    serve("p.sock", RawPlugin.named("p"));
    for (int i = 0; i < 5; i++) {
      eventually().until(() -> runtime.loop().call(() -> registry.get("p")).isPresent());
      runtime.loop().run(() -> registry.get("p").orElseThrow().close("its stream broke"));
    }
    assertThat(logged).hasSize(4).last().asString().contains("p keeps stopping: its stream broke");
  }
}

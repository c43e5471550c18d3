package io.davit.nri;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.ComponentHealth;
import io.davit.proto.nri.Container;
import io.davit.proto.nri.Mount;
import io.davit.proto.nri.PodSandbox;
import io.davit.skeleton.CpuSet;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeRuntime;
import io.davit.testkit.Sandbox;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

@ExtendWith(DavitExtension.class)
class NriPluginManagerTest {
  private static final Duration PATIENCE = Duration.ofMinutes(1);

  private Sandbox sandbox;
  private FakeRuntime runtime;
  private PodSandbox pod;

  @BeforeEach
  void startRuntime(Sandbox sandbox) {
    this.sandbox = sandbox;
    runtime = sandbox.closeAfter(FakeRuntime.start(sandbox.dir().resolve("nri")));
    pod = runtime.runPod("uid", "default", "web");
  }

  @Test
  void adjustsAContainerAndMovesAnotherFirst() {
    String other = runtime.run(pod, "other").getId();
    connect(
        new Creating(
            "pin",
            container ->
                Adjustment.empty()
                    .withEnv("A", "b")
                    .withAnnotation("c", "d")
                    .withMount(Path.of("/host"), Path.of("/in"))
                    .withCdiDevice("example.com/gpu=0")
                    .withResources(cpus("2-3").withMemoryLimit(1 << 20))
                    .withUpdate(other, cpus("0-1"))));

    Container created = runtime.createContainer(pod, "main");

    assertThat(created.getEnvList()).containsExactly("A=b");
    assertThat(created.getAnnotationsMap()).containsEntry("c", "d");
    assertThat(created.getMountsList()).extracting(Mount::getDestination).containsExactly("/in");
    assertThat(created.getCDIDevices(0).getName()).isEqualTo("example.com/gpu=0");
    assertThat(cpusOf(created)).isEqualTo("2-3");
    assertThat(cpusOf(runtime.container(other))).isEqualTo("0-1");
  }

  @Test
  void anUpdateOfTheNewContainerBecomesPartOfItsAdjustment() {
    connect(new Creating("pin", made -> Adjustment.empty().withUpdate(made.getId(), cpus("1"))));

    assertThat(cpusOf(runtime.createContainer(pod, "main"))).isEqualTo("1");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void deliversEveryEventInEitherForm(boolean older) {
    if (older) {
      runtime.withOlderNri();
    }
    Recording plugin = new Recording();
    connect(plugin);

    PodSandbox second = runtime.runPod("uid2", "default", "db");
    runtime.updateContainer(runtime.run(second, "main").getId(), cpus("1").toProto());
    runtime.removePod(second);

    assertThat(plugin.calls)
        .containsExactly(
            "synchronize 1 0",
            "runPodSandbox db",
            "createContainer db/main",
            "postCreateContainer db/main",
            "startContainer db/main",
            "postStartContainer db/main",
            "updateContainer db/main",
            "postUpdateContainer db/main",
            "stopContainer db/main",
            "stopPodSandbox db",
            "removeContainer db/main",
            "removePodSandbox db");
  }

  @Test
  void aRefusalFailsTheContainerAndLeavesNoMark() {
    NriPluginManager manager =
        connect(
            new Creating(
                "picky",
                container -> {
                  throw new RefusedException("no room");
                }));

    assertThatThrownBy(() -> runtime.createContainer(pod, "main"))
        .hasMessage("picky refuses: no room");
    assertThat(manager.health()).isEqualTo(ComponentHealth.OK);
  }

  @Test
  void aThrowFailsTheContainerAndShowsInHealthUntilACallWorks() {
    NriPluginManager manager =
        connect(
            new Creating(
                "buggy",
                container -> {
                  if (container.getName().equals("bad")) {
                    throw new TimeoutException("the database is slow");
                  }
                  return container.getName().equals("null") ? null : Adjustment.empty();
                }));

    assertThatThrownBy(() -> runtime.createContainer(pod, "null")).hasMessageContaining("null");
    assertThatThrownBy(() -> runtime.createContainer(pod, "bad"))
        .hasMessage("buggy failed: the database is slow");
    assertThat(manager.health().problems()).singleElement().asString().contains("database");
    runtime.createContainer(pod, "good");
    assertThat(manager.health()).isEqualTo(ComponentHealth.OK);
  }

  @Test
  void aThrowFromAStopDoesNotKeepTheEventFromLaterPlugins() {
    Recording later = new Recording();
    connect(later);
    connect(
        new Creating("first", container -> Adjustment.empty()) {
          @Override
          public int index() {
            return 1;
          }

          @Override
          public Map<String, Resources> stopContainer(PodSandbox pod, Container container) {
            throw new AssertionError("broken");
          }
        });

    runtime.stopContainer(runtime.run(pod, "main").getId());

    assertThat(runtime.plugins()).containsExactly("first", "recording");
    assertThat(later.calls).contains("stopContainer web/main");
  }

  /** The first is the plugin's own time-out, the second the share of the runtime's. */
  @ParameterizedTest
  @ValueSource(ints = {1, 600})
  void answersInTimeForAPluginThatHangs(int callTimeoutSeconds) throws Exception {
    runtime.requestTimeout(Duration.ofSeconds(80));
    CountDownLatch entered = new CountDownLatch(1);
    Semaphore release = new Semaphore(0);
    NriPlugin plugin =
        new Creating(
            "slow",
            container -> {
              if (container.getName().equals("hangs")) {
                entered.countDown();
                release.acquireUninterruptibly();
              }
              return Adjustment.empty().withEnv("A", "b");
            });
    NriPluginManager manager =
        sandbox.start(
            builder(plugin)
                .scheduler(sandbox.clock())
                .callTimeout(Duration.ofSeconds(callTimeoutSeconds))
                .build());
    runtime.awaitPlugin("slow");

    var creating = CompletableFuture.supplyAsync(() -> runtime.createContainer(pod, "hangs"));
    entered.await();
    var _ = manager.health(); // the loop has set its timers
    sandbox.clock().advance(Duration.ofSeconds(Math.min(callTimeoutSeconds, 70)));

    assertThat(creating.get().getEnvList()).isEmpty();
    assertThat(runtime.plugins()).containsExactly("slow");
    assertThat(manager.health().problems())
        .anyMatch(text -> text.contains("reateContainer of slow"));
    if (callTimeoutSeconds > 1) {
      release.release();
    }
    assertThat(runtime.createContainer(pod, "next").getEnvList()).containsExactly("A=b");
    release.release();
  }

  @Test
  void waitsForTheSocketWithoutCreatingItsDirectory() throws Exception {
    Path dir = sandbox.dir().resolve("later");
    NriPluginManager manager =
        sandbox.start(NriPluginManager.builder().add(new Recording()).pluginDir(dir).build());
    await()
        .atMost(PATIENCE)
        .until(() -> manager.health().problems().toString().contains("waiting for the runtime"));
    assertThat(dir).doesNotExist();
    assertThat(manager.health().ready()).isFalse();

    sandbox.closeAfter(FakeRuntime.start(dir)).awaitPlugin("recording");
    manager.awaitReady(PATIENCE);
  }

  @Test
  void putsRightWhatStartedWhileTheRuntimeWasAway() {
    Recording plugin = new Recording();
    connect(plugin);
    runtime.stop();
    String id = runtime.run(pod, "main").getId();
    plugin.wanted = Map.of(id, cpus("3"));

    runtime.start();
    runtime.awaitPlugin("recording");

    assertThat(cpusOf(runtime.container(id))).isEqualTo("3");
  }

  @Test
  void connectsAgainAfterAFailedSynchronisation() {
    AtomicInteger tries = new AtomicInteger();
    connect(
        new Creating("shaky", container -> Adjustment.empty()) {
          @Override
          public Map<String, Resources> synchronize(List<PodSandbox> pods, List<Container> all)
              throws IOException {
            if (tries.incrementAndGet() == 1) {
              throw new IOException("not yet");
            }
            return Map.of();
          }
        });

    assertThat(tries).hasValue(2);
  }

  @Test
  void synchronisesInChunksAndAnswersAtLength() {
    Container big = Container.newBuilder().addEnv("A=" + "x".repeat(20_000)).build();
    Recording plugin = new Recording();
    Map<String, Resources> wanted = new HashMap<>();
    for (int i = 0; i < 500; i++) {
      wanted.put(runtime.createContainer(pod, big).getId(), cpus("1"));
    }
    plugin.wanted = wanted;

    connect(plugin);

    assertThat(plugin.calls).containsExactly("synchronize 1 500");
    assertThat(runtime.containers()).allMatch(container -> cpusOf(container).equals("1"));
  }

  @Test
  void anAnswerPastTheLimitFailsOnlyItsContainer() {
    connect(new Creating("wordy", made -> Adjustment.empty().withEnv("A", "x".repeat(5 << 20))));

    assertThatThrownBy(() -> runtime.createContainer(pod, "main"))
        .hasMessageContaining("oversized message");
    assertThat(runtime.plugins()).containsExactly("wordy");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void updatesRunningContainersWhenThePluginHasChanged(boolean older) {
    if (older) {
      runtime.withOlderNri();
    }
    Recording plugin = new Recording();
    connect(plugin);
    String id = runtime.run(pod, "main").getId();

    for (String cpus : List.of("1", "2")) {
      plugin.wanted = Map.of(id, cpus(cpus));
      plugin.context.changed();
      runtime.awaitContainer(id, container -> cpusOf(container).equals(cpus));
    }

    assertThat(plugin.calls).filteredOn(call -> call.startsWith("synchronize")).hasSize(1);
    await().atMost(PATIENCE).until(() -> runtime.plugins().equals(List.of("recording")));
  }

  @Test
  void ofTwoInstancesOneActsAndBothAreReady() throws Exception {
    NriPluginManager old =
        connect(new Creating("env", made -> Adjustment.empty().withEnv("A", "1")));
    NriPluginManager fresh =
        sandbox.start(
            builder(new Creating("env", made -> Adjustment.empty().withEnv("A", "2"))).build());
    fresh.awaitReady(PATIENCE);

    assertThat(fresh.health().problems()).singleElement().asString().contains("standing by");
    assertThat(runtime.createContainer(pod, "a").getEnvList()).containsExactly("A=1");

    old.close();
    await().atMost(PATIENCE).until(() -> fresh.plugins().get(0).registered());
    assertThat(runtime.createContainer(pod, "b").getEnvList()).containsExactly("A=2");
  }

  @ParameterizedTest
  @CsvSource({
    "00000001 7fffffff, oversized frame",
    "00000009 00000000, NRI has no connection 9",
    "00000001 0000000a 00400001 00000001 0100, oversized message",
    "00000001 0000000b 00000001 00000001 0100 ff, malformed message"
  })
  void aBadFrameEndsTheConnectionWithItsCauseAndThePluginDialsAgain(String hex, String cause) {
    NriPluginManager manager =
        sandbox.start(builder(new Recording()).scheduler(sandbox.clock()).build());
    runtime.awaitPlugin("recording");

    runtime.sendRaw(HexFormat.of().parseHex(hex.replace(" ", "")));

    await().atMost(PATIENCE).until(() -> manager.health().problems().toString().contains(cause));
    assertThat(manager.health().ready()).isFalse();
    sandbox.clock().advance(Duration.ofSeconds(1));
    await().atMost(PATIENCE).until(() -> manager.health().equals(ComponentHealth.OK));
  }

  @Test
  void theBuilderNamesWhatIsWrong() {
    assertThatThrownBy(() -> builder(new Creating("example.com/x", made -> null)))
        .hasMessageContaining("name \"example.com/x\" must be");
    assertThatThrownBy(() -> builder(new Recording()).add(new Recording()))
        .hasMessageContaining("added twice");
    assertThatThrownBy(() -> NriPluginManager.builder().build()).hasMessageContaining("call add");
  }

  private NriPluginManager.Builder builder(NriPlugin plugin) {
    return NriPluginManager.builder().add(plugin).socket(runtime.socket()).callTimeout(PATIENCE);
  }

  @CanIgnoreReturnValue
  private NriPluginManager connect(NriPlugin plugin) {
    NriPluginManager manager = sandbox.start(builder(plugin).build());
    runtime.awaitPlugin(plugin.name());
    return manager;
  }

  private static Resources cpus(String list) {
    return Resources.empty().withCpus(CpuSet.parse(list));
  }

  private static String cpusOf(Container container) {
    return container.getLinux().getResources().getCpu().getCpus();
  }

  private interface Adjuster {
    Adjustment adjust(Container container) throws Exception;
  }

  private static class Creating implements NriPlugin {
    private final String name;
    private final Adjuster adjuster;

    Creating(String name, Adjuster adjuster) {
      this.name = name;
      this.adjuster = adjuster;
    }

    @Override
    public String name() {
      return name;
    }

    @Override
    public Adjustment createContainer(PodSandbox pod, Container container) throws Exception {
      return adjuster.adjust(container);
    }
  }
}

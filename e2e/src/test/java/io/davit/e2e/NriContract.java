package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.davit.nri.Adjustment;
import io.davit.nri.RefusedException;
import io.davit.nri.Resources;
import io.davit.proto.nri.Container;
import io.davit.skeleton.CpuSet;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** What a plugin sees alike of containerd and of the test kit's fake runtime. */
abstract class NriContract {
  @AutoClose final NriRecorder plugin = new NriRecorder(20);

  abstract Path socket();

  /** Runs a pod with one container, and returns why that was not created, or else nothing. */
  abstract String run(String pod);

  abstract void resize(String pod, int millicpus);

  abstract void delete(String pod);

  abstract void restartRuntime();

  abstract List<String> env(String pod);

  abstract String cpus(String pod);

  @BeforeEach
  void connect() throws Exception {
    plugin.connect(socket());
  }

  @Test
  void eventsComeInTheOrderOfAPodsLife() {
    assertThat(run("life")).isEmpty();
    resize("life", 200);
    await().until(() -> plugin.eventsOf("life").contains("postUpdateContainer RUNNING"));
    delete("life");

    // The kubelet removes what has stopped when it gets round to it.
    await().until(() -> plugin.eventsOf("life").contains("stopPodSandbox"));
    assertThat(plugin.eventsOf("life"))
        .filteredOn(event -> !event.startsWith("remove"))
        // If containerd's stop call overtakes its report of the exit, the event names no state.
        .map(event -> event.replace("stopContainer UNKNOWN", "stopContainer STOPPED"))
        .containsExactly(
            "runPodSandbox",
            "createContainer UNKNOWN",
            "postCreateContainer CREATED",
            "startContainer CREATED",
            "postStartContainer RUNNING",
            "updateContainer RUNNING",
            "postUpdateContainer RUNNING",
            "stopContainer STOPPED",
            "stopPodSandbox");
  }

  @Test
  void aRefusedContainerIsStoppedAndRemovedAndTheReasonIsShown() {
    plugin.adjuster =
        (_, _) -> {
          throw new RefusedException("no room");
        };

    assertThat(run("refused")).contains("recorder-20 refuses: no room");
    assertThat(plugin.eventsOf("refused"))
        .startsWith(
            "runPodSandbox",
            "createContainer UNKNOWN",
            "stopContainer UNKNOWN",
            "removeContainer UNKNOWN");
  }

  @Test
  void aLaterPluginSeesAnEarlierOnesChangeAndMustNotSetTheSame() throws Exception {
    plugin.adjuster = (_, _) -> Adjustment.empty().withEnv("A", "early");
    try (NriRecorder later = new NriRecorder(30).connect(socket())) {
      later.adjuster =
          (pod, container) ->
              Adjustment.empty()
                  .withEnv(
                      pod.getName().equals("clash") ? "A" : "B",
                      "saw " + container.getEnvList().contains("A=early"));

      assertThat(run("both")).isEmpty();
      assertThat(env("both")).contains("A=early", "B=saw true");
      assertThat(run("clash")).contains("recorder-20", "recorder-30", "both tried to set");
    }
  }

  @Test
  void updatesHoldFromAnAnswerAChangeAndASynchronisation() {
    assertThat(run("moved")).isEmpty();
    String id = plugin.containers.get("moved").getId();

    plugin.adjuster =
        (_, _) -> Adjustment.empty().withUpdate(id, cpu(0)).withUpdate("gone", cpu(0));
    assertThat(run("mover")).isEmpty();
    await().until(() -> cpus("moved").equals("0"));

    plugin.update(id, cpu(1));
    await().until(() -> cpus("moved").equals("1"));

    plugin.wanted = Map.of(id, cpu(0));
    restartRuntime();
    await().until(() -> cpus("moved").equals("0"));
    assertThat(plugin.synchronisations.getLast()).map(Container::getId).contains(id);
  }

  @Test
  void aPluginThatHangsCostsOneAdjustmentAndStaysConnected() {
    CountDownLatch release = new CountDownLatch(1);
    plugin.adjuster =
        (_, _) -> {
          release.await();
          return Adjustment.empty().withEnv("A", "b");
        };
    // The plugin's other events would each wait their turn, and be late too.
    var _ =
        CompletableFuture.runAsync(() -> {
          await().until(plugin::isLate);
          release.countDown();
        });

    assertThat(run("late")).isEmpty();
    assertThat(run("next")).isEmpty();

    assertThat(env("late")).doesNotContain("A=b");
    assertThat(env("next")).contains("A=b");
    assertThat(plugin.synchronisations).hasSize(1);
  }

  static Resources cpu(int id) {
    return Resources.empty().withCpus(CpuSet.of(id));
  }
}

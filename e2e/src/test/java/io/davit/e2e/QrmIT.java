package io.davit.e2e;

import static io.davit.e2e.QrmPrograms.SHOW_AND_STAY;
import static io.davit.e2e.QrmPrograms.SHOW_CPUS;
import static io.davit.e2e.QrmPrograms.inHostView;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.davit.skeleton.CpuSet;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;

/** The example agent and the cpu-pinning plugin on real containers. Two CPUs are enough. */
class QrmIT {
  @RegisterExtension static final RealNode node = new RealNode();

  private QrmPrograms qrm;
  private Program agent;
  private Program plugin;

  @BeforeAll
  static void installCrds() {
    node.installKatalystCrds();
  }

  @BeforeEach
  void start(@TempDir Path dir) {
    qrm = new QrmPrograms(node, dir);
    plugin = qrm.plugin();
    agent = qrm.agent("best-effort").awaitOutput("registered ResourcePlugin cpu");
  }

  @Test
  void aContainerStartsAloneOnItsCpuAndARefusedOneWaitsForRoom() {
    String showBystander = qrm.runBystander("bystander");
    CpuSet all = qrm.cpus("bystander");
    TestPod owner =
        inHostView(TestPod.named("owner"))
            .limit("cpu", 1)
            .command("sh", "-c", SHOW_CPUS + "; " + showBystander + "; exec sleep 86400")
            .initContainer("init")
            .command("sh", "-c", SHOW_CPUS)
            .sidecar("sidecar")
            .command(SHOW_AND_STAY);
    String uid = node.runPod(owner).at("/metadata/uid").asString();
    List<CpuSet> atStart = qrm.printed("owner", "main", 2);
    CpuSet own = atStart.getFirst();
    CpuSet rest = all.minus(own);
    assertThat(own.size()).isEqualTo(1);
    assertThat(atStart.getLast()).isEqualTo(rest);
    assertThat(qrm.printed("owner", "init", 1)).containsExactly(rest);
    assertThat(qrm.printed("owner", "sidecar", 1)).containsExactly(rest);
    await()
        .untilAsserted(() ->
            assertThat(node.get("kcnr", RealNode.NAME).at("/status/topologyZone").toString())
                .contains(
                    "{\"consumer\":\"default/owner/" + uid + "\",\"requests\":{\"cpu\":\"1\"}}"));

    node.create(TestPod.named("refused").limit("cpu", all.size() - 1).command(SHOW_AND_STAY));
    await()
        .untilAsserted(() ->
            assertThat(node.get("pod", "refused").at("/status/containerStatuses").toString())
                .contains("CreateContainerError", "davit-qrm refuses"));
    await()
        .untilAsserted(() ->
            assertThat(node.kubectl("events", "--for=pod/refused"))
                .containsPattern("AllocationRefused .* plugin cpu refuses: cannot pin"));
    assertThat(plugin.output()).doesNotContain("cannot pin");

    node.deletePod("owner");
    node.awaitPhase("refused", "Running");
    CpuSet next = qrm.printed("refused", "main", 1).getFirst();
    assertThat(next.size()).isEqualTo(all.size() - 1);
    assertThat(qrm.cpus("bystander")).isEqualTo(all.minus(next));
  }

  @Test
  void aResizeMovesContainersAndARestartOfContainerdChangesNothing() {
    node.runPod(TestPod.named("shared"));
    node.runPod(TestPod.named("resized").request("cpu", "500m"));
    CpuSet all = qrm.cpus("shared");
    resize("1");
    CpuSet own = await().until(() -> qrm.cpus("resized"), cpus -> cpus.size() == 1);
    qrm.awaitCpus("shared", all.minus(own));

    node.nodectl("restart", "containerd");
    await().until(() -> agent.output().split("davit-qrm is connected to", -1).length > 2);
    node.runPod(TestPod.named("after").command(SHOW_AND_STAY));
    assertThat(qrm.printed("after", "main", 1)).containsExactly(all.minus(own));
    assertThat(qrm.cpus("resized")).isEqualTo(own);

    resize("200m");
    List.of("resized", "shared", "after").forEach(pod -> qrm.awaitCpus(pod, all));
  }

  @Test
  @AlsoOn134
  void aContainerKeepsItsOwnCpuThroughKillsAndFreesItWhenDeleted() {
    node.runPod(TestPod.named("shared").request("cpu", "100m"));
    CpuSet all = qrm.cpus("shared");
    node.runPod(TestPod.named("first").limit("cpu", 1).command(SHOW_AND_STAY));
    CpuSet own = await().until(() -> qrm.cpus("first"), cpus -> cpus.size() == 1);
    qrm.awaitCpus("shared", all.minus(own));

    plugin.kill();
    agent.kill();
    assertThat(qrm.cpus("first")).isEqualTo(own);

    // With both away the container restarts unpinned. The agent's checkpoint alone pins it again.
    // The end of PID 1 may take the shell with it, so the exit code says nothing.
    node.start(Launch.of("kubectl", "exec", "first", "--", "sh", "-c", "kill 1")).awaitExit();
    qrm.awaitCpus("first", all);
    agent = qrm.agent("best-effort");
    qrm.awaitCpus("first", own);

    node.runPod(TestPod.named("late").request("cpu", "100m").command(SHOW_AND_STAY));
    if (!RealNode.is134()) {
      assertThat(qrm.printed("late", "main", 1)).containsExactly(all.minus(own));
    }
    qrm.plugin();
    agent.awaitOutput("registered ResourcePlugin cpu");
    qrm.awaitCpus("late", all.minus(own));
    assertThat(qrm.cpus("first")).isEqualTo(own);

    node.deletePod("first");
    qrm.awaitCpus("shared", all);
    node.runPod(TestPod.named("next").limit("cpu", 1));
    qrm.awaitCpus("next", own);
  }

  private static void resize(String cpus) {
    node.kubectl(
        "patch",
        "pod/resized",
        "--subresource=resize",
        "--patch=spec: {containers: [{name: main, resources: {requests: {cpu: '%s'}}}]}"
            .formatted(cpus));
  }
}

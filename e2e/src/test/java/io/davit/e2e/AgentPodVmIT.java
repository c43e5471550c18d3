package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The agent as a pod from the shipped manifest, on systemd and cgroup v2. */
class AgentPodVmIT {
  @RegisterExtension static final RealNode node = new RealNode();

  @Test
  void theAgentSeesItsOwnLimitAndPinsAPodForAPluginInAnotherPod() {
    node.installKatalystCrds();
    ExampleImage.importInto(node);
    try (Release agent = Release.manifest(node, "agent");
        Release pinning = Release.chart(node, "pinning", "{kind: qrm, args: [cpu-pinning]}")) {
      agent.awaitReady();
      pinning.awaitReady();

      node.runPod(TestPod.named("pinned-from-a-pod").limit("cpu", 1));

      await()
          .untilAsserted(() ->
              assertThat(node.exec("pinned-from-a-pod", "grep Cpus_allowed_list /proc/1/status"))
                  .containsPattern(":\\s+\\d\\n"));
      agent.assertSeesItsMemoryLimit();
      node.deletePod("pinned-from-a-pod");
    }
    // Later classes share the node, and expect no checkpoints.
    node.run("sh", "-c", "rm -rf /var/lib/davit/*");
  }
}

package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.davit.nri.Adjustment;
import io.davit.nri.Resources;
import io.davit.skeleton.CpuSet;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The settings that need cgroup v2 or a second NUMA node. */
class NriVmIT {
  @RegisterExtension static final RealNode node = new RealNode();

  @Test
  void aContainerStartsWithItsMemoryNodeAndUnifiedSettings() throws Exception {
    Resources resources =
        Resources.empty().withMems(CpuSet.of(1)).withUnified("memory.high", "33554432");
    String script = "cd /sys/fs/cgroup; echo $(cat cpuset.mems memory.high); exec sleep 86400";
    try (NriRecorder plugin = new NriRecorder(20).connect(NriRecorder.SOCKET)) {
      plugin.adjuster = (_, _) -> Adjustment.empty().withResources(resources);

      node.runPod(TestPod.named("nri-unified").command("sh", "-c", script));

      assertThat(await().until(() -> node.logs("nri-unified", "main"), log -> !log.isEmpty()))
          .isEqualTo("1 33554432\n");
    }
  }
}

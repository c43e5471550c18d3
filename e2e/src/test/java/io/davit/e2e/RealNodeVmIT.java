package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The emulated machine is what the other {@code *VmIT} classes take it for. */
class RealNodeVmIT {
  @RegisterExtension static final RealNode node = new RealNode();

  @Test
  void hasTwoNumaNodesAndGivesAPodASystemdScopeOnCgroupV2() {
    assertThat(Path.of("/sys/devices/system/node/node0/cpulist")).hasContent("0-1");
    assertThat(Path.of("/sys/devices/system/node/node1/cpulist")).hasContent("2-3");

    node.runPod(TestPod.named("scoped").limit("memory", "32Mi"));

    assertThat(node.run("sh", "-c", "cat /sys/fs/cgroup/kubepods.slice/*/*/cri-*.scope/memory.max"))
        .contains(Integer.toString(32 << 20));
  }
}

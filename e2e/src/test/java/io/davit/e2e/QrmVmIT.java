package io.davit.e2e;

import static io.davit.e2e.QrmPrograms.SHOW_CPUS;
import static io.davit.e2e.QrmPrograms.inHostView;
import static org.assertj.core.api.Assertions.assertThat;

import io.davit.skeleton.CpuSet;
import java.io.IOException;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;

/** Pinning on cgroup v2 under systemd, with two NUMA nodes of two CPUs each. */
class QrmVmIT {
  @RegisterExtension static final RealNode node = new RealNode();

  @Test
  void aContainerStartsAloneOnTheCpusOfOneNumaNode(@TempDir Path dir) throws IOException {
    QrmPrograms qrm = new QrmPrograms(node, dir);
    qrm.plugin();
    qrm.agent("single-numa-node").awaitOutput("registered ResourcePlugin cpu");
    String showBystander = qrm.runBystander("qrm-bystander");
    node.runPod(
        inHostView(TestPod.named("qrm-owner"))
            .limit("cpu", 2)
            .command("sh", "-c", SHOW_CPUS + "; " + showBystander + "; exec sleep 86400"));

    // The plugin never gives away the first CPU, so only the second node has two to spare.
    CpuSet first = CpuSet.read(Path.of("/sys/devices/system/node/node0/cpulist"));
    CpuSet second = CpuSet.read(Path.of("/sys/devices/system/node/node1/cpulist"));
    assertThat(qrm.printed("qrm-owner", "main", 2)).containsExactly(second, first);

    node.deletePod("qrm-owner");
    qrm.awaitCpus("qrm-bystander", first.union(second));
  }
}

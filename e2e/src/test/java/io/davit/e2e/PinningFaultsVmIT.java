package io.davit.e2e;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** An exclusive CPU stays exclusive under systemd, on cgroup v2 and two NUMA nodes. */
class PinningFaultsVmIT {
  @RegisterExtension static final RealNode node = new RealNode();

  @Test
  void noContainerShowsAnothersCpuThroughARestartOfTheRuntime() throws Exception {
    try (PinningRun run = new PinningRun(node, true)) {
      run.round(true, PinningRun.Part.CONTAINERD);
    }
  }
}

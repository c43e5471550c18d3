package io.davit.e2e;

import static io.davit.e2e.PinningRun.Part.AGENT;
import static io.davit.e2e.PinningRun.Part.CONTAINERD;
import static io.davit.e2e.PinningRun.Part.KUBELET;
import static io.davit.e2e.PinningRun.Part.PLUGIN;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** An exclusive CPU stays exclusive through faults; see docs/reliability.md. */
class PinningFaultsIT {
  @RegisterExtension static final RealNode node = new RealNode();

  @Test
  void whereTheRuntimeRequiresTheAgentNoContainerEverShowsAnothersCpu() throws Exception {
    try (PinningRun run = new PinningRun(node, true)) {
      run.round(true, CONTAINERD, KUBELET);
      run.round(false, PLUGIN);
      run.round(false, AGENT, CONTAINERD);
    }
  }

  @Test
  void elsewhereWhatStartedWithoutTheAgentIsPutRight() throws Exception {
    try (PinningRun run = new PinningRun(node, false)) {
      run.round(false, CONTAINERD);
      run.round(true, AGENT);
    }
  }
}

package io.davit.e2e;

import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;

/** A fault run against the real kubelet and API server, in real time; see docs/reliability.md. */
class RealFaultsIT {
  @RegisterExtension static final RealNode node = new RealNode();

  @Test
  @Timeout(value = 4, unit = TimeUnit.HOURS)
  void everyViewConvergesAndNothingIsLost() throws Exception {
    try (FaultRun run =
        new FaultRun(
            node, Path.of("/run/faults"), new RealCluster(node), 1, Duration.ofMillis(500))) {
      run.strike(16);
    }
  }
}

package io.davit.e2e;

import java.time.Duration;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.extension.RegisterExtension;

/** A fault run against the test kit's kubelet, runtime and API server; see docs/reliability.md. */
class FakeFaultsIT {
  @RegisterExtension static final RealNode node = new RealNode();

  @Test
  @Timeout(value = 4, unit = TimeUnit.HOURS)
  void everyViewConvergesAndNothingIsLost() throws Exception {
    try (FaultRun run = FaultRun.onFakes(node, 10, Duration.ofMillis(100))) {
      run.strike(32);
    }
  }
}

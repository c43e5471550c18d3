package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

/** Evictions by memory use, and what an operator then sees. */
class MemoryPressureIT extends MemoryPressureContract {
  @Override
  void afterEvictions() {
    await()
        .untilAsserted(() ->
            assertThat(node.run("busybox", "wget", "-qO-", ENDPOINT + "/plugins"))
                .contains("nothing can be evicted: it names only default/mp-guarded"));
    assertThat(node.run("busybox", "wget", "-qO-", ENDPOINT + "/metrics"))
        .containsPattern("eviction_observed_value\\{.*memory-pressure.*} 0\\.\\d+");
    assertThat(node.example("inspect", ENDPOINT).awaitSuccess())
        .containsPattern("memory-pressure +hard met +memory +0\\.\\d+ +0\\.001 +default/mp-guarded")
        .containsPattern("default/mp-top +evicted +memory-pressure")
        .containsPattern("default/mp-guarded +failed .*disruption budget");
  }
}

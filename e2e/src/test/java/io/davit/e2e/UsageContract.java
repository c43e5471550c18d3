package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.assertj.core.api.Assertions.withinPercentage;
import static org.awaitility.Awaitility.await;

import io.davit.core.PodView;
import io.davit.core.PodView.ContainerState;
import io.davit.node.Machine;
import io.davit.node.Usage;
import io.davit.testkit.PodBuilder;
import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import tools.jackson.databind.JsonNode;

/** Holds {@link Machine}'s figures to the kubelet's own summary. */
abstract class UsageContract {
  @RegisterExtension static final RealNode node = new RealNode();

  final Machine machine = Machine.local();

  @Test
  void usageAgreesWithTheKubeletsSummary() throws IOException {

    String script = "head -c 8388608 /dev/zero >/dev/shm/kept; sleep 86400";
    JsonNode json =
        node.runPod(
            TestPod.named("measured")
                .limit("cpu", "500m")
                .limit("memory", "64Mi")
                .command("sh", "-c", script));
    PodView pod =
        PodBuilder.pod("measured")
            .uid(json.at("/metadata/uid").asString())
            .container("main", Map.of())
            .containerStatus(
                "main",
                json.at("/status/containerStatuses/0/containerID").asString(),
                ContainerState.RUNNING)
            .build();

    await()
        .pollInterval(Duration.ofSeconds(1))
        .untilAsserted(() -> {
          JsonNode summary =
              node.api(
                  "/api/v1/nodes/"
                      + RealNode.NAME
                      + "/proxy/stats/summary?only_cpu_and_memory=true");
          JsonNode ofPod =
              summary
                  .path("pods")
                  .valueStream()
                  .filter(found -> found.at("/podRef/name").asString().equals("measured"))
                  .findFirst()
                  .orElseThrow(AssertionError::new);
          assertThat(ofPod.at("/memory/workingSetBytes").asLong(0)).isGreaterThan(8 << 20);
          assertAgree(machine.usage(pod).orElseThrow(), ofPod);
          assertAgree(machine.usage(pod, "main").orElseThrow(), ofPod.at("/containers/0"));
          // The kubelet's figures for the machine are seconds old, and other programs run on
          // it.
          Usage whole = machine.usage();
          JsonNode memory = summary.at("/node/memory");
          assertThat(whole.workingSet().orElseThrow())
              .isCloseTo(memory.path("workingSetBytes").asLong(0), withinPercentage(10));
          assertThat(whole.memoryLimit())
              .hasValue(
                  memory.path("workingSetBytes").asLong(0)
                      + memory.path("availableBytes").asLong(0));
        });

    Usage usage = machine.usage(pod, "main").orElseThrow();
    assertThat(usage.cpuLimit()).hasValue(0.5);
    assertThat(usage.memoryLimit()).hasValue(64 << 20);
    assertThat(usage.oomKills()).hasValue(0);
    assertThat(usage.throttling().orElseThrow().periods()).isPositive();
    assertThat(usage.memoryPressure().isPresent()).isEqualTo(RealNode.isEmulated());

    node.deletePod("measured");
    await().untilAsserted(() -> assertThat(machine.usage(pod)).isEmpty());
    assertThat(machine.usage(pod, "main")).isEmpty();
  }

  private static void assertAgree(Usage usage, JsonNode summary) {
    assertThat(usage.workingSet().orElseThrow())
        .isCloseTo(summary.at("/memory/workingSetBytes").asLong(0), within(512L << 10));
    assertThat(usage.cpuTime().orElseThrow().toNanos())
        .isCloseTo(summary.at("/cpu/usageCoreNanoSeconds").asLong(0), withinPercentage(2));
  }
}

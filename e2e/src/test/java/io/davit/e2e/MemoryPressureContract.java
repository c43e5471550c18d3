package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** The example {@code memory-pressure} under the example agent, with pods that use real memory. */
abstract class MemoryPressureContract {
  @RegisterExtension static final RealNode node = new RealNode();

  static final String ENDPOINT = "http://127.0.0.1:9161";

  @Test
  void theLargestReclaimedPodThatMayGoIsEvictedFirstAndTheEndpointSaysWhy() {
    // Neither names nor requests are in the order of what the pods use.
    List<TestPod> pods =
        List.of(
            using("mp-shared", 40),
            reclaimed(using("mp-guarded", 32)).label("app", "mp-guarded"),
            reclaimed(using("mp-second", 2)).request("memory", "64Mi"),
            reclaimed(using("mp-top", 16)));
    pods.forEach(node::create);
    node.apply(
        """
        {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "mp"},
         "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "mp-guarded"}}}}
        """);
    Path account = node.account("mp", EvictionIT.RIGHTS);
    for (TestPod pod : pods) {
      await().untilAsserted(() -> assertThat(node.logs(pod.name(), "main")).contains("filled"));
    }
    String plugins = "--plugin-dir=" + node.dir().resolve("mp-plugins");
    String state = "--state-dir=" + node.dir().resolve("mp-state");

    node.example("memory-pressure", "--threshold=0.001", plugins);
    node.start(
        Launch.example("agent", "--eviction", "--http-port=9161", plugins, state)
            .kubeconfig(account));

    await()
        .ignoreExceptionsInstanceOf(IOException.class)
        .untilAsserted(() -> assertThat(fate("mp-top")).startsWith("evicted"));
    await().untilAsserted(() -> assertThat(fate("mp-second")).startsWith("evicted"));
    await()
        .untilAsserted(
            () -> assertThat(fate("mp-guarded")).contains("disruption budget", "memory-pressure"));
    assertThat(node.audit())
        .filteredOn(event -> event.isByAccount("mp") && event.resource().equals("pods/eviction"))
        .map(AuditEvent::name)
        .startsWith("mp-guarded")
        .filteredOn(name -> !name.equals("mp-guarded"))
        .containsExactly("mp-top", "mp-second");
    for (String spared : List.of("mp-shared", "mp-guarded")) {
      assertThat(node.get("pod", spared).path("metadata").has("deletionTimestamp")).isFalse();
    }
    afterEvictions();
    node.kubectl("delete", "pdb", "mp");
  }

  /** While only the protected pod is left to name. */
  void afterEvictions() {}

  private static TestPod using(String name, int mebibytes) {

    return TestPod.named(name)
        .command(
            "sh",
            "-c",
            "head -c %d /dev/zero >/dev/shm/kept; echo filled; sleep 86400"
                .formatted(mebibytes << 20));
  }

  private static TestPod reclaimed(TestPod pod) {
    return pod.annotation("katalyst.kubewharf.io/qos_level", "reclaimed_cores");
  }

  private static String fate(String pod) throws IOException {
    URI page = URI.create(ENDPOINT + "/evictions?pod=default/" + pod);
    try (InputStream body = page.toURL().openStream()) {
      JsonNode found = JsonMapper.shared().readTree(body).at("/pods/0");
      return found.path("outcome").asString("") + " " + found;
    }
  }
}

package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/** {@code gpu-driver} under the real scheduler. Each test has a GPU of its own. */
class GpuDriverIT {
  @RegisterExtension static final RealNode node = new RealNode();

  private static Program driver;

  @BeforeAll
  static void startTheDriver() {
    node.apply(
        """
        apiVersion: resource.k8s.io/v1
        kind: DeviceClass
        metadata: {name: gpu}
        spec: {selectors: [{cel: {expression: 'device.driver == "gpu.example.com"'}}]}
        """);
    driver = node.example("gpu-driver", "--gpus=7", "--taint=2", "--state-dir=/run/davit");
    await().until(() -> !slices().isEmpty());
  }

  @AfterEach
  void theSchedulerNeverHandedOutTooMuch() {
    assertThat(driver.output()).doesNotContain("still held");
  }

  @Test
  void aGpuAndItsPartitionNeverRunAtOnce() {
    node.runPod(pod("half", request("dev", 0, "partition", "")));
    assertWaits(pod("whole", request("dev", 0, "gpu", "")));

    node.deletePod("half");

    node.awaitPhase("whole", "Running");
    assertThat(variables("whole", "main")).containsExactly("GPUS=gpu-0", "GPU_0_MEMORY=80Gi");
    assertWaits(pod("late-half", request("dev", 0, "partition", "")));
    // Or the forced delete of the other pod could hand it a GPU that is still held.
    node.deletePod("late-half");
  }

  @Test
  void twoPodsShareAGpuWithinItsCapacityWhileAThirdWaits() {
    node.create(pod("first", request("dev", 1, "gpu", "capacity: {requests: {memory: 45Gi}}")));
    node.runPod(pod("second", request("dev", 1, "gpu", "capacity: {requests: {memory: 30Gi}}")));
    node.awaitPhase("first", "Running");
    assertWaits(pod("third", request("dev", 1, "gpu", "capacity: {requests: {memory: 10Gi}}")));
    assertThat(variables("first", "main")).containsExactly("GPUS=gpu-1", "GPU_1_MEMORY=50Gi");
    assertThat(variables("second", "main")).containsExactly("GPUS=gpu-1", "GPU_1_MEMORY=30Gi");

    node.deletePod("second");

    node.awaitPhase("third", "Running");
  }

  @Test
  void aTaintedGpuTakesOnlyARepairPod() {
    assertWaits(pod("ordinary", request("dev", 2, "gpu", "")));

    String tolerates = "tolerations: [{key: gpu.example.com/repair, operator: Exists}]";
    node.runPod(pod("repair", request("dev", 2, "gpu", tolerates)));

    assertThat(variables("repair", "main")).contains("GPUS=gpu-2");
  }

  @Test
  void eachContainerSeesItsOwnVariables() {
    claim(
        "both",
        """
        requests: [%s, %s],
        config: [{requests: [one], opaque: {driver: gpu.example.com, parameters: {graphics: true}}}]
        """
            .formatted(
                request("two", 3, "partition", "count: 2"), request("one", 5, "partition", "")));
    TestPod pod = TestPod.named("both").claim("both");
    for (String request : List.of("two", "one")) {
      pod.container(request)
          .claim("both")
          .editContainer(it -> ((ObjectNode) it.at("/resources/claims/0")).put("request", request));
    }

    node.runPod(pod.container("none"));

    assertThat(variables("both", "two")).containsExactly("GPUS=gpu-3-a,gpu-3-b");
    assertThat(variables("both", "one")).containsExactly("GPUS=gpu-5-a", "GPU_5_A_GRAPHICS=1");
    assertThat(variables("both", "main")).contains("GPUS=gpu-3-a,gpu-3-b,gpu-5-a");
    assertThat(variables("both", "none")).isEmpty();
    await()
        .untilAsserted(() ->
            assertThat(
                    node.get("pod", "both")
                        .at("/status/containerStatuses")
                        .findValuesAsString("health"))
                .hasSize(6)
                .containsOnly("Healthy"));
  }

  @Test
  void anExtendedResourceIsBackedByTheDriverWithItsClassesParameters() {
    node.apply(
        """
        apiVersion: resource.k8s.io/v1
        kind: DeviceClass
        metadata: {name: half-gpu}
        spec:
          extendedResourceName: example.com/half-gpu
          selectors: [%s]
          config: [{opaque: {driver: gpu.example.com, parameters: {graphics: true}}}]
        """
            .formatted(selector(4, "partition")));

    node.runPod(TestPod.named("extended").limit("example.com/half-gpu", 2));

    assertThat(variables("extended", "main"))
        .containsExactly("GPUS=gpu-4-a,gpu-4-b", "GPU_4_A_GRAPHICS=1", "GPU_4_B_GRAPHICS=1");
  }

  @Test
  void aMisspeltParameterIsNamedInThePodsEvents() {
    claim(
        "typo",
        "requests: [%s], config: [{opaque: {driver: gpu.example.com, parameters: {grafics: true}}}]"
            .formatted(request("dev", 6, "gpu", "")));

    node.create(TestPod.named("typo").claim("typo"));

    await()
        .untilAsserted(() ->
            assertThat(node.api("/api/v1/namespaces/default/events").findValuesAsString("message"))
                .anyMatch(message -> message.contains("parameter \"grafics\" of request dev")));
    node.deletePod("typo");
  }

  @Test
  @OnlyOn134
  void aClusterWithoutTheFeaturesIsOfferedOnlyWhatIsSafe() {
    driver
        .awaitOutput("DRADeviceTaints is off")
        .awaitOutput("DRAPartitionableDevices is off")
        .awaitOutput("DRAConsumableCapacity is off");

    node.runPod(pod("first", request("dev", 0, "gpu", "")));
    assertWaits(pod("second", request("dev", 0, "gpu", "")));
    node.deletePod("second");

    assertThat(slices().findValue("devices").valueStream().map(one -> one.path("name").asString()))
        .containsExactly("gpu-0", "gpu-1", "gpu-3", "gpu-4", "gpu-5", "gpu-6");
    assertThat(node.audit())
        .filteredOn(event -> event.resource().equals("resourceslices") && event.isWrite())
        .filteredOn(event -> event.user().equals("admin") && !event.uri().contains("dryRun"))
        .hasSize(1);
  }

  private static JsonNode slices() {
    return node.api("/apis/resource.k8s.io/v1/resourceslices").path("items");
  }

  private static void assertWaits(TestPod pod) {
    node.create(pod);
    await()
        .untilAsserted(() ->
            assertThat(node.get("pod", pod.name()).at("/status/conditions").toString())
                .contains("Unschedulable", "cannot allocate all claims"));
  }

  private static List<String> variables(String pod, String container) {
    return node.exec(pod, container, "env")
        .lines()
        .filter(line -> line.startsWith("GPU"))
        .sorted()
        .toList();
  }

  private static TestPod pod(String name, String request) {
    claim(name, "requests: [" + request + "]");
    return TestPod.named(name).claim(name);
  }

  private static void claim(String name, String devices) {
    node.apply(
        """
        apiVersion: resource.k8s.io/v1
        kind: ResourceClaim
        metadata: {name: %s}
        spec: {devices: {%s}}
        """
            .formatted(name, devices.replace('\n', ' ')));
  }

  private static String request(String name, int index, String type, String more) {
    return "{name: %s, exactly: {deviceClassName: gpu, selectors: [%s], %s}}"
        .formatted(name, selector(index, type), more);
  }

  private static String selector(int index, String type) {
    return "{cel: {expression: 'cel.bind(it, device.attributes[\"gpu.example.com\"], it.index == %d && it.type == \"%s\")'}}"
        .formatted(index, type);
  }
}

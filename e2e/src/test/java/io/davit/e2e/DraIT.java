package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** A DRA driver on the real node, with the documented permissions. */
class DraIT {
  @RegisterExtension static final RealNode node = new RealNode();

  static final String DRIVER = "dra.example.com";

  private static final String STATE = "/run/davit";
  private static final Path CDI = Path.of("/var/run/cdi");
  private static final Path REGISTRY = RealNode.KUBELET_DIR.resolve("plugins_registry");
  private static final String NODES = "{apiGroups: [''], resources: [nodes], verbs: [get]}";
  private static final String CLAIMS =
      "{apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}";
  private static final String SLICES =
      "{apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch, create, update, delete]}";

  private static Path kubeconfig;

  @BeforeAll
  static void createClassAndAccount() {
    kubeconfig = node.account("dra", NODES, CLAIMS, SLICES);
    node.apply(
        """
        apiVersion: resource.k8s.io/v1
        kind: DeviceClass
        metadata: {name: example}
        spec: {selectors: [{cel: {expression: 'device.driver == "dra.example.com"'}}]}
        """);
  }

  @AfterEach
  void freeTheDevices() {
    // There is no controller manager to release the claims.
    for (JsonNode claim : node.get("resourceclaims").path("items")) {
      String name = claim.at("/metadata/name").asString();
      node.kubectl(
          "patch",
          "resourceclaim",
          name,
          "--type=merge",
          "-p",
          "{\"metadata\":{\"finalizers\":null}}");
      node.kubectl("delete", "resourceclaim", name);
    }
  }

  @Test
  void aPodIsScheduledPreparedAndUnpreparedAcrossAKubeletRestart() throws IOException {
    Program driver = example();
    runPod("one", 2);

    String state = Files.readString(RealNode.KUBELET_DIR.resolve("dra_manager_state"));
    JsonNode claims =
        JsonMapper.shared().readTree(JsonMapper.shared().readTree(state).path("Data").asString());
    JsonNode oci = CdiIT.apply(node, CDI, CdiIT.strings(claims.findValue("CDIDeviceIDs")));
    assertThat(CdiIT.strings(oci.at("/process/env"))).containsExactly("DEVICE_2=1");

    JsonNode before = slices().get(0);
    assertThat(before.at("/metadata/ownerReferences/0/uid"))
        .isEqualTo(node.get("node", RealNode.NAME).at("/metadata/uid"));
    node.nodectl("restart", "kubelet");
    await()
        .until(
            DraIT::slices,
            now ->
                now.size() == 1
                    && !now.get(0).at("/metadata/uid").equals(before.at("/metadata/uid")));
    assertThat(slices().get(0).at("/spec/devices")).isEqualTo(before.at("/spec/devices"));
    await()
        .until(
            () ->
                driver
                        .output()
                        .lines()
                        .filter(line -> line.contains("registered " + DRIVER))
                        .count()
                    == 2);

    runPod("two", 3);
    node.deletePod("one");
    node.deletePod("two");

    assertThat(driver.output())
        .containsOnlyOnce(" prepared claim default/one")
        .containsOnlyOnce("unprepared claim default/one")
        .doesNotContain("cannot", "failed");
    assertThat(CDI).isEmptyDirectory();
    driver.terminate();
    assertThat(REGISTRY).isEmptyDirectory();
  }

  @Test
  void aClaimPreparedBeforeAKillIsUnpreparedAfterIt() {
    Program killed = example();
    runPod("survivor", 1);
    killed.kill();
    long writes = sliceWrites();

    Program successor = example();
    node.deletePod("survivor");

    assertThat(successor.output())
        .contains("unprepared claim default/survivor")
        .doesNotContain(" prepared claim");
    assertThat(CDI).isEmptyDirectory();
    assertThat(REGISTRY.toFile().list()).hasSize(1);
    assertThat(sliceWrites()).isEqualTo(writes);
  }

  @Test
  void aRollingUpdateLosesNeitherClaimsNorSlices() {
    Program old = example();
    runPod("before", 0);
    JsonNode uid = slices().get(0).at("/metadata/uid");
    long writes = sliceWrites();

    Program next = start(Launch.mainClass(ScriptedDraDriver.class, "5", STATE));
    runPod("during", 4);
    node.deletePod("before");
    assertThat(REGISTRY.toFile().list()).hasSize(2);
    old.terminate();
    runPod("after", 1);
    node.deletePod("during");
    node.deletePod("after");

    assertThat(next.stdout())
        .contains("reset [dev-0] of before", "reset [dev-4] of during", "reset [dev-1] of after");
    assertThat(slices().get(0).at("/metadata/uid")).isEqualTo(uid);
    assertThat(sliceWrites()).isEqualTo(writes + 1);
    assertThat(CDI).isEmptyDirectory();
  }

  @Test
  void aPodThatWasWaitingForTheDriverIsPreparedAtTheFirstTry() {
    node.kubectl("delete", "resourceslices", "--all");
    createPod("early", 0);

    example();

    node.awaitPhase("early", "Running");
    assertThat(node.kubectl("get", "events", "--field-selector=involvedObject.name=early"))
        .contains("Scheduled")
        .doesNotContain("FailedPrepareDynamicResources");
    node.deletePod("early");
  }

  @Test
  void aMissingPermissionIsNamed() {
    Path restricted = node.account("restricted", NODES);

    node.start(Launch.example("dra-driver", "--state-dir", STATE).kubeconfig(restricted))
        .awaitOutput("permission \"list\" on \"resourceslices\"")
        .awaitOutput("permission \"get\" on \"resourceclaims\"");
  }

  @Test
  void deviceHealthReachesThePodAndAMissingApiIsNamed() {
    String gate = "--feature-gates=ResourceHealthStatus=true";
    node.nodectl(
        "restart",
        "apiserver",
        "--runtime-config=resource.k8s.io/v1=false",
        "--feature-gates=DynamicResourceAllocation=false");
    Program driver = node.start(Launch.mainClass(ScriptedDraDriver.class, "1", STATE));
    driver.awaitOutput("does not serve resource.k8s.io/v1");
    node.nodectl("restart", "apiserver", gate);
    node.nodectl("restart", "kubelet", gate);
    await()
        .until(
            () ->
                driver
                        .output()
                        .lines()
                        .filter(line -> line.contains("registered " + DRIVER))
                        .count()
                    == 2);
    runPod("watched", 0);
    awaitHealth("Healthy");

    driver.send("break");

    awaitHealth("Unhealthy");
    await().untilAsserted(() -> assertThat(slices().get(0).at("/spec/devices")).isEmpty());
    node.deletePod("watched");
  }

  private static void awaitHealth(String health) {
    await()
        .untilAsserted(
            () ->
                assertThat(
                        node.get("pod", "watched")
                            .at("/status/containerStatuses")
                            .findValuesAsString("health"))
                    .containsExactly(health));
  }

  private static Program example() {
    return start(Launch.example("dra-driver", "--state-dir", STATE));
  }

  private static Program start(Launch launch) {
    return node.start(launch.kubeconfig(kubeconfig)).awaitOutput("registered " + DRIVER);
  }

  private static void runPod(String name, int index) {
    createPod(name, index);
    node.awaitPhase(name, "Running");
  }

  private static void createPod(String name, int index) {
    node.apply(
        """
        apiVersion: resource.k8s.io/v1
        kind: ResourceClaim
        metadata: {name: %s}
        spec:
          devices:
            requests:
            - name: dev
              firstAvailable:
              - name: exact
                deviceClassName: example
                selectors: [{cel: {expression: 'device.attributes["dra.example.com"].index == %d'}}]
        """
            .formatted(name, index));
    node.create(TestPod.named(name).claim(name));
  }

  private static List<JsonNode> slices() {
    return node.get("resourceslices").path("items").valueStream().toList();
  }

  private static long sliceWrites() {
    return node.audit().stream()
        .filter(event -> event.isByAccount("dra") && event.isWrite())
        .count();
  }
}

package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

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

  private static final String STATUS =
      """
      {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [list, watch]},
      {apiGroups: [resource.k8s.io], resources: [resourceclaims/status], verbs: [update]},
      {apiGroups: [resource.k8s.io], resources: [resourceclaims/driver],
       resourceNames: [dra.example.com], verbs: ["associated-node:update"]}\
      """
          .replace('\n', ' ');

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

  /** Else a pod could run on an earlier driver's slice, before this test's driver has written. */
  @BeforeEach
  void deleteTheSlices() {
    node.kubectl("delete", "resourceslices", "--all");
  }

  @AfterEach
  void freeTheDevices() {
    // At once, since the next test wants the same devices.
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
  @AlsoOn134
  void aPodIsScheduledPreparedAndUnpreparedAcrossAKubeletRestart() {
    Program driver = example();
    runPod("one", 2);

    // That node's containerd 1.6 has no CDI.
    if (!RealNode.is134()) {
      assertThat(node.exec("one", "env | grep DEVICE_")).isEqualTo("DEVICE_2=1\n");
    }

    JsonNode before = slices().getFirst();
    assertThat(before.at("/metadata/ownerReferences/0/uid"))
        .isEqualTo(node.get("node", RealNode.NAME).at("/metadata/uid"));
    node.nodectl("restart", "kubelet");
    await()
        .until(
            DraIT::slices,
            now ->
                now.size() == 1
                    && !now.getFirst().at("/metadata/uid").equals(before.at("/metadata/uid")));
    assertThat(slices().getFirst().at("/spec/devices")).isEqualTo(before.at("/spec/devices"));
    await()
        .until(() ->
            driver.output().lines().filter(line -> line.contains("registered " + DRIVER)).count()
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
    JsonNode uid = slices().getFirst().at("/metadata/uid");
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
    assertThat(slices().getFirst().at("/metadata/uid")).isEqualTo(uid);
    assertThat(sliceWrites()).isEqualTo(writes + 1);
    assertThat(CDI).isEmptyDirectory();
  }

  @Test
  void aPodThatWasWaitingForTheDriverIsPreparedAtTheFirstTry() {
    createPod("early", 0);

    example();

    node.awaitPhase("early", "Running");
    String events =
        await()
            .until(
                () -> node.kubectl("get", "events", "--field-selector=involvedObject.name=early"),
                now -> now.contains("Scheduled"));
    assertThat(events).doesNotContain("FailedPrepareDynamicResources");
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
  @OnlyOn134
  void aMissingApiIsNamed() {
    node.nodectl(
        "restart",
        "apiserver",
        "--runtime-config=resource.k8s.io/v1=false",
        "--feature-gates=DynamicResourceAllocation=false");
    Program driver = node.start(Launch.mainClass(ScriptedDraDriver.class, "1", STATE));
    driver.awaitOutput("does not serve resource.k8s.io/v1");

    node.nodectl("restart", "apiserver");

    await().untilAsserted(() -> assertThat(slices()).hasSize(1));
  }

  @Test
  void healthReachesThePodAndTaintsTheDeviceAndAForeignEditIsUndone() {
    Program driver = start(Launch.mainClass(ScriptedDraDriver.class, "1", STATE));
    runPod("watched", 0);
    awaitHealth("Healthy");

    driver.send("break");

    awaitHealth("Unhealthy");
    assertThat(node.get("pod", "watched").findValue("allocatedResourcesStatus").toString())
        .contains("too hot");
    await().until(() -> slices().getFirst().findValue("taints") != null);
    JsonNode slice = slices().getFirst();
    assertThat(slice.findValuesAsString("key")).containsExactly(DRIVER + "/unhealthy");

    node.kubectl(
        "patch",
        "resourceslice",
        slice.at("/metadata/name").asString(),
        "--type=json",
        "-p",
        "[{\"op\": \"add\", \"path\": \"/spec/devices/0/allowMultipleAllocations\", \"value\": true}]");

    await().until(() -> slices().getFirst().at("/spec/devices").equals(slice.at("/spec/devices")));
    node.deletePod("watched");
  }

  @Test
  void aForceDeletedPodKeepsItsDeviceWhileItsContainerRuns(@TempDir Path signals)
      throws IOException {
    Program driver = start(Launch.mainClass(ScriptedDraDriver.class, "1", STATE));
    createClaim("stubborn", 0);
    node.runPod(
        TestPod.named("stubborn")
            .claim("stubborn")
            .command(
                "sh",
                "-c",
                "trap ': >/signals/term' TERM; : >/signals/ready;"
                    + " until [ -e /signals/end ]; do sleep 1; done")
            .editContainer(it ->
                it.putArray("volumeMounts")
                    .addObject()
                    .put("name", "signals")
                    .put("mountPath", "/signals"))
            .edit(pod -> {
              pod.withObject("/spec").put("terminationGracePeriodSeconds", 300);
              ObjectNode volume = pod.withArray("/spec/volumes").addObject().put("name", "signals");
              volume.putObject("hostPath").put("path", signals.toString());
            }));
    createPod("next", 0);
    await().until(() -> Files.exists(signals.resolve("ready")));

    // A kubelet that has begun to wait out the grace period goes on, whatever comes later.
    node.kubectl("delete", "pod", "stubborn", "--wait=false");
    await().until(() -> Files.exists(signals.resolve("term")));
    node.kubectl("delete", "pod", "stubborn", "--force", "--grace-period=0");

    driver.awaitOutput("its device is still held by claim default/stubborn");
    // The kubelet looks for the claims of pods that it has forgotten once a minute.
    await()
        .until(() ->
            driver
                .output()
                .lines()
                .anyMatch(line -> line.matches(".*unprepare of .* still runs.*")));
    assertThat(driver.output()).doesNotContain("reset", "prepared claim default/next");

    Files.createFile(signals.resolve("end"));

    driver.awaitOutput("unprepared claim default/stubborn");
    // Any change spares the minute until the kubelet's next try.
    node.kubectl("annotate", "pod", "next", "try=again");
    node.awaitPhase("next", "Running");
    node.deletePod("next");
  }

  @Test
  void aBoundDeviceEditsItsContainerAndReportsItsStatus() throws IOException {
    Path account = node.account("fabric", NODES, CLAIMS, SLICES, STATUS);
    // As a pod's token does, this one names its node.
    String token =
        node.kubectl(
            "create",
            "token",
            "fabric",
            "--bound-object-kind=Node",
            "--bound-object-name=" + RealNode.NAME);
    JsonNode config = JsonMapper.shared().readTree(account);
    Files.writeString(
        account, config.toString().replace(config.findValue("token").asString(), token.strip()));
    Program driver = node.start(Launch.mainClass(FabricDraDriver.class, STATE).kubeconfig(account));
    await().until(() -> slices().toString().contains("node-1/fabric"));

    runPod("linked", 0);
    driver.send("2001:DB8::5/64");
    driver.awaitOutput("reported");

    assertThat(driver.stdout()).containsOnlyOnce("attached linked");
    assertThat(
            node.exec("linked", "echo $FABRIC; head -c 3 /dev/link0 | wc -c; cat /firmware; id -G"))
        .startsWith("a b=c\n3\nLinux\n")
        .contains("4242");
    JsonNode status = node.get("resourceclaim", "linked").at("/status/devices/0");
    assertThat(status.findValuesAsString("type")).containsExactly("Attached", "Ready");
    assertThat(status.at("/data/mtu").asInt()).isEqualTo(9000);
    assertThat(status.at("/networkData/ips/0").asString()).isEqualTo("2001:db8::5/64");
    assertThat(
            node.exec(
                "linked",
                "cat /var/run/kubernetes.io/dra-device-attributes/resourceclaims/linked/dev/*"))
        .contains("\"pool\":\"node-1/fabric\"", "\"index\":{\"int\":0}", "2001:db8::5/64");
    node.deletePod("linked");
    assertThat(CDI).isEmptyDirectory();
  }

  private static void awaitHealth(String health) {
    await()
        .untilAsserted(() ->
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
    createClaim(name, index);
    node.create(TestPod.named(name).claim(name));
  }

  private static void createClaim(String name, int index) {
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
  }

  private static List<JsonNode> slices() {
    return node.api("/apis/resource.k8s.io/v1/resourceslices").path("items").valueStream().toList();
  }

  private static long sliceWrites() {
    return node.audit().stream()
        .filter(
            event -> event.isByAccount("dra") && event.isWrite() && !event.uri().contains("dryRun"))
        .count();
  }
}

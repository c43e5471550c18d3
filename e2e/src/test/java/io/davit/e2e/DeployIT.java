package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assumptions.assumeThat;
import static org.awaitility.Awaitility.await;

import io.davit.core.internal.ComponentRuntime;
import io.davit.proto.deviceplugin.AllocateRequest;
import io.davit.proto.deviceplugin.ContainerAllocateRequest;
import io.davit.proto.deviceplugin.DevicePluginGrpc;
import io.davit.proto.deviceplugin.Empty;
import io.grpc.ManagedChannel;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/**
 * The image runs as the chart and the manifests in {@code deploy/} say, and within their limits.
 */
class DeployIT {
  @RegisterExtension static final RealNode node = new RealNode();

  private static final String RESOURCE = "vke.volcengine.com/eni-ip";
  private static final int RESTARTS = Integer.getInteger("davit.restarts", 2);
  private static final int CALLS = Integer.getInteger("davit.calls", 30_000);

  @BeforeAll
  static void buildTheImage() {
    ExampleImage.importInto(node);
  }

  @Test
  void theDevicePluginServesThroughLoadAndKubeletRestarts() throws IOException {
    try (Release plugin = Release.manifest(node, "device-plugin")) {
      plugin.awaitReady();
      for (int i = 0; i < RESTARTS; i++) {
        Path before = deviceSocket();
        allocate(before, CALLS / RESTARTS);
        node.nodectl("restart", "kubelet");
        await().ignoreExceptions().until(() -> !deviceSocket().equals(before));
      }
      node.awaitAllocatable(RESOURCE, 8);
      node.runPod(TestPod.named("user").limit(RESOURCE, 2));
      plugin.awaitReady().assertFits();
    }
  }

  @Test
  void theDraDriverPreparesAClaimAfterAKubeletRestart() {
    try (Release driver = Release.manifest(node, "dra-driver")) {
      driver.awaitReady();
      node.nodectl("restart", "kubelet");
      assertThatAClaimIsPreparedAndReleased("claim");
      driver.awaitReady().assertFits();
    }
  }

  @Test
  void aDraDriverServesAKubeletWithAnotherRoot() {
    node.nodectl("restart", "kubelet", "--root-dir=/run/kubelet");
    String values =
        "{kind: dra, args: [dra-driver], dra: {drivers: [dra.example.com]}, kubeletRoot: /run/kubelet}";
    try (Release driver = Release.chart(node, "moved", values)) {
      driver.awaitReady();

      assertThatAClaimIsPreparedAndReleased("moved");
    } finally {
      node.nodectl("stop", "kubelet");
    }
  }

  private static void assertThatAClaimIsPreparedAndReleased(String name) {
    node.apply(
        """
        apiVersion: resource.k8s.io/v1
        kind: DeviceClass
        metadata: {name: example}
        spec: {selectors: [{cel: {expression: 'device.driver == "dra.example.com"'}}]}
        ---
        apiVersion: resource.k8s.io/v1
        kind: ResourceClaim
        metadata: {name: %s}
        spec: {devices: {requests: [{name: one, exactly: {deviceClassName: example}}]}}
        """
            .formatted(name));
    node.runPod(TestPod.named("claimant").claim(name));
    assertThat(Path.of("/var/run/cdi")).isNotEmptyDirectory();
    node.deletePod("claimant");
    assertThat(Path.of("/var/run/cdi")).isEmptyDirectory();
  }

  @Test
  void theJarHasTheNativeLibraryForAnArm64Image() throws IOException {
    try (JarFile jar = new JarFile(Launch.EXAMPLES)) {
      assertThat(jar.stream().map(JarEntry::getName))
          .contains(
              "META-INF/native/libio_grpc_netty_shaded_netty_transport_native_epoll_aarch_64.so");
    }
  }

  @Test
  void anUpdatedAgentPublishesPinsAndEvictsForPluginsInOtherPods() {
    node.installKatalystCrds();
    try (Release agent = Release.manifest(node, "agent");
        Release reporter = Release.manifest(node, "katalyst-plugin");
        Release pinning = Release.chart(node, "pinning", "{kind: qrm, args: [cpu-pinning]}");
        Release eviction =
            Release.chart(node, "max-age", "{kind: eviction, args: [max-age-eviction]}")) {
      List<Release> all = List.of(agent, reporter, pinning, eviction);
      all.forEach(Release::awaitReady);
      agent.roll();
      node.nodectl("restart", "kubelet");
      node.runPod(TestPod.named("pinned").limit("cpu", 1));
      node.create(TestPod.named("old").annotation("example.com/max-age-seconds", "1"));

      await()
          .untilAsserted(
              () -> assertThat(node.get("kcnr", RealNode.NAME).toString()).contains("memory"));
      await()
          .untilAsserted(() ->
              assertThat(node.exec("pinned", "grep Cpus_allowed_list /proc/1/status"))
                  .doesNotContain("-", ","));
      await()
          .untilAsserted(
              () -> assertThat(node.kubectl("get", "events")).contains("EvictSucceeded"));
      assertThatOnlyLoopbackSeesNames(agent);
      all.forEach(pod -> pod.awaitReady().assertFits());
      agent.assertSeesItsMemoryLimit();
    }
  }

  private static void assertThatOnlyLoopbackSeesNames(Release agent) {
    String read =
        "for page in readyz metrics plugins; do wget -qO- http://%s:9403/$page; done; true";
    node.runPod(TestPod.named("neighbour").podNetwork());

    String inside =
        node.run(
            "nsenter", "-n", "-t", agent.pid(), "busybox", "sh", "-c", read.formatted("127.0.0.1"));
    String outside =
        node.exec("neighbour", read.formatted(agent.pod().at("/status/podIP").asString()));

    assertThat(inside).contains("victim_name=\"old\"", "max-age");
    assertThat(outside).contains("eviction_round_cost").doesNotContain("\"old\"", "max-age");
  }

  @Test
  void theNriPluginAdjustsAContainerAfterARollingUpdateAndARestartOfTheRuntime() {
    try (Release plugin = Release.manifest(node, "nri-plugin")) {
      plugin.awaitReady().roll();
      node.nodectl("restart", "containerd");

      await().untilAsserted(DeployIT::assertThatANewContainerGetsItsVariable);
      plugin.awaitReady().assertFits();
    }
  }

  private static void assertThatANewContainerGetsItsVariable() {
    String name = "adjusted-" + System.nanoTime();
    node.runPod(TestPod.named(name).annotation("env.example.com/COLOUR", "teal"));
    assertThat(node.exec(name, "env")).contains("COLOUR=teal");
  }

  @Test
  void theReadmesPluginOffersTheNodesDevice() {
    assumeThat(Path.of("/dev/fuse")).exists();
    String values =
        """
        kind: device
        command: [bin/java, "@jvm.options", -cp, app.jar, io.davit.examples.FusePlugin]
        """;
    try (Release plugin = Release.chart(node, "fuse", values)) {
      plugin.awaitReady();

      node.runPod(TestPod.named("mounter").limit("example.com/fuse", 1));

      assertThat(node.exec("mounter", "stat -c %F /dev/fuse")).contains("character special");
    }
  }

  @Test
  void aDeviceKeepsANameThatIsNotAscii() {
    // In octal, since this JVM's own locale may have no such letter.
    String link = "\"/run/by-id/$(printf 'ger\\303\\244t')\"";
    node.run("sh", "-c", "mkdir /run/by-id && ln -s /dev/zero " + link);
    String values =
        """
        kind: device
        args: [host-device, --resource=example.com/stick, --path=/run/by-id/*]
        hostPaths: [{path: /run/by-id}]
        """;
    try (Release plugin = Release.chart(node, "sticks", values)) {
      plugin.awaitReady();

      node.runPod(TestPod.named("reader").limit("example.com/stick", 1));

      assertThat(node.exec("reader", "cd /run/by-id; echo *")).isEqualToIgnoringNewLines("gerät");
    }
  }

  private static Path deviceSocket() throws IOException {
    try (Stream<Path> files = Files.list(RealNode.KUBELET_DIR.resolve("device-plugins"))) {
      return files.filter(file -> file.toString().contains("eni-ip")).findFirst().orElseThrow();
    }
  }

  private static void allocate(Path socket, int calls) {
    try (ComponentRuntime runtime = ComponentRuntime.standalone("load")) {
      ManagedChannel channel = runtime.transport().dial(socket);
      var plugin = DevicePluginGrpc.newBlockingStub(channel);
      String id = plugin.listAndWatch(Empty.getDefaultInstance()).next().getDevices(0).getID();
      AllocateRequest request =
          AllocateRequest.newBuilder()
              .addContainerRequests(ContainerAllocateRequest.newBuilder().addDevicesIds(id))
              .build();
      for (int i = 0; i < calls; i++) {
        assertThat(plugin.allocate(request).getContainerResponsesCount()).isOne();
      }
      channel.shutdownNow();
    }
  }
}

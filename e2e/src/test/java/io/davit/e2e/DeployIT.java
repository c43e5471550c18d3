package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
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
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The jlink image runs as the manifests in {@code deploy/} say, and within their limits. */
class DeployIT {
  @RegisterExtension static final RealNode node = new RealNode();

  private static final String RESOURCE = "vke.volcengine.com/eni-ip";
  private static final int RESTARTS = Integer.getInteger("davit.restarts", 2);
  private static final int CALLS = Integer.getInteger("davit.calls", 30_000);

  @BeforeAll
  static void buildTheImage() throws IOException {
    ExampleImage.importInto(node);
  }

  @Test
  void theDevicePluginServesThroughLoadAndKubeletRestarts() throws IOException {
    try (DeployedPod plugin = new DeployedPod(node, "device-plugin")) {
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
    try (DeployedPod driver = new DeployedPod(node, "dra-driver")) {
      driver.awaitReady();
      node.nodectl("restart", "kubelet");
      node.apply(
          """
          apiVersion: resource.k8s.io/v1
          kind: DeviceClass
          metadata: {name: example}
          spec: {selectors: [{cel: {expression: 'device.driver == "dra.example.com"'}}]}
          ---
          apiVersion: resource.k8s.io/v1
          kind: ResourceClaim
          metadata: {name: claim}
          spec: {devices: {requests: [{name: one, exactly: {deviceClassName: example}}]}}
          """);
      node.runPod(TestPod.named("claimant").claim("claim"));
      assertThat(Path.of("/var/run/cdi")).isNotEmptyDirectory();
      node.deletePod("claimant");
      assertThat(Path.of("/var/run/cdi")).isEmptyDirectory();
      driver.awaitReady().assertFits();
    }
  }

  @Test
  void theAgentPublishesPinsAndEvictsForPluginsInOtherPods() {
    node.installKatalystCrds();
    try (DeployedPod agent = new DeployedPod(node, "agent");
        DeployedPod reporter = new DeployedPod(node, "katalyst-plugin");
        DeployedPod pinning = DeployedPod.katalystPlugin(node, "cpu-pinning", 9405);
        DeployedPod eviction = DeployedPod.katalystPlugin(node, "max-age-eviction", 9406)) {
      List<DeployedPod> all = List.of(agent, reporter, pinning, eviction);
      all.forEach(DeployedPod::awaitReady);
      node.nodectl("restart", "kubelet");
      node.runPod(TestPod.named("pinned").limit("cpu", 1));
      node.create(TestPod.named("old").annotation("example.com/max-age-seconds", "1"));

      await()
          .untilAsserted(
              () -> assertThat(node.get("kcnr", RealNode.NAME).toString()).contains("memory"));
      await()
          .untilAsserted(
              () ->
                  assertThat(node.exec("pinned", "grep Cpus_allowed_list /proc/1/status"))
                      .doesNotContain("-", ","));
      await()
          .untilAsserted(
              () -> assertThat(node.kubectl("get", "events")).contains("EvictSucceeded"));
      all.forEach(pod -> pod.awaitReady().assertFits());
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

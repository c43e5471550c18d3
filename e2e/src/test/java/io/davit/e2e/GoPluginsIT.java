package io.davit.e2e;

import static io.davit.testkit.PodBuilder.pod;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.davit.eviction.EvictionManager;
import io.davit.kube.KubeClients;
import io.davit.proto.deviceplugin.DevicePluginGrpc;
import io.davit.proto.deviceplugin.DeviceSpec;
import io.davit.proto.dra.Claim;
import io.davit.proto.dra.DRAPluginGrpc;
import io.davit.proto.dra.Device;
import io.davit.proto.drahealth.DRAResourceHealthGrpc;
import io.davit.proto.drahealth.HealthStatus;
import io.davit.proto.eviction.EvictionPluginGrpc;
import io.davit.proto.qrm.PodResourceRequest;
import io.davit.proto.qrm.PreStartContainerRequest;
import io.davit.proto.qrm.ResourcePluginGrpc;
import io.davit.proto.registration.RegistrationGrpc;
import io.davit.proto.reporter.ReporterPluginGrpc;
import io.davit.reporter.ReporterManager;
import io.davit.resource.ResourceEndpoint;
import io.davit.resource.ResourceManager;
import io.davit.resource.TopologyPolicy;
import io.davit.testkit.Admission;
import io.davit.testkit.FakeApiServer;
import io.davit.testkit.FakeKubelet;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.grpc.ServiceDescriptor;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Each Java host calls every RPC of a Go plugin, and acts on the answers. */
class GoPluginsIT {
  @RegisterExtension static final RealNode node = new RealNode();

  private static final ServiceDescriptor REGISTRATION = RegistrationGrpc.getServiceDescriptor();
  private static final String QOS = "katalyst.kubewharf.io/qos_level";
  private static final Duration OFTEN = Duration.ofMillis(500);

  @TempDir Path dir;
  @TempDir Path state;

  @Test
  void reportsOfAGoPluginReachTheNodeResource() {
    node.installKatalystCrds();
    Program plugin = goPlugin("reporter", dir);
    try (ReporterManager manager =
        ReporterManager.builder()
            .pluginDir(dir)
            .stateDir(state)
            .pollInterval(OFTEN)
            .publish(true)
            .build()) {
      manager.start();
      plugin.awaitOutput("notified true").send("change 2");

      await()
          .untilAsserted(() ->
              assertThat(node.get("kcnr", RealNode.NAME).at("/spec/nodeResourceProperties"))
                  .hasSize(16));
      awaitEveryCall(plugin, REGISTRATION, ReporterPluginGrpc.getServiceDescriptor());
      // The one authority that every server accepts.
      assertThat(plugin.stdout().lines().filter(line -> line.startsWith("served")))
          .allMatch(line -> line.endsWith(" [localhost]"));
    }
  }

  @Test
  @AlsoOn134
  void podsChosenByAGoPluginAreEvicted() {
    node.runPod(TestPod.named("marked").annotation("example.com/evict", "now"));
    node.runPod(TestPod.named("largest").annotation("example.com/evict", "memory"));
    // The plugin names this pod first, and pays no heed to its budget.
    TestPod guarded = TestPod.named("guarded").annotation("example.com/evict", "memory");
    String uid = node.runPod(guarded.label("app", "guarded")).at("/metadata/uid").asString();
    node.runPod(TestPod.named("neighbour"));
    node.apply(
        """
        {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "guarded"},
         "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}}}
        """);
    // Katalyst's own plugins say -1 for "at once".
    Program plugin =
        node.start(Launch.go("go-plugin", "-trace", "-grace=-1", "eviction", dir.toString()));
    try (EvictionManager manager =
        EvictionManager.builder().pluginDir(dir).stateDir(state).roundInterval(OFTEN).build()) {
      manager.start();

      await()
          .untilAsserted(() ->
              assertThat(node.kubectl("get", "pods", "-o", "name"))
                  .isEqualTo("pod/guarded\npod/neighbour\n"));
      plugin.awaitOutput("budget " + uid + " 0 0");
      await()
          .untilAsserted(() ->
              assertThat(node.get("node", RealNode.NAME).at("/spec/taints").toString())
                  .contains("node.katalyst.kubewharf.io/BenchPressure"));
      awaitEveryCall(plugin, REGISTRATION, EvictionPluginGrpc.getServiceDescriptor());
    }
  }

  @Test
  void podsBeyondTheLimitOfAGoPluginAreNamedInHealthUntilTheyFit() {
    node.start(Launch.go("go-plugin", "eviction", dir.toString()));
    try (FakeApiServer server = FakeApiServer.start();
        KubernetesClient client = KubeClients.forUrl(server.url());
        EvictionManager manager =
            EvictionManager.builder()
                .client(client)
                .pluginDir(dir)
                .stateDir(state)
                .roundInterval(OFTEN)
                .build()) {
      server.put("nodes", "{\"metadata\": {\"name\": \"" + RealNode.NAME + "\"}}");
      String bulk = "x".repeat(3 << 20);
      server.put(
          pod("marked")
              .nodeName(RealNode.NAME)
              .annotation("bulk", bulk)
              .annotation("example.com/evict", "now")
              .build());
      server.put(pod("other").nodeName(RealNode.NAME).annotation("bulk", bulk).build());
      manager.start();

      await()
          .untilAsserted(() ->
              assertThat(manager.health().problems())
                  .anyMatch(problem -> problem.matches(".*bench-eviction.*over the 4 MiB.*")));
      assertThat(server.list("pods")).hasSize(2);

      server.delete("pods", "default", "other");

      await().untilAsserted(() -> assertThat(server.list("pods")).isEmpty());
    }
  }

  @Test
  void allocationsOfAGoPluginReachTheContainer() {
    Program plugin = goPlugin("qrm", dir);
    try (ResourceManager manager = resourceManager().build()) {
      manager.start();
      String uid =
          node.runPod(TestPod.named("pinned").limit("cpu", "100m")).at("/metadata/uid").asString();

      awaitPinned("pinned");
      ResourceEndpoint cpu = manager.endpoint("cpu").orElseThrow();
      PodResourceRequest pod =
          PodResourceRequest.newBuilder()
              .setPodUid(uid)
              .putAnnotations(QOS, "dedicated_cores")
              .build();
      assertThat(cpu.podTopologyHints(pod).join().getResourceHintsOrThrow("cpu").getHintsList())
          .hasSize(3);
      assertThat(cpu.allocateForPod(pod).join().getAllocationResult().getResourceAllocationMap())
          .containsKey("cpu");
      assertThat(cpu.topologyAwareResources(uid, "main").join().getPodUid()).isEqualTo(uid);
      assertThat(cpu.allocatableResources().join().getAllocatableResourcesMap()).containsKey("cpu");
      cpu.preStartContainer(PreStartContainerRequest.newBuilder().setPodUid(uid).build()).join();
      node.deletePod("pinned");
      awaitEveryCall(plugin, REGISTRATION, ResourcePluginGrpc.getServiceDescriptor());
    }
  }

  /** The plugin answers the first pod with a nil list of hints, and the second with real ones. */
  @ParameterizedTest
  @EnumSource(TopologyPolicy.class)
  void aPluginOnKatalystsSkeletonPinsPodsUnderEachPolicy(TopologyPolicy policy) {
    node.start(Launch.go("go-plugin", "-single-numa-node", "qrm", dir.toString()));
    try (ResourceManager manager = resourceManager().topologyPolicy(policy).build()) {
      manager.start();

      node.runPod(TestPod.named("shared").limit("cpu", "100m"));
      awaitPinned("shared");

      // The plugin grants both the same CPU, which the manager then keeps for this pod alone.
      node.runPod(
          TestPod.named("dedicated").annotation(QOS, "dedicated_cores").limit("cpu", "100m"));
      awaitPinned("dedicated");
    }
  }

  @Test
  void anAliasedResourceIsAllocatedThoughThePluginFailsItsHints() {
    String reclaimed = "resource.katalyst.kubewharf.io/reclaimed_millicpu";
    String capacity = "{\"status\": {\"capacity\": {\"%s\": \"900\"}}}".formatted(reclaimed);
    node.kubectl("patch", "node", RealNode.NAME, "--subresource=status", "-p", capacity);
    node.awaitAllocatable(reclaimed, 900);
    Program plugin = goPlugin("qrm", dir);
    try (ResourceManager manager =
        resourceManager()
            .topologyPolicy(TopologyPolicy.NUMERIC)
            .resourceAlias(reclaimed, "cpu")
            .build()) {
      manager.start();

      node.runPod(TestPod.named("batch").annotation(QOS, "reclaimed_cores").limit(reclaimed, 500));

      awaitPinned("batch");
      assertThat(plugin.stdout()).contains("served GetTopologyHints");
    }
  }

  @Test
  void aGoPluginRegistersByTheLegacyCall(@TempDir Path unwatched) {
    try (ResourceManager manager =
        ResourceManager.builder()
            .pluginDir(dir)
            .stateDir(state)
            .legacySocket(unwatched.resolve("kubelet.sock"))
            .build()) {
      manager.start();
      node.start(Launch.go("go-plugin", "-legacy", "qrm", unwatched.toString()))
          .awaitOutput("serving");

      ResourceEndpoint cpu =
          await().until(() -> manager.endpoint("cpu"), Optional::isPresent).orElseThrow();
      assertThat(cpu.options().getNeedReconcile()).isTrue();
      assertThat(cpu.allocatableResources().join().getAllocatableResourcesMap()).containsKey("cpu");
    }
  }

  @Test
  void theFakeKubeletAdmitsAPodThroughAGoDevicePlugin() {
    try (FakeKubelet kubelet = new FakeKubelet(dir).start()) {
      Program plugin =
          node.start(
              Launch.go("go-device-plugin", "-trace", kubelet.devicePluginDir().toString(), "4"));
      kubelet.awaitAllocatable("example.com/bench", 4);
      plugin.send("change 4 0");
      kubelet.awaitAllocatable("example.com/bench", 3);

      Admission admission = kubelet.admit("pod", "example.com/bench", 1);
      kubelet.startContainer("pod");

      assertThat(admission.response().getDevicesList())
          .extracting(DeviceSpec::getHostPath)
          .containsExactly("/dev/bench/dev-3");
      awaitEveryCall(plugin, DevicePluginGrpc.getServiceDescriptor());
    }
  }

  @Test
  void theFakeKubeletPreparesAClaimThroughAGoDriver() {
    String driver = "bench.example.com";
    node.apply(
        """
        apiVersion: resource.k8s.io/v1
        kind: ResourceClaim
        metadata: {name: one}
        spec: {devices: {requests: [{name: one, exactly: {deviceClassName: bench}}]}}
        """);
    node.kubectl(
        "patch",
        "resourceclaim",
        "one",
        "--subresource=status",
        "--type=merge",
        "-p",
        """
        {"status": {"allocation": {"devices": {"results": [
          {"request": "one", "driver": "bench.example.com", "pool": "node-1", "device": "dev-0"}]}}}}
        """);
    String uid = node.get("resourceclaim", "one").at("/metadata/uid").asString();
    Claim claim = Claim.newBuilder().setNamespace("default").setName("one").setUid(uid).build();
    try (FakeKubelet kubelet = new FakeKubelet(dir).start()) {
      Program plugin =
          node.start(Launch.go("go-dra-driver", "-trace", kubelet.pluginRegistryDir().toString()));
      kubelet.awaitDraDriver(driver, 1);

      assertThat(kubelet.prepare("pod", driver, claim).get(uid))
          .extracting(Device::getDeviceName)
          .containsExactly("dev-0");
      await().until(() -> kubelet.draHealth(driver).get("node-1/dev-0") == HealthStatus.HEALTHY);
      kubelet.deletePod("pod");
      awaitEveryCall(
          plugin,
          REGISTRATION,
          DRAPluginGrpc.getServiceDescriptor(),
          DRAResourceHealthGrpc.getServiceDescriptor());
    }
  }

  private ResourceManager.Builder resourceManager() {
    return ResourceManager.builder().pluginDir(dir).stateDir(state).reconcileInterval(OFTEN);
  }

  private static void awaitPinned(String pod) {
    await()
        .untilAsserted(() ->
            assertThat(node.exec(pod, "grep Cpus_allowed_list /proc/1/status")).endsWith("\t0\n"));
  }

  private static Program goPlugin(String kind, Path dir) {
    return node.start(Launch.go("go-plugin", "-trace", kind, dir.toString()));
  }

  private static void awaitEveryCall(Program plugin, ServiceDescriptor... services) {
    List<String> calls =
        Stream.of(services)
            .flatMap(service -> service.getMethods().stream())
            // Katalyst's own host never calls these.
            .filter(method -> !method.getBareMethodName().contains("AssociatedDevice"))
            .map(method -> "served " + method.getBareMethodName() + " [")
            .toList();
    await().untilAsserted(() -> assertThat(plugin.stdout()).contains(calls));
  }
}

package io.davit.resource;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Maps;
import io.davit.core.CheckpointStore;
import io.davit.core.PodView;
import io.davit.kube.KubeClients;
import io.davit.node.Machine;
import io.davit.proto.qrm.RemovePodRequest;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.proto.qrm.ResourceAllocationResponse;
import io.davit.proto.qrm.ResourcePluginOptions;
import io.davit.proto.qrm.ResourceRequest;
import io.davit.skeleton.CpuSet;
import io.davit.skeleton.QrmResponses;
import io.davit.testkit.FakeApiServer;
import io.davit.testkit.FakeMachine;
import io.davit.testkit.PodBuilder;
import io.davit.testkit.ResourcePluginStub;
import io.davit.testkit.Sandbox;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.awaitility.Awaitility;
import org.awaitility.core.ConditionFactory;
import org.awaitility.core.ThrowingRunnable;

/** A manager with an API server, stub plugins and an applier that records what it is given. */
public final class Node implements AllocationApplier {
  static final ResourcePluginOptions ALIGNED =
      ResourcePluginOptions.newBuilder().setWithTopologyAlignment(true).build();
  static final ResourcePluginOptions RECONCILED =
      ResourcePluginOptions.newBuilder().setNeedReconcile(true).build();

  final Sandbox sandbox;
  final FakeApiServer api;
  final Path pluginDir;
  final Path stateDir;
  final Path logDir;
  final FakeMachine hardware;
  final Machine machine;
  final SimpleMeterRegistry meters = new SimpleMeterRegistry();

  /** By container ID, the allocation of each resource. */
  final Map<String, Map<String, String>> applied = new ConcurrentHashMap<>();

  final Set<String> lingering = ConcurrentHashMap.newKeySet();
  final AtomicInteger lingerChecks = new AtomicInteger();
  final AtomicInteger applierFailures = new AtomicInteger();
  volatile boolean applierBroken;
  ResourceManager manager;
  private final KubernetesClient client;

  Node(Sandbox sandbox) throws IOException {
    this.sandbox = sandbox;
    api = sandbox.closeAfter(FakeApiServer.start());
    client = sandbox.closeAfter(KubeClients.forUrl(api.url()));
    pluginDir = sandbox.dir().resolve("p");
    stateDir = sandbox.dir().resolve("s");
    hardware = FakeMachine.in(sandbox.dir().resolve("m")).cpus(2, 4, 1);
    machine = Machine.at(hardware.root());
    logDir = Files.createDirectory(sandbox.dir().resolve("logs"));
  }

  /** Its calls cannot time out, however slow the machine or fast the fake clock. */
  ResourceManager.Builder builder() {
    return ResourceManager.builder()
        .client(client)
        .nodeName("n")
        .pluginDir(pluginDir)
        .stateDir(stateDir)
        .containerLogDir(logDir)
        .numaNodes(CpuSet.of(0, 1))
        .nriSocket(sandbox.dir().resolve("nri/nri.sock"))
        .machine(machine)
        .applier(this)
        .callTimeout(Duration.ofDays(1000))
        .meterRegistry(meters)
        .scheduler(sandbox.clock());
  }

  void start() {
    start(builder());
  }

  void start(ResourceManager.Builder builder) {
    manager = sandbox.start(builder.build());
    await().until(() -> manager.health().ready());
  }

  /** A stub, not yet started, that allocates this cpuset to everybody. */
  ResourcePluginStub stub(String resource, String cpuset) {
    return sandbox
        .closeAfter(new ResourcePluginStub(pluginDir.resolve(resource + ".sock"), resource))
        .onAllocate(request -> answer(request, cpuset));
  }

  static void register(ResourcePluginStub... stubs) throws IOException {
    for (ResourcePluginStub stub : stubs) {
      assertThat(stub.start().awaitRegistrationStatus().getError()).isEmpty();
    }
  }

  static ResourceAllocationResponse answer(ResourceRequest request, String cpuset) {
    return QrmResponses.allocation(request, info(cpuset));
  }

  public static ResourceAllocationInfo info(String cpuset) {
    return QrmResponses.cpus(CpuSet.of(0)).toBuilder().setAllocationResult(cpuset).build();
  }

  /** A pod whose UID is its name, as is the ID of its running container, which wants 1 of each. */
  static PodBuilder pod(String name, String... resources) {
    return PodBuilder.pod(name)
        .uid(name)
        .nodeName("n")
        .container("main", Stream.of(resources).collect(Collectors.toMap(r -> r, r -> "1")))
        .containerStatus("main", "containerd://" + name, PodView.ContainerState.RUNNING);
  }

  void put(PodBuilder pod) {
    api.put(pod.build());
  }

  void delete(String name) {
    api.delete("pods", "default", name);
  }

  void awaitApplied(String containerId, Map<String, String> allocations) {
    await().untilAsserted(() -> assertThat(applied).containsEntry(containerId, allocations));
  }

  void awaitProblem(String... parts) {
    await().untilAsserted(() -> assertThat(problems()).contains(parts));
  }

  String problems() {
    return String.join("\n", manager.health().problems());
  }

  /** Moves the clock a reconcile at a time until the assertion holds. */
  void reconcileUntil(ThrowingRunnable assertion) {
    await()
        .untilAsserted(() -> {
          advance(Duration.ofSeconds(5));
          assertion.run();
        });
  }

  /** Moves the clock. Ending the watch makes the manager confirm its pods, so they stay fresh. */
  void advance(Duration time) {
    sandbox.clock().advance(time);
    api.endWatches();
  }

  List<String> checkpoints() throws IOException {
    return CheckpointStore.open(stateDir).names("");
  }

  static List<String> removed(ResourcePluginStub stub) {
    return stub.requests(RemovePodRequest.class).stream().map(RemovePodRequest::getPodUid).toList();
  }

  static List<String> asked(ResourcePluginStub stub) {
    return stub.requests(ResourceRequest.class).stream().map(ResourceRequest::getPodUid).toList();
  }

  static ConditionFactory await() {
    return Awaitility.await()
        .pollInSameThread()
        .pollDelay(Duration.ZERO)
        .pollInterval(Duration.ofMillis(5))
        .atMost(Duration.ofSeconds(60));
  }

  @Override
  public void apply(
      PodView pod, String name, String id, Map<String, ResourceAllocationInfo> allocations)
      throws IOException {
    if (applierBroken) {
      applierFailures.incrementAndGet();
      throw new IOException("read-only file system");
    }
    applied.put(
        id,
        Map.copyOf(Maps.transformValues(allocations, ResourceAllocationInfo::getAllocationResult)));
  }

  @Override
  public void withdraw(
      PodView pod, String name, String id, Map<String, ResourceAllocationInfo> allocations) {
    applied.computeIfPresent(
        id, (same, had) -> Map.copyOf(Maps.filterKeys(had, key -> !allocations.containsKey(key))));
  }

  @Override
  public boolean isRunning(PodView pod, String containerId) {
    lingerChecks.incrementAndGet();
    return lingering.contains(containerId);
  }
}

package io.davit.resource;

import static io.davit.resource.Node.RECONCILED;
import static io.davit.resource.Node.answer;
import static io.davit.resource.Node.asked;
import static io.davit.resource.Node.await;
import static io.davit.resource.Node.info;
import static io.davit.resource.Node.register;
import static io.davit.resource.Node.removed;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.PluginStatus;
import io.davit.core.PodView;
import io.davit.nri.Resources;
import io.davit.proto.nri.Container;
import io.davit.proto.nri.LinuxDevice;
import io.davit.proto.nri.PodSandbox;
import io.davit.proto.qrm.DeviceSpec;
import io.davit.proto.qrm.Mount;
import io.davit.proto.qrm.ResourceAllocation;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.proto.qrm.ResourceAllocationResponse;
import io.davit.skeleton.CpuSet;
import io.davit.skeleton.QrmResponses;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeRuntime;
import io.davit.testkit.PodBuilder;
import io.davit.testkit.ResourcePluginStub;
import io.davit.testkit.Sandbox;
import io.grpc.Status;
import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** The manager as a plugin of the runtime, on a machine with the CPUs 0 to 7. */
@ExtendWith(DavitExtension.class)
class NriEnforcingTest {
  private Node node;
  private FakeRuntime runtime;
  private ResourcePluginStub cpu;

  @BeforeEach
  void create(Sandbox sandbox) throws IOException {
    node = new Node(sandbox);
    runtime = sandbox.closeAfter(FakeRuntime.start(sandbox.dir().resolve("nri")));
    cpu = node.stub("cpu", "1");
  }

  private void start() throws IOException {
    startManager();
    register(cpu);
  }

  private void startManager() {
    node.start(node.builder().applier(AllocationApplier.cpusets(node.sandbox.dir().resolve("cg"))));
    runtime.awaitPlugin("davit-qrm");
  }

  @Test
  void aContainerIsCreatedWithAllOfItsAllocation() throws IOException {
    ResourceAllocationInfo cpus =
        info("1").toBuilder()
            .putEnvs("QUEUES", "4")
            .putAnnotations("example.com/class", "fast")
            .addMounts(Mount.newBuilder().setHostPath("/a").setContainerPath("/b"))
            .addDevices(DeviceSpec.newBuilder().setHostPath("/dev/null").setContainerPath("/dev/x"))
            .build();
    var all =
        ResourceAllocation.newBuilder()
            .putResourceAllocation("cpu", cpus)
            .putResourceAllocation("memory", QrmResponses.memoryNodes(CpuSet.of(0), 1 << 20))
            .putResourceAllocation("limit", QrmResponses.memoryLimit(1 << 20));
    cpu.onAllocate(_ -> ResourceAllocationResponse.newBuilder().setAllocationResult(all).build());
    start();
    node.put(pod("a").initContainer("init", Map.of("cpu", "1")));

    Container init = runtime.run(runtime.runPod("a", "default", "a"), "init");
    assertThat(init.getLinux().getResources())
        .isEqualTo(
            Resources.empty()
                .withCpus(CpuSet.of(1))
                .withMems(CpuSet.of(0))
                .withMemoryLimit(1 << 20)
                .toProto());
    assertThat(init.getEnvList()).containsExactly("QUEUES=4");
    assertThat(init.getAnnotationsMap()).containsEntry("example.com/class", "fast");
    assertThat(init.getMountsList()).map(mount -> mount.getDestination()).containsExactly("/b");
    assertThat(init.getLinux().getDevicesList()).map(LinuxDevice::getPath).containsOnly("/dev/x");
    assertThat(node.problems()).isEmpty();

    var resized = Resources.empty().withMemoryLimit(1 << 30).toProto();
    assertThat(runtime.updateContainer(init.getId(), resized).getLinux().getResources())
        .isEqualTo(init.getLinux().getResources());
  }

  @Test
  void whatCannotBeAppliedIsNamed() throws IOException {
    ResourceAllocationInfo odd =
        info("500").toBuilder()
            .setOciPropertyName("BlkioWeight")
            .addDevices(DeviceSpec.newBuilder().setHostPath(node.sandbox.dir() + "/absent"))
            .build();
    cpu.onAllocate(request -> QrmResponses.allocation(request, odd));
    start();
    run("a", "cpu");
    node.awaitProblem("container main of pod default/a runs without", "BlkioWeight=500", "/absent");
  }

  @Test
  void othersLeaveACpuBeforeItsOwnerStartsAndReturnWhenItHasStopped() throws IOException {
    start();
    Container other = run("other");
    Container owner = run("owner", "cpu");
    assertThat(cpus(owner)).isEqualTo("1");
    assertThat(cpus(runtime.container(other.getId()))).isEqualTo("0,2-7");

    node.delete("owner");
    assertThat(cpus(run("later"))).isEqualTo("0,2-7");
    assertThat(removed(cpu)).isEmpty();

    runtime.stopContainer(owner.getId());
    awaitCpus(other, "0-7");
    await().untilAsserted(() -> assertThat(removed(cpu)).containsExactly("owner"));
  }

  @Test
  void aSharedPoolIsCutToSizeBeforeItsPluginReportsSo() throws IOException {
    var pool = info("0-3").toBuilder().setIsScalarResource(false).build();
    cpu.onAllocate(request ->
        request.getPodName().equals("owner")
            ? answer(request, "1")
            : QrmResponses.allocation(request, pool));
    start();
    Container pooled = run("pooled", "cpu");
    assertThat(cpus(pooled)).isEqualTo("0-3");
    run("owner", "cpu");
    assertThat(cpus(runtime.container(pooled.getId()))).isEqualTo("0,2-3");
  }

  @Test
  void aPoolOfTheSizeOfOneRequestKeepsItsOtherMembers() throws IOException {
    start();
    run("whole", "cpu");
    node.put(pod("part").container("main", Map.of("cpu", "100m")));
    assertThat(cpus(runtime.run(runtime.runPod("part", "default", "part"), "main"))).isEqualTo("1");
  }

  @Test
  void aRefusedPodGetsAnEventAndStartsWhenThereIsRoom() throws IOException {
    start();
    Container first = run("first", "cpu");
    cpu.onAllocate(request -> removed(cpu).contains("first") ? answer(request, "1") : refuse());
    node.put(pod("second", "cpu"));
    PodSandbox second = runtime.runPod("second", "default", "second");

    assertThatThrownBy(() -> runtime.run(second, "main"))
        .hasMessageContaining("plugin cpu refuses: no CPU is free");
    await().until(() -> !node.api.list("events").isEmpty());
    assertThat(node.api.list("events").getFirst().toString())
        .contains("AllocationRefused", "no CPU is free", "\"name\":\"second\"");
    assertThat(node.manager.plugins()).allMatch(status -> status.problems().isEmpty());
    assertThat(node.meters.find("qrm_plugin_call_failed").meters()).isEmpty();

    runtime.stopContainer(first.getId());
    node.delete("first");
    await().until(() -> !node.manager.allocations("second").isEmpty());
    assertThat(cpus(runtime.run(second, "main"))).isEqualTo("1");
  }

  @Test
  void aCriticalPodIsNeverHeldBack() throws IOException {
    start();
    run("owner", "cpu");
    cpu.onAllocate(_ -> refuse());
    node.put(pod("dns", "cpu").priority(2_000_000_000));
    assertThat(cpus(runtime.run(runtime.runPod("dns", "default", "dns"), "main")))
        .isEqualTo("0,2-7");
  }

  @Test
  void whileAPluginIsAwayAContainerStartsOffExclusiveCpusAndIsAllocatedLater() throws IOException {
    start();
    run("owner", "cpu");
    cpu.stop();
    await().until(() -> node.manager.endpoints().isEmpty());
    node.put(pod("late", "cpu"));

    Container late = runAsTimePasses("late");
    assertThat(cpus(late)).isEqualTo("0,2-7");
    register(cpu.onAllocate(request -> answer(request, "2")));
    awaitCpus(late, "2");
  }

  @Test
  void aSlowPluginHoldsUpOneContainerForAMomentAndTheNextNotAtAll() throws IOException {
    node.start();
    runtime.awaitPlugin("davit-qrm");
    register(cpu);
    run("owner", "cpu");
    CountDownLatch recovered = new CountDownLatch(1);
    cpu.onAllocate(request -> {
      recovered.await();
      return answer(request, request.getPodName().equals("slow") ? "2" : "3");
    });
    node.put(pod("slow", "cpu"));
    await().until(() -> asked(cpu).contains("slow"));

    Container slow = runAsTimePasses("slow");
    assertThat(cpus(slow)).isEqualTo("0,2-7");
    Container next = run("next", "cpu");
    assertThat(cpus(next)).isEqualTo("0,2-7");
    recovered.countDown();
    awaitCpus(slow, "2");
    awaitCpus(next, "3");
  }

  @Test
  void aPodThatTheWatchHasNotShownStartsOffExclusiveCpus() throws IOException {
    start();
    run("owner", "cpu");
    Container unseen = runAsTimePasses("unseen");
    assertThat(cpus(unseen)).isEqualTo("0,2-7");

    cpu.onAllocate(request -> answer(request, "2"));
    node.put(pod("unseen", "cpu"));
    awaitCpus(unseen, "2");
  }

  @Test
  void whatStartedWhileTheManagerWasDownIsPutRight() throws IOException {
    start();
    PodSandbox sandbox = runtime.runPod("owner", "default", "owner");
    node.put(pod("owner", "cpu"));
    runtime.removeContainer(runtime.run(sandbox, "main").getId());
    node.manager.close();
    cpu.stop();

    Container owner = runtime.run(sandbox, "main");
    Container other = run("other");
    assertThat(cpus(owner) + cpus(other)).isEmpty();
    startManager();
    awaitCpus(owner, "1");
    awaitCpus(other, "0,2-7");
  }

  @Test
  void healthSaysWhenTheSocketIsMissingAndTheManagerConnectsWhenItAppears() throws IOException {
    runtime.stop();
    node.start(node.builder().applier(AllocationApplier.cpusets(node.sandbox.dir().resolve("cg"))));
    register(cpu);
    node.awaitProblem("enforcing by writing cgroups, not through NRI: waiting for");
    Container other = run("other");
    Container owner = run("owner", "cpu");
    await().until(() -> !node.manager.allocations("owner").isEmpty());

    for (int restarts = 0; restarts < 2; restarts++) {
      runtime.start();
      runtime.awaitPlugin("davit-qrm");
      awaitCpus(owner, "1");
      awaitCpus(other, "0,2-7");
      await().untilAsserted(() -> assertThat(node.problems()).isEmpty());
      assertThat(node.manager.plugins()).map(PluginStatus::name).contains("davit-qrm");
      runtime.stop();
      node.awaitProblem("enforcing by writing cgroups");
      other = run("other-" + restarts);
    }
  }

  @Test
  void aPluginsReportMovesARunningContainerAlsoOnAnOlderRuntime() throws IOException {
    runtime.withOlderNri();
    report("1");
    start();
    Container owner = run("owner", "cpu");
    report("5");
    node.reconcileUntil(() -> assertThat(cpus(runtime.container(owner.getId()))).isEqualTo("5"));
  }

  @Test
  void anAuthorsOwnApplierIsCalledBesideNri() throws IOException {
    node.start();
    runtime.awaitPlugin("davit-qrm");
    register(cpu);
    node.put(Node.pod("a", "cpu"));
    assertThat(cpus(runtime.run(runtime.runPod("a", "default", "a"), "main"))).isEqualTo("1");
    node.awaitApplied("a", Map.of("cpu", "1"));
  }

  private void report(String cpus) {
    var held = Map.of("owner", Map.of("main", info(cpus)));
    cpu.options(RECONCILED).onResourcesAllocation(_ -> QrmResponses.allocations("cpu", held));
  }

  private static PodBuilder pod(String name, String... resources) {
    return Node.pod(name, resources).containerStatus("main", "", PodView.ContainerState.WAITING);
  }

  /** Puts a pod and runs its container at once, as the kubelet would. */
  @CanIgnoreReturnValue
  private Container run(String name, String... resources) {
    node.put(pod(name, resources));
    return runtime.run(runtime.runPod(name, "default", name), "main");
  }

  private Container runAsTimePasses(String name) {
    PodSandbox sandbox = runtime.runPod(name, "default", name);
    var started = CompletableFuture.supplyAsync(() -> runtime.run(sandbox, "main"), this::inThread);
    // Short steps, so that the manager's own answer comes before the library's empty one.
    await()
        .pollInterval(Duration.ofMillis(50))
        .until(() -> {
          node.sandbox.clock().advance(Duration.ofMillis(250));
          return node.manager.health().live() && started.isDone();
        });
    return started.join();
  }

  private void inThread(Runnable task) {
    Thread.ofPlatform().start(task);
  }

  private void awaitCpus(Container container, String expected) {
    await()
        .untilAsserted(
            () -> assertThat(cpus(runtime.container(container.getId()))).isEqualTo(expected));
  }

  private static String cpus(Container container) {
    return container.getLinux().getResources().getCpu().getCpus();
  }

  private static ResourceAllocationResponse refuse() {
    throw Status.FAILED_PRECONDITION.withDescription("no CPU is free").asRuntimeException();
  }
}

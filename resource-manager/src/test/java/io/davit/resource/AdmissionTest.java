package io.davit.resource;

import static io.davit.resource.Node.ALIGNED;
import static io.davit.resource.Node.RECONCILED;
import static io.davit.resource.Node.answer;
import static io.davit.resource.Node.asked;
import static io.davit.resource.Node.await;
import static io.davit.resource.Node.info;
import static io.davit.resource.Node.pod;
import static io.davit.resource.Node.register;
import static io.davit.resource.Node.removed;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.read.ListAppender;
import com.google.common.collect.Lists;
import io.davit.core.PluginStatus;
import io.davit.core.PodView.ContainerState;
import io.davit.proto.qrm.GetResourcesAllocationRequest;
import io.davit.proto.qrm.ListOfTopologyHints;
import io.davit.proto.qrm.ResourceAllocation;
import io.davit.proto.qrm.ResourceAllocationResponse;
import io.davit.proto.qrm.ResourceRequest;
import io.davit.proto.qrm.TopologyHint;
import io.davit.skeleton.CpuSet;
import io.davit.skeleton.QrmResponses;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.PodBuilder;
import io.davit.testkit.ResourcePluginStub;
import io.davit.testkit.Sandbox;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.slf4j.LoggerFactory;

@ExtendWith(DavitExtension.class)
class AdmissionTest {
  private Node node;
  private ResourcePluginStub cpu;

  @BeforeEach
  void create(Sandbox sandbox) throws IOException {
    node = new Node(sandbox);
    cpu = node.stub("cpu", "1");
  }

  @Test
  void asksForEachContainerInOrderWithKatalystsFields() throws IOException {
    node.start(node.builder().resourceAlias("example.com/cpu", "cpu"));
    register(cpu.options(ALIGNED));
    node.put(
        PodBuilder.pod("web")
            .uid("u")
            .nodeName("n")
            .qosClass("Burstable")
            .label("katalyst.kubewharf.io/pod_role", "role")
            .annotation("katalyst.kubewharf.io/pod_type", "type")
            .annotation("kubernetes.io/main-container-name", "app")
            .container("log", Map.of("cpu", "0", "memory", "1Gi"))
            .container("app", Map.of("example.com/cpu", "500m"))
            .initContainer("setup", Map.of("cpu", "2")));
    await().untilAsserted(() -> assertThat(node.manager.allocations("u")).hasSize(3));

    List<ResourceRequest> requests = cpu.requests(ResourceRequest.class);
    assertThat(requests)
        .map(r ->
            "%s %s %d %s %s"
                .formatted(
                    r.getContainerName(),
                    r.getContainerType(),
                    r.getContainerIndex(),
                    r.getResourceRequestsMap(),
                    r.hasHint() ? "allocate" : "hints"))
        .containsExactly(
            "setup INIT 0 {cpu=2.0} hints",
            "setup INIT 0 {cpu=2.0} allocate",
            "log SIDECAR 0 {cpu=0.0} allocate",
            "app MAIN 1 {example.com/cpu=0.5} hints",
            "app MAIN 1 {cpu=0.5} allocate");
    ResourceRequest last = requests.get(4);
    assertThat(
            List.of(
                last.getPodNamespace(),
                last.getPodName(),
                last.getResourceName(),
                last.getPodRole(),
                last.getPodType(),
                last.getNativeQosClass()))
        .containsExactly("default", "web", "cpu", "role", "type", "Burstable");
    assertThat(last.getLabelsMap()).hasSize(1);
    assertThat(last.getAnnotationsMap()).hasSize(2);
  }

  @ParameterizedTest
  @CsvSource({
    "none, '[] []'",
    "best-effort, '[1] [1]'",
    "numeric, '[1] [0, 1]'",
    "restricted, refused",
    "single-numa-node, refused"
  })
  void thePolicyDecidesWhatAllocateIsTold(String policy, String expected) throws IOException {
    node.start(node.builder().topologyPolicy(TopologyPolicy.parse(policy)));
    ResourcePluginStub gpu = node.stub("gpu", "");
    register(hinting(cpu, "1"), hinting(gpu, "0-1"));
    node.put(pod("a", "cpu", "gpu"));
    if (expected.equals("refused")) {
      node.awaitProblem(
          "pod default/a: the " + policy + " policy finds no NUMA nodes for container main");
      assertThat(cpu.requests(ResourceRequest.class)).noneMatch(ResourceRequest::hasHint);
    } else {
      node.awaitApplied("a", Map.of("cpu", "1", "gpu", ""));
      assertThat(chosen(cpu) + " " + chosen(gpu)).isEqualTo(expected);
      assertThat(asked(cpu)).hasSize(policy.equals("none") ? 1 : 2);
    }
  }

  @Test
  void aFailedAdmissionIsRolledBackAndTriedAgainOnlyAfterABackOff() throws IOException {
    node.start();
    ResourcePluginStub gpu = node.stub("gpu", "").onAllocate(AdmissionTest::full);
    register(cpu, gpu);
    node.put(pod("a", "cpu", "gpu"));
    node.awaitProblem(
        "cannot allocate for pod default/a: Allocate of plugin gpu failed: UNKNOWN: full");
    await().untilAsserted(() -> assertThat(node.checkpoints()).isEmpty());
    assertThat(removed(cpu)).containsExactly("a");
    assertThat(node.manager.allocations("a")).isEmpty();
    assertThat(node.meters.counter("qrm_admission", "outcome", "refused").count()).isEqualTo(1);

    node.advance(Duration.ofSeconds(5));
    node.put(pod("b", "cpu"));
    node.awaitApplied("b", Map.of("cpu", "1"));
    assertThat(asked(cpu)).containsExactly("a", "b");
    assertThat(node.applied).doesNotContainKey("a");

    gpu.onAllocate(request -> answer(request, ""));
    node.reconcileUntil(() -> assertThat(node.applied).containsKey("a"));
    assertThat(node.problems()).doesNotContain("cannot allocate");
  }

  @Test
  void aRefusedPodGetsInAsSoonAsAnotherLeaves() throws IOException {
    node.start();
    register(cpu);
    node.put(pod("a", "cpu"));
    node.awaitApplied("a", Map.of("cpu", "1"));
    cpu.onAllocate(request -> removed(cpu).contains("a") ? answer(request, "1") : full(request));
    node.put(pod("b", "cpu"));
    node.awaitProblem("default/b");
    node.delete("a");
    node.awaitApplied("b", Map.of("cpu", "1"));
  }

  @Test
  void aRefusalLeavesHealthWithItsPluginAndIsNotLoggedAsARecovery() throws IOException {
    ListAppender<ILoggingEvent> logged = new ListAppender<>();
    Logger logger = (Logger) LoggerFactory.getLogger(ResourceManager.class);
    logger.setLevel(Level.INFO);
    logged.start();
    logger.addAppender(logged);
    try {
      node.start();
      register(cpu.onAllocate(request -> full(request)));
      node.put(pod("a", "cpu"));
      node.awaitProblem("cannot allocate for pod default/a");

      cpu.stop();

      await().until(() -> !node.problems().contains("cannot allocate"));
      node.manager.close();
      assertThat(logged.list)
          .map(ILoggingEvent::getFormattedMessage)
          .isNotEmpty()
          .doesNotContain("allocating for pod default/a works again");
    } finally {
      logger.detachAppender(logged);
      logger.setLevel(null);
    }
  }

  @Test
  void podsThatGetNothingAreAskedAboutOnceOrNotAtAll() throws IOException {
    node.start();
    register(
        cpu.options(RECONCILED)
            .onAllocate(request -> ResourceAllocationResponse.getDefaultInstance()));
    node.put(pod("daemon", "cpu").owner("DaemonSet", "d"));
    node.put(pod("finished", "cpu").phase("Succeeded"));
    node.put(pod("other", "memory"));
    node.put(
        pod("system", "cpu")
            .owner("DaemonSet", "d")
            .annotation("katalyst.kubewharf.io/qos_level", "system_cores"));
    await().until(() -> node.meters.counter("qrm_admission", "outcome", "admitted").count() == 1);
    node.reconcileUntil(
        () -> assertThat(cpu.requests(GetResourcesAllocationRequest.class)).hasSizeGreaterThan(3));
    assertThat(asked(cpu)).containsExactly("system");
  }

  @Test
  void aLatePluginIsAlignedWithStoredHintsAndItsFailureTakesNothingAway() throws IOException {
    node.start();
    ListOfTopologyHints onNodeOne =
        ListOfTopologyHints.newBuilder().addHints(QrmResponses.hint(CpuSet.of(1), true)).build();
    register(
        cpu.onAllocate(request ->
            QrmResponses.allocation(
                request, info("1").toBuilder().setResourceHints(onNodeOne).build())));
    node.put(pod("a", "cpu", "memory"));
    node.awaitApplied("a", Map.of("cpu", "1"));

    ResourcePluginStub memory =
        hinting(node.stub("memory", ""), "0", "1").onAllocate(AdmissionTest::full);
    register(memory);
    await().until(() -> removed(memory).contains("a"));
    assertThat(chosen(memory)).containsExactly(1L);
    assertThat(asked(cpu)).containsExactly("a");
    assertThat(removed(cpu)).isEmpty();
    assertThat(node.manager.allocations("a").get("main")).containsOnlyKeys("cpu");
  }

  @Test
  void aGrantedResizeReachesThePluginAndADeferredOneDoesNot() throws IOException {
    node.start();
    register(cpu);
    PodBuilder pod = pod("a", "cpu").granted("main", Map.of("cpu", "1"));
    node.put(pod);
    node.awaitApplied("a", Map.of("cpu", "1"));

    node.put(
        pod.container("main", Map.of("cpu", "2"))
            .containerStatus("main", "x://a2", ContainerState.RUNNING)
            .granted("main", Map.of("cpu", "1")));
    node.awaitApplied("a2", Map.of("cpu", "1"));
    cpu.onAllocate(request -> answer(request, "1-2"));
    node.put(pod.granted("main", Map.of("cpu", "2")));
    node.awaitApplied("a2", Map.of("cpu", "1-2"));
    cpu.onAllocate(request -> answer(request, "0"));
    node.put(pod.container("main", Map.of("cpu", "500m")).granted("main", Map.of("cpu", "500m")));
    node.awaitApplied("a2", Map.of("cpu", "0"));

    assertThat(cpu.requests(ResourceRequest.class))
        .map(request -> request.getResourceRequestsOrThrow("cpu"))
        .containsExactly(1.0, 2.0, 0.5);
  }

  @Test
  void accompanyingResourcesAreKeptButNeverOverruleTheirOwnPlugin() throws IOException {
    node.start();
    var extras =
        ResourceAllocation.newBuilder()
            .putResourceAllocation("cpu", info("7"))
            .putResourceAllocation("memory", info("0"));
    register(
        cpu,
        node.stub("gpu", "")
            .onAllocate(request ->
                ResourceAllocationResponse.newBuilder().setAllocationResult(extras).build()));
    node.put(pod("a", "cpu", "gpu"));
    node.awaitApplied("a", Map.of("cpu", "1", "memory", "0"));
  }

  @Test
  void badAnswersAreRefusedByNameWhileOthersGoOn() throws IOException {
    node.start(
        node.builder().topologyPolicy(TopologyPolicy.RESTRICTED).resourceAlias("alias", "cpu"));
    ResourcePluginStub bad =
        node.stub("bad", "")
            .options(ALIGNED)
            .onTopologyHints(request ->
                QrmResponses.hints(
                    request,
                    List.of(
                        QrmResponses.hint(
                            CpuSet.of(request.getPodName().equals("numa") ? 5 : 0), true))))
            .onAllocate(request ->
                switch (request.getPodName()) {
                  case "cpuset" -> answer(request, "3-1");
                  case "huge" -> answer(request, " ".repeat(70_000));
                  case "nan" ->
                      QrmResponses.allocation(
                          request, info("1").toBuilder().setAllocatedQuantity(Double.NaN).build());
                  default -> answer(request, "1").toBuilder().setPodUid("good").build();
                });
    register(cpu, bad);
    Stream.of("cpuset", "huge", "nan", "stranger", "numa")
        .forEach(name -> node.put(pod(name, "bad")));
    node.put(pod("both", "cpu", "alias"));
    node.put(pod("good", "cpu"));
    node.awaitApplied("good", Map.of("cpu", "1"));
    node.awaitProblem(
        "Allocate of plugin bad failed: malformed cpuset: \"3-1\" runs backwards",
        "is over the limit of 65536",
        "the allocated quantity NaN",
        "the answer is for pod \"good\"",
        "GetTopologyHints of plugin bad failed: a hint names NUMA node 5",
        "container main requests both alias and cpu");
    assertThat(node.applied).containsOnlyKeys("good");
    assertThat(node.manager.plugins())
        .filteredOn(status -> !status.problems().isEmpty())
        .map(PluginStatus::name)
        .containsExactly("bad");
  }

  @Test
  void admissionsTakeTurnsButAHungPluginDoesNotKeepTheOthers() throws IOException {
    node.start();
    ResourcePluginStub gpu =
        node.stub("gpu", "").options(ALIGNED).onTopologyHints(AdmissionTest::hang);
    register(hinting(cpu, "0"), gpu, node.stub("nic", ""));
    node.put(pod("a", "cpu", "gpu"));
    await().until(() -> asked(gpu).contains("a") && asked(cpu).contains("a"));
    node.put(pod("b", "cpu"));
    node.put(pod("c", "nic"));
    node.awaitApplied("c", Map.of("nic", ""));
    assertThat(asked(cpu)).containsExactly("a");
    node.reconcileUntil(() -> assertThat(node.applied).containsKey("b"));
  }

  @Test
  void inABurstNoOtherPodComesBetweenAPodsHintsAndItsAllocate() throws IOException {
    List<String> names = IntStream.range(0, 40).mapToObj(i -> "p" + i).toList();
    node.start();
    register(hinting(cpu, "0"), hinting(node.stub("memory", ""), "0"));
    names.forEach(
        name -> node.put(name.endsWith("0") ? pod(name, "cpu") : pod(name, "cpu", "memory")));
    await().until(() -> node.applied.size() == names.size());
    assertThat(Lists.partition(asked(cpu), 2))
        .hasSameSizeAs(names)
        .allMatch(pair -> pair.get(0).equals(pair.get(1)));
    names.forEach(node::delete);
    await().untilAsserted(() -> assertThat(node.checkpoints()).isEmpty());
    assertThat(removed(cpu)).containsExactlyInAnyOrderElementsOf(names);
  }

  @Test
  void healthListsABoundedNumberOfRefusedPods() throws IOException {
    node.start(node.builder().topologyPolicy(TopologyPolicy.RESTRICTED));
    register(hinting(cpu));
    IntStream.range(0, 23).forEach(i -> node.put(pod("p" + i, "cpu")));
    node.awaitProblem("and 3 more problems of pods");
  }

  @Test
  void aHungCallEndsAtItsDeadlineAndIsRolledBack() throws IOException {
    node.start(node.builder().callTimeout(Duration.ofMillis(300)));
    cpu.onAllocate(AdmissionTest::hang).start();
    node.put(pod("a", "cpu"));
    node.reconcileUntil(() ->
        assertThat(node.problems()).contains("Allocate of plugin cpu failed: DEADLINE_EXCEEDED"));
    node.reconcileUntil(() -> assertThat(removed(cpu)).contains("a"));
  }

  @Test
  void refusesMoreThan64NumaNodesUnlessThePolicyIsNone() {
    ResourceManager.Builder builder = node.builder().numaNodes(CpuSet.parse("0-64"));
    assertThatThrownBy(() -> builder.build().start())
        .hasMessageContaining("at most 64 NUMA nodes, and this machine has 65");
    node.start(builder.topologyPolicy(TopologyPolicy.NONE));
  }

  private static ResourcePluginStub hinting(ResourcePluginStub stub, String... nodeSets) {
    List<TopologyHint> hints =
        Stream.of(nodeSets).map(nodes -> QrmResponses.hint(CpuSet.parse(nodes), true)).toList();
    return stub.options(ALIGNED).onTopologyHints(request -> QrmResponses.hints(request, hints));
  }

  private static List<Long> chosen(ResourcePluginStub stub) {
    return stub.requests(ResourceRequest.class).stream()
        .filter(ResourceRequest::hasHint)
        .findFirst()
        .orElseThrow()
        .getHint()
        .getNodesList();
  }

  private static ResourceAllocationResponse full(ResourceRequest request) throws IOException {
    throw new IOException("full for " + request.getPodName());
  }

  @SuppressWarnings("TypeParameterUnusedInFormals")
  private static <R> R hang(ResourceRequest request) throws InterruptedException {
    return new LinkedBlockingQueue<R>().take();
  }
}

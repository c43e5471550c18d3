package io.davit.resource;

import static io.davit.resource.Node.RECONCILED;
import static io.davit.resource.Node.answer;
import static io.davit.resource.Node.asked;
import static io.davit.resource.Node.await;
import static io.davit.resource.Node.info;
import static io.davit.resource.Node.pod;
import static io.davit.resource.Node.register;
import static io.davit.resource.Node.removed;
import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.CheckpointStore;
import io.davit.core.PodView.ContainerState;
import io.davit.proto.qrm.GetResourcesAllocationResponse;
import io.davit.proto.qrm.ListOfTopologyHints;
import io.davit.proto.qrm.PodResourceAllocationResponse;
import io.davit.proto.qrm.PodResourceHintsResponse;
import io.davit.proto.qrm.PodResourceRequest;
import io.davit.proto.qrm.ResourceAllocation;
import io.davit.proto.qrm.ResourceAllocationResponse;
import io.davit.proto.qrm.ResourceRequest;
import io.davit.resource.internal.admission.PodState;
import io.davit.skeleton.CpuSet;
import io.davit.skeleton.PluginContext;
import io.davit.skeleton.QrmPlugin;
import io.davit.skeleton.QrmResponses;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.PodBuilder;
import io.davit.testkit.ResourcePluginStub;
import io.davit.testkit.Sandbox;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicReference;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** Sidecars, static pods, pod-level resources, and plugins that see every container. */
@ExtendWith(DavitExtension.class)
class PodKindsTest {
  private Node node;
  private ResourcePluginStub cpu;

  @BeforeEach
  void create(Sandbox sandbox) throws IOException {
    node = new Node(sandbox);
    cpu = node.stub("cpu", "1");
  }

  private static class Cpus implements QrmPlugin {
    final List<String> calls = new CopyOnWriteArrayList<>();

    @Override
    public String resourceName() {
      return "cpu";
    }

    @Override
    public ResourceAllocationResponse allocate(ResourceRequest request) {
      calls.add("allocate " + request.getContainerName());
      return answer(request, "1");
    }
  }

  @Test
  void aNativeSidecarIsSentAsOneAndAllocatedAgainWhenItsPluginLosesIt() throws IOException {
    var held = Map.of("a", Map.of("main", info("1")));
    node.start();
    register(
        cpu.options(RECONCILED).onResourcesAllocation(_ -> QrmResponses.allocations("cpu", held)));
    node.put(
        pod("a", "cpu")
            .initContainer("init", Map.of("cpu", "1"))
            .sidecar("log", Map.of("cpu", "1")));
    node.reconcileUntil(() -> assertThat(asked(cpu)).hasSizeGreaterThan(3));
    assertThat(requests())
        .startsWith("a/init INIT 1.0", "a/main MAIN 1.0", "a/log SIDECAR 1.0", "a/log SIDECAR 1.0");
  }

  @Test
  void aNewMirrorOfAStaticPodIsNoNewAllocation() throws IOException {
    node.start();
    register(cpu);
    node.put(pod("a", "cpu").mirrorOf("static"));
    node.awaitApplied("a", Map.of("cpu", "1"));

    node.delete("a");
    await().until(() -> node.lingerChecks.get() == 1);
    node.put(
        pod("a", "cpu")
            .uid("second")
            .mirrorOf("static")
            .containerStatus("main", "x://a2", ContainerState.RUNNING));
    node.awaitApplied("a2", Map.of("cpu", "1"));
    assertThat(asked(cpu)).containsExactly("static");
    assertThat(removed(cpu)).isEmpty();
    assertThat(node.manager.allocations())
        .isEqualTo(Map.of("static", node.manager.allocations("second")));

    node.delete("a");
    node.reconcileUntil(() -> assertThat(removed(cpu)).containsExactly("static"));
  }

  @Test
  void aCheckpointUnderAMirrorsUidStillServesItsStaticPod() throws IOException {
    var cpus = ResourceAllocation.newBuilder().putResourceAllocation("cpu", info("5")).build();
    PodState state =
        PodState.EMPTY
            .withHolders(Set.of("cpu"))
            .withGrants(grants -> grants.put("main", "cpu", new PodState.Grant(1, cpus)));
    CheckpointStore.open(node.stateDir).write("resource-manager/a", 1, state.encode());
    node.put(pod("a", "cpu").mirrorOf("static"));
    node.start();
    register(cpu);
    node.awaitApplied("a", Map.of("cpu", "5"));

    node.delete("a");
    node.reconcileUntil(() -> assertThat(removed(cpu)).containsExactly("a"));
    assertThat(asked(cpu)).isEmpty();
  }

  @Test
  void podLevelResourcesReachThePluginThroughThePodCalls() {
    Cpus plugin =
        new Cpus() {
          @Override
          public PodResourceHintsResponse podTopologyHints(PodResourceRequest request) {
            var one =
                ListOfTopologyHints.newBuilder().addHints(QrmResponses.hint(CpuSet.of(1), true));
            return PodResourceHintsResponse.newBuilder()
                .putResourceHints("cpu", one.build())
                .build();
          }

          @Override
          public PodResourceAllocationResponse allocateForPod(PodResourceRequest request) {
            calls.add(request.getResourceRequestsMap() + " on " + request.getHint().getNodesList());
            return PodResourceAllocationResponse.newBuilder()
                .setAllocationResult(
                    ResourceAllocation.newBuilder().putResourceAllocation("cpu", info("4-5")))
                .build();
          }
        };
    node.start(node.builder().add(plugin));
    node.put(pod("a").podResources(Map.of("cpu", "2")));
    node.awaitApplied("a", Map.of("cpu", "4-5"));
    assertThat(plugin.calls).containsExactly("{cpu=2.0} on [1]");
    assertThat(node.manager.allocations("a")).containsOnlyKeys("*");
  }

  @Test
  void aPluginWithoutThePodCallsIsAskedAboutTheContainers() {
    Cpus plugin = new Cpus();
    node.start(node.builder().add(plugin));
    node.put(pod("a", "cpu").podResources(Map.of("cpu", "2")));
    node.awaitApplied("a", Map.of("cpu", "1"));
    assertThat(plugin.calls).containsExactly("allocate main");
    assertThat(node.manager.plugins()).allMatch(status -> status.problems().isEmpty());
  }

  @Test
  void aPluginCanSeeEveryContainer() throws IOException {
    ResourcePluginStub memory = node.stub("memory", "");
    node.start();
    register(cpu.seesEveryContainer(true), memory);
    PodBuilder daemon = pod("d", "memory").owner("DaemonSet", "d");
    node.put(daemon);
    node.awaitApplied("d", Map.of("cpu", "1"));
    node.put(daemon.ephemeralContainer("debug"));
    await().until(() -> node.manager.allocations("d").containsKey("debug"));

    assertThat(requests()).containsExactly("d/main MAIN 0.0", "d/debug EPHEMERAL 0.0");
    assertThat(asked(memory)).isEmpty();
  }

  @Test
  void changedHasAPluginInProcessReadAtOnce() {
    AtomicReference<PluginContext> context = new AtomicReference<>();
    AtomicReference<String> cpus = new AtomicReference<>("1");
    QrmPlugin plugin =
        new Cpus() {
          @Override
          public void start(PluginContext started) {
            context.set(started);
          }

          @Override
          public GetResourcesAllocationResponse resourcesAllocation() {
            return QrmResponses.allocations("cpu", Map.of("a", Map.of("main", info(cpus.get()))));
          }
        };
    node.start(node.builder().add(plugin));
    node.put(pod("a", "cpu"));
    node.awaitApplied("a", Map.of("cpu", "1"));
    cpus.set("2");
    context.get().changed();
    node.awaitApplied("a", Map.of("cpu", "2"));
  }

  @Test
  void anExceptionWhoseMessageThrowsIsLikeAnyOther() throws IOException {
    Runnable fail =
        () -> {
          throw new IllegalStateException() {
            @Override
            public String getMessage() {
              throw new UnsupportedOperationException();
            }
          };
        };
    QrmPlugin plugin =
        new Cpus() {
          @Override
          public ResourceAllocationResponse allocate(ResourceRequest request) {
            if (request.getPodName().equals("a")) {
              fail.run();
            }
            return super.allocate(request);
          }
        };
    node.start(node.builder().add(plugin).applier((_, _, _, _) -> fail.run()));
    node.put(pod("a", "cpu"));
    node.put(pod("b", "cpu"));
    node.reconcileUntil(() ->
        assertThat(node.problems())
            .contains(
                "cannot allocate for pod default/a",
                "cannot apply the allocations of pod default/b"));
  }

  private List<String> requests() {
    return cpu.requests(ResourceRequest.class).stream()
        .map(r ->
            "%s/%s %s %s"
                .formatted(
                    r.getPodName(),
                    r.getContainerName(),
                    r.getContainerType(),
                    r.getResourceRequestsOrThrow("cpu")))
        .toList();
  }
}

package io.davit.resource;

import static io.davit.resource.Node.answer;
import static io.davit.resource.Node.asked;
import static io.davit.resource.Node.await;
import static io.davit.resource.Node.info;
import static io.davit.resource.Node.pod;
import static io.davit.resource.Node.register;
import static io.davit.resource.Node.removed;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.davit.core.CheckpointStore;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.proto.qrm.ResourceAllocation;
import io.davit.resource.internal.admission.PodState;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.ResourcePluginStub;
import io.davit.testkit.Sandbox;
import io.grpc.StatusRuntimeException;
import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** Neither refused pods nor many pods, nor a plugin that is away, cost others their turn. */
@ExtendWith(DavitExtension.class)
class FairnessTest {
  private Node node;
  private ResourcePluginStub cpu;

  @BeforeEach
  void create(Sandbox sandbox) throws IOException {
    node = new Node(sandbox);
    cpu = node.stub("cpu", "1");
  }

  @Test
  void aFirstTryGoesBeforeRetries() throws IOException {
    Semaphore refusals = new Semaphore(10);
    node.start();
    cpu.onAllocate(request -> {
      if (request.getPodName().startsWith("big")) {
        refusals.acquire();
        throw new IOException("full");
      }
      return answer(request, "1");
    });
    register(cpu, node.stub("nic", ""));
    node.put(pod("leaving", "cpu"));
    node.awaitApplied("leaving", Map.of("cpu", "1"));
    IntStream.range(0, 10).forEach(i -> node.put(pod("big" + i, "cpu")));
    await().until(() -> node.meters.counter("qrm_admission", "outcome", "refused").count() == 10);
    node.delete("leaving");
    await().until(() -> asked(cpu).size() == 12);

    node.put(pod("good", "cpu"));
    node.put(pod("seen-after-it", "nic"));
    node.awaitApplied("seen-after-it", Map.of("nic", ""));
    refusals.release(10);
    node.awaitApplied("good", Map.of("cpu", "1"));

    assertThat(asked(cpu).indexOf("good")).isEqualTo(12);
  }

  @Test
  void morePodsThanTheAppliersQueueHoldsAreAllAppliedWithoutARetry() throws IOException {
    int pods = CallGuard.MAX_WAITING + 50;
    CheckpointStore store = CheckpointStore.open(node.stateDir);
    var cpus = ResourceAllocation.newBuilder().putResourceAllocation("cpu", info("1")).build();
    PodState state =
        PodState.EMPTY
            .withHolders(Set.of("cpu"))
            .withGrants(grants -> grants.put("main", "cpu", new PodState.Grant(1, cpus)));
    for (int i = 0; i < pods; i++) {
      store.write("resource-manager/p" + i, PodState.VERSION, state.encode());
      node.put(pod("p" + i, "cpu"));
    }
    CountDownLatch slow = new CountDownLatch(1);
    Semaphore calls = new Semaphore(0);
    node.start(
        node.builder()
            .applier((pod, name, id, allocations) -> {
              calls.release();
              slow.await();
            }));
    await().until(() -> calls.availablePermits() > 0 && node.manager.health().ready());
    slow.countDown();

    await().until(() -> calls.availablePermits() >= pods);
  }

  @Test
  void aPluginThatWasAwayForDaysStillGetsItsRemovePod() throws IOException {
    node.start();
    register(cpu);
    node.put(pod("a", "cpu"));
    node.awaitApplied("a", Map.of("cpu", "1"));
    cpu.stop();
    await().until(() -> node.manager.endpoint("cpu").isEmpty());
    node.delete("a");
    await().until(() -> node.lingerChecks.get() == 1);
    node.advance(Duration.ofDays(3));
    await().until(() -> node.manager.plugins().isEmpty());
    register(cpu);

    node.reconcileUntil(() -> assertThat(removed(cpu)).containsExactly("a"));
  }

  @Test
  void aPluginsMetersEndWithIt() throws IOException {
    node.start();
    register(cpu.onAllocate(request -> answer(request, "malformed")));
    node.put(pod("a", "cpu"));
    await().until(() -> !node.meters.find("qrm_plugin_call_failed").meters().isEmpty());
    cpu.stop();
    await().until(() -> node.manager.endpoint("cpu").isEmpty());
    node.advance(Duration.ofDays(1));
    await().until(() -> node.manager.plugins().isEmpty());

    assertThat(node.meters.find("qrm_plugin_call_failed").meters()).isEmpty();
  }

  @Test
  void anEndpointsCallFailsOnceItsManagerHasClosed() throws IOException {
    node.start();
    register(cpu);
    ResourceEndpoint endpoint = node.manager.endpoint("cpu").orElseThrow();
    node.manager.close();

    assertThatThrownBy(() -> endpoint.resourcesAllocation().get(20, TimeUnit.SECONDS))
        .hasCauseInstanceOf(StatusRuntimeException.class)
        .hasMessageContaining("plugin cpu");
  }
}

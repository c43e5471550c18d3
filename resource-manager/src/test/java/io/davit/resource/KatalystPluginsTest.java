package io.davit.resource;

import static io.davit.resource.Node.ALIGNED;
import static io.davit.resource.Node.RECONCILED;
import static io.davit.resource.Node.answer;
import static io.davit.resource.Node.await;
import static io.davit.resource.Node.info;
import static io.davit.resource.Node.pod;
import static io.davit.resource.Node.register;
import static io.davit.resource.Node.removed;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnknownFieldSet;
import io.davit.core.PodView.ContainerState;
import io.davit.proto.qrm.ResourceHintsResponse;
import io.davit.proto.qrm.ResourceRequest;
import io.davit.skeleton.CpuSet;
import io.davit.skeleton.QrmResponses;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.PodBuilder;
import io.davit.testkit.ResourcePluginStub;
import io.davit.testkit.Sandbox;
import java.io.IOException;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Plugins that answer as Katalyst's own do, and pods that Katalyst's manager has left behind. */
@ExtendWith(DavitExtension.class)
class KatalystPluginsTest {
  private Node node;
  private ResourcePluginStub cpu;

  @BeforeEach
  void create(Sandbox sandbox) throws IOException {
    node = new Node(sandbox);
    cpu = node.stub("cpu", "1");
  }

  @ParameterizedTest
  @EnumSource(TopologyPolicy.class)
  void nilHintsAreNoPreference(TopologyPolicy policy) throws IOException {
    var entryWithoutValue = ByteString.copyFrom(new byte[] {0x0a, 3, 'c', 'p', 'u'});
    var nil = UnknownFieldSet.newBuilder().mergeLengthDelimitedField(10, entryWithoutValue).build();
    node.start(node.builder().topologyPolicy(policy));
    register(
        cpu.options(ALIGNED)
            .onTopologyHints(
                request -> ResourceHintsResponse.newBuilder().setUnknownFields(nil).build()));
    node.put(pod("a", "cpu"));
    await().until(() -> !node.applied.isEmpty() || node.problems().contains("default/a"));
    assertThat(node.applied).containsKey("a");
  }

  @Test
  void anAliasedRequestWhoseHintsFailIsAllocatedWithoutAny() throws IOException {
    String alias = "resource.katalyst.kubewharf.io/reclaimed_millicpu";
    node.start(node.builder().topologyPolicy(TopologyPolicy.NUMERIC).resourceAlias(alias, "cpu"));
    register(cpu.options(ALIGNED).onTopologyHints(KatalystPluginsTest::fail));
    node.put(pod("a", alias));
    await().until(() -> !node.applied.isEmpty() || node.problems().contains("default/a"));

    assertThat(node.applied).containsKey("a");
    assertThat(cpu.requests(ResourceRequest.class)).hasSize(2).noneMatch(ResourceRequest::hasHint);
    assertThat(node.manager.plugins()).allMatch(status -> status.problems().isEmpty());
  }

  @Test
  void aZeroRequestIsHintedAllNodesPreferred() throws IOException {
    node.start();
    register(cpu.options(ALIGNED));
    node.put(pod("a").container("main", Map.of("cpu", "0")));
    node.awaitApplied("a", Map.of("cpu", "1"));

    assertThat(cpu.requests(ResourceRequest.class))
        .map(ResourceRequest::getHint)
        .containsExactly(QrmResponses.hint(CpuSet.of(0, 1), true));
  }

  @ParameterizedTest
  @ValueSource(strings = {"main", "second"})
  void aRefusalTakesNothingFromAPodThatRanBeforeTheManager(String refused) throws IOException {
    cpu.onAllocate(request ->
        request.getContainerName().equals(refused) ? fail(request) : answer(request, "1"));
    node.put(twoContainers());
    node.start();
    register(cpu);
    node.awaitProblem("cannot allocate for pod default/a");
    node.put(pod("b").container("other", Map.of("cpu", "1")));
    await().until(() -> !node.manager.allocations("b").isEmpty());

    assertThat(removed(cpu)).isEmpty();
    assertThat(node.manager.allocations("a")).hasSize(1).doesNotContainKey(refused);

    node.manager.close();
    node.start();
    node.awaitProblem("cannot allocate for pod default/a");
    assertThat(removed(cpu)).isEmpty();
    node.delete("a");
    await().untilAsserted(() -> assertThat(removed(cpu)).containsExactly("a"));
  }

  @Test
  void aRefusedContainerKeepsWhatItsPluginStillHoldsForIt() throws IOException {
    var held = Map.of("a", Map.of("main", info("1"), "second", info("2")));
    cpu.options(RECONCILED)
        .onResourcesAllocation(request -> QrmResponses.allocations("cpu", held))
        .onAllocate(KatalystPluginsTest::fail);
    node.put(twoContainers());
    node.start();
    register(cpu);
    await().until(() -> node.applied.size() == 2 || !removed(cpu).isEmpty());

    assertThat(removed(cpu)).isEmpty();
    assertThat(node.applied).containsEntry("a2", Map.of("cpu", "2"));
  }

  private static PodBuilder twoContainers() {
    return pod("a", "cpu")
        .container("second", Map.of("cpu", "1"))
        .containerStatus("second", "containerd://a2", ContainerState.RUNNING);
  }

  @SuppressWarnings("TypeParameterUnusedInFormals")
  private static <R> R fail(ResourceRequest request) throws IOException {
    throw new IOException("cannot serve " + request.getContainerName());
  }
}

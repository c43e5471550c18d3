package io.davit.examples;

import static io.davit.testkit.QrmRequestBuilder.request;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.reflect.Reflection;
import io.davit.core.CheckpointStore;
import io.davit.node.Machine;
import io.davit.proto.qrm.ContainerType;
import io.davit.proto.qrm.GetResourcesAllocationRequest;
import io.davit.proto.qrm.GetTopologyAwareAllocatableResourcesRequest;
import io.davit.proto.qrm.GetTopologyAwareResourcesRequest;
import io.davit.proto.qrm.RemovePodRequest;
import io.davit.proto.qrm.ResourceAllocation;
import io.davit.proto.qrm.ResourcePluginGrpc.ResourcePluginBlockingStub;
import io.davit.proto.qrm.TopologyAwareQuantity;
import io.davit.proto.qrm.TopologyHint;
import io.davit.skeleton.CpuSet;
import io.davit.skeleton.PluginContext;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.davit.skeleton.QrmResponses;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeKatalyst;
import io.davit.testkit.FakeMachine;
import io.davit.testkit.QrmRequestBuilder;
import io.davit.testkit.Sandbox;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(DavitExtension.class)
class CpuPinningTest {
  private Sandbox sandbox;
  private FakeKatalyst host;
  private PluginRegistrationWrapper plugin;
  private ResourcePluginBlockingStub cpu;

  @BeforeEach
  void start(Sandbox sandbox) {
    this.sandbox = sandbox;
    host = sandbox.closeAfter(FakeKatalyst.start(sandbox.dir().resolve("plugins")));
    startPlugin();
  }

  private void startPlugin() {
    start(new CpuPinningPlugin(Map.of(0, CpuSet.parse("0-2"), 1, CpuSet.parse("3-5"))));
  }

  /** Node 0 has the cores 0+8 to 3+11, and node 1 has 4+12 to 7+15. Two cores share each cache. */
  private void restartWithCoresAndCaches() throws IOException {
    plugin.close();
    host.restart();
    FakeMachine fake =
        FakeMachine.in(sandbox.dir().resolve("machine")).cpus(2, 4, 2).cachesPerSocket(2);
    start(new CpuPinningPlugin(CpuPinningLayout.of(Machine.at(fake.root()).topology())));
  }

  private void start(CpuPinningPlugin pinning) {
    plugin =
        sandbox.start(
            PluginRegistrationWrapper.builder(pinning)
                .pluginDir(host.pluginDir())
                .stateDir(sandbox.dir().resolve("state"))
                .build());
    cpu = host.qrm("cpu");
  }

  @Test
  void pinsOnTheHintedNode() {
    var answer = cpu.allocate(request("cpu", 2).pod("web").hint(1).build());
    var allocation = answer.getAllocationResult().getResourceAllocationOrThrow("cpu");
    assertThat(allocation.getAllocationResult()).isEqualTo("3-4");
  }

  @Test
  void theOthersShareWhatIsNotPinned() {
    assertThat(allocate(request("cpu", 1.5).pod("small"))).isEqualTo("0-5");
    assertThat(allocate(request("cpu", 2).pod("big"))).isEqualTo("1-2");
    assertThat(allocate(request("cpu", 1).container("setup", ContainerType.INIT)))
        .isEqualTo("0,3-5");
    assertThat(held("small")).isEqualTo("0,3-5");
    cpu.removePod(RemovePodRequest.newBuilder().setPodUid("big").build());
    assertThat(held("small")).isEqualTo("0-5");
  }

  @Test
  void keepsAllocationsThroughARestartAndNeverPinsTheFirstCpu() {
    assertThat(allocate(request("cpu", 3).pod("a").hint(1))).isEqualTo("3-5");
    plugin.close();
    host.restart();
    startPlugin();
    assertThat(allocate(request("cpu", 3).pod("a").hint(0))).isEqualTo("3-5");
    assertThatThrownBy(() -> allocate(request("cpu", 3).pod("b")))
        .hasMessageContaining("FAILED_PRECONDITION")
        .hasMessageContaining("cannot pin 3 of the 2 free CPUs");
  }

  @Test
  void hintsAtNodesWithRoom() {
    assertThat(hints(3)).containsExactly(hint("1", true), hint("0-1", false));
    assertThat(hints(4)).containsExactly(hint("0-1", true));
    assertThat(hints(6)).isEmpty();
    assertThat(cpu.getTopologyHints(request("cpu", 0.5).build()).getResourceHintsMap()).isEmpty();
  }

  @Test
  void aCallThatCannotReachTheDiskFailsAndChangesNothing() throws IOException {
    allocate(request("cpu", 1).pod("a"));
    Path state = sandbox.dir().resolve("state");
    Path away = Files.move(state, sandbox.dir().resolve("away"));
    Files.createFile(state);
    assertThatThrownBy(() -> allocate(request("cpu", 1).pod("b")))
        .hasMessageContaining("checkpoint");
    assertThatThrownBy(() -> cpu.removePod(RemovePodRequest.newBuilder().setPodUid("a").build()))
        .hasMessageContaining("checkpoint");
    Files.delete(state);
    Files.move(away, state);
    assertThat(held("a")).isEqualTo("1");
    assertThat(allocate(request("cpu", 1).pod("c"))).isEqualTo("2");
  }

  @Test
  void takesWholeCoresFromOneCache() throws IOException {
    restartWithCoresAndCaches();

    assertThat(allocate(request("cpu", 4).pod("a").hint(0))).isEqualTo("2-3,10-11");
    assertThat(allocate(request("cpu", 2).pod("b").hint(1))).isEqualTo("4,12");
    assertThat(allocate(request("cpu", 4).pod("c").hint(1))).isEqualTo("6-7,14-15");
  }

  @Test
  void anOddCpuComesFromACoreThatIsSharedAlready() throws IOException {
    restartWithCoresAndCaches();

    assertThat(allocate(request("cpu", 1).pod("a").hint(0))).isEqualTo("8");
    assertThat(allocate(request("cpu", 3).pod("b").hint(1))).isEqualTo("4-5,12");
    assertThat(allocate(request("cpu", 1).pod("c").hint(1))).isEqualTo("13");
  }

  @Test
  void aContainerThatShrinksKeepsAWholeCoreOfItsOwn() throws IOException {
    restartWithCoresAndCaches();
    assertThat(allocate(request("cpu", 4).pod("a").hint(1))).isEqualTo("4-5,12-13");

    assertThat(allocate(request("cpu", 2).pod("a"))).isEqualTo("4,12");
  }

  @Test
  void aContainerWithNoRequestIsMovedOffACpuThatIsGivenAway() {
    assertThat(new CpuPinningPlugin(Map.of()).seesEveryContainer()).isTrue();
    assertThat(allocate(request("cpu", 0).pod("idle"))).isEqualTo("0-5");

    allocate(request("cpu", 3).pod("big").hint(1));

    assertThat(held("idle")).isEqualTo("0-2");
  }

  @Test
  void tellsItsHostWhenTheSharedCpusChange() throws IOException {
    CheckpointStore store = CheckpointStore.open(sandbox.dir().resolve("own"));
    List<String> calls = new ArrayList<>();
    CpuPinningPlugin pinning = new CpuPinningPlugin(Map.of(0, CpuSet.parse("0-2")));
    pinning.start(
        Reflection.newProxy(
            PluginContext.class,
            (_, method, _) -> {
              calls.add(method.getName());
              return store;
            }));

    pinning.allocate(request("cpu", 0.5).pod("small").build());
    assertThat(calls).doesNotContain("changed");
    pinning.allocate(request("cpu", 1).pod("big").build());
    assertThat(calls).containsOnlyOnce("changed");
    calls.clear();
    pinning.removePod("big");
    assertThat(calls).containsOnlyOnce("changed");
  }

  @Test
  void saysWhatEachNodeCanGiveAndWhatAContainerHolds() {
    allocate(request("cpu", 4).pod("a").hint(1));

    var allocatable =
        cpu.getTopologyAwareAllocatableResources(
                GetTopologyAwareAllocatableResourcesRequest.getDefaultInstance())
            .getAllocatableResourcesOrThrow("cpu");
    var held =
        cpu.getTopologyAwareResources(
                GetTopologyAwareResourcesRequest.newBuilder()
                    .setPodUid("a")
                    .setContainerName("main")
                    .build())
            .getContainerTopologyAwareResources()
            .getAllocatedResourcesOrThrow("cpu");

    assertThat(byNode(allocatable.getTopologyAwareCapacityQuantityListList()))
        .isEqualTo(Map.of(0L, 3.0, 1L, 3.0));
    assertThat(byNode(allocatable.getTopologyAwareAllocatableQuantityListList()))
        .isEqualTo(Map.of(0L, 2.0, 1L, 3.0));
    assertThat(byNode(held.getOriginalTopologyAwareQuantityListList()))
        .isEqualTo(Map.of(0L, 1.0, 1L, 3.0));
  }

  private static Map<Long, Double> byNode(List<TopologyAwareQuantity> quantities) {
    return quantities.stream()
        .collect(
            Collectors.toMap(
                TopologyAwareQuantity::getNode, TopologyAwareQuantity::getResourceValue));
  }

  private String allocate(QrmRequestBuilder request) {
    return cpus(cpu.allocate(request.build()).getAllocationResult());
  }

  private String held(String pod) {
    return cpus(
        cpu.getResourcesAllocation(GetResourcesAllocationRequest.getDefaultInstance())
            .getPodResourcesOrThrow(pod)
            .getContainerResourcesOrThrow("main"));
  }

  private List<TopologyHint> hints(int count) {
    return cpu.getTopologyHints(request("cpu", count).build())
        .getResourceHintsOrThrow("cpu")
        .getHintsList();
  }

  private static TopologyHint hint(String nodes, boolean preferred) {
    return QrmResponses.hint(CpuSet.parse(nodes), preferred);
  }

  private static String cpus(ResourceAllocation allocation) {
    return allocation.getResourceAllocationOrThrow("cpu").getAllocationResult();
  }
}

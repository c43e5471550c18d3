package io.davit.resource.internal.topology;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.davit.proto.qrm.TopologyHint;
import io.davit.resource.TopologyPolicy;
import io.davit.skeleton.CpuSet;
import io.davit.skeleton.QrmResponses;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

class PlacementTest {
  private static final Set<String> ALIGNED = Set.of("cpu", "memory");

  @ParameterizedTest
  @ValueSource(ints = {8, 12})
  void numericPlacesFourResourcesThatEachOfferEverySetOfNodes(int nodes) {
    List<TopologyHint> every = everySet(nodes);
    Placement placement = new Placement(TopologyPolicy.NUMERIC, firstNodes(nodes), ALIGNED);

    var chosen =
        placement.choose(Map.of("cpu", every, "gpu", every, "memory", every, "nic", every));

    assertThat(chosen.orElseThrow().values()).hasSize(4).containsOnly(hint("0", true));
  }

  @ParameterizedTest
  @EnumSource(value = TopologyPolicy.class, names = "NONE", mode = EnumSource.Mode.EXCLUDE)
  void everyPolicyWorksOnTwelveNodesOfWhichTwoHaveCpus(TopologyPolicy policy) {
    Placement placement = new Placement(policy, firstNodes(12), ALIGNED);
    List<TopologyHint> cpu = List.of(hint("1", true), hint("0-1", false));

    assertThat(placement.choose(Map.of("cpu", cpu, "memory", everySet(12))))
        .contains(Map.of("cpu", hint("1", true), "memory", hint("1", true)));
  }

  @Test
  void bestEffortFindsTheLowestNodeAmongThousandsOfHintsThatAreNotPreferred() {
    List<TopologyHint> every =
        everySet(12).stream().map(hint -> hint.toBuilder().setPreferred(false).build()).toList();
    Placement placement = new Placement(TopologyPolicy.BEST_EFFORT, firstNodes(12), ALIGNED);

    var chosen = placement.choose(Map.of("cpu", every, "gpu", every, "memory", every));

    assertThat(chosen.orElseThrow()).containsEntry("cpu", hint("0", false));
  }

  @Test
  void takesUpToSixtyFourNodes() {
    Placement placement = new Placement(TopologyPolicy.RESTRICTED, firstNodes(64), ALIGNED);

    assertThat(placement.choose(Map.of("cpu", List.of(hint("63", true), hint("62", true)))))
        .contains(Map.of("cpu", hint("62", true)));
    assertThat(placement.choose(Map.of("cpu", List.of(hint("", true)))))
        .contains(Map.of("cpu", hint("0-63", true)));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> new Placement(TopologyPolicy.RESTRICTED, firstNodes(65), ALIGNED))
        .withMessageContaining("at most 64 NUMA nodes, and this machine has 65");
    assertThat(new Placement(TopologyPolicy.NONE, firstNodes(65), ALIGNED).choose(Map.of()))
        .contains(Map.of());
  }

  /** As Katalyst's plugins answer on an empty machine: single nodes are preferred. */
  private static List<TopologyHint> everySet(int nodes) {
    return IntStream.range(1, 1 << nodes)
        .mapToObj(mask -> CpuSet.of(BitSet.valueOf(new long[] {mask}).stream().toArray()))
        .map(set -> QrmResponses.hint(set, set.size() == 1))
        .toList();
  }

  private static CpuSet firstNodes(int count) {
    return CpuSet.parse("0-" + (count - 1));
  }

  private static TopologyHint hint(String nodes, boolean preferred) {
    return QrmResponses.hint(CpuSet.parse(nodes), preferred);
  }
}

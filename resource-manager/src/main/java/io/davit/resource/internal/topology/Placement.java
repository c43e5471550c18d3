package io.davit.resource.internal.topology;

import static com.google.common.base.Preconditions.checkArgument;

import com.google.common.collect.Maps;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.node.Machine;
import io.davit.proto.qrm.ListOfTopologyHints;
import io.davit.proto.qrm.TopologyHint;
import io.davit.resource.TopologyPolicy;
import io.davit.skeleton.CpuSet;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/** This machine's NUMA nodes, and the policy for choosing among them. Immutable. */
public final class Placement {
  private final NumaNodes nodes;
  private final HintMerger merger;

  /**
   * Throws {@link IllegalArgumentException} if the machine has too many nodes for the policy.
   *
   * @param aligned the resources that {@link TopologyPolicy#NUMERIC} keeps on equal nodes
   */
  public Placement(TopologyPolicy policy, CpuSet nodeIds, Set<String> aligned) {
    checkArgument(
        policy == TopologyPolicy.NONE || nodeIds.size() <= NumaNodes.MAX_NODES,
        "the %s policy handles at most %s NUMA nodes, and this machine has %s",
        policy,
        NumaNodes.MAX_NODES,
        nodeIds.size());
    nodes = new NumaNodes(nodeIds);
    merger = new HintMerger(policy, nodes.all(), Set.copyOf(aligned));
  }

  /** The IDs of a machine's nodes, with or without CPUs. */
  public static CpuSet nodesOf(Machine machine) throws IOException {
    return CpuSet.of(machine.topology().numaNodes().stream().mapToInt(node -> node.id()).toArray());
  }

  public TopologyPolicy policy() {
    return merger.policy();
  }

  /** Throws {@link IllegalArgumentException} if the hints are too many, or name a foreign node. */
  @CanIgnoreReturnValue
  public List<TopologyHint> check(ListOfTopologyHints hints) {
    var _ = nodes.fromWire(hints.getHintsList());
    return hints.getHintsList();
  }

  /**
   * Chooses a hint for each resource, or nothing if the policy refuses the container. It may take a
   * while, so it is not for the loop.
   *
   * @param hints by resource. An empty list cannot be placed; one preferred hint with no nodes has
   *     no preference.
   * @throws IllegalArgumentException as {@link #check} does, or if the search is too long
   */
  public Optional<Map<String, TopologyHint>> choose(Map<String, List<TopologyHint>> hints) {
    return merger
        .merge(Map.copyOf(Maps.transformValues(hints, nodes::fromWire)))
        .map(chosen -> Map.copyOf(Maps.transformValues(chosen, nodes::toWire)));
  }
}

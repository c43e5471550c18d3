package io.davit.resource.internal.topology;

import io.davit.proto.qrm.ListOfTopologyHints;
import io.davit.proto.qrm.TopologyHint;
import io.davit.skeleton.CpuSet;
import java.util.Arrays;
import java.util.List;

/** Converts between hints on the wire, whose node IDs may be sparse, and dense masks. */
public final class NumaNodes {
  public static final int MAX_NODES = 8;

  /** Enough for every mask, both preferred and not. */
  static final int MAX_HINTS = 2 << MAX_NODES;

  private final long[] ids;

  public NumaNodes(CpuSet nodes) {
    this.ids = nodes.stream().asLongStream().toArray();
  }

  public int all() {
    return (1 << ids.length) - 1;
  }

  /** Throws {@link IllegalArgumentException} if the hints do not fit this machine. */
  public List<Hint> fromWire(ListOfTopologyHints hints) {
    if (hints.getHintsCount() > MAX_HINTS) {
      throw new IllegalArgumentException(
          hints.getHintsCount() + " hints are more than the limit of " + MAX_HINTS);
    }
    return hints.getHintsList().stream().map(this::fromWire).toList();
  }

  private Hint fromWire(TopologyHint hint) {
    int mask = 0;
    for (long node : hint.getNodesList()) {
      int index = Arrays.binarySearch(ids, node);
      if (index < 0) {
        throw new IllegalArgumentException(
            "a hint names NUMA node %s, and this machine has %s"
                .formatted(Long.toUnsignedString(node), Arrays.toString(ids)));
      }
      mask |= 1 << index;
    }
    return new Hint(mask, hint.getPreferred());
  }

  public TopologyHint toWire(Hint hint) {
    TopologyHint.Builder wire = TopologyHint.newBuilder().setPreferred(hint.preferred());
    for (int i = 0; i < ids.length; i++) {
      if ((hint.mask() >> i & 1) == 1) {
        wire.addNodes(ids[i]);
      }
    }
    return wire.build();
  }
}

package io.davit.resource.internal.topology;

import io.davit.proto.qrm.ListOfTopologyHints;
import io.davit.proto.qrm.TopologyHint;
import io.davit.skeleton.CpuSet;
import java.util.Arrays;
import java.util.List;

/** Converts between hints on the wire, whose node IDs may be sparse, and dense masks. */
public final class NumaNodes {
  public static final int MAX_NODES = Long.SIZE;

  /** Enough for every set of 14 nodes. */
  static final int MAX_HINTS = 1 << 14;

  private final long[] ids;

  public NumaNodes(CpuSet nodes) {
    this.ids = nodes.stream().limit(MAX_NODES).asLongStream().toArray();
  }

  public long all() {
    return ids.length == MAX_NODES ? -1 : (1L << ids.length) - 1;
  }

  /** Throws {@link IllegalArgumentException} if the hints do not fit this machine. */
  public List<Hint> fromWire(ListOfTopologyHints hints) {
    return fromWire(hints.getHintsList());
  }

  List<Hint> fromWire(List<TopologyHint> hints) {
    if (hints.size() > MAX_HINTS) {
      throw new IllegalArgumentException(
          hints.size() + " hints are more than the limit of " + MAX_HINTS);
    }
    return hints.stream().map(this::fromWire).toList();
  }

  private Hint fromWire(TopologyHint hint) {
    long mask = 0;
    for (long node : hint.getNodesList()) {
      int index = Arrays.binarySearch(ids, node);
      if (index < 0) {
        throw new IllegalArgumentException(
            "a hint names NUMA node %s, and this machine has %s"
                .formatted(Long.toUnsignedString(node), Arrays.toString(ids)));
      }
      mask |= 1L << index;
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

package io.davit.resource.internal.topology;

import com.google.common.collect.Maps;
import io.davit.resource.TopologyPolicy;
import java.util.BitSet;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * Chooses a placement for each resource of a container.
 *
 * <p>The result is that of trying every combination of one hint per resource. There are only 256
 * masks, though, so it is enough to track which of them can be reached, resource by resource.
 *
 * @param all the mask of every node
 * @param aligned the resources that {@link TopologyPolicy#NUMERIC} keeps on equal nodes
 */
public record HintMerger(TopologyPolicy policy, int all, Set<String> aligned) {

  /**
   * Returns nothing if the policy refuses the container.
   *
   * @param hints by resource; an empty list means that the resource cannot be placed
   */
  public Optional<Map<String, Hint>> merge(Map<String, List<Hint>> hints) {
    if (policy == TopologyPolicy.NUMERIC) {
      return new NumericSearch(hints, aligned).best();
    }
    Optional<Hint> common =
        switch (policy) {
          case BEST_EFFORT ->
              Optional.of(preferred(hints.values()).orElseGet(() -> fallback(hints.values())));
          case RESTRICTED -> preferred(hints.values());
          case SINGLE_NUMA_NODE ->
              preferred(hints.values().stream().map(HintMerger::singleNode).toList())
                  .map(hint -> hint.mask() == all ? Hint.NO_PREFERENCE : hint);
          default -> Optional.of(Hint.NO_PREFERENCE);
        };
    return common.map(hint -> Maps.toMap(hints.keySet(), resource -> hint));
  }

  private static List<Hint> singleNode(List<Hint> hints) {
    return hints.stream().filter(hint -> hint.width() <= 1).toList();
  }

  /** The narrowest mask that each resource either prefers or is indifferent to. */
  private Optional<Hint> preferred(Collection<List<Hint>> resources) {
    BitSet named = new BitSet();
    named.set(all);
    BitSet acceptable = new BitSet();
    acceptable.set(1, all + 1);
    for (List<Hint> hints : resources) {
      BitSet own = new BitSet();
      hints.stream().filter(Hint::preferred).forEach(hint -> own.set(hint.mask()));
      named.or(own);
      if (!own.get(0)) {
        acceptable.and(own);
      }
    }
    acceptable.and(named);
    return acceptable.stream()
        .mapToObj(mask -> new Hint(mask, true))
        .min(Comparator.comparingInt(Hint::width).thenComparingInt(Hint::mask));
  }

  /** The intersection whose width is nearest to what the most demanding resource needs. */
  private Hint fallback(Collection<List<Hint>> resources) {
    BitSet reachable = new BitSet();
    reachable.set(all);
    for (List<Hint> hints : resources) {
      BitSet next = new BitSet();
      for (Hint hint : hints) {
        int mask = hint.mask() == 0 ? all : hint.mask();
        reachable.stream().forEach(soFar -> next.set(soFar & mask));
      }
      if (!hints.isEmpty()) {
        reachable = next;
      }
    }
    reachable.clear(0);
    int needed = resources.stream().mapToInt(HintMerger::narrowest).max().orElse(0);
    return reachable.stream()
        .mapToObj(mask -> new Hint(mask, false))
        .min(
            Comparator.comparing((Hint hint) -> hint.width() > needed)
                .thenComparingInt(hint -> Math.abs(hint.width() - needed))
                .thenComparingInt(Hint::mask))
        .orElse(new Hint(all, false));
  }

  private static int narrowest(List<Hint> hints) {
    return hints.stream().mapToInt(Hint::width).filter(width -> width > 0).min().orElse(0);
  }
}

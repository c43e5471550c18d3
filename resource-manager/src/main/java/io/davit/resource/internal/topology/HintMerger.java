package io.davit.resource.internal.topology;

import com.google.common.collect.Maps;
import io.davit.resource.TopologyPolicy;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Chooses a placement for each resource of a container.
 *
 * <p>The result is that of trying every combination of one hint per resource. It is enough, though,
 * to track which masks can be reached, resource by resource.
 *
 * @param all the mask of every node
 * @param aligned the resources that {@link TopologyPolicy#NUMERIC} keeps on equal nodes
 */
public record HintMerger(TopologyPolicy policy, long all, Set<String> aligned) {
  /** How many intersections one resource may cost. That is all of them, on up to ten nodes. */
  private static final int MAX_INTERSECTIONS = 1 << 21;

  private static final Comparator<Long> LOWEST = Long::compareUnsigned;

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
    List<Set<Long>> wishes =
        resources.stream()
            .map(hints ->
                hints.stream().filter(Hint::preferred).map(Hint::mask).collect(Collectors.toSet()))
            .toList();
    return Stream.concat(Stream.of(all), wishes.stream().flatMap(Set::stream))
        .filter(mask ->
            mask != 0 && wishes.stream().allMatch(own -> own.contains(mask) || own.contains(0L)))
        .min(Comparator.comparingInt(Long::bitCount).thenComparing(LOWEST))
        .map(mask -> new Hint(mask, true));
  }

  /** The intersection whose width is nearest to what the most demanding resource needs. */
  private Hint fallback(Collection<List<Hint>> resources) {
    int needed = resources.stream().mapToInt(HintMerger::narrowest).max().orElse(0);
    Comparator<Long> ranking =
        Comparator.comparing((Long mask) -> Long.bitCount(mask) > needed)
            .thenComparingInt(mask -> Math.abs(Long.bitCount(mask) - needed))
            .thenComparing(LOWEST);
    Set<Long> reachable = Set.of(all);
    for (List<Hint> hints : resources) {
      if (!hints.isEmpty()) {
        Set<Long> next = new HashSet<>();
        for (long soFar :
            reachable.stream().sorted(ranking).limit(MAX_INTERSECTIONS / hints.size()).toList()) {
          hints.forEach(hint -> next.add(hint.mask() == 0 ? soFar : soFar & hint.mask()));
        }
        next.remove(0L);
        reachable = next;
      }
    }
    return new Hint(reachable.stream().min(ranking).orElse(all), false);
  }

  private static int narrowest(List<Hint> hints) {
    return hints.stream().mapToInt(Hint::width).filter(width -> width > 0).min().orElse(0);
  }
}

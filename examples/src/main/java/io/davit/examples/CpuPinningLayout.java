package io.davit.examples;

import com.google.common.collect.Maps;
import io.davit.node.Topology;
import io.davit.skeleton.CpuSet;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * The CPUs of each NUMA node, cache and core, and the choice of CPUs that share least with others.
 *
 * @param nodes only those that have CPUs
 */
record CpuPinningLayout(Map<Integer, CpuSet> nodes, List<CpuSet> caches, List<CpuSet> cores) {
  static CpuPinningLayout of(Topology topology) {
    Map<Integer, CpuSet> nodes = new TreeMap<>();
    topology.numaNodes().forEach(node -> nodes.put(node.id(), set(node.cpus())));
    nodes.values().removeIf(CpuSet::isEmpty);
    return new CpuPinningLayout(
        nodes,
        topology.caches().stream().map(cache -> set(cache.cpus())).toList(),
        topology.cores().stream().map(core -> set(core.cpus())).toList());
  }

  CpuSet all() {
    return union(nodes.values().stream());
  }

  /** The nodes that have any of these CPUs. */
  Set<Integer> nodesOf(CpuSet cpus) {
    return Maps.filterValues(nodes, own -> !own.intersection(cpus).isEmpty()).keySet();
  }

  /**
   * Chooses among free CPUs, of which there must be enough. The hinted nodes come first, then whole
   * cores, then one cache, then one node.
   */
  CpuSet choose(int count, CpuSet free, Collection<Long> hintedNodes) {
    CpuSet hinted =
        union(hintedNodes.stream().map(node -> nodes.getOrDefault(node.intValue(), CpuSet.of())));
    CpuSet near = free.intersection(hinted);
    // A policy such as best-effort may hint too few.
    return near.size() >= count
        ? compact(count, near)
        : near.union(compact(count - near.size(), free.minus(near)));
  }

  private CpuSet compact(int count, CpuSet free) {
    Stream<CpuSet> places =
        Stream.of(caches, nodes.values(), List.of(free))
            .flatMap(level ->
                level.stream()
                    .map(free::intersection)
                    .filter(place -> place.size() >= count)
                    // The tightest fit leaves the larger places to larger requests.
                    .sorted(Comparator.comparingInt(CpuSet::size)));
    return places
        .map(place -> take(count, place))
        .min(Comparator.comparingLong(this::splitCores))
        .orElseThrow();
  }

  /** Whole cores while they fit; the rest from cores that are shared already, if there are any. */
  private CpuSet take(int count, CpuSet place) {
    List<CpuSet> whole = cores.stream().filter(core -> core.minus(place).isEmpty()).toList();
    CpuSet taken = CpuSet.of();
    for (CpuSet core : whole) {
      if (taken.size() + core.size() <= count) {
        taken = taken.union(core);
      }
    }
    CpuSet loose = place.minus(union(whole.stream()));
    IntStream rest = IntStream.concat(loose.stream(), whole.stream().flatMapToInt(CpuSet::stream));
    return CpuSet.of(IntStream.concat(taken.stream(), rest).distinct().limit(count).toArray());
  }

  private long splitCores(CpuSet cpus) {
    return cores.stream()
        .filter(core -> !core.intersection(cpus).isEmpty() && !core.minus(cpus).isEmpty())
        .count();
  }

  static CpuSet set(Collection<Integer> ids) {
    return CpuSet.of(ids.stream().mapToInt(id -> id).toArray());
  }

  static CpuSet union(Stream<CpuSet> sets) {
    return sets.reduce(CpuSet.of(), CpuSet::union);
  }
}

package io.davit.resource.internal.topology;

import static io.davit.resource.TopologyPolicy.BEST_EFFORT;
import static io.davit.resource.TopologyPolicy.NUMERIC;
import static io.davit.resource.TopologyPolicy.RESTRICTED;
import static io.davit.resource.TopologyPolicy.SINGLE_NUMA_NODE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import com.google.common.collect.Lists;
import com.google.common.collect.Maps;
import io.davit.proto.qrm.ListOfTopologyHints;
import io.davit.proto.qrm.TopologyHint;
import io.davit.resource.TopologyPolicy;
import io.davit.skeleton.CpuSet;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import net.jqwik.api.Arbitraries;
import net.jqwik.api.Arbitrary;
import net.jqwik.api.Combinators;
import net.jqwik.api.Example;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.Provide;

class HintMergerTest {
  private static final Set<String> ALIGNED = Set.of("cpu", "memory");

  record Case(int all, TreeMap<String, List<Hint>> hints) {
    Optional<Map<String, Hint>> merge(TopologyPolicy policy) {
      return new HintMerger(policy, all, ALIGNED).merge(hints);
    }

    Optional<Map<String, Hint>> everywhere(Hint hint, boolean admitted) {
      return admitted ? Optional.of(Maps.toMap(hints.keySet(), name -> hint)) : Optional.empty();
    }
  }

  @Provide
  Arbitrary<Case> cases() {
    return Arbitraries.of(1, 3, 7, 15, 255)
        .flatMap(all ->
            Arbitraries.maps(
                    Arbitraries.of("cpu", "gpu", "memory", "nic"),
                    Combinators.combine(
                            Arbitraries.integers().between(0, all), Arbitraries.of(true, false))
                        .as(Hint::new)
                        .list()
                        .ofMaxSize(6))
                .ofMaxSize(4)
                .map(hints -> new Case(all, new TreeMap<>(hints))));
  }

  @Property(seed = "1", tries = 2000)
  void theCommonMergeAgreesWithBruteForce(@ForAll("cases") Case given) {
    Hint best = bruteForce(given.all, List.copyOf(given.hints.values()));
    assertThat(given.merge(BEST_EFFORT)).isEqualTo(given.everywhere(best, true));
    assertThat(given.merge(RESTRICTED)).isEqualTo(given.everywhere(best, best.preferred()));

    Hint single =
        bruteForce(
            given.all,
            given.hints.values().stream()
                .map(hints -> hints.stream().filter(h -> h.preferred() && h.width() <= 1).toList())
                .toList());
    assertThat(given.merge(SINGLE_NUMA_NODE))
        .isEqualTo(
            given.everywhere(
                single.mask() == given.all ? Hint.NO_PREFERENCE : single, single.preferred()));
  }

  @Property(seed = "2", tries = 2000)
  void theNumericMergeAgreesWithBruteForce(@ForAll("cases") Case given) {
    Map<String, Hint> best = null;
    for (List<Hint> combination : Lists.cartesianProduct(List.copyOf(given.hints.values()))) {
      Map<String, Hint> next = new TreeMap<>();
      given.hints.keySet().forEach(name -> next.put(name, combination.get(next.size())));
      if (numericAllows(next)
          && (best == null
              || preferredOthers(next) > preferredOthers(best)
              || widest(next) < widest(best))) {
        best = next;
      }
    }
    assertThat(given.merge(NUMERIC)).isEqualTo(Optional.ofNullable(best));
  }

  @Example
  void withoutAPreferredResultTheWidthOfTheMostDemandingResourceWins() {
    Map<String, List<Hint>> hints =
        Map.of(
            "cpu",
                List.of(new Hint(0b0001, true), new Hint(0b0110, false), new Hint(0b1111, false)),
            "gpu", List.of(new Hint(0b0111, false), new Hint(0b1100, true)));
    assertThat(new HintMerger(BEST_EFFORT, 15, ALIGNED).merge(hints).orElseThrow())
        .containsEntry("cpu", new Hint(0b0110, false));
  }

  @Example
  void manyResourcesOnEightNodesAreMergedWithoutExploding() {
    List<Hint> every = IntStream.rangeClosed(1, 255).mapToObj(m -> new Hint(m, false)).toList();
    Map<String, List<Hint>> hints =
        Maps.toMap(IntStream.range(0, 20).mapToObj(i -> "r" + i).toList(), name -> every);
    assertThat(new HintMerger(BEST_EFFORT, 255, ALIGNED).merge(hints).orElseThrow())
        .containsEntry("r0", new Hint(1, false));
    assertThat(new HintMerger(NUMERIC, 255, ALIGNED).merge(hints).orElseThrow().values())
        .containsOnly(new Hint(1, false));
  }

  @Example
  void aNumericSearchThatFindsNothingEndsAtItsLimit() {
    List<Hint> every = IntStream.rangeClosed(1, 255).mapToObj(m -> new Hint(m, false)).toList();
    Map<String, List<Hint>> hints =
        new TreeMap<>(Maps.toMap(List.of("a", "b", "c", "d", "e", "f"), name -> every));
    hints.put("y", List.of(new Hint(1, true)));
    hints.put("z", List.of(new Hint(2, true)));

    assertThatIllegalArgumentException()
        .isThrownBy(() -> new HintMerger(NUMERIC, 255, ALIGNED).merge(hints))
        .withMessageContaining("no fit among the first 20000000 combinations");
  }

  @Example
  void sparseNodeIdsSurviveAndForeignOnesAreRefused() {
    NumaNodes nodes = new NumaNodes(CpuSet.of(0, 8, 252));
    TopologyHint hint = TopologyHint.newBuilder().addNodes(8).addNodes(252).build();
    assertThat(nodes.fromWire(list(1, hint))).containsExactly(new Hint(0b110, false));
    assertThat(nodes.toWire(new Hint(0b110, false))).isEqualTo(hint);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> nodes.fromWire(list(1, hint.toBuilder().addNodes(1).build())))
        .withMessageContaining("NUMA node 1,");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> nodes.fromWire(list(16_385, hint)))
        .withMessageContaining("limit of 16384");
  }

  @Example
  void policiesGoByKatalystsNames() {
    assertThat(TopologyPolicy.parse(" Single-NUMA-node\n")).isEqualTo(SINGLE_NUMA_NODE);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> TopologyPolicy.parse(""))
        .withMessageContaining("none, best-effort, restricted, single-numa-node, numeric");
  }

  private static ListOfTopologyHints list(int copies, TopologyHint hint) {
    return ListOfTopologyHints.newBuilder().addAllHints(Collections.nCopies(copies, hint)).build();
  }

  private static Hint bruteForce(int all, List<List<Hint>> resources) {
    int needed = 0;
    List<List<Hint>> choices = new ArrayList<>();
    for (List<Hint> hints : resources) {
      choices.add(hints.isEmpty() ? List.of(new Hint(0, false)) : hints);
      int least = hints.stream().filter(h -> h.mask() != 0).mapToInt(Hint::width).min().orElse(0);
      needed = Math.max(needed, least);
    }
    List<Hint> results = new ArrayList<>();
    for (List<Hint> combination : Lists.cartesianProduct(choices)) {
      long[] masks =
          combination.stream().mapToLong(Hint::mask).filter(m -> m != 0).distinct().toArray();
      results.add(
          new Hint(
              LongStream.of(masks).reduce(all, (a, b) -> a & b),
              masks.length <= 1 && combination.stream().allMatch(Hint::preferred)));
    }
    results.sort(Comparator.comparingLong(Hint::mask));
    List<Hint> ranking = new ArrayList<>();
    IntStream.rangeClosed(1, 8).forEach(width -> ranking.addAll(only(results, true, width)));
    for (int width = needed; width >= 1; width--) {
      ranking.addAll(only(results, false, width));
    }
    for (int width = needed + 1; width <= 8; width++) {
      ranking.addAll(only(results, false, width));
    }
    return ranking.isEmpty() ? new Hint(all, false) : ranking.get(0);
  }

  private static List<Hint> only(List<Hint> hints, boolean preferred, int width) {
    return hints.stream().filter(h -> h.preferred() == preferred && h.width() == width).toList();
  }

  private static boolean numericAllows(Map<String, Hint> combination) {
    List<Hint> aligned = List.copyOf(Maps.filterKeys(combination, ALIGNED::contains).values());
    long alignedMasks =
        aligned.stream()
            .filter(h -> !h.equals(Hint.NO_PREFERENCE))
            .map(Hint::mask)
            .distinct()
            .count();
    List<Hint> chain =
        combination.values().stream().sorted(Comparator.comparingInt(Hint::width)).toList();
    return alignedMasks <= 1
        && (aligned.isEmpty() || aligned.stream().anyMatch(Hint::preferred))
        && IntStream.range(1, chain.size())
            .allMatch(i -> (chain.get(i - 1).mask() & ~chain.get(i).mask()) == 0);
  }

  private static long preferredOthers(Map<String, Hint> combination) {
    return combination.entrySet().stream()
        .filter(entry -> !ALIGNED.contains(entry.getKey()) && entry.getValue().preferred())
        .count();
  }

  private static int widest(Map<String, Hint> combination) {
    return combination.values().stream().mapToInt(Hint::width).max().orElse(0);
  }
}

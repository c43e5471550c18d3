package io.davit.resource.internal.topology;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * One run of the numeric policy. Its ranking depends on the order of combinations, so they are
 * visited in one fixed order, by resource name. Each choice strikes out the later resources' hints
 * that clash with it, and a branch is left as soon as what remains cannot replace the best so far.
 */
final class NumericSearch {
  static final int MAX_STEPS = 20_000_000;

  private final List<String> resources;
  private final List<Options> offered;
  private final Hint[] chosen;
  private int steps;
  private Hint @Nullable [] best;
  private Score bestScore = new Score(0, 0, false);

  /** What a combination has, or the best that one could have. */
  private record Score(int preferredOthers, int width, boolean alignedPreferred) {
    Score plus(Score other) {
      return new Score(
          preferredOthers + other.preferredOthers,
          Math.max(width, other.width),
          alignedPreferred || other.alignedPreferred);
    }

    static Score of(boolean aligned, boolean preferred, int width) {
      return new Score(preferred && !aligned ? 1 : 0, width, preferred && aligned);
    }
  }

  /** The hints that one resource still has. */
  private record Options(boolean aligned, List<Hint> hints) {
    Score bound() {
      return Score.of(
          aligned,
          hints.stream().anyMatch(Hint::preferred),
          hints.stream().mapToInt(Hint::width).min().orElse(0));
    }

    Options fitting(Hint other, boolean otherAligned) {
      boolean equal = aligned && otherAligned;
      return new Options(aligned, hints.stream().filter(own -> fit(own, other, equal)).toList());
    }
  }

  NumericSearch(Map<String, List<Hint>> hints, Set<String> aligned) {
    resources = hints.keySet().stream().sorted().toList();
    offered =
        resources.stream()
            .map(name -> new Options(aligned.contains(name), hints.getOrDefault(name, List.of())))
            .toList();
    chosen = new Hint[resources.size()];
  }

  /**
   * Past the limit on steps, the best so far is taken.
   *
   * @throws IllegalArgumentException if there is none by then
   */
  Optional<Map<String, Hint>> best() {
    visit(offered, new Score(0, 0, offered.stream().noneMatch(Options::aligned)));
    if (best == null) {
      if (steps > MAX_STEPS) {
        throw new IllegalArgumentException(
            "no fit among the first " + MAX_STEPS + " combinations of the hints of " + resources);
      }
      return Optional.empty();
    }
    Map<String, Hint> result = new HashMap<>();
    for (int i = 0; i < best.length; i++) {
      result.put(resources.get(i), best[i]);
    }
    return Optional.of(result);
  }

  private void visit(List<Options> left, Score soFar) {
    if (left.isEmpty()) {
      best = chosen.clone();
      bestScore = soFar;
      return;
    }
    if (left.stream().anyMatch(options -> options.hints().isEmpty())) {
      return;
    }
    boolean aligned = left.get(0).aligned();
    List<Options> later = left.subList(1, left.size());
    Score hope = later.stream().map(Options::bound).reduce(new Score(0, 0, false), Score::plus);
    int laterHints = later.stream().mapToInt(options -> options.hints().size()).sum();
    for (Hint hint : left.get(0).hints()) {
      if (++steps > MAX_STEPS) {
        return;
      }
      Score score = soFar.plus(Score.of(aligned, hint.preferred(), hint.width()));
      if (wins(score.plus(hope))) {
        steps += laterHints;
        chosen[chosen.length - left.size()] = hint;
        visit(later.stream().map(options -> options.fitting(hint, aligned)).toList(), score);
      }
    }
  }

  private boolean wins(Score score) {
    return score.alignedPreferred()
        && (best == null
            || score.preferredOthers() > bestScore.preferredOthers()
            || score.width() < bestScore.width());
  }

  private static boolean fit(Hint one, Hint other, boolean mustBeEqual) {
    if (mustBeEqual) {
      return one.mask() == other.mask()
          || one.equals(Hint.NO_PREFERENCE)
          || other.equals(Hint.NO_PREFERENCE);
    }
    long common = one.mask() & other.mask();
    return common == one.mask() || common == other.mask();
  }
}

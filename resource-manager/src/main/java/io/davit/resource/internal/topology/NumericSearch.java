package io.davit.resource.internal.topology;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * One run of the numeric policy. Its ranking depends on the order of combinations, so they are
 * visited in one fixed order, by resource name, leaving a branch as soon as two hints clash.
 */
final class NumericSearch {
  static final int MAX_STEPS = 5_000_000;

  private final List<String> resources;
  private final List<List<Hint>> hints;
  private final List<Boolean> aligned;
  private final Hint[] chosen;
  private int steps;
  private Hint @Nullable [] best;
  private int bestPreferred;
  private int bestWidth;

  NumericSearch(Map<String, List<Hint>> hints, Set<String> aligned) {
    this.resources = hints.keySet().stream().sorted().toList();
    this.hints = resources.stream().map(name -> hints.getOrDefault(name, List.of())).toList();
    this.aligned = resources.stream().map(aligned::contains).toList();
    this.chosen = new Hint[resources.size()];
  }

  /** Throws {@link IllegalArgumentException} if there are too many combinations. */
  Optional<Map<String, Hint>> best() {
    visit(0, 0, 0, !aligned.contains(true));
    if (best == null) {
      return Optional.empty();
    }
    Map<String, Hint> result = new HashMap<>();
    for (int i = 0; i < best.length; i++) {
      result.put(resources.get(i), best[i]);
    }
    return Optional.of(result);
  }

  private void visit(int index, int preferredOthers, int width, boolean alignedPreferred) {
    if (index == chosen.length) {
      if (alignedPreferred
          && (best == null || preferredOthers > bestPreferred || width < bestWidth)) {
        best = chosen.clone();
        bestPreferred = preferredOthers;
        bestWidth = width;
      }
      return;
    }
    boolean isAligned = aligned.get(index);
    for (Hint hint : hints.get(index)) {
      if (++steps > MAX_STEPS) {
        throw new IllegalArgumentException(
            "the hints of " + resources + " have more than " + MAX_STEPS + " combinations");
      }
      if (fits(index, hint)) {
        chosen[index] = hint;
        visit(
            index + 1,
            preferredOthers + (hint.preferred() && !isAligned ? 1 : 0),
            Math.max(width, hint.width()),
            alignedPreferred || (hint.preferred() && isAligned));
      }
    }
  }

  private boolean fits(int index, Hint hint) {
    for (int i = 0; i < index; i++) {
      Hint other = chosen[i];
      int common = hint.mask() & other.mask();
      if (common != hint.mask() && common != other.mask()) {
        return false;
      }
      if (aligned.get(i)
          && aligned.get(index)
          && hint.mask() != other.mask()
          && !hint.equals(Hint.NO_PREFERENCE)
          && !other.equals(Hint.NO_PREFERENCE)) {
        return false;
      }
    }
    return true;
  }
}

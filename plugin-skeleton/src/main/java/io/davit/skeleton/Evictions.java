package io.davit.skeleton;

import java.util.List;
import java.util.Optional;

/** The answer of {@link EvictionPlugin#evictPods}: pods to evict, and perhaps a condition. */
public record Evictions(List<Eviction> evictions, Optional<EvictionCondition> condition) {
  /** Copies the list. */
  public Evictions {
    evictions = List.copyOf(evictions);
  }

  public static Evictions none() {
    return of(List.of());
  }

  public static Evictions of(List<Eviction> evictions) {
    return new Evictions(evictions, Optional.empty());
  }

  /** Also says that a condition holds. */
  public Evictions withCondition(EvictionCondition condition) {
    return new Evictions(evictions, Optional.of(condition));
  }
}

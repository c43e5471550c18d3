package io.davit.skeleton;

import io.davit.core.PodView;
import io.davit.core.internal.text.Checks;
import java.time.Duration;
import java.util.List;
import java.util.Optional;

/**
 * The answer of {@link EvictionPlugin#thresholdMet}. The plugin alone judges the level; the two
 * values only explain it.
 *
 * @param scope what is short, such as {@code memory} or {@code cpu}
 * @param gracePeriod how long the threshold must stay crossed before the host asks for pods
 * @param condition takes effect at once, without the grace period, unless the level is NOT_MET
 * @param candidates if not empty, the only pods that the host then offers
 */
public record Threshold(
    Level level,
    String scope,
    double observed,
    double limit,
    Duration gracePeriod,
    Optional<EvictionCondition> condition,
    List<PodView> candidates) {
  /** How far a threshold is crossed. */
  public enum Level {
    NOT_MET,
    SOFT_MET,
    HARD_MET
  }

  /** Refuses a negative grace period. */
  public Threshold {
    Checks.notNegative("gracePeriod", gracePeriod);
    candidates = List.copyOf(candidates);
  }

  public static Threshold notMet() {
    return notMet("", 0, 0);
  }

  /** As {@link #notMet()}, with values for the host's metrics and status page. */
  public static Threshold notMet(String scope, double observed, double limit) {
    return at(Level.NOT_MET, scope, observed, limit);
  }

  /** {@link #hard} while the observed value is above the limit, and otherwise not met. */
  public static Threshold hardIfAbove(String scope, double observed, double limit) {
    return observed > limit ? hard(scope, observed, limit) : notMet(scope, observed, limit);
  }

  /** The top pods become candidates, of which the host evicts one each round. */
  public static Threshold soft(String scope, double observed, double limit) {
    return at(Level.SOFT_MET, scope, observed, limit);
  }

  /** The top pod is evicted. */
  public static Threshold hard(String scope, double observed, double limit) {
    return at(Level.HARD_MET, scope, observed, limit);
  }

  private static Threshold at(Level level, String scope, double observed, double limit) {
    return new Threshold(level, scope, observed, limit, Duration.ZERO, Optional.empty(), List.of());
  }

  /** Sets the grace period, which is rounded up to whole seconds. The default is none. */
  public Threshold withGracePeriod(Duration period) {
    return new Threshold(level, scope, observed, limit, period, condition, candidates);
  }

  public Threshold withCondition(EvictionCondition holds) {
    return new Threshold(
        level, scope, observed, limit, gracePeriod, Optional.of(holds), candidates);
  }

  public Threshold withCandidates(List<PodView> pods) {
    return new Threshold(level, scope, observed, limit, gracePeriod, condition, pods);
  }
}

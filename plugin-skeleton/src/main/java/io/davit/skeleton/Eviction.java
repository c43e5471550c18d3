package io.davit.skeleton;

import io.davit.core.PodView;
import io.davit.core.internal.text.Checks;
import java.time.Duration;
import java.util.Objects;
import java.util.Optional;

/**
 * A request to evict one pod.
 *
 * @param reason goes into the host's log and the pod's events
 * @param force false to make the pod a candidate, of which the host evicts one each round. Neither
 *     kind overrides a disruption budget
 * @param gracePeriod how long the pod has to stop; empty for its own termination grace period
 */
public record Eviction(PodView pod, String reason, boolean force, Optional<Duration> gracePeriod) {
  /** Refuses a negative grace period. */
  public Eviction {
    Objects.requireNonNull(pod, "pod");
    Objects.requireNonNull(reason, "reason");
    gracePeriod.ifPresent(period -> Checks.notNegative("gracePeriod", period));
  }

  /** Evicts the pod in this round, as far as the host's burst limit allows. */
  public static Eviction forced(PodView pod, String reason) {
    return new Eviction(pod, reason, true, Optional.empty());
  }

  /** Offers the pod. Each round the host evicts the least important one that any plugin offered. */
  public static Eviction soft(PodView pod, String reason) {
    return new Eviction(pod, reason, false, Optional.empty());
  }

  /** Overrides the pod's termination grace period. It is rounded up to whole seconds. */
  public Eviction withGracePeriod(Duration period) {
    return new Eviction(pod, reason, force, Optional.of(period));
  }
}

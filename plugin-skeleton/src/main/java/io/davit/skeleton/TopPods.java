package io.davit.skeleton;

import io.davit.core.PodView;
import io.davit.core.internal.text.Checks;
import java.time.Duration;
import java.util.List;
import java.util.Optional;

/**
 * The answer of {@link EvictionPlugin#topEvictionPods}.
 *
 * @param gracePeriod how long the pods have to stop; empty for their own termination grace periods.
 *     The host ignores it after a soft threshold
 */
public record TopPods(List<PodView> pods, Optional<Duration> gracePeriod) {
  /** Refuses a negative grace period. */
  public TopPods {
    pods = List.copyOf(pods);
    gracePeriod.ifPresent(period -> Checks.notNegative("gracePeriod", period));
  }

  public static TopPods of(List<PodView> pods) {
    return new TopPods(pods, Optional.empty());
  }

  /** Overrides the pods' termination grace periods. It is rounded up to whole seconds. */
  public TopPods withGracePeriod(Duration period) {
    return new TopPods(pods, Optional.of(period));
  }
}

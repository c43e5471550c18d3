package io.davit.core.internal.concurrent;

import java.time.Duration;
import java.util.concurrent.ThreadLocalRandom;

/** Delays that double up to a cap, each cut by up to a fifth at random. Not thread-safe. */
public final class Backoff {
  /** What has worked for this long was no part of a series of failures. */
  public static final Duration STABLE = Duration.ofSeconds(10);

  private final long firstNanos;
  private final long maxNanos;
  private long nextNanos;

  public Backoff(Duration first, Duration max) {
    maxNanos = max.toNanos();
    firstNanos = Math.min(first.toNanos(), maxNanos);
    nextNanos = firstNanos;
  }

  public Duration next() {
    long nanos = nextNanos;
    nextNanos = Math.min(maxNanos, nanos * 2);
    return Duration.ofNanos(nanos - ThreadLocalRandom.current().nextLong(nanos / 5 + 1));
  }

  /**
   * The delay after losing something that had worked for this long. If it was stable, the first.
   */
  public Duration nextAfter(long workedNanos) {
    if (workedNanos > STABLE.toNanos()) {
      reset();
    }
    return next();
  }

  public void reset() {
    nextNanos = firstNanos;
  }
}

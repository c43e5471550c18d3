package io.davit.core.internal;

import java.time.Duration;
import java.util.concurrent.ThreadLocalRandom;

/** Delays that double up to a cap, each cut by up to a fifth at random. Not thread-safe. */
public final class Backoff {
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

  public void reset() {
    nextNanos = firstNanos;
  }
}

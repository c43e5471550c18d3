package io.davit.node.internal;

import java.util.OptionalDouble;

/** Turns one subject's readings of CPU time into cores in use. */
final class CpuRate {
  /** Over a shorter time, the scheduler's ticks make the quotient mostly noise. */
  private static final long SHORTEST_NANOS = 500_000_000;

  private long readAt;
  private long used = -1;
  private OptionalDouble rate = OptionalDouble.empty();

  synchronized OptionalDouble next(long now, long usedNanos) {
    if (used >= 0 && now - readAt < SHORTEST_NANOS) {
      return rate;
    }
    // The count falls when it is reset, or when a CPU goes offline.
    rate =
        used < 0 || usedNanos < used
            ? OptionalDouble.empty()
            : OptionalDouble.of((double) (usedNanos - used) / (now - readAt));
    readAt = now;
    used = usedNanos;
    return rate;
  }
}

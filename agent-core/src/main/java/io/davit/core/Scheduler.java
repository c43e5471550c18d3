package io.davit.core;

import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.Future;

/** The time behind back-off, polling, expiry and grace periods. Tests replace it with a fake. */
public interface Scheduler {
  /** Monotonic time, as {@link System#nanoTime()} gives. */
  long nanoTime();

  /** Wall time, for values that are stored or sent. */
  Instant now();

  /** Runs a short task once, on any thread, unless the returned future is cancelled first. */
  Future<?> schedule(Duration delay, Runnable task);
}

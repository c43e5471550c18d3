package io.davit.core.internal;

import io.davit.core.Scheduler;
import java.time.Duration;
import java.time.Instant;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicLong;

/** A clock that moves by hand. The test kit's depends on this module. */
public final class ManualClock implements Scheduler {
  private final AtomicLong nanos = new AtomicLong();
  private final Map<FutureTask<?>, Long> timers = new ConcurrentHashMap<>();

  @Override
  public long nanoTime() {
    return nanos.get();
  }

  @Override
  public Instant now() {
    return Instant.EPOCH.plusNanos(nanoTime());
  }

  @Override
  public Future<?> schedule(Duration delay, Runnable task) {
    FutureTask<?> timer = new FutureTask<>(task, true);
    timers.put(timer, nanoTime() + delay.toNanos());
    return timer;
  }

  public void advance(Duration amount) {
    long now = nanos.addAndGet(amount.toNanos());
    Map.copyOf(timers)
        .forEach((timer, due) -> {
          if (due <= now) {
            timer.run();
          }
        });
  }
}

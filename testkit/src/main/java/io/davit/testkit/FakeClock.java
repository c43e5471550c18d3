package io.davit.testkit;

import io.davit.core.Scheduler;
import io.davit.core.internal.text.Checks;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.PriorityQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;

/**
 * A {@link Scheduler} whose time moves only by hand. Give it to a builder's {@code scheduler}.
 *
 * <p>A component reacts to a timer on its own thread, and only then sets its next one. So after
 * {@link #advance}, await the effect; for several rounds, advance inside the awaited condition.
 */
public final class FakeClock implements Scheduler {
  private final Instant origin;
  private final PriorityQueue<Timer> timers =
      new PriorityQueue<>(Comparator.comparingLong(Timer::due).thenComparingLong(Timer::order));
  private long nanos;
  private long scheduled;

  private record Timer(long due, long order, CompletableFuture<Boolean> handle, Runnable task) {}

  /** A clock whose wall time begins now. */
  public FakeClock() {
    this(Instant.now());
  }

  /** A clock whose wall time begins at the given instant. */
  public FakeClock(Instant origin) {
    this.origin = origin;
  }

  @Override
  public synchronized long nanoTime() {
    return nanos;
  }

  @Override
  public Instant now() {
    return origin.plusNanos(nanoTime());
  }

  @Override
  public Future<?> schedule(Duration delay, Runnable task) {
    CompletableFuture<Boolean> handle = new CompletableFuture<>();
    if (delay.isZero() || delay.isNegative()) {
      handle.complete(true);
      task.run();
      return handle;
    }
    synchronized (this) {
      timers.add(new Timer(nanos + delay.toNanos(), scheduled++, handle, task));
    }
    return handle;
  }

  /** Moves time forward, and fires the timers that are then due, in order. */
  public void advance(Duration amount) {
    List<Timer> due = new ArrayList<>();
    synchronized (this) {
      nanos += Checks.notNegative("amount", amount).toNanos();
      while (!timers.isEmpty() && timers.element().due() <= nanos) {
        due.add(timers.remove());
      }
    }
    for (Timer timer : due) {
      if (timer.handle().complete(true)) {
        timer.task().run();
      }
    }
  }

  /** The number of timers that have neither fired nor been cancelled. */
  public synchronized int pendingTimers() {
    timers.removeIf(timer -> timer.handle().isDone());
    return timers.size();
  }
}

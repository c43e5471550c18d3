package io.davit.reporter;

import com.google.common.math.LongMath;
import io.davit.core.internal.Cancellable;
import io.davit.core.internal.Env;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;

/**
 * Runs a task whenever it is due, one run at a time: at once after a quiet spell, and under steady
 * demand once an interval. Confined to the loop.
 */
final class PacedTask {
  private final Env env;
  private final long intervalNanos;
  private final long creditNanos;
  private final BooleanSupplier due;
  private final Supplier<CompletableFuture<?>> task;
  private CompletableFuture<?> run = CompletableFuture.completedFuture(true);
  private Cancellable timer = Cancellable.NONE;
  private boolean busy;
  private boolean closed;
  private long paidUntil;
  private long notBefore;

  PacedTask(
      Env env,
      Duration interval,
      int burst,
      BooleanSupplier due,
      Supplier<CompletableFuture<?>> task) {
    this.env = env;
    this.intervalNanos = interval.toNanos();
    this.creditNanos = LongMath.saturatedMultiply(intervalNanos, burst - 1);
    this.due = due;
    this.task = task;
    paidUntil = env.nanoTime();
    notBefore = paidUntil;
  }

  /** Says that the task may have become due. */
  void wake() {
    if (busy || closed || !due.getAsBoolean()) {
      return;
    }
    busy = true;
    long now = env.nanoTime();
    long owed = Math.max(0, paidUntil - now);
    long wait = Math.max(notBefore - now, owed - creditNanos);
    if (wait > 0) {
      timer = env.schedule(Duration.ofNanos(wait), this::resume);
      return;
    }
    paidUntil = now + owed + intervalNanos;
    run = task.get();
    env.then(run, (result, error) -> resume());
  }

  private void resume() {
    busy = false;
    wake();
  }

  /** Starts no run for this long. */
  void holdOff(Duration delay) {
    notBefore = env.nanoTime() + delay.toNanos();
  }

  /** Starts no more runs, and returns the latest. */
  CompletableFuture<?> close() {
    closed = true;
    timer.cancel();
    return run;
  }
}

package io.davit.reporter;

import com.google.common.math.LongMath;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Cancellable;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;

/**
 * Runs a task whenever it is due, one run at a time: at once after a quiet spell, and under steady
 * demand once an interval. Confined to the loop.
 */
final class PacedTask {
  private final ComponentRuntime runtime;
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
      ComponentRuntime runtime,
      Duration interval,
      int burst,
      BooleanSupplier due,
      Supplier<CompletableFuture<?>> task) {
    this.runtime = runtime;
    this.intervalNanos = interval.toNanos();
    this.creditNanos = LongMath.saturatedMultiply(intervalNanos, burst - 1);
    this.due = due;
    this.task = task;
    paidUntil = runtime.loop().nanoTime();
    notBefore = paidUntil;
  }

  /** Says that the task may have become due. */
  void wake() {
    if (busy || closed || !due.getAsBoolean()) {
      return;
    }
    busy = true;
    long now = runtime.loop().nanoTime();
    long owed = Math.max(0, paidUntil - now);
    long wait = Math.max(notBefore - now, owed - creditNanos);
    if (wait > 0) {
      timer = runtime.loop().schedule(Duration.ofNanos(wait), this::resume);
      return;
    }
    paidUntil = now + owed + intervalNanos;
    run = task.get();
    runtime.loop().then(run, (result, error) -> resume());
  }

  private void resume() {
    busy = false;
    wake();
  }

  /** Starts no run for this long. */
  void holdOff(Duration delay) {
    notBefore = runtime.loop().nanoTime() + delay.toNanos();
  }

  /** Starts no more runs, and returns the latest. */
  CompletableFuture<?> close() {
    closed = true;
    timer.cancel();
    return run;
  }
}

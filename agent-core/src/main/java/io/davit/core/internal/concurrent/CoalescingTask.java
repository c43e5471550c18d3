package io.davit.core.internal.concurrent;

import com.google.common.math.LongMath;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.BiConsumer;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * One run at a time, and one more if it was asked for meanwhile, however often. Confined to the
 * loop once it is set up, except for {@link #request}.
 */
public final class CoalescingTask {
  private final EventLoop loop;
  private final AtomicBoolean posted = new AtomicBoolean();
  private Supplier<? extends CompletableFuture<?>> task;
  private @Nullable BooleanSupplier due;
  private CompletableFuture<?> run = CompletableFuture.completedFuture(true);
  private Cancellable timer = Cancellable.NONE;
  private long intervalNanos;
  private long creditNanos;
  private long paidUntil;
  private long notBefore;
  private int epoch;
  private boolean requested;
  private boolean running;
  private boolean closed;

  /** The task begins on the loop, and a run lasts until its future completes in either way. */
  public CoalescingTask(EventLoop loop, Supplier<? extends CompletableFuture<?>> task) {
    this.loop = loop;
    this.task = task;
    paidUntil = loop.nanoTime();
    notBefore = paidUntil;
  }

  /**
   * A task whose value or error goes to {@code onResult}, on the loop and before the next run. The
   * result of a run that was cancelled or closed meanwhile is dropped.
   */
  public static <T> CoalescingTask of(
      EventLoop loop,
      Supplier<CompletableFuture<T>> work,
      BiConsumer<T, @Nullable Throwable> onResult) {
    CoalescingTask made = new CoalescingTask(loop, work);
    made.task = () -> made.deliver(work.get(), onResult);
    return made;
  }

  /** As {@link #of}, for work that blocks, and so runs on a worker. */
  public static <T> CoalescingTask blocking(
      EventLoop loop, Callable<T> work, BiConsumer<T, @Nullable Throwable> onResult) {
    return of(loop, () -> loop.blocking(work), onResult);
  }

  private <T> CompletableFuture<?> deliver(
      CompletableFuture<T> work, BiConsumer<T, @Nullable Throwable> onResult) {
    int began = epoch;
    CompletableFuture<Boolean> delivered = new CompletableFuture<>();
    loop.then(
        work,
        (value, error) -> {
          try {
            if (began == epoch) {
              onResult.accept(value, error);
            }
          } finally {
            delivered.complete(true);
          }
        });
    return delivered;
  }

  /** Runs at once after a quiet spell, up to {@code burst} times, and then once an interval. */
  @CanIgnoreReturnValue
  public CoalescingTask paced(Duration interval, int burst) {
    intervalNanos = interval.toNanos();
    creditNanos = LongMath.saturatedMultiply(intervalNanos, burst - 1);
    return this;
  }

  /** Makes a request only a hint: the task runs if, and again for as long as, it is due. */
  @CanIgnoreReturnValue
  public CoalescingTask whileDue(BooleanSupplier due) {
    this.due = due;
    return this;
  }

  /** Asks for a run that begins no earlier than now. Any thread; on the loop it may begin here. */
  public void request() {
    if (loop.inLoop()) {
      requested = true;
      advance();
    } else if (posted.compareAndSet(false, true)) {
      loop.execute(() -> {
        posted.set(false);
        request();
      });
    }
  }

  private void advance() {
    if (running || closed || !(due == null ? requested : due.getAsBoolean())) {
      return;
    }
    timer.cancel();
    long now = loop.nanoTime();
    long owed = Math.max(0, paidUntil - now);
    long wait = Math.max(notBefore - now, owed - creditNanos);
    if (wait > 0) {
      timer = loop.schedule(Duration.ofNanos(wait), this::advance);
      return;
    }
    paidUntil = now + owed + intervalNanos;
    requested = false;
    running = true;
    try {
      run = task.get();
    } catch (RuntimeException e) {
      running = false;
      throw e;
    }
    loop.then(
        run,
        (result, error) -> {
          running = false;
          advance();
        });
  }

  /** Begins no run for this long, in place of any earlier hold. */
  public void holdOff(Duration delay) {
    loop.check();
    notBefore = loop.nanoTime() + delay.toNanos();
  }

  public boolean isRunning() {
    return running;
  }

  /** Forgets requests, and the result of the run under way. Later requests work as before. */
  public void cancel() {
    loop.check();
    epoch++;
    requested = false;
    timer.cancel();
  }

  /** Begins no more runs, and returns the latest. */
  @CanIgnoreReturnValue
  public CompletableFuture<?> close() {
    cancel();
    closed = true;
    return run;
  }
}

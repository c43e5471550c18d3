package io.davit.core.internal.concurrent;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.Scheduler;
import io.davit.core.internal.text.Errors;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.function.BiConsumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The serial control thread of an agent, with its timers and the workers beside it. Every state
 * machine runs on it, so nothing may block on it.
 */
public final class EventLoop implements Executor {
  private final Threads threads;
  private final Scheduler scheduler;

  public EventLoop(Threads threads, Scheduler scheduler) {
    this.threads = threads;
    this.scheduler = scheduler;
  }

  public long nanoTime() {
    return scheduler.nanoTime();
  }

  public Instant now() {
    return scheduler.now();
  }

  /** Posts a task. It is dropped once the loop is closed. */
  @Override
  public void execute(Runnable task) {
    threads.post(task);
  }

  public boolean inLoop() {
    return threads.inLoop();
  }

  /** Guards state that is confined to the loop. */
  public void check() {
    if (!threads.inLoop()) {
      throw new IllegalStateException(
          "only the loop of "
              + threads.name()
              + " may do this, not "
              + Thread.currentThread().getName());
    }
  }

  /** Threads for work that may block. A task never waits for one, so bound what you hand them. */
  public Executor workers() {
    return threads::tryOnWorker;
  }

  /** Computes on the loop and waits, a bounded time, for the result. Runs in place on the loop. */
  @CanIgnoreReturnValue
  public <T> T call(Supplier<T> task) {
    if (threads.inLoop()) {
      return task.get();
    }
    return Futures.await(
        submit(() -> CompletableFuture.completedFuture(task.get())), Duration.ofSeconds(20));
  }

  /**
   * Begins work on the loop for a caller outside. Unlike a chain of posted tasks, the result always
   * completes: it fails if the task throws, or if the loop is closed before the work is done.
   */
  public <T> CompletableFuture<T> submit(Supplier<CompletableFuture<T>> task) {
    CompletableFuture<T> result = new CompletableFuture<>();
    threads.failAtClose(result);
    execute(() -> {
      try {
        Futures.forward(task.get(), result);
      } catch (Throwable e) {
        result.completeExceptionally(Errors.printable(e));
      }
    });
    return result;
  }

  boolean tryOnWorker(Runnable task) {
    return threads.tryOnWorker(task);
  }

  /** As {@link #call(Supplier)}, for a task with no result. */
  public void run(Runnable task) {
    call(() -> {
      task.run();
      return true;
    });
  }

  /**
   * Runs our own blocking code on a worker. Users' code goes through a {@link CallGuard} instead.
   */
  public <T> CompletableFuture<T> blocking(Callable<T> task) {
    CompletableFuture<T> result = new CompletableFuture<>();
    Runnable work =
        () -> {
          try {
            result.complete(task.call());
          } catch (Throwable e) {
            result.completeExceptionally(Errors.printable(e));
          }
        };
    if (!tryOnWorker(work)) {
      result.completeExceptionally(threads.closedFailure());
    }
    return result;
  }

  /** Hands a future's value or unwrapped error, one of which is null, to a callback on the loop. */
  public <T> void then(CompletableFuture<T> future, BiConsumer<T, @Nullable Throwable> callback) {
    Futures.whenDone(future, (value, error) -> execute(() -> callback.accept(value, error)));
  }

  /** Runs the task on the loop after a delay. Once cancelled from the loop, it never runs. */
  @CanIgnoreReturnValue
  public Cancellable schedule(Duration delay, Runnable task) {
    return new Timer(delay, task, false).arm();
  }

  /** Runs the task on the loop, first after one period and then a period after each run. */
  @CanIgnoreReturnValue
  public Cancellable every(Duration period, Runnable task) {
    return new Timer(period, task, true).arm();
  }

  private final class Timer implements Cancellable {
    private final Duration delay;
    private final Runnable task;
    private final boolean repeats;
    private volatile boolean cancelled;
    private volatile @Nullable Future<?> pending;

    Timer(Duration delay, Runnable task, boolean repeats) {
      this.delay = delay;
      this.task = task;
      this.repeats = repeats;
    }

    Timer arm() {
      pending = scheduler.schedule(delay, () -> execute(this::fire));
      if (cancelled) {
        cancel();
      }
      return this;
    }

    private void fire() {
      try {
        if (!cancelled) {
          task.run();
        }
      } finally {
        if (repeats && !cancelled) {
          arm();
        }
      }
    }

    @Override
    public void cancel() {
      cancelled = true;
      Future<?> timer = pending;
      if (timer != null) {
        timer.cancel(false);
      }
    }
  }
}

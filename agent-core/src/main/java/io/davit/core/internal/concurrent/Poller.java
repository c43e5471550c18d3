package io.davit.core.internal.concurrent;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.time.Duration;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Reads a plugin's state at an interval and on demand, one read at a time. A request during a read
 * leads to one more, so the last result is never older than the last request.
 */
public final class Poller<T> {
  private final EventLoop loop;
  private final CallGuard guard;
  private final Duration interval;
  private final Callable<T> probe;
  private final BiConsumer<T, @Nullable Throwable> onResult;
  private Consumer<T> publisher = value -> {};
  private @Nullable Cancellable timer;
  private @Nullable CompletableFuture<T> next;
  private boolean reading;
  private int epoch;

  /**
   * Creates a poller that has not started.
   *
   * @param probe runs behind the guard, on a worker; heavy work on its result belongs in it too
   * @param onResult gets the value or the error, in order, on the loop
   */
  public Poller(
      EventLoop loop,
      CallGuard guard,
      Duration interval,
      Callable<T> probe,
      BiConsumer<T, @Nullable Throwable> onResult) {
    this.loop = loop;
    this.guard = guard;
    this.interval = interval;
    this.probe = probe;
    this.onResult = onResult;
  }

  /**
   * Also hands each value to {@code publisher}, before onResult and on the worker that read it. A
   * host then waits for one thread less, and a large message is not copied on the loop. The
   * publisher must not block. It gets values in order, and none once {@link #stop} has returned.
   */
  @CanIgnoreReturnValue
  public synchronized Poller<T> publishing(Consumer<T> publisher) {
    this.publisher = publisher;
    return this;
  }

  /** Starts polling, and returns the first read. */
  @CanIgnoreReturnValue
  public synchronized CompletableFuture<T> start() {
    timer = loop.every(interval, this::changed);
    return read();
  }

  /** Asks for a read. Any thread; ignored while stopped. */
  @SuppressWarnings("FutureReturnValueIgnored") // onResult gets it
  public void changed() {
    read();
  }

  /** A read that begins no earlier than now. It completes after onResult has had it. */
  public synchronized CompletableFuture<T> read() {
    if (timer == null) {
      return CompletableFuture.failedFuture(new IllegalStateException("the plugin is not running"));
    }
    if (!reading) {
      return begin(new CompletableFuture<>());
    }
    if (next == null) {
      next = new CompletableFuture<>();
    }
    return next;
  }

  @CanIgnoreReturnValue
  private CompletableFuture<T> begin(CompletableFuture<T> result) {
    reading = true;
    int began = epoch;
    loop.then(
        guard.call(probe).thenApply(value -> publish(began, value)),
        (value, error) -> finish(began, result, value, error));
    return result;
  }

  private synchronized T publish(int began, T value) {
    if (isCurrent(began)) {
      publisher.accept(value);
    }
    return value;
  }

  private void finish(int began, CompletableFuture<T> result, T value, @Nullable Throwable error) {
    try {
      if (isCurrent(began)) {
        onResult.accept(value, error);
      }
    } finally {
      // Only now, or the publisher could see the next value before onResult has had this one.
      beginNext();
      if (error == null) {
        result.complete(value);
      } else {
        result.completeExceptionally(error);
      }
    }
  }

  private synchronized boolean isCurrent(int began) {
    return began == epoch;
  }

  private synchronized void beginNext() {
    reading = false;
    CompletableFuture<T> wanted = next;
    next = null;
    if (wanted != null) {
      begin(wanted);
    }
  }

  /** Stops polling. A read under way is not delivered. It can be started again. */
  public synchronized void stop() {
    if (timer != null) {
      timer.cancel();
      timer = null;
    }
    epoch++;
    if (next != null) {
      next.completeExceptionally(new IllegalStateException("the plugin is not running"));
      next = null;
    }
  }
}

package io.davit.core.internal.concurrent;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.internal.text.Errors;
import java.time.Duration;
import java.util.Collection;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The few ways in which futures are consumed. */
public final class Futures {
  private static final Logger log = LoggerFactory.getLogger(Futures.class);

  private Futures() {}

  /**
   * Hands over the value or the unwrapped error, one of which is null, on the completing thread.
   */
  @SuppressWarnings("FutureReturnValueIgnored") // the callback's own failure is logged here
  public static <T> void whenDone(
      CompletableFuture<T> future, BiConsumer<T, @Nullable Throwable> callback) {
    future.whenComplete((value, error) -> {
      try {
        callback.accept(value, error == null ? null : Errors.unwrap(error));
      } catch (Throwable e) {
        log.error("unexpected failure in a callback", Errors.printable(e));
      }
    });
  }

  /** Completes {@code to} as {@code from} completes. */
  public static <T> void forward(CompletableFuture<T> from, CompletableFuture<T> to) {
    whenDone(
        from,
        (value, error) -> {
          if (error == null) {
            to.complete(value);
          } else {
            to.completeExceptionally(error);
          }
        });
  }

  /** Completes when all have, and fails if any did. */
  public static CompletableFuture<?> all(Collection<? extends CompletableFuture<?>> futures) {
    return CompletableFuture.allOf(futures.toArray(new CompletableFuture<?>[0]));
  }

  /**
   * Blocks for the result. An unchecked cause is thrown as it is; any other cause, a time-out and
   * an interrupt become an {@link IllegalStateException}.
   */
  @CanIgnoreReturnValue
  public static <T> T await(Future<T> future, Duration timeout) {
    try {
      return future.get(timeout.toNanos(), TimeUnit.NANOSECONDS);
    } catch (ExecutionException e) {
      Throwable cause = Errors.printable(Errors.unwrap(e));
      throw cause instanceof RuntimeException unchecked
          ? unchecked
          : new IllegalStateException(Errors.describe(cause), cause);
    } catch (TimeoutException e) {
      throw new IllegalStateException("no result within " + Errors.describe(timeout), e);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new IllegalStateException("interrupted", e);
    }
  }

  /** Waits briefly: a thread that is stuck in a plugin is a daemon, and is left behind. */
  static void awaitTermination(ExecutorService executor) {
    try {
      executor.awaitTermination(1, TimeUnit.SECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}

package io.davit.testkit;

import com.google.common.base.Ascii;
import java.time.Duration;
import java.util.function.Predicate;
import java.util.function.Supplier;

/** The wait behind the fakes' {@code await} methods, which users have without any test library. */
final class Waiting {
  private static final Duration PATIENCE = Duration.ofMinutes(1);

  private Waiting() {}

  static <T> T until(String what, Supplier<T> probe, Predicate<T> condition) {
    return until(what, PATIENCE, probe, condition);
  }

  static <T> T until(String what, Duration patience, Supplier<T> probe, Predicate<T> condition) {
    long start = System.nanoTime();
    while (true) {
      T value = probe.get();
      if (condition.test(value)) {
        return value;
      }
      if (System.nanoTime() - start > patience.toNanos()) {
        throw new AssertionError(
            "gave up waiting for "
                + what
                + "; last saw "
                + Ascii.truncate("" + value, 2000, "..."));
      }
      try {
        Thread.sleep(2);
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
        throw new AssertionError("interrupted while waiting for " + what, e);
      }
    }
  }
}

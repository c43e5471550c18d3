package io.davit.core.internal.files;

import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.CoalescingTask;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.text.Errors;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Objects;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Of the instances that overlap on a node, as in a rolling update, lets one act while the others
 * stand by. They lock bytes of one empty file, which the kernel frees when a process ends. The
 * file's name and the bytes are shared with earlier versions, so neither may change.
 */
public final class InstanceLock implements AutoCloseable {
  private static final Logger log = LoggerFactory.getLogger(InstanceLock.class);
  private static final Duration STANDBY_INTERVAL = Duration.ofMillis(200);
  private static final int MAX_RANK = 100_000;

  private final Path file;
  private final boolean newestActs;
  private volatile @Nullable RangeLock held;
  private volatile boolean closed;
  private volatile Cancellable standby = Cancellable.NONE;
  private long rank;

  private InstanceLock(Path file, boolean newestActs) {
    this.file = file.toAbsolutePath();
    this.newestActs = newestActs;
  }

  /** Whoever comes first acts until it closes. Touches no file yet. */
  public static InstanceLock first(Path file) {
    return new InstanceLock(file, false);
  }

  /** The living instance that came last acts, so ask before each act. Touches no file yet. */
  public static InstanceLock newest(Path file) {
    return new InstanceLock(file, true);
  }

  /** Whether this instance may act now. Blocks on the disk, but never for another instance. */
  public synchronized boolean tryAcquire() throws IOException {
    if (closed) {
      throw new IOException("the lock " + file + " was given up");
    }
    Path dir = Objects.requireNonNull(file.getParent());
    AtomicFiles.SYSTEM.createDirectories(dir, "rwx------");
    Path real = dir.toRealPath().resolve(file.getFileName());
    if (!newestActs) {
      held = held != null ? held : RangeLock.tryAcquire(real, 0, 1);
      return held != null;
    }
    // Each instance holds one byte, above those of all that were there before it.
    for (long position = 0; held == null; position++) {
      if (position == MAX_RANK) {
        throw new IOException("another instance keeps " + file + " busy");
      }
      held = isFreeFrom(real, position) ? RangeLock.tryAcquire(real, position, 1) : null;
      rank = position;
    }
    return isFreeFrom(real, rank + 1);
  }

  private static boolean isFreeFrom(Path file, long position) throws IOException {
    try (RangeLock probe = RangeLock.tryAcquire(file, position, Integer.MAX_VALUE)) {
      return probe != null;
    }
  }

  /**
   * Tries on a worker, now and five times a second, until this instance may act or is closed. The
   * listener gets each try's answer or error, on the loop. Any thread, once.
   */
  public void standBy(EventLoop loop, BiConsumer<Boolean, @Nullable Throwable> listener) {
    CoalescingTask attempt =
        CoalescingTask.blocking(
            loop,
            this::tryAcquire,
            (acquired, error) -> {
              boolean acts = error == null && acquired;
              if (acts || closed) {
                standby.cancel();
              }
              if (!closed) {
                listener.accept(acts, error);
              }
            });
    Cancellable timer = loop.every(STANDBY_INTERVAL, attempt::request);
    standby =
        () -> {
          timer.cancel();
          if (loop.inLoop()) {
            attempt.close();
          }
        };
    attempt.request();
  }

  /** For {@link #first}: whether it has been acquired, and not closed. Does not block. */
  public boolean isHeld() {
    return held != null && !closed;
  }

  /** Lets the next instance act. */
  @Override
  public synchronized void close() {
    closed = true;
    standby.cancel();
    RangeLock lock = held;
    held = null;
    try {
      if (lock != null) {
        lock.close();
      }
    } catch (IOException e) {
      log.warn("cannot unlock {}: {}", file, Errors.describe(e));
    }
  }
}

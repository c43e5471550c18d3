package io.davit.core.internal;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Keeps a process small. Without options, a JVM sizes its heap by the node's memory, and fills
 * hundreds of MiB with the garbage of gRPC calls before it collects any. Given a small heap, the
 * serial collector grows it to the limit before it collects old garbage. A full collection sizes
 * the heap by the live data instead, so this asks for one whenever the heap has grown.
 */
public final class HeapTrimmer {
  private static final long MIB = 1 << 20;
  private static final long GROWTH = 48 * MIB;
  private static final long GARBAGE = 8 * MIB;
  // A larger program would feel the pause, and is not ours to tune.
  private static final long MOST_USED = 256 * MIB;
  private static final long INTERVAL_NANOS = TimeUnit.MILLISECONDS.toNanos(500);
  private static final long IDLE_INTERVAL_NANOS = TimeUnit.SECONDS.toNanos(4);
  private static final int WAIT_PER_PAUSE = 50;

  private final LongSupplier size;
  private final LongSupplier free;
  private final Runnable collect;
  private final boolean startedSmall;
  private long trimmedSize;
  private long trimmedUse;
  private long lastUse;

  HeapTrimmer(LongSupplier size, LongSupplier free, Runnable collect) {
    this.size = size;
    this.free = free;
    this.collect = collect;
    startedSmall = size.getAsLong() <= GROWTH;
    trimmedSize = startedSmall ? size.getAsLong() : 0;
  }

  /** Waits for the future, and looks after the heap meanwhile. For whoever owns the process. */
  public static <T extends @Nullable Object> T await(CompletableFuture<T> end)
      throws InterruptedException, ExecutionException {
    Runtime runtime = Runtime.getRuntime();
    HeapTrimmer trimmer = new HeapTrimmer(runtime::totalMemory, runtime::freeMemory, runtime::gc);
    // A timed get would build an exception at each interval.
    CountDownLatch ended = new CountDownLatch(1);
    var _ = end.whenComplete((value, error) -> ended.countDown());
    long wait = INTERVAL_NANOS;
    while (!ended.await(wait, TimeUnit.NANOSECONDS)) {
      long start = System.nanoTime();
      trimmer.trim();
      // A heap that has not grown needs a collection first, so there is no hurry.
      long least = trimmer.hasGrown() || trimmer.isBusy() ? INTERVAL_NANOS : IDLE_INTERVAL_NANOS;
      wait = Math.max(least, WAIT_PER_PAUSE * (System.nanoTime() - start));
    }
    return end.get();
  }

  /** Collects if the heap has grown since the last time, and garbage has begun to fill it. */
  void trim() {
    long used = used();
    long live = startedSmall ? trimmedUse : used;
    if (hasGrown() && used > trimmedUse + GARBAGE && live < MOST_USED) {
      collect.run();
      // A heap that did not shrink was given its size, and is left alone until it outgrows that.
      trimmedSize = size.getAsLong();
      trimmedUse = used();
    }
  }

  private boolean hasGrown() {
    return size.getAsLong() > trimmedSize + (startedSmall ? trimmedSize / 3 : GROWTH);
  }

  /** Whether the use of the heap has moved much since the last call. */
  private boolean isBusy() {
    long before = lastUse;
    lastUse = used();
    return Math.abs(lastUse - before) > MIB;
  }

  private long used() {
    return size.getAsLong() - free.getAsLong();
  }
}

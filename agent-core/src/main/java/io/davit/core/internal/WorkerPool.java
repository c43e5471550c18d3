package io.davit.core.internal;

import io.davit.core.Scheduler;
import java.time.Duration;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/**
 * A few threads, whatever the CPU count or the number of plugins. When all are held up it adds
 * more, so that code which hangs delays nothing else; each {@link Guard} bounds its own share.
 */
final class WorkerPool implements Executor, AutoCloseable {
  private static final int BASE = 4;
  private static final Duration STALL = Duration.ofMillis(20);

  private final ThreadPoolExecutor pool;
  private final Scheduler realTime;
  private int unfinished;
  private long finished;
  private boolean watching;

  @SuppressWarnings("ErroneousThreadPoolConstructorChecker") // it grows by its core size
  WorkerPool(ThreadFactory factory, Scheduler realTime) {
    this.realTime = realTime;
    pool =
        new ThreadPoolExecutor(
            BASE,
            Integer.MAX_VALUE,
            10,
            TimeUnit.SECONDS,
            new LinkedBlockingQueue<>(),
            factory,
            new ThreadPoolExecutor.DiscardPolicy());
  }

  @Override
  public void execute(Runnable task) {
    submitted();
    pool.execute(
        () -> {
          try {
            task.run();
          } finally {
            ended();
          }
        });
  }

  private synchronized void submitted() {
    unfinished++;
    watch();
  }

  private synchronized void ended() {
    finished++;
    if (--unfinished < BASE && pool.getCorePoolSize() > BASE) {
      pool.setCorePoolSize(BASE);
    }
  }

  @SuppressWarnings("FutureReturnValueIgnored") // ends by itself, or with the loop
  private void watch() {
    if (!watching && unfinished > pool.getCorePoolSize()) {
      watching = true;
      long before = finished;
      realTime.schedule(STALL, () -> growIfStalled(before));
    }
  }

  private synchronized void growIfStalled(long finishedBefore) {
    watching = false;
    int size = pool.getCorePoolSize();
    if (finished - finishedBefore < size && unfinished > size) {
      pool.setCorePoolSize(Math.min(unfinished, size + BASE));
    }
    watch();
  }

  @Override
  public void close() {
    pool.shutdownNow();
    Futures.awaitTermination(pool);
  }
}

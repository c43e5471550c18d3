package io.davit.core.internal.concurrent;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.ComponentHealth;
import io.davit.core.Scheduler;
import io.davit.core.internal.text.Errors;
import java.time.Duration;
import java.time.Instant;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** An agent's control thread, which is also its real clock, and its workers. All are daemons. */
public final class Threads implements Scheduler, AutoCloseable {
  private static final Logger log = LoggerFactory.getLogger(Threads.class);

  private final String name;
  private final Consumer<Throwable> onFatal;
  private final ScheduledThreadPoolExecutor loop;
  private final ExecutorService workers;
  private volatile @Nullable Thread loopThread;
  private final Set<CompletableFuture<?>> awaited = ConcurrentHashMap.newKeySet();
  private volatile ComponentHealth health = ComponentHealth.OK;

  public Threads(String name, Consumer<Throwable> onFatal) {
    this.name = name;
    this.onFatal = onFatal;
    ThreadFactory factory = factory("loop");
    loop =
        new ScheduledThreadPoolExecutor(
            1,
            task -> {
              Thread thread = factory.newThread(task);
              loopThread = thread;
              return thread;
            },
            new ThreadPoolExecutor.DiscardPolicy());
    loop.setRemoveOnCancelPolicy(true);
    // Not virtual threads: a read of a hung device or disk holds its carrier, and a container with
    // a CPU limit has only one. Each CallGuard and TaskScope bounds its own share of the pool.
    workers = Executors.newCachedThreadPool(factory("worker"));
  }

  public String name() {
    return name;
  }

  public ThreadFactory factory(String job) {
    AtomicInteger count = new AtomicInteger();
    return task -> {
      Thread thread = new Thread(task, name + "-" + job + "-" + count.incrementAndGet());
      thread.setDaemon(true);
      thread.setUncaughtExceptionHandler((dying, error) -> failed(error));
      return thread;
    };
  }

  boolean inLoop() {
    return Thread.currentThread().equals(loopThread);
  }

  void post(Runnable task) {
    loop.execute(() -> run(task));
  }

  /** False once closed. */
  @CanIgnoreReturnValue
  boolean tryOnWorker(Runnable task) {
    try {
      workers.execute(() -> run(task));
      return true;
    } catch (RejectedExecutionException closed) {
      return false;
    }
  }

  @SuppressWarnings("CollectionUndefinedEquality") // identity is meant
  void failAtClose(CompletableFuture<?> future) {
    awaited.add(future);
    Futures.whenDone(future, (value, error) -> awaited.remove(future));
    if (loop.isShutdown()) {
      future.completeExceptionally(closedFailure());
    }
  }

  IllegalStateException closedFailure() {
    return new IllegalStateException(name + " is closed");
  }

  @Override
  public long nanoTime() {
    return System.nanoTime();
  }

  @Override
  public Instant now() {
    return Instant.now();
  }

  @Override
  public Future<?> schedule(Duration delay, Runnable task) {
    return loop.schedule(
        () -> run(task), TimeUnit.NANOSECONDS.convert(delay), TimeUnit.NANOSECONDS);
  }

  private void run(Runnable task) {
    try {
      task.run();
    } catch (Throwable e) {
      failed(e);
    }
  }

  private synchronized void failed(Throwable error) {
    if (error instanceof Error) {
      // A state change was cut off half way, so no later answer can be trusted.
      health = ComponentHealth.broken("fatal error: " + Errors.describe(error));
      onFatal.accept(Errors.printable(error));
    } else if (health.live()) {
      // Nothing says when its effects are over, so it stays.
      health =
          ComponentHealth.degraded(
              "unexpected failure in %s at %s: %s".formatted(name, now(), Errors.describe(error)));
    }
    log.error("unexpected failure in {}", name, Errors.printable(error));
  }

  public ComponentHealth health() {
    return health;
  }

  @Override
  public void close() {
    workers.shutdownNow();
    Futures.awaitTermination(workers);
    boolean own = inLoop();
    loop.shutdownNow();
    if (!own) {
      Futures.awaitTermination(loop);
    }
    awaited.forEach(future -> future.completeExceptionally(closedFailure()));
  }
}

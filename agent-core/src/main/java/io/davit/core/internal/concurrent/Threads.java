package io.davit.core.internal.concurrent;

import io.davit.core.ComponentHealth;
import io.davit.core.Scheduler;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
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
  private final WorkerPool workers;
  private volatile @Nullable Thread loopThread;
  private volatile @Nullable Throwable fatal;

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
    workers = new WorkerPool(factory("worker"), this);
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

  Executor workers() {
    return workers;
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

  private void failed(Throwable error) {
    if (error instanceof Error) {
      // A state change was cut off half way, so no later answer can be trusted.
      fatal = error;
      onFatal.accept(error);
    }
    log.error("unexpected failure in {}", name, error);
  }

  public ComponentHealth health() {
    return fatal == null ? ComponentHealth.OK : ComponentHealth.broken("fatal error: " + fatal);
  }

  @Override
  public void close() {
    workers.close();
    boolean own = inLoop();
    loop.shutdownNow();
    if (!own) {
      Futures.awaitTermination(loop);
    }
  }
}

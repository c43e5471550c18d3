package io.davit.core.internal.concurrent;

import io.davit.core.Scheduler;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Executor;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * A few threads, whatever the CPU count or the number of plugins. When all are held up it adds
 * more, so that code which hangs delays nothing else; each {@link CallGuard} bounds its own share.
 *
 * <p>A task goes to the thread that worked last, whose stack and caches are warm, and a thread is
 * started only if none is idle. The JDK's queued pool does the opposite on both counts.
 */
final class WorkerPool implements Executor, AutoCloseable {
  private static final int BASE = 4;
  private static final Duration STALL = Duration.ofMillis(20);
  private static final long SPARE_NANOS = TimeUnit.SECONDS.toNanos(10);

  private final ThreadFactory factory;
  private final Scheduler realTime;
  private final Set<Worker> workers = new HashSet<>();
  private final Deque<Worker> idle = new ArrayDeque<>();
  private final Deque<Runnable> queue = new ArrayDeque<>();
  private long finished;
  private boolean watching;
  private boolean closed;

  WorkerPool(ThreadFactory factory, Scheduler realTime) {
    this.factory = factory;
    this.realTime = realTime;
  }

  /** Drops the task once closed. */
  @Override
  public void execute(Runnable task) {
    Worker worker;
    synchronized (this) {
      if (closed) {
        return;
      }
      worker = idle.poll();
      if (worker == null) {
        queue.add(task);
        grow(BASE - workers.size());
        return;
      }
      worker.handed = task;
    }
    LockSupport.unpark(worker.thread);
  }

  @SuppressWarnings("FutureReturnValueIgnored") // ends by itself, or with the loop
  private void grow(int most) {
    for (int i = 0; i < most && !queue.isEmpty(); i++) {
      Worker worker = new Worker();
      worker.thread.start();
      worker.handed = queue.remove();
      workers.add(worker);
    }
    if (!watching && !queue.isEmpty()) {
      watching = true;
      long before = finished;
      realTime.schedule(STALL, () -> growIfStalled(before));
    }
  }

  private synchronized void growIfStalled(long finishedBefore) {
    watching = false;
    grow(finished - finishedBefore < workers.size() ? BASE : 0);
  }

  /**
   * Interrupts the running tasks, and still runs the accepted ones, since callers may be waiting
   * for their futures. Waits briefly: a thread that is stuck in a plugin is a daemon, and is left
   * behind.
   */
  @Override
  public void close() {
    List<Thread> threads;
    synchronized (this) {
      closed = true;
      grow(BASE);
      threads = workers.stream().map(worker -> worker.thread).toList();
    }
    threads.forEach(Thread::interrupt);
    long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(1);
    try {
      for (Thread thread : threads) {
        TimeUnit.NANOSECONDS.timedJoin(thread, deadline - System.nanoTime());
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private final class Worker implements Runnable {
    final Thread thread = factory.newThread(this);
    @Nullable Runnable handed;

    @Override
    public void run() {
      while (runNext()) {
        synchronized (WorkerPool.this) {
          finished++;
          handed = queue.poll();
          if (handed == null) {
            idle.push(this);
          }
        }
      }
    }

    /** A method of its own, so that an idle thread's stack keeps no task alive. */
    private boolean runNext() {
      Runnable task = await();
      if (task == null) {
        return false;
      }
      try {
        task.run();
      } catch (Throwable e) {
        thread.getUncaughtExceptionHandler().uncaughtException(thread, e);
      }
      return true;
    }

    /** Null ends the thread. One idle thread always stays, since all the others may be stuck. */
    private @Nullable Runnable await() {
      long since = System.nanoTime();
      while (true) {
        boolean spare;
        synchronized (WorkerPool.this) {
          Thread.interrupted(); // meant for the last task, or else the pool is closed
          if (closed || handed != null) {
            return handed;
          }
          spare = workers.size() > BASE;
          if (spare && idle.size() > 1 && System.nanoTime() - since >= SPARE_NANOS) {
            idle.remove(this);
            workers.remove(this);
            return null;
          }
        }
        if (spare) {
          LockSupport.parkNanos(this, SPARE_NANOS);
        } else {
          LockSupport.park(this);
        }
      }
    }
  }
}

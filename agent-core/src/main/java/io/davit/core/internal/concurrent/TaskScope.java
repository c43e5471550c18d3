package io.davit.core.internal.concurrent;

import io.davit.core.Scheduler;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.text.Errors;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayDeque;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.RejectedExecutionException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The tasks of one plugin or component. They run on workers, a bounded number at a time and with no
 * deadline, and end together. Any thread.
 */
public final class TaskScope implements Executor, Scheduler, AutoCloseable {
  private static final Logger log = LoggerFactory.getLogger(TaskScope.class);
  private static final int MAX_THREADS = 16;

  private final EventLoop loop;
  private final String label;
  private final FailureState failure;
  private final Set<Task> unfinished = new HashSet<>();
  private final Queue<Task> due = new ArrayDeque<>();
  private volatile @Nullable Class<?> failing;
  private int threads;
  private boolean closed;

  /** The owner is named in messages. */
  public TaskScope(EventLoop loop, String owner) {
    this.loop = loop;
    this.label = "a task of " + owner;
    this.failure = new FailureState(log, label);
  }

  @Override
  public long nanoTime() {
    return loop.nanoTime();
  }

  @Override
  public Instant now() {
    return loop.now();
  }

  @Override
  public void execute(Runnable task) {
    if (schedule(Duration.ZERO, task).isCancelled()) {
      throw new RejectedExecutionException(label + " came after its stop");
    }
  }

  /** Once closed, it returns a cancelled future, so a task that renews itself ends quietly. */
  @Override
  public Future<?> schedule(Duration delay, Runnable task) {
    return submit(delay, task);
  }

  /** Runs the code now. The future completes when it has ended in any way, or was cancelled. */
  public CompletableFuture<?> run(Runnable code) {
    return submit(Duration.ZERO, code).ended;
  }

  private synchronized Task submit(Duration delay, Runnable code) {
    Task task = new Task(code);
    if (closed) {
      task.cancel(false);
    } else if (delay.isZero() || delay.isNegative()) {
      unfinished.add(task);
      enqueue(task);
    } else {
      task.timer = loop.schedule(delay, () -> enqueue(task));
      unfinished.add(task);
    }
    return task;
  }

  private synchronized void enqueue(Task task) {
    if (closed) {
      return;
    }
    due.add(task);
    if (threads < MAX_THREADS) {
      threads++;
      loop.workers().execute(this::drain);
    }
  }

  private void drain() {
    for (Task task = next(); task != null; task = next()) {
      task.run();
      Thread.interrupted(); // meant for that task alone
    }
  }

  private synchronized @Nullable Task next() {
    Task task = due.poll();
    threads -= task == null ? 1 : 0;
    return task;
  }

  /** The latest throw, until the code that threw has run well. */
  public Optional<String> problem() {
    return failure.problem();
  }

  /** Cancels what has not begun, and interrupts what has. Does not wait. */
  @Override
  public void close() {
    List<Task> tasks;
    synchronized (this) {
      closed = true;
      due.clear(); // or an interrupted thread would begin the next
      tasks = List.copyOf(unfinished);
    }
    for (Task task : tasks) {
      task.cancel(true);
      if (task.code instanceof Future<?> awaited) {
        awaited.cancel(false);
      }
    }
  }

  private final class Task extends FutureTask<Boolean> {
    final Runnable code;
    final CompletableFuture<Boolean> ended = new CompletableFuture<>();
    Cancellable timer = Cancellable.NONE;

    Task(Runnable code) {
      super(code, true);
      this.code = code;
    }

    @Override
    protected void set(Boolean result) {
      if (code.getClass().equals(failing)) {
        failure.end();
      }
      super.set(result);
    }

    @Override
    protected void setException(Throwable error) {
      if (!isCancelled()) {
        failing = code.getClass();
        failure.fail(label + " failed: " + Errors.describe(error), error);
      }
      super.setException(Errors.printable(error));
    }

    @Override
    protected void done() {
      synchronized (TaskScope.this) {
        timer.cancel();
        unfinished.remove(this);
      }
      ended.complete(true);
    }
  }
}

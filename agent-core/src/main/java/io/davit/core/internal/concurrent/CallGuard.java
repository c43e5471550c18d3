package io.davit.core.internal.concurrent;

import io.davit.core.ComponentHealth;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeoutException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The boundary around one method of users' code. Calls run on workers, a bounded number at a time
 * and otherwise in order of arrival. Each ends by its deadline, with a {@link TimeoutException} and
 * an interrupt, even if its thread never returns. Failures are logged here, once per outage.
 *
 * <p>Futures complete on a worker or on the loop. Safe for any thread.
 */
public final class CallGuard implements AutoCloseable {
  /** Further calls fail at once with a {@link RejectedExecutionException}. */
  public static final int MAX_WAITING = 1024;

  private static final int MAX_FAILING_SUBJECTS = 500;
  private static final Logger log = LoggerFactory.getLogger(CallGuard.class);

  private final EventLoop loop;
  private final Metrics metrics;
  private final String label;
  private final Duration timeout;
  private final int maxThreads;
  // By subject, oldest first.
  private final Map<String, FailureState> failures = new LinkedHashMap<>();
  private volatile @Nullable String lastFailure;
  private final Deque<Call<?>> waiting = new ArrayDeque<>();
  private final List<Call<?>> running = new ArrayList<>();
  // One timer serves all calls: a timer each would wake the loop twice per RPC.
  private @Nullable Cancellable watchdog;

  /** The label names the method and its plugin, as in "allocate of example.com/fuse". */
  public CallGuard(
      EventLoop loop, Metrics metrics, String label, Duration timeout, int maxThreads) {
    this.loop = loop;
    this.metrics = metrics;
    this.label = label;
    this.timeout = timeout;
    this.maxThreads = maxThreads;
  }

  /** Code with no result. */
  public interface Action {
    void run() throws Exception;
  }

  public CompletableFuture<Boolean> run(Action action) {
    return run("", action);
  }

  public CompletableFuture<Boolean> run(String subject, Action action) {
    return call(
        subject,
        () -> {
          action.run();
          return true;
        });
  }

  /** A null result counts as a failure. */
  public <T> CompletableFuture<T> call(Callable<T> code) {
    return call("", code);
  }

  /** A call about one of many things, such as a pod, each of which fails and recovers alone. */
  public <T> CompletableFuture<T> call(String subject, Callable<T> code) {
    Call<T> call = new Call<>(subject, code, loop.nanoTime() + timeout.toNanos());
    synchronized (this) {
      if (stuck() >= maxThreads) {
        return refuse("is still stuck in earlier calls");
      }
      if (waiting.size() >= MAX_WAITING) {
        return refuse("already has " + MAX_WAITING + " calls waiting");
      }
      if (watchdog == null) {
        watchdog = loop.schedule(timeout, this::expire);
      }
      if (running.size() >= maxThreads) {
        waiting.add(call);
        return call.result;
      }
      running.add(call);
    }
    begin(call);
    return call.result;
  }

  private void begin(Call<?> call) {
    if (!loop.tryOnWorker(call::run)) {
      close();
      synchronized (this) {
        running.remove(call);
      }
    }
  }

  private <T> CompletableFuture<T> refuse(String why) {
    return CompletableFuture.failedFuture(new RejectedExecutionException(label + " " + why));
  }

  /** The number of threads that are past their deadline and have not returned. */
  public synchronized int stuck() {
    int stuck = 0;
    for (Call<?> call : running) {
      stuck += call.overdue ? 1 : 0;
    }
    return stuck;
  }

  /** The failure of the latest call, unless it succeeded. */
  public Optional<String> lastFailure() {
    return Optional.ofNullable(lastFailure);
  }

  /** Degraded while some threads are stuck, and broken when no call can run any more. */
  public ComponentHealth health() {
    int stuck = stuck();
    if (stuck == 0) {
      return ComponentHealth.OK;
    }
    String problem = label + " is stuck in " + stuck + " of its " + maxThreads + " threads";
    return stuck < maxThreads ? ComponentHealth.degraded(problem) : ComponentHealth.broken(problem);
  }

  private void expire() {
    List<Call<?>> late = new ArrayList<>();
    synchronized (this) {
      long now = loop.nanoTime();
      long next = Long.MAX_VALUE;
      for (Call<?> call : unfinished()) {
        if (call.deadline - now > 0) {
          next = Math.min(next, call.deadline - now);
        } else if (!call.overdue) {
          call.abandon();
          late.add(call);
        }
      }
      waiting.removeIf(call -> call.overdue);
      watchdog =
          next == Long.MAX_VALUE ? null : loop.schedule(Duration.ofNanos(next), this::expire);
    }
    for (Call<?> call : late) {
      String message = about(call.subject) + " did not return within " + Errors.describe(timeout);
      failed(call.subject, message, null);
      call.result.completeExceptionally(new TimeoutException(message));
    }
  }

  private List<Call<?>> unfinished() {
    List<Call<?>> calls = new ArrayList<>(running);
    calls.addAll(waiting);
    return calls;
  }

  private String about(String subject) {
    return subject.isEmpty() ? label : label + " for " + Errors.oneLine(subject);
  }

  private void failed(String subject, String message, @Nullable Throwable cause) {
    metrics.count("plugin_call_failed", "call", label);
    lastFailure = message;
    FailureState failure;
    synchronized (failures) {
      failure = failures.computeIfAbsent(subject, _ -> new FailureState(log, about(subject)));
      if (failures.size() > MAX_FAILING_SUBJECTS) {
        failures.remove(failures.keySet().iterator().next());
      }
    }
    failure.fail(message, cause);
  }

  private void succeeded(String subject) {
    lastFailure = null;
    FailureState failure;
    synchronized (failures) {
      failure = failures.remove(subject);
    }
    if (failure != null) {
      failure.end();
    }
  }

  /** Interrupts and fails the calls under way, and drops the timer. Later calls work as before. */
  @Override
  public void close() {
    List<Call<?>> calls;
    synchronized (this) {
      calls = unfinished();
      calls.forEach(Call::interrupt);
      waiting.clear();
      if (watchdog != null) {
        watchdog.cancel();
        watchdog = null;
      }
    }
    for (Call<?> call : calls) {
      call.result.completeExceptionally(new RejectedExecutionException(label + " was stopped"));
    }
  }

  private final class Call<T> {
    final CompletableFuture<T> result = new CompletableFuture<>();
    final String subject;
    final Callable<T> code;
    final long deadline;
    @Nullable Thread thread;
    boolean overdue;
    boolean unwanted;

    Call(String subject, Callable<T> code, long deadline) {
      this.subject = subject;
      this.code = code;
      this.deadline = deadline;
    }

    void abandon() {
      overdue = true;
      interrupt();
    }

    void interrupt() {
      unwanted = true;
      if (thread != null) {
        thread.interrupt();
      }
    }

    void run() {
      boolean wanted;
      synchronized (CallGuard.this) {
        thread = Thread.currentThread();
        wanted = !unwanted;
      }
      T value = null;
      Throwable error = null;
      try {
        if (wanted) {
          value = Objects.requireNonNull(code.call(), "it returned null");
        }
      } catch (Throwable e) {
        error = Errors.printable(e); // here, where the deadline still covers its methods
      }
      Call<?> next;
      synchronized (CallGuard.this) {
        thread = null;
        wanted = !unwanted;
        running.remove(this);
        next = waiting.poll();
        if (next != null) {
          running.add(next);
        }
      }
      Thread.interrupted(); // meant for the call, not for what completing the future runs
      if (wanted && error != null) {
        failed(subject, about(subject) + " failed: " + Errors.describe(error), error);
        result.completeExceptionally(error);
      } else if (wanted) {
        succeeded(subject);
        result.complete(value);
      }
      if (next != null) {
        begin(next);
      }
    }
  }
}

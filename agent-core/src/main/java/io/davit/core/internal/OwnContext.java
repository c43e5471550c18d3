package io.davit.core.internal;

import io.davit.core.AgentContext;
import io.davit.core.CheckpointStore;
import io.davit.core.ComponentHealth;
import io.davit.core.PodCache;
import io.davit.core.PodView;
import io.davit.core.Scheduler;
import io.davit.core.StatusPage;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.CoalescingTask;
import io.davit.core.internal.concurrent.TaskScope;
import io.davit.core.internal.status.Reply;
import io.micrometer.core.instrument.MeterRegistry;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.Executor;
import java.util.function.Supplier;

/**
 * The context of one plugin or component, from one start to its stop: checkpoints of its own, and
 * tasks, listeners and pages that end with it. Any thread.
 */
public class OwnContext implements AgentContext, AutoCloseable {
  private static final Duration PAGE_TIMEOUT = Duration.ofSeconds(5);

  private final ComponentRuntime runtime;
  private final String kind;
  private final String name;
  private final TaskScope tasks;
  private final List<Cancellable> added = new ArrayList<>();
  private boolean closed;

  /** The kind and the name choose its checkpoints, so they are part of the stored format. */
  public OwnContext(ComponentRuntime runtime, String kind, String name) {
    this.runtime = runtime;
    this.kind = kind;
    this.name = name;
    this.tasks = new TaskScope(runtime.loop(), name);
  }

  final ComponentRuntime runtime() {
    return runtime;
  }

  @Override
  public final String nodeName() {
    return runtime.nodeName();
  }

  @Override
  public final CheckpointStore checkpoints() throws IOException {
    return runtime.checkpoints(kind + "/" + name);
  }

  @Override
  public final MeterRegistry meterRegistry() {
    return runtime.meterRegistry();
  }

  @Override
  public final Scheduler scheduler() {
    return tasks;
  }

  @Override
  public final Executor executor() {
    return tasks;
  }

  @Override
  public final PodCache pods() {
    return new Pods(runtime.wantPods());
  }

  @Override
  public final <T> Optional<T> find(Class<T> type) {
    return runtime.find(type);
  }

  @Override
  public final void addTextPage(String path, StatusPage page) {
    addPage(path, Reply.TEXT, page);
  }

  @Override
  public final void addJsonPage(String path, StatusPage page) {
    addPage(path, Reply.JSON, page);
  }

  private void addPage(String path, String type, StatusPage page) {
    Objects.requireNonNull(page, "page");
    CallGuard guard =
        new CallGuard(runtime.loop(), runtime.metrics(), "the page " + path, PAGE_TIMEOUT, 1);
    untilClosed(() -> {
      runtime.pages().add(path, query -> guard.call(() -> Reply.render(page, type, query)));
      return () -> {
        runtime.pages().remove(path);
        guard.close();
      };
    });
  }

  private synchronized void untilClosed(Supplier<Cancellable> addition) {
    if (!closed) {
      added.add(addition.get());
    }
  }

  /** Degraded after a task or a listener has thrown. */
  public final ComponentHealth health() {
    return tasks.problem().map(ComponentHealth::degraded).orElse(ComponentHealth.OK);
  }

  /** Does not block, and may be repeated. */
  @Override
  public final synchronized void close() {
    closed = true;
    added.forEach(Cancellable::cancel);
    added.clear();
    tasks.close();
  }

  private final class Pods implements PodCache {
    private final SharedPods pods;

    Pods(SharedPods pods) {
      this.pods = pods;
    }

    @Override
    public List<PodView> snapshot() {
      return pods.pods();
    }

    @Override
    public boolean isStale() {
      return !pods.isFresh();
    }

    @Override
    public void listen(Runnable listener) {
      Objects.requireNonNull(listener, "listener");
      Runnable wake = new CoalescingTask(runtime.loop(), () -> tasks.run(listener))::request;
      untilClosed(() -> {
        pods.addListener(wake);
        return () -> pods.removeListener(wake);
      });
    }
  }
}

package io.davit.core.internal;

import io.davit.core.ComponentHealth;
import io.davit.core.PodView;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Retry;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Where the component that can watch pods meets those who ask for them, whichever starts first. The
 * watch is opened only once somebody asks. Any thread.
 */
final class SharedPods implements AutoCloseable {
  private static final Logger log = LoggerFactory.getLogger(SharedPods.class);
  private static final String NO_WATCH =
      "pods() was called, but no component watches pods; add a PodWatcher to the agent";

  private final EventLoop loop;
  private final Retry retry;
  private final AtomicReference<@Nullable Callable<? extends PodFeed>> offered =
      new AtomicReference<>();
  private final AtomicBoolean wanted = new AtomicBoolean();
  private final List<Runnable> listeners = new CopyOnWriteArrayList<>();
  private volatile @Nullable PodFeed feed;
  private volatile boolean heard;

  SharedPods(EventLoop loop) {
    this.loop = loop;
    retry = new Retry(loop, log, "watching pods", Duration.ofSeconds(1), Duration.ofSeconds(30));
  }

  void offer(Callable<? extends PodFeed> opener) {
    offered.compareAndSet(null, opener);
  }

  /** True for the first caller, who must see to it that {@link #open} runs. */
  boolean want() {
    return wanted.compareAndSet(false, true);
  }

  /** On the loop, once every component has had its chance to offer. */
  void open() {
    Callable<? extends PodFeed> opener = offered.get();
    if (opener == null) {
      log.warn(NO_WATCH);
      return;
    }
    loop.then(
        loop.<PodFeed>blocking(opener::call),
        (opened, error) -> {
          if (error == null) {
            retry.succeeded();
            feed = opened;
            opened.addListener(this::changed);
          } else {
            retry.failed("cannot watch pods", error, this::open);
          }
        });
  }

  List<PodView> pods() {
    PodFeed now = feed;
    return now == null ? List.of() : now.pods();
  }

  boolean isFresh() {
    PodFeed now = feed;
    return now != null && now.isFresh();
  }

  void addListener(Runnable listener) {
    listeners.add(listener);
    if (heard) {
      loop.execute(listener);
    }
  }

  void removeListener(Runnable listener) {
    listeners.remove(listener);
  }

  private void changed() {
    heard = true;
    listeners.forEach(Runnable::run);
  }

  ComponentHealth health() {
    if (!wanted.get() || isFresh()) {
      return ComponentHealth.OK;
    }
    return ComponentHealth.notReady(
        offered.get() == null
            ? NO_WATCH
            : retry.problem().orElse("the view of the node's pods is stale"));
  }

  @Override
  public void close() {
    loop.run(retry::cancel);
  }
}

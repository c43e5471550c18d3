package io.davit.kube.internal;

import io.davit.core.PodView;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.PodFeed;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.text.Names;
import io.davit.kube.internal.http.ApiException;
import io.davit.kube.internal.http.ProtobufEncoding;
import io.davit.kube.internal.http.Resource;
import io.davit.kube.internal.watch.FinishedPods;
import io.davit.kube.internal.watch.Watch;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The agent's one watch of this node's pods, each kept as the bytes that the API server sent, but
 * for {@link FinishedPods}. It closes with the agent. Any thread may call any method.
 */
public final class NodePods implements PodFeed, AutoCloseable {
  private static final Logger log = LoggerFactory.getLogger(NodePods.class);

  /** Shorter than that of other watches, since it bounds how old a view eviction can act on. */
  private static final Duration QUIET_LIMIT = Duration.ofMinutes(2);

  private final EventLoop loop;
  private final KubeApi api;
  private final List<Runnable> listeners = new CopyOnWriteArrayList<>();
  private final Watch<PodView> watch;

  private record Key(Object connection, String nodeName) {}

  private NodePods(EventLoop loop, KubeApi api, String nodeName) {
    this.loop = loop;
    this.api = api;
    watch =
        api.watch(
            Resource.PODS,
            "spec.nodeName=" + Names.checkDnsSubdomain("nodeName", nodeName),
            ProtobufEncoding.INSTANCE,
            FinishedPods::view,
            QUIET_LIMIT,
            () -> listeners.forEach(this::tell));
  }

  /** Returns the agent's watch, which the first call starts. */
  public static NodePods of(ComponentRuntime runtime, KubeApi api, String nodeName) {
    return runtime.shared(
        new Key(api.identity(), nodeName), () -> new NodePods(runtime.loop(), api, nodeName));
  }

  /** Every pod bound to the node, by namespace and name. Empty until {@link #isSynced}. */
  @Override
  public List<PodView> pods() {
    return List.copyOf(watch.items().values());
  }

  /** The pod with this name now, which may have another UID than one seen earlier. */
  public Optional<PodView> pod(String namespace, String name) {
    return Optional.ofNullable(watch.items().get(Watch.key(namespace, name)));
  }

  /** See {@link Watch#isSynced}. */
  public boolean isSynced() {
    return watch.isSynced();
  }

  /**
   * See {@link Watch#isFresh()}. Ask before reading {@link #pods}, and again just before acting.
   */
  @Override
  public boolean isFresh() {
    return watch.isFresh();
  }

  /** See {@link Watch#age}. */
  public Optional<Duration> age() {
    return watch.age();
  }

  /** The latest version of this very pod; empty if it is gone or replaced, or the view is stale. */
  public Optional<PodView> current(PodView pod) {
    return watch.isFresh(Watch.key(pod.namespace(), pod.name()))
        ? pod(pod.namespace(), pod.name()).filter(now -> now.uid().equals(pod.uid()))
        : Optional.empty();
  }

  /**
   * Asks the API server for this very pod; empty if it is gone or replaced. A watch that has gone
   * silent looks fresh until the server is next due, so what cannot be undone must go by this. The
   * future fails with an {@link ApiException}, and completes on an HTTP thread.
   */
  public CompletableFuture<Optional<PodView>> confirm(PodView pod) {
    return api.listNamed(Resource.PODS, pod.namespace(), pod.name(), ProtobufEncoding.INSTANCE)
        .thenApply(found ->
            found.stream().map(PodView::of).filter(now -> now.uid().equals(pod.uid())).findAny());
  }

  /** See {@link Watch#problems}. */
  public List<String> problems() {
    return watch.problems();
  }

  /**
   * Runs {@code listener} on the loop after the pods or their freshness changed, and once soon if
   * they are already known.
   */
  @Override
  public void addListener(Runnable listener) {
    listeners.add(listener);
    if (watch.isSynced()) {
      loop.execute(() -> tell(listener));
    }
  }

  /** Stops telling {@code listener}. */
  public void removeListener(Runnable listener) {
    listeners.remove(listener);
  }

  private void tell(Runnable listener) {
    try {
      if (listeners.contains(listener)) {
        listener.run();
      }
    } catch (RuntimeException e) {
      log.error("a listener to this node's pods failed; the others are still told", e);
    }
  }

  /** For the agent to call, not for components, which share the watch. */
  @Override
  public void close() {
    watch.close();
  }
}

package io.davit.nri.internal;

import io.davit.core.internal.concurrent.CoalescingTask;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.text.Errors;
import io.davit.nri.Resources;
import io.davit.proto.nri.Container;
import io.davit.proto.nri.ContainerState;
import io.davit.proto.nri.Event;
import java.io.IOException;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SequencedMap;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Sends the updates that are no answer to an event, and sees to it that the latest update of each
 * container is the one that holds. Lives for one connection, and is confined to the loop.
 *
 * <p>The runtime can undo an update in two ways. It may apply one that was sent earlier after one
 * that came with an answer. And containerd drops one, in silence, that reaches a container while it
 * is being created or started. In both cases the update is sent again.
 */
final class UpdateSender {
  /** What it must hear of. Some event is needed anyway: to the runtime, none means all. */
  static final Set<Event> EVENTS = Set.of(Event.POST_START_CONTAINER, Event.REMOVE_CONTAINER);

  private static final Logger log = LoggerFactory.getLogger(UpdateSender.class);

  /** Updates of IDs that never start would otherwise add up. */
  private static final int MAX_UNSTARTED = 1024;

  private final Function<Map<String, Resources>, CompletableFuture<?>> runtime;
  private final EventLoop loop;
  private final CoalescingTask task;
  private final Set<String> started = new HashSet<>();
  private final SequencedMap<String, Resources> unstarted = new LinkedHashMap<>();
  private Batch waiting = new Batch();
  private Batch underWay = new Batch();

  private static final class Batch {
    final Map<String, Resources> updates = new LinkedHashMap<>();
    final CompletableFuture<Boolean> done = new CompletableFuture<>();
    boolean awaited;
  }

  /** The map that {@code runtime} is given stays current until its future completes. */
  UpdateSender(EventLoop loop, Function<Map<String, Resources>, CompletableFuture<?>> runtime) {
    this.loop = loop;
    this.runtime = runtime;
    task =
        CoalescingTask.of(loop, this::flush, (_, error) -> flushed(error))
            .whileDue(() -> !waiting.updates.isEmpty());
  }

  CompletableFuture<?> send(Map<String, Resources> updates) {
    loop.check();
    if (updates.isEmpty()) {
      return CompletableFuture.completedFuture(true);
    }
    Batch batch = waiting;
    batch.awaited = true;
    updates.forEach((id, update) -> {
      keepUntilStarted(id, update);
      batch.updates.merge(id, update, Resources::and);
    });
    task.request();
    return batch.done.copy();
  }

  void synchronised(List<Container> containers, Map<String, Resources> updates) {
    loop.check();
    for (Container container : containers) {
      if (container.getState() != ContainerState.CONTAINER_CREATED) {
        started.add(container.getId());
      }
    }
    updates.forEach(this::keepUntilStarted);
  }

  void answered(Event event, String containerId, Map<String, Resources> updates) {
    loop.check();
    updates.forEach((id, update) -> {
      keepUntilStarted(id, update);
      boolean overtaken =
          underWay.updates.computeIfPresent(id, (_, old) -> old.and(update)) != null;
      if (overtaken || waiting.updates.containsKey(id)) {
        waiting.updates.merge(id, update, Resources::and);
      }
    });
    if (EVENTS.contains(event)) {
      Resources missed = unstarted.remove(containerId);
      if (event == Event.REMOVE_CONTAINER) {
        started.remove(containerId);
      } else if (started.add(containerId) && missed != null) {
        waiting.updates.merge(containerId, missed, Resources::and);
      }
    }
    task.request();
  }

  private void keepUntilStarted(String id, Resources update) {
    if (!started.contains(id)) {
      unstarted.merge(id, update, Resources::and);
      if (unstarted.size() > MAX_UNSTARTED) {
        unstarted.pollFirstEntry();
      }
    }
  }

  private CompletableFuture<Boolean> flush() {
    underWay = waiting;
    waiting = new Batch();
    return runtime.apply(underWay.updates).thenApply(_ -> true);
  }

  private void flushed(@Nullable Throwable error) {
    Batch batch = underWay;
    underWay = new Batch();
    if (error == null) {
      batch.done.complete(true);
      return;
    }
    if (!batch.awaited) {
      log.warn("cannot update {} again: {}", batch.updates.keySet(), Errors.describe(error));
    }
    batch.done.completeExceptionally(error);
  }

  void close() {
    loop.check();
    task.close();
    IOException lost = new IOException("the connection to the runtime has ended");
    waiting.done.completeExceptionally(lost);
    underWay.done.completeExceptionally(lost);
  }
}

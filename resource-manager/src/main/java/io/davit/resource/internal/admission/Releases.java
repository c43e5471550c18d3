package io.davit.resource.internal.admission;

import com.google.common.collect.Maps;
import com.google.common.collect.Sets;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Futures;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/**
 * Takes allocations back: from pods that have ended, and after a rollback. Confined to the loop.
 */
final class Releases {
  /** How long an ended pod's containers may keep its allocations from being released. */
  private static final Duration MAX_DRAIN = Duration.ofMinutes(5);

  /** How long the kubelet has to replace a static pod's mirror before the pod counts as gone. */
  private static final Duration MIRROR_GAP = Duration.ofSeconds(10);

  private final EventLoop loop;
  private final PodCheckpoints checkpoints;
  private final Runnable onRoom;

  /** {@code onRoom} hears when a plugin has freed what an ended pod held. */
  Releases(EventLoop loop, PodCheckpoints checkpoints, Runnable onRoom) {
    this.loop = loop;
    this.checkpoints = checkpoints;
    this.onRoom = onRoom;
  }

  /** Marks an ended pod as drained if its containers are gone, or else pauses it. */
  CompletableFuture<Boolean> drain(
      TrackedPod pod, CompletableFuture<Boolean> anyLeft, Map<String, PluginClient> clients) {
    return anyLeft
        .exceptionally(unknown -> true)
        .thenApplyAsync(
            left -> {
              Duration patience = left ? MAX_DRAIN : pod.isStatic() ? MIRROR_GAP : Duration.ZERO;
              pod.paused = pod.ended && loop.nanoTime() - pod.endedAt < patience.toNanos();
              pod.drained = pod.ended && !pod.paused;
              if (pod.drained) {
                // As in Katalyst, every plugin hears of it. Only holders have to answer.
                Maps.filterKeys(clients, plugin -> !pod.state.holders().contains(plugin))
                    .values()
                    .forEach(client -> client.removePodOnce(pod.uid));
              }
              return true;
            },
            loop);
  }

  /** Sends RemovePod to these plugins, and drops from the checkpoint those that succeed. */
  CompletableFuture<Boolean> release(
      TrackedPod pod, Map<String, PluginClient> clients, Consumer<Throwable> onFailure) {
    Map<String, CompletableFuture<?>> calls = new HashMap<>();
    clients.forEach((plugin, client) -> calls.put(plugin, client.removePod(pod.uid)));
    return Futures.all(calls.values())
        .handle((all, error) -> Optional.ofNullable(error))
        .thenComposeAsync(
            error -> {
              error.ifPresent(onFailure);
              Set<String> released =
                  Maps.filterValues(calls, call -> !call.isCompletedExceptionally()).keySet();
              pod.failedReleases.addAll(Sets.difference(calls.keySet(), released));
              pod.fromEarlierBoot.removeAll(released);
              if (pod.ended && !released.isEmpty()) {
                onRoom.run();
              }
              return checkpoints.commitInTurn(pod, pod.state.without(released));
            },
            loop);
  }
}

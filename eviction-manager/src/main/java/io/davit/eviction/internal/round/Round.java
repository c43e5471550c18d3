package io.davit.eviction.internal.round;

import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.status.Metrics;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Supplier;

/**
 * Asks all plugins at once, and hands their answers over together. A slow plugin is not waited for:
 * its answer is handed over when it comes, to the round then under way. Loop only.
 */
public final class Round {
  private final EventLoop loop;
  private final Metrics metrics;
  private final Consumer<List<PluginResponse>> act;
  private final long startedNanos;
  private final Set<EvictionEndpoint> awaited = new HashSet<>();
  private final List<PluginResponse> responses = new ArrayList<>();
  private Cancellable timer = Cancellable.NONE;
  private boolean waiting = true;

  /** {@code act} runs at least once, and gets the responses sorted by plugin. */
  public Round(EventLoop loop, Metrics metrics, Consumer<List<PluginResponse>> act) {
    this.loop = loop;
    this.metrics = metrics;
    this.act = act;
    startedNanos = loop.nanoTime();
  }

  /** {@code current} gives the round that is under way when an answer comes, if any. */
  public void ask(
      Collection<EvictionEndpoint> endpoints,
      OfferedPods offer,
      Duration patience,
      Supplier<Optional<Round>> current) {
    loop.check();
    for (EvictionEndpoint endpoint : endpoints) {
      if (!endpoint.isBusy()) {
        awaited.add(endpoint);
        endpoint.ask(
            offer, response -> current.get().ifPresent(now -> now.take(endpoint, response)));
      }
    }
    if (awaited.isEmpty()) {
      stopWaiting();
    } else {
      timer = loop.schedule(patience, this::stopWaiting);
    }
  }

  private void take(EvictionEndpoint endpoint, Optional<PluginResponse> response) {
    awaited.remove(endpoint);
    response.ifPresent(responses::add);
    if (!waiting) {
      handOver();
    } else if (awaited.isEmpty()) {
      stopWaiting();
    }
  }

  public void stopWaiting() {
    loop.check();
    if (waiting) {
      cancel();
      handOver();
      metrics.cost("eviction_round_cost", loop.nanoTime() - startedNanos);
    }
  }

  public void cancel() {
    waiting = false;
    timer.cancel();
  }

  private void handOver() {
    List<PluginResponse> sorted =
        responses.stream().sorted(Comparator.comparing(response -> response.plugin)).toList();
    responses.clear();
    act.accept(sorted);
  }
}

package io.davit.eviction.internal.round;

import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.discovery.PluginConnection;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import io.davit.proto.eviction.ThresholdMetResponse;
import io.davit.proto.eviction.ThresholdMetType;
import java.time.Duration;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One instance of a plugin: its threshold's timer and gauges, and how it last fared. Loop only. */
public final class EvictionEndpoint {
  private static final Logger log = LoggerFactory.getLogger(EvictionEndpoint.class);

  private static final String[] GAUGES = {
    "eviction_threshold_met", "eviction_observed_value", "eviction_threshold_value"
  };

  /** What the calls to all plugins share. */
  public record Services(
      EventLoop loop, Metrics metrics, PodTransfers transfers, ReliefOffers relief) {}

  private final Services services;
  private final PluginConnection connection;
  private final UnusedCalls unused;
  private final FailureState failure;
  private @Nullable Long metSinceNanos;
  private @Nullable String shownScope;
  private boolean active;
  private boolean busy;

  /** {@code unusedCalls} has the full names of those that the plugin does not implement. */
  public EvictionEndpoint(Services services, PluginConnection connection, Set<String> unusedCalls) {
    unused = new UnusedCalls(services.loop(), unusedCalls);
    this.services = services;
    this.connection = connection;
    this.failure = new FailureState(log, "eviction plugin " + connection.name());
  }

  /** Whether it has yet to finish an earlier round. */
  public boolean isBusy() {
    return busy;
  }

  public Optional<String> problem() {
    return failure.problem();
  }

  /** An instance that has gone or been replaced no longer speaks for the plugin. */
  public void setActive(boolean speaks) {
    missedRound();
    active = speaks;
  }

  /** A threshold must be met in every round, so a round that was left out restarts its period. */
  public void missedRound() {
    services.loop().check();
    metSinceNanos = null;
    show(null);
  }

  /** Makes the round's calls. {@code done} runs once; with nothing if the instance has gone. */
  void ask(OfferedPods offer, Consumer<Optional<PluginResponse>> done) {
    services.loop().check();
    busy = true;
    services.metrics().count("eviction_plugin_called", "name", connection.name());
    new Conversation(
            services,
            connection,
            unused,
            offer,
            this::confirms,
            response -> {
              busy = false;
              if (active) {
                conclude(response);
              }
              done.accept(active ? Optional.of(response) : Optional.empty());
            })
        .begin();
  }

  private boolean confirms(@Nullable ThresholdMetResponse threshold) {
    if (threshold == null || threshold.getMetType() == ThresholdMetType.NOT_MET) {
      metSinceNanos = null;
      return false;
    }
    long now = services.loop().nanoTime();
    if (metSinceNanos == null) {
      metSinceNanos = now;
    }
    return Duration.ofNanos(now - metSinceNanos).toSeconds() >= threshold.getGracePeriodSeconds();
  }

  private void conclude(PluginResponse response) {
    show(response.threshold);
    if (response.problems.isEmpty()) {
      failure.end();
    } else {
      failure.fail(
          "eviction plugin " + response.plugin + ": " + String.join("; ", response.problems));
    }
  }

  /** A value that the plugin did not give is absent, never zero or old. */
  private void show(@Nullable ThresholdMetResponse threshold) {
    Metrics metrics = services.metrics();
    String scope =
        threshold != null && PluginResponse.hasValues(threshold)
            ? Errors.oneLine(threshold.getEvictionScope())
            : null;
    if (shownScope != null && !shownScope.equals(scope)) {
      for (String gauge : GAUGES) {
        metrics.remove(gauge, "name", connection.name(), "scope", shownScope);
      }
    }
    shownScope = scope;
    if (threshold != null && scope != null) {
      double[] values = {
        threshold.getMetTypeValue(), threshold.getObservedValue(), threshold.getThresholdValue()
      };
      for (int i = 0; i < GAUGES.length; i++) {
        metrics.gauge(GAUGES[i], values[i], "name", connection.name(), "scope", scope);
      }
    }
  }
}

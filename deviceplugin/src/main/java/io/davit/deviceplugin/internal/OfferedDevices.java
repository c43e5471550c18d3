package io.davit.deviceplugin.internal;

import static java.util.Objects.requireNonNull;

import io.davit.core.ComponentHealth;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Poller;
import io.davit.core.internal.grpc.LatestValue;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import io.davit.deviceplugin.Device;
import io.davit.deviceplugin.DevicePlugin;
import io.davit.skeleton.Health;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps what the kubelet is told equal to what one plugin offers. It changes on the loop, except
 * that a new list is sent from the worker that read it.
 */
final class OfferedDevices {
  private static final Logger log = LoggerFactory.getLogger(OfferedDevices.class);
  private static final String GAUGE = "device_plugin_devices";

  /** A new list, or the old one with the reason why the new one was refused. */
  private record Reading(DeviceList list, @Nullable String refusal) {}

  private final EventLoop loop;
  private final Metrics metrics;
  private final Consumer<List<Device>> onNewIds;
  private final DevicePlugin plugin;
  private final String resourceName;
  private final CallGuard probing;
  private final Duration staleTimeout;
  private final Poller<Reading> poller;
  private final LatestValue<byte[]> messages = new LatestValue<>();
  private final FailureState refusal;
  private volatile DeviceList current = DeviceList.EMPTY;
  private CompletableFuture<Boolean> firstList = new CompletableFuture<>();
  private @Nullable Cancellable staleTimer;
  private boolean stale;

  OfferedDevices(
      EventLoop loop,
      Metrics metrics,
      DevicePlugin plugin,
      CallGuard probing,
      DeviceSettings settings,
      Consumer<List<Device>> onNewIds) {
    this.loop = loop;
    this.metrics = metrics;
    this.plugin = plugin;
    this.resourceName = plugin.resourceName();
    this.probing = probing;
    this.staleTimeout = settings.staleTimeout();
    this.onNewIds = onNewIds;
    poller =
        new Poller<Reading>(
                loop, probing, settings.timings().pollInterval(), this::read, this::accept)
            .publishing(reading -> {
              if (reading.refusal() == null) {
                publish(reading.list());
              }
            });
    refusal = new FailureState(log, "the device list of " + resourceName);
  }

  /** Starts polling. The future completes with the first good list. */
  CompletableFuture<?> open() {
    loop.check();
    firstList = new CompletableFuture<>();
    poller.start();
    return firstList;
  }

  void close() {
    loop.check();
    poller.stop();
    endStaleness();
    messages.clear();
    for (Health health : Health.values()) {
      metrics.remove(GAUGE, tags(health));
    }
  }

  /** Any thread. */
  void changed() {
    poller.changed();
  }

  /** Any thread. */
  DeviceList current() {
    return current;
  }

  LatestValue<byte[]> messages() {
    return messages;
  }

  private Reading read() throws Exception {
    List<Device> devices = requireNonNull(plugin.devices(), "it returned null");
    try {
      DeviceList before = current;
      DeviceList list = before.update(devices);
      if (!list.keepsIdsOf(before)) {
        onNewIds.accept(devices);
      }
      return new Reading(list, null);
    } catch (IllegalArgumentException e) {
      return new Reading(current, Errors.describe(e));
    }
  }

  private void accept(Reading reading, @Nullable Throwable error) {
    if (error == null && reading.refusal() == null) {
      refusal.end();
      endStaleness();
      publish(reading.list()); // sent already, unless the list went stale in between
      firstList.complete(true);
      return;
    }
    if (error == null) {
      metrics.count("device_plugin_list_refused", "resource", resourceName);
      refusal.fail("cannot offer the devices of " + resourceName + ": " + reading.refusal());
    }
    if (staleTimer == null && firstList.isDone()) {
      staleTimer = loop.schedule(staleTimeout, this::goStale);
    }
  }

  private void goStale() {
    stale = true;
    log.warn("reporting every device of {} as unhealthy until there is a good list", resourceName);
    publish(current.allUnhealthy());
  }

  private void endStaleness() {
    stale = false;
    if (staleTimer != null) {
      staleTimer.cancel();
      staleTimer = null;
    }
  }

  private synchronized void publish(DeviceList list) {
    current = list;
    // The kubelet rewrites its checkpoint for every message.
    if (!Arrays.equals(list.message(), messages.get().orElse(null))) {
      messages.set(list.message());
      for (Health health : Health.values()) {
        metrics.gauge(GAUGE, list.count(health), tags(health));
      }
    }
  }

  private String[] tags(Health health) {
    return new String[] {
      "resource", resourceName, "health", health.name().toLowerCase(Locale.ROOT)
    };
  }

  ComponentHealth health() {
    return refusal
        .problem()
        .map(ComponentHealth::degraded)
        .orElse(ComponentHealth.OK)
        .and(probing.lastFailure().map(ComponentHealth::degraded).orElse(ComponentHealth.OK))
        .and(
            stale
                ? ComponentHealth.notReady("every device is reported as unhealthy")
                : ComponentHealth.OK);
  }
}

package io.davit.dra.internal.device;

import com.google.common.base.Ascii;
import io.davit.core.ComponentHealth;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.grpc.LatestValue;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import io.davit.proto.drahealth.DeviceHealth;
import io.davit.proto.drahealth.DeviceIdentifier;
import io.davit.proto.drahealth.HealthStatus;
import io.davit.proto.drahealth.NodeWatchResourcesResponse;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/** A driver's last good list of devices, and the stream of their health. Changes on the loop. */
public final class DeviceMonitor {
  /** After failing to list for this long, a driver vouches for none of its devices. */
  public static final Duration STALE_AFTER = Duration.ofSeconds(15);

  // The kubelet ends a stream whose message passes 4 MiB.
  private static final int MAX_BYTES = 4_000_000;

  private final EventLoop loop;
  private final Metrics metrics;
  private final String driver;
  private final String node;
  private final BiConsumer<DeviceList, Boolean> onChange;
  private final LatestValue<NodeWatchResourcesResponse> stream = new LatestValue<>();
  private volatile CompletableFuture<DeviceList> latest = new CompletableFuture<>();
  private @Nullable DeviceList list;
  private @Nullable String problem;
  private long failingSince;
  private boolean stale;

  /** {@code onChange} gets each new list, and whether it has gone stale. */
  public DeviceMonitor(
      EventLoop loop,
      Metrics metrics,
      String driver,
      String node,
      BiConsumer<DeviceList, Boolean> onChange) {
    this.loop = loop;
    this.metrics = metrics;
    this.driver = driver;
    this.node = node;
    this.onChange = onChange;
    stream.observe(() -> loop.execute(this::sendHealth));
  }

  public LatestValue<NodeWatchResourcesResponse> healthStream() {
    return stream;
  }

  /** Waits for the first attempt to list, since the kubelet may be quicker than the driver. */
  public DeviceList await() throws ExecutionException, InterruptedException {
    return latest.get();
  }

  /** Takes the result of a poll. */
  public void polled(DeviceList next, @Nullable Throwable error) {
    loop.check();
    if (error != null) {
      failingSince = problem == null ? loop.nanoTime() : failingSince;
      problem = "cannot list devices: " + Errors.describe(error);
      latest.completeExceptionally(new IllegalStateException(problem, error));
      tick();
    } else if (problem != null || list == null || !next.devices().equals(list.devices())) {
      problem = null;
      stale = false;
      list = next;
      latest.complete(next);
      latest = CompletableFuture.completedFuture(next);
      long healthy = next.devices().stream().filter(DeviceSpec::healthy).count();
      gauge("healthy", healthy);
      gauge("unhealthy", next.devices().size() - healthy);
      sendHealth();
      onChange.accept(next, false);
    }
  }

  private void gauge(String health, long count) {
    metrics.gauge("dra_devices", (double) count, "driver", driver, "health", health);
  }

  /** Ages the list, and repeats its health, which the kubelet forgets after 30 seconds. */
  public void tick() {
    loop.check();
    if (list != null
        && problem != null
        && !stale
        && loop.nanoTime() - failingSince >= STALE_AFTER.toNanos()) {
      stale = true;
      onChange.accept(list, true);
    }
    sendHealth();
  }

  private void sendHealth() {
    if (list == null || stream.subscribers() == 0) {
      stream.clear();
      return;
    }
    long now = loop.now().getEpochSecond();
    int bytesEach = MAX_BYTES / Math.max(1, list.devices().size());
    NodeWatchResourcesResponse.Builder message = NodeWatchResourcesResponse.newBuilder();
    for (DeviceSpec device : list.devices()) {
      String pool = DeviceList.poolName(node, device.pool());
      HealthStatus known = device.healthy() ? HealthStatus.HEALTHY : HealthStatus.UNHEALTHY;
      // A character takes at most three bytes, and the other fields at most 32.
      int room = Math.max(0, bytesEach - pool.length() - device.name().length() - 32) / 3;
      message.addDevices(
          DeviceHealth.newBuilder()
              .setDevice(
                  DeviceIdentifier.newBuilder().setPoolName(pool).setDeviceName(device.name()))
              .setHealth(problem == null ? known : HealthStatus.UNKNOWN)
              .setMessage(problem == null ? Ascii.truncate(device.healthMessage(), room, "") : "")
              .setLastUpdatedTime(now));
    }
    stream.set(message.build());
  }

  /** Makes the next list count as a change. */
  public void forget() {
    loop.check();
    list = null;
  }

  public ComponentHealth health() {
    return problem == null ? ComponentHealth.OK : ComponentHealth.notReady(problem);
  }
}

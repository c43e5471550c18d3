package io.davit.dra;

import static java.util.stream.Collectors.toUnmodifiableSet;

import io.davit.core.ComponentHealth;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.grpc.LatestValue;
import io.davit.core.internal.text.Errors;
import io.davit.proto.drahealth.DeviceHealth;
import io.davit.proto.drahealth.DeviceIdentifier;
import io.davit.proto.drahealth.HealthStatus;
import io.davit.proto.drahealth.NodeWatchResourcesResponse;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import org.jspecify.annotations.Nullable;

/** A driver's last good list of devices, and the stream of their health. Changes on the loop. */
final class Inventory {
  private final ComponentRuntime runtime;
  private final String driver;
  private final String pool;
  private final LatestValue<NodeWatchResourcesResponse> stream = new LatestValue<>();
  private volatile CompletableFuture<Set<String>> names = new CompletableFuture<>();
  private @Nullable List<DraDevice> devices;
  private @Nullable String problem;

  Inventory(ComponentRuntime runtime, String driver) {
    this.runtime = runtime;
    this.driver = driver;
    pool = runtime.nodeName();
    stream.observe(() -> runtime.loop().execute(this::sendHealth));
  }

  LatestValue<NodeWatchResourcesResponse> healthStream() {
    return stream;
  }

  /** Waits for the first attempt to list, since the kubelet may be quicker than the driver. */
  Set<String> awaitNames() throws ExecutionException, InterruptedException {
    return names.get();
  }

  /** Takes a list that went through {@link Pool#inventory}, and says whether it differs. */
  boolean listed(List<DraDevice> next) {
    boolean changed = !next.equals(devices);
    if (changed) {
      devices = next;
      Set<String> nextNames = next.stream().map(DraDevice::name).collect(toUnmodifiableSet());
      names.complete(nextNames);
      names = CompletableFuture.completedFuture(nextNames);
      long healthy = next.stream().filter(DraDevice::healthy).count();
      runtime
          .metrics()
          .gauge("dra_devices", (double) healthy, "driver", driver, "health", "healthy");
      runtime
          .metrics()
          .gauge(
              "dra_devices",
              (double) (next.size() - healthy),
              "driver",
              driver,
              "health",
              "unhealthy");
    }
    if (changed || problem != null) {
      problem = null;
      sendHealth();
    }
    return changed;
  }

  void failed(Throwable error) {
    problem = "cannot list devices: " + Errors.describe(error);
    names.completeExceptionally(new IllegalStateException(problem, error));
    sendHealth();
  }

  /** Also for repeating: the kubelet forgets a device's health after 30 seconds. */
  void sendHealth() {
    if (devices == null || stream.subscribers() == 0) {
      stream.clear();
      return;
    }
    long now = runtime.loop().now().getEpochSecond();
    NodeWatchResourcesResponse.Builder message = NodeWatchResourcesResponse.newBuilder();
    for (DraDevice device : devices) {
      HealthStatus known = device.healthy() ? HealthStatus.HEALTHY : HealthStatus.UNHEALTHY;
      message.addDevices(
          DeviceHealth.newBuilder()
              .setDevice(
                  DeviceIdentifier.newBuilder().setPoolName(pool).setDeviceName(device.name()))
              .setHealth(problem == null ? known : HealthStatus.UNKNOWN)
              .setLastUpdatedTime(now));
    }
    stream.set(message.build());
  }

  /** Makes the next list count as a change. */
  void forget() {
    devices = null;
  }

  ComponentHealth health() {
    return problem == null ? ComponentHealth.OK : ComponentHealth.notReady(problem);
  }
}

package io.davit.dra.internal.device;

import static com.google.common.base.Preconditions.checkArgument;

import io.davit.core.Quantity;
import io.davit.dra.internal.device.DeviceSpec.Consumption;
import io.davit.dra.internal.device.DeviceSpec.Counters;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;

/** One answer of a driver's {@code devices()}, in its order, and checked as a whole. Immutable. */
public final class DeviceList {
  /** Keeps the health message, which lists them all, under the kubelet's 4 MiB. */
  public static final int MAX_DEVICES = 10_000;

  private static final int MAX_POOL_NAME = 253;

  private record SetInPool(String pool, Counters set) {}

  private final List<DeviceSpec> devices;
  private final Map<String, DeviceSpec> byKey = new HashMap<>();
  private final Map<String, SetInPool> sets = new HashMap<>();

  /** Throws {@link IllegalArgumentException} if the devices contradict each other or a limit. */
  public DeviceList(String node, List<DeviceSpec> devices) {
    checkArgument(
        devices.size() <= MAX_DEVICES,
        "%s devices are too many; the limit is %s",
        devices.size(),
        MAX_DEVICES);
    this.devices = List.copyOf(devices);
    for (DeviceSpec device : devices) {
      checkArgument(
          byKey.put(device.key(), device) == null,
          "device name \"%s\" is listed twice; names must be unique in a pool",
          device.key());
      String pool = poolName(node, device.pool());
      checkArgument(
          pool.length() <= MAX_POOL_NAME,
          "pool name \"%s\" is too long; the limit is %s characters",
          pool,
          MAX_POOL_NAME);
      for (Consumption use : device.consumptions()) {
        SetInPool set = new SetInPool(device.pool(), use.set());
        // The scheduler counts each pool by itself, so it would hand out the same counters twice.
        checkArgument(
            sets.computeIfAbsent(use.set().name(), name -> set).equals(set),
            "counter set \"%s\" of device %s is also used in another pool, or with other counters",
            use.set().name(),
            device.key());
      }
    }
  }

  /** A pool's name in the cluster, where it must differ from those of other nodes. */
  public static String poolName(String node, String pool) {
    return pool.isEmpty() ? node : node + "/" + pool;
  }

  /** The inverse of {@link #poolName}; empty for a pool of another node. */
  public static Optional<String> poolOn(String node, String poolName) {
    if (poolName.startsWith(node + "/")) {
      return Optional.of(poolName.substring(node.length() + 1));
    }
    return poolName.equals(node) ? Optional.of("") : Optional.empty();
  }

  public List<DeviceSpec> devices() {
    return devices;
  }

  public Optional<DeviceSpec> find(String key) {
    return Optional.ofNullable(byKey.get(key));
  }

  /** How much there is of a counter that {@link DeviceSpec#counters} of a listed device names. */
  public Quantity total(String counter) {
    int slash = counter.indexOf('/');
    SetInPool found = Objects.requireNonNull(sets.get(counter.substring(0, slash)));
    return Objects.requireNonNull(found.set.totals().get(counter.substring(slash + 1)));
  }
}

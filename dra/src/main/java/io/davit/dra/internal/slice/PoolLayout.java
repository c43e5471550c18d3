package io.davit.dra.internal.slice;

import com.google.common.collect.Lists;
import io.davit.core.Quantity;
import io.davit.dra.internal.device.DeviceList;
import io.davit.dra.internal.device.DeviceSpec;
import io.davit.dra.internal.device.DeviceSpec.Consumption;
import io.davit.dra.internal.device.DeviceSpec.Counters;
import io.davit.dra.internal.device.DeviceSpec.Taint;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/**
 * Decides which devices are offered, and in which slices.
 *
 * @param missing the features that the devices need and the cluster lacks
 * @param stale whether every device counts as unhealthy
 */
record PoolLayout(SliceJson json, DeviceList list, Set<Feature> missing, boolean stale) {
  /** The API's limit for a slice with a taint, which any device can get by failing. */
  static final int DEVICES_PER_SLICE = 64;

  private static final int SETS_PER_SLICE = 8;

  /** The devices that are safe to offer, by pool, in the driver's order. */
  Map<String, List<DeviceSpec>> pools() {
    Map<String, List<DeviceSpec>> pools = new LinkedHashMap<>();
    Map<String, BigDecimal> taken = new HashMap<>();
    for (DeviceSpec device : list.devices()) {
      List<DeviceSpec> pool = pools.computeIfAbsent(device.pool(), name -> new ArrayList<>());
      // Counters come first: a device that has failed may still be in use.
      if ((!missing.contains(Feature.COUNTERS) || take(device, taken)) && canOffer(device)) {
        pool.add(device);
      }
    }
    // One empty slice tells "no devices" from "no driver".
    return pools.isEmpty() ? Map.of("", List.of()) : pools;
  }

  /** With no counters to keep them apart, only devices that can all be in use are offered. */
  private boolean take(DeviceSpec device, Map<String, BigDecimal> taken) {
    Map<String, BigDecimal> after = new HashMap<>();
    for (Map.Entry<String, Quantity> use : device.counters().entrySet()) {
      BigDecimal sum =
          use.getValue().amount().add(taken.getOrDefault(use.getKey(), BigDecimal.ZERO));
      if (sum.compareTo(list.total(use.getKey()).amount()) > 0) {
        return false;
      }
      after.put(use.getKey(), sum);
    }
    taken.putAll(after);
    return true;
  }

  private boolean canOffer(DeviceSpec device) {
    List<Taint> taints = json.taints(device, stale);
    return taints.size() <= DeviceSpec.MAX_TAINTS
        && !(missing.contains(Feature.TAINTS) && taints.stream().anyMatch(Taint::keepsPodsAway))
        && !(missing.contains(Feature.BINDING) && Feature.BINDING.isNeededBy(device));
  }

  /** The slices of one pool, given those that there are now, by name. */
  List<SliceContent> slices(
      String pool, List<DeviceSpec> devices, Map<String, StoredSlice> existing) {
    String prefix = json.namePrefix(pool);
    List<SliceContent> slices = new ArrayList<>();
    for (List<DeviceSpec> part : divide(devices, prefix, existing)) {
      String name = prefix + ordinal(slices.size());
      slices.add(new SliceContent(name, pool, part, List.of(), missing, stale));
    }
    if (!missing.contains(Feature.COUNTERS)) {
      List<Counters> sets =
          devices.stream()
              .flatMap(device -> device.consumptions().stream())
              .map(Consumption::set)
              .distinct()
              .toList();
      int index = 0;
      for (List<Counters> part : Lists.partition(sets, SETS_PER_SLICE)) {
        String name = prefix + "sets-" + index++;
        slices.add(new SliceContent(name, pool, List.of(), part, missing, stale));
      }
    }
    return slices;
  }

  /**
   * Leaves devices in the slices that they are in, where the order allows. Otherwise one device
   * that leaves would shift all that follow.
   */
  private static List<List<DeviceSpec>> divide(
      List<DeviceSpec> devices, String prefix, Map<String, StoredSlice> existing) {
    List<List<DeviceSpec>> packed =
        devices.isEmpty() ? List.of(devices) : Lists.partition(devices, DEVICES_PER_SLICE);
    Map<String, Integer> places = new HashMap<>();
    List<List<DeviceSpec>> kept = new ArrayList<>();
    while (existing.containsKey(prefix + ordinal(kept.size()))) {
      StoredSlice old = Objects.requireNonNull(existing.get(prefix + ordinal(kept.size())));
      old.devices().forEach(name -> places.put(name, kept.size()));
      kept.add(new ArrayList<>());
    }
    int at = 0;
    for (DeviceSpec device : devices) {
      at = Math.max(at, places.getOrDefault(device.name(), at));
      at += at < kept.size() && kept.get(at).size() == DEVICES_PER_SLICE ? 1 : 0;
      if (at >= kept.size()) {
        return packed;
      }
      kept.get(at).add(device);
    }
    boolean wasteful = kept.size() > 2 * packed.size() || kept.stream().anyMatch(List::isEmpty);
    return kept.isEmpty() || wasteful ? packed : kept;
  }

  /** The scheduler sorts slices by name, as text: 0 to 9, a10 to a99, then b100. */
  private static String ordinal(int index) {
    return (index < 10 ? "" : index < 100 ? "a" : "b") + index;
  }
}

package io.davit.dra.internal.slice;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.Hashing;
import io.davit.core.Quantity;
import io.davit.dra.internal.device.DeviceList;
import io.davit.dra.internal.device.DeviceSpec;
import io.davit.dra.internal.device.DeviceSpec.Consumption;
import io.davit.dra.internal.device.DeviceSpec.Counters;
import io.davit.dra.internal.device.DeviceSpec.Taint;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/** Spells the slices of one driver and node as the API does. */
record SliceJson(String driver, String node) {
  /**
   * Fixed names make a repeated create harmless. The hash keeps them apart across the cluster,
   * whatever was cut and wherever the node's name ends and the driver's begins.
   */
  String namePrefix(String pool) {
    String identity = DeviceList.poolName(node, pool) + "/" + driver;
    String hash = Hashing.sha256().hashString(identity, UTF_8).toString();
    String shortNode = node.substring(0, Math.min(node.length(), 160)).replaceFirst("\\.$", "");
    return shortNode + "-" + driver + "-" + hash.substring(0, 10) + "-";
  }

  ObjectNode emptySlice(String name, String pool, long generation, int count) {
    ObjectNode slice = JsonNodeFactory.instance.objectNode();
    slice.put("apiVersion", "resource.k8s.io/v1").put("kind", "ResourceSlice");
    slice.putObject("metadata").put("name", name);
    ObjectNode spec = slice.putObject("spec").put("driver", driver).put("nodeName", node);
    spec.putObject("pool")
        .put("name", DeviceList.poolName(node, pool))
        .put("generation", generation)
        .put("resourceSliceCount", count);
    return slice;
  }

  /**
   * Builds a slice.
   *
   * @param taintTimes when taints were added, by {@link StoredSlice#taintKey}. The server would
   *     stamp them anew, and so restart the time for which a pod tolerates them
   */
  ObjectNode slice(
      SliceContent content, long generation, int count, Map<String, String> taintTimes) {
    ObjectNode slice = emptySlice(content.name(), content.pool(), generation, count);
    ObjectNode spec = slice.withObjectProperty("spec");
    for (Counters set : content.counterSets()) {
      ObjectNode json = spec.withArrayProperty("sharedCounters").addObject();
      putCounters(json.put("name", set.name()), set.totals());
    }
    for (DeviceSpec device : content.devices()) {
      ObjectNode json = spec.withArrayProperty("devices").addObject().put("name", device.name());
      putProperties(json, device, !content.missing().contains(Feature.SHARING));
      if (!content.missing().contains(Feature.COUNTERS)) {
        for (Consumption use : device.consumptions()) {
          ObjectNode entry = json.withArrayProperty("consumesCounters").addObject();
          putCounters(entry.put("counterSet", use.set().name()), use.amounts());
        }
      }
      if (!content.missing().contains(Feature.TAINTS)) {
        taints(device, content.stale()).forEach(taint -> addTaint(json, taint, taintTimes));
      }
    }
    return slice;
  }

  /** The driver's own, and the one that stands for bad health. */
  List<Taint> taints(DeviceSpec device, boolean stale) {
    if (device.healthy() && !stale) {
      return device.taints();
    }
    List<Taint> taints = new ArrayList<>(device.taints());
    taints.add(new Taint(driver + "/unhealthy", "", "NoSchedule"));
    return taints;
  }

  private static void putProperties(ObjectNode json, DeviceSpec device, boolean sharing) {
    if (!device.attributes().isEmpty()) {
      json.set("attributes", device.attributesJson());
    }
    if (sharing && device.shareable()) {
      json.put("allowMultipleAllocations", true);
    }
    device
        .capacities()
        .forEach((key, capacity) -> {
          ObjectNode entry = json.withObjectProperty("capacity").putObject(key);
          entry.put("value", capacity.total().toString());
          if (sharing && capacity.requestPolicy() != null) {
            entry.set("requestPolicy", capacity.requestPolicy());
          }
        });
    for (String type : device.bindingConditions()) {
      json.withArrayProperty("bindingConditions").add(type);
    }
    for (String type : device.bindingFailureConditions()) {
      json.withArrayProperty("bindingFailureConditions").add(type);
    }
  }

  private static void addTaint(ObjectNode device, Taint taint, Map<String, String> times) {
    ObjectNode json = device.withArrayProperty("taints").addObject();
    json.put("key", taint.key()).put("effect", taint.effect());
    if (!taint.value().isEmpty()) {
      json.put("value", taint.value());
    }
    String added = times.get(StoredSlice.taintKey(device, json));
    if (added != null) {
      json.put("timeAdded", added);
    }
  }

  private static void putCounters(ObjectNode owner, Map<String, Quantity> amounts) {
    ObjectNode counters = owner.putObject("counters");
    amounts.forEach((name, amount) -> counters.putObject(name).put("value", amount.toString()));
  }
}

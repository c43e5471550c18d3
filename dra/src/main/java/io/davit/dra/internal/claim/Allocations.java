package io.davit.dra.internal.claim;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toList;

import io.davit.core.Quantity;
import io.davit.dra.AllocatedDevice;
import io.davit.dra.internal.device.DeviceSpec;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import tools.jackson.core.type.TypeReference;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** What the claim's object, its record and its files all need to know of allocated devices. */
final class Allocations {
  private Allocations() {}

  /** Finds the device in the driver's list. */
  static String key(AllocatedDevice device) {
    return DeviceSpec.key(device.pool(), device.name());
  }

  /** The kubelet, and so a container, knows {@code request/subrequest} as {@code request}. */
  static String mainRequest(String request) {
    return request.split("/", 2)[0];
  }

  static Map<String, List<AllocatedDevice>> byRequest(List<AllocatedDevice> devices) {
    return devices.stream()
        .collect(groupingBy(device -> mainRequest(device.request()), LinkedHashMap::new, toList()));
  }

  /** Leaves out parameters and amounts, which the records of 0.1.0 lack. */
  static List<Object> identity(AllocatedDevice device) {
    return List.of(key(device), device.request(), device.adminAccess(), device.shareId());
  }

  static Map<String, Quantity> amounts(JsonNode json) {
    Map<String, Quantity> amounts = new TreeMap<>();
    json.forEachEntry((name, amount) -> amounts.put(name, Quantity.parse(amount.asString())));
    return amounts;
  }

  static Map<String, Object> config(JsonNode json) {
    return Collections.unmodifiableMap(
        JsonMapper.shared().convertValue(json, new TypeReference<Map<String, Object>>() {}));
  }
}

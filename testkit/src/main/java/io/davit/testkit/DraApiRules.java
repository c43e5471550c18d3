package io.davit.testkit;

import static com.google.common.base.Preconditions.checkArgument;

import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/** What a 1.37 API server drops from, adds to and refuses in ResourceSlices and claims' status. */
final class DraApiRules {
  /** The fields behind each gate. A star stands for every element. */
  private static final Map<String, List<String>> GATED =
      Map.of(
          "DRADeviceTaints", List.of("spec/devices/*/taints"),
          "DRAPartitionableDevices",
              List.of("spec/sharedCounters", "spec/devices/*/consumesCounters"),
          "DRAConsumableCapacity",
              List.of(
                  "spec/devices/*/allowMultipleAllocations",
                  "spec/devices/*/capacity/*/requestPolicy"),
          "DRADeviceBindingConditions",
              List.of(
                  "spec/devices/*/bindsToNode",
                  "spec/devices/*/bindingConditions",
                  "spec/devices/*/bindingFailureConditions"),
          "DRAResourceClaimDeviceStatus", List.of("status/devices"));

  private final Set<String> off = ConcurrentHashMap.newKeySet();

  FakeApiServer.Fault disable(String gate) {
    checkArgument(
        GATED.containsKey(gate), "gate %s is not one of %s", gate, new TreeSet<>(GATED.keySet()));
    off.add(gate);
    return () -> off.remove(gate);
  }

  void admit(ApiRequest request, ObjectNode object) {
    switch (request.resource()) {
      case "resourceslices" -> admitSlice(dropGated(object).path("spec"));
      case "resourceclaims" -> admitStatus(dropGated(object).path("status"));
      default -> {}
    }
  }

  private ObjectNode dropGated(ObjectNode object) {
    GATED.forEach((gate, paths) -> {
      if (off.contains(gate)) {
        paths.forEach(path -> drop(object, path));
      }
    });
    return object;
  }

  private static void drop(JsonNode node, String path) {
    String[] steps = path.split("/", 2);
    if (steps[0].equals("*")) {
      node.forEach(child -> drop(child, steps[1]));
    } else if (steps.length == 2) {
      drop(node.path(steps[0]), steps[1]);
    } else if (node instanceof ObjectNode owner) {
      owner.remove(path);
    }
  }

  private static void admitSlice(JsonNode spec) {
    JsonNode devices = spec.path("devices");
    int limit =
        devices.valueStream().anyMatch(one -> one.has("taints") || one.has("consumesCounters"))
            ? 64
            : 128;
    require(devices.size() <= limit, "spec.devices: must have at most " + limit + " items");
    JsonNode sets = spec.path("sharedCounters");
    require(sets.size() <= 8, "spec.sharedCounters: must have at most 8 items");
    require(
        sets.isEmpty() || devices.isEmpty(), "spec: devices and sharedCounters exclude each other");
    String now = Instant.now().truncatedTo(ChronoUnit.SECONDS).toString();
    for (JsonNode device : devices) {
      for (JsonNode taint : device.path("taints")) {
        if (taint instanceof ObjectNode stamped && !taint.has("timeAdded")) {
          stamped.put("timeAdded", now);
        }
      }
    }
  }

  private static void admitStatus(JsonNode status) {
    List<List<String>> allocated =
        status.at("/allocation/devices/results").valueStream().map(DraApiRules::identity).toList();
    for (JsonNode entry : status.path("devices")) {
      require(
          allocated.contains(identity(entry)),
          "status.devices: " + identity(entry) + " is not allocated to the claim");
    }
  }

  private static List<String> identity(JsonNode device) {
    return Stream.of("driver", "pool", "device", "shareID")
        .map(field -> device.path(field).asString(""))
        .toList();
  }

  private static void require(boolean holds, String rule) {
    if (!holds) {
      throw new ApiRefusal(422, rule);
    }
  }
}

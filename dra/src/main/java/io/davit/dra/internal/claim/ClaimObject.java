package io.davit.dra.internal.claim;

import io.davit.dra.AllocatedDevice;
import io.davit.dra.internal.device.DeviceList;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.MissingNode;
import tools.jackson.databind.node.ObjectNode;

/** A ResourceClaim, as one driver on one node reads it. */
public final class ClaimObject {
  private final ObjectNode json;
  private final ClaimId id;
  private final List<AllocatedDevice> devices = new ArrayList<>();
  private final List<JsonNode> results = new ArrayList<>();

  ClaimObject(ObjectNode json, String driver, String node) {
    this.json = json;
    JsonNode meta = json.path("metadata");
    id = new ClaimId(text(meta, "namespace"), text(meta, "name"), text(meta, "uid"));
    Map<String, List<Map<String, Object>>> configs = new HashMap<>();
    for (JsonNode result : json.at("/status/allocation/devices/results")) {
      Optional<String> pool = DeviceList.poolOn(node, text(result, "pool"));
      if (text(result, "driver").equals(driver) && pool.isPresent()) {
        String request = text(result, "request");
        results.add(result);
        devices.add(
            new AllocatedDevice(
                text(result, "device"),
                pool.get(),
                request,
                result.path("adminAccess").asBoolean(false),
                result.path("shareID").stringValueOpt(),
                Allocations.amounts(result.path("consumedCapacity")),
                configs.computeIfAbsent(request, _ -> configs(driver, request))));
      }
    }
  }

  private List<Map<String, Object>> configs(String driver, String request) {
    List<Map<String, Object>> configs = new ArrayList<>();
    for (String source : List.of("FromClass", "FromClaim")) {
      for (JsonNode config : json.at("/status/allocation/devices/config")) {
        List<String> requests = strings(config.path("requests"));
        if (text(config, "source").equals(source)
            && text(config.path("opaque"), "driver").equals(driver)
            && (requests.isEmpty()
                || requests.contains(request)
                || requests.contains(Allocations.mainRequest(request)))) {
          configs.add(Allocations.config(config.at("/opaque/parameters")));
        }
      }
    }
    return configs;
  }

  public ObjectNode json() {
    return json;
  }

  public ClaimId id() {
    return id;
  }

  /** Those of this driver and node. */
  public List<AllocatedDevice> devices() {
    return List.copyOf(devices);
  }

  /** The UIDs of the pods that may use it. */
  Set<String> pods() {
    Set<String> pods = new TreeSet<>();
    for (JsonNode consumer : json.at("/status/reservedFor")) {
      if (text(consumer, "resource").equals("pods")) {
        pods.add(text(consumer, "uid"));
      }
    }
    return pods;
  }

  /** Whether more pods may come to use it, of which the kubelet tells a driver nothing. */
  boolean isJoinable() {
    return json.at("/metadata/ownerReferences")
        .valueStream()
        .noneMatch(owner -> text(owner, "kind").equals("Pod"));
  }

  /** What the pod calls it, if it was made from a template; otherwise empty. */
  String podClaimName() {
    return text(json.at("/metadata/annotations"), "resource.kubernetes.io/pod-claim-name");
  }

  /** The allocation result of one of {@link #devices}. */
  JsonNode result(AllocatedDevice device) {
    int index =
        devices.stream().map(Allocations::identity).toList().indexOf(Allocations.identity(device));
    if (index < 0) {
      throw new IllegalArgumentException(device.name() + " is not a device of " + id);
    }
    return results.get(index);
  }

  /** The device's entry in {@code status.devices}, or a missing node. */
  JsonNode status(AllocatedDevice device) {
    JsonNode result = result(device);
    return json.at("/status/devices")
        .valueStream()
        .filter(entry ->
            ClaimStatus.KEYS.stream().allMatch(key -> text(entry, key).equals(text(result, key))))
        .findFirst()
        .orElse(MissingNode.getInstance());
  }

  /** Whether the scheduler waits for a binding condition, and has been told of no failure. */
  boolean awaitsBinding() {
    boolean waiting = false;
    for (AllocatedDevice device : devices) {
      List<String> met =
          status(device)
              .path("conditions")
              .valueStream()
              .filter(condition -> text(condition, "status").equals("True"))
              .map(condition -> text(condition, "type"))
              .toList();
      if (strings(result(device).path("bindingFailureConditions")).stream()
          .anyMatch(met::contains)) {
        return false;
      }
      waiting |= !met.containsAll(strings(result(device).path("bindingConditions")));
    }
    return waiting;
  }

  static List<String> strings(JsonNode array) {
    return array.valueStream().map(JsonNode::asString).toList();
  }

  static String text(JsonNode object, String field) {
    return object.path(field).asString("");
  }
}

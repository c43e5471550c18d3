package io.davit.dra.internal.claim;

import static io.davit.dra.internal.claim.ClaimObject.strings;

import io.davit.core.Quantity;
import io.davit.dra.AllocatedDevice;
import io.davit.dra.HeldClaim;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/**
 * What is remembered about a claim, and its form on disk. What 0.1.0 did not write is optional, and
 * 0.1.0 ignores it, so that either version can unprepare the other's claims in a rolling update.
 *
 * @param pods the UIDs of the pods that are known to use it
 * @param joinable whether other pods may come to use it
 * @param answer what the driver's prepare led to
 */
public record ClaimRecord(
    ClaimId id, List<Entry> devices, Set<String> pods, boolean joinable, Answer answer) {
  static final int VERSION = 1;

  /** An allocated device, and the counters that it took, in case the driver stops listing it. */
  record Entry(AllocatedDevice device, Map<String, Quantity> counters) {}

  /**
   * What the kubelet is told.
   *
   * @param prepared whether the driver's prepare has succeeded during this boot
   * @param hasCdiFile whether that prepare needed a CDI file
   * @param cdiDevices for each device
   * @param wholeClaim further CDI devices, for a container that names no request
   */
  record Answer(
      boolean prepared,
      boolean hasCdiFile,
      List<List<String>> cdiDevices,
      List<String> wholeClaim) {
    static final Answer NONE = new Answer(false, false, List.of(), List.of());
  }

  ClaimRecord withAnswer(Answer next) {
    return new ClaimRecord(id, devices, pods, joinable, next);
  }

  ClaimRecord withPods(Set<String> next) {
    return new ClaimRecord(id, devices, next, joinable, answer);
  }

  /** A claim keeps its UID when it is deallocated and then given other devices. */
  boolean hasAllocationOf(ClaimObject claim) {
    return devices.stream()
        .map(entry -> Allocations.identity(entry.device))
        .toList()
        .equals(claim.devices().stream().map(Allocations::identity).toList());
  }

  public HeldClaim held() {
    List<AllocatedDevice> allocated = devices.stream().map(Entry::device).toList();
    return new HeldClaim(id.namespace(), id.name(), id.uid(), allocated);
  }

  byte[] encode() {
    JsonMapper mapper = JsonMapper.shared();
    ObjectNode json = mapper.createObjectNode();
    json.put("namespace", id.namespace()).put("name", id.name()).put("uid", id.uid());
    json.put("prepared", answer.prepared).put("hasCdiFile", answer.hasCdiFile);
    answer.wholeClaim.forEach(json.putArray("wholeClaim")::add);
    pods.forEach(json.put("joinable", joinable).putArray("pods")::add);
    // Each once: a copy for each of 32 devices could pass the limit of a checkpoint.
    List<Map<String, Object>> configs = new ArrayList<>();
    ArrayNode list = json.putArray("devices");
    for (Entry entry : devices) {
      AllocatedDevice device = entry.device;
      List<String> cdi =
          answer.cdiDevices.isEmpty() ? List.of() : answer.cdiDevices.get(list.size());
      ObjectNode item = list.addObject().put("name", device.name()).put("pool", device.pool());
      item.put("request", device.request()).put("adminAccess", device.adminAccess());
      device.shareId().ifPresent(share -> item.put("shareId", share));
      cdi.forEach(item.putArray("cdiDevices")::add);
      putAmounts(item, "consumedCapacity", device.consumedCapacity());
      putAmounts(item, "counters", entry.counters);
      for (Map<String, Object> config : device.configs()) {
        if (!configs.contains(config)) {
          configs.add(config);
          json.withArrayProperty("configs").addPOJO(config);
        }
        item.withArrayProperty("configs").add(configs.indexOf(config));
      }
    }
    return mapper.writeValueAsBytes(json);
  }

  private static void putAmounts(ObjectNode item, String field, Map<String, Quantity> amounts) {
    amounts.forEach((name, amount) -> item.withObjectProperty(field).put(name, amount.toString()));
  }

  static ClaimRecord decode(byte[] payload, boolean sameBoot) {
    JsonNode json = JsonMapper.shared().readTree(payload);
    List<Map<String, Object>> configs =
        json.path("configs").valueStream().map(Allocations::config).toList();
    JsonNode devices = json.required("devices");
    return new ClaimRecord(
        new ClaimId(
            json.required("namespace").asString(),
            json.required("name").asString(),
            json.required("uid").asString()),
        devices.valueStream().map(device -> entry(device, configs)).toList(),
        new TreeSet<>(strings(json.path("pods"))),
        json.path("joinable").asBoolean(true),
        new Answer(
            sameBoot && json.required("prepared").asBoolean(),
            json.required("hasCdiFile").asBoolean(),
            devices.valueStream().map(device -> strings(device.required("cdiDevices"))).toList(),
            strings(json.path("wholeClaim"))));
  }

  private static Entry entry(JsonNode json, List<Map<String, Object>> configs) {
    return new Entry(
        new AllocatedDevice(
            json.required("name").asString(),
            json.path("pool").asString(""),
            json.required("request").asString(),
            json.required("adminAccess").asBoolean(),
            json.path("shareId").stringValueOpt(),
            Allocations.amounts(json.path("consumedCapacity")),
            json.path("configs").valueStream().map(index -> configs.get(index.asInt())).toList()),
        Allocations.amounts(json.path("counters")));
  }
}

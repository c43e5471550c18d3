package io.davit.dra;

import java.util.List;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/**
 * What is remembered about a claim, and its form on disk.
 *
 * @param prepared whether the driver's prepare has succeeded during this boot
 * @param hasCdiFile whether that prepare needed a CDI file
 */
record ClaimRecord(
    String namespace,
    String name,
    String uid,
    List<Entry> devices,
    boolean prepared,
    boolean hasCdiFile) {
  static final int VERSION = 1;

  /** An allocated device, and the CDI devices that stand for it. */
  record Entry(String name, String request, boolean adminAccess, List<String> cdiDevices) {
    static Entry of(AllocatedDevice device, List<String> cdiDevices) {
      return new Entry(device.name(), device.request(), device.adminAccess(), cdiDevices);
    }
  }

  /** The record of a prepare that is about to begin. */
  static ClaimRecord begun(DraClaim claim) {
    List<Entry> devices =
        claim.devices().stream().map(device -> Entry.of(device, List.of())).toList();
    return new ClaimRecord(claim.namespace(), claim.name(), claim.uid(), devices, false, false);
  }

  ClaimRecord finished(List<Entry> withCdiDevices, boolean hasCdiFile) {
    return new ClaimRecord(namespace, name, uid, withCdiDevices, true, hasCdiFile);
  }

  /** A claim keeps its UID when it is deallocated and then given other devices. */
  boolean hasAllocationOf(DraClaim claim) {
    return devices.stream()
        .map(entry -> new Entry(entry.name, entry.request, entry.adminAccess, List.of()))
        .toList()
        .equals(begun(claim).devices);
  }

  HeldClaim held() {
    return new HeldClaim(namespace, name, uid, deviceNames(false), deviceNames(true));
  }

  private List<String> deviceNames(boolean adminAccess) {
    return devices.stream()
        .filter(entry -> entry.adminAccess == adminAccess)
        .map(Entry::name)
        .distinct()
        .toList();
  }

  byte[] encode() {
    ObjectNode json = JsonMapper.shared().createObjectNode();
    json.put("namespace", namespace).put("name", name).put("uid", uid);
    json.put("prepared", prepared).put("hasCdiFile", hasCdiFile);
    ArrayNode list = json.putArray("devices");
    for (Entry entry : devices) {
      ObjectNode device = list.addObject().put("name", entry.name).put("request", entry.request);
      entry.cdiDevices.forEach(
          device.put("adminAccess", entry.adminAccess).putArray("cdiDevices")::add);
    }
    return JsonMapper.shared().writeValueAsBytes(json);
  }

  static ClaimRecord decode(byte[] payload, boolean sameBoot) {
    JsonNode json = JsonMapper.shared().readTree(payload);
    return new ClaimRecord(
        json.required("namespace").asString(),
        json.required("name").asString(),
        json.required("uid").asString(),
        json.required("devices").valueStream().map(ClaimRecord::entry).toList(),
        sameBoot && json.required("prepared").asBoolean(),
        json.required("hasCdiFile").asBoolean());
  }

  private static Entry entry(JsonNode json) {
    return new Entry(
        json.required("name").asString(),
        json.required("request").asString(),
        json.required("adminAccess").asBoolean(),
        json.required("cdiDevices").valueStream().map(JsonNode::asString).toList());
  }
}

package io.davit.dra.internal.slice;

import io.davit.dra.internal.device.DeviceSpec;
import java.util.function.Predicate;
import tools.jackson.databind.JsonNode;

/** A part of the API whose fields a cluster drops, without an error, while its gate is off. */
enum Feature {
  TAINTS(
      "DRADeviceTaints",
      "taints",
      "tainted and unhealthy devices are withdrawn",
      device -> !device.healthy() || !device.taints().isEmpty(),
      "{'taints': [{'key': 'a', 'effect': 'NoSchedule'}]}"),
  COUNTERS(
      "DRAPartitionableDevices",
      "consumesCounters",
      "a device that overlaps earlier ones is withdrawn",
      device -> !device.consumptions().isEmpty(),
      "{'consumesCounters': [{'counterSet': 'a', 'counters': {'a': {'value': '1'}}}]}"),
  SHARING(
      "DRAConsumableCapacity",
      "allowMultipleAllocations",
      "a shared device goes to one claim at a time",
      DeviceSpec::shareable,
      "{'allowMultipleAllocations': true}"),
  BINDING(
      "DRADeviceBindingConditions",
      "bindingConditions",
      "devices that have them are withdrawn",
      device -> !device.bindingConditions().isEmpty(),
      "{'bindingConditions': ['a'], 'bindingFailureConditions': ['b']}");

  private final String gate;
  private final String field;
  private final String fallback;

  @SuppressWarnings("ImmutableEnumChecker") // each is a pure function
  private final Predicate<DeviceSpec> neededBy;

  private final String sample;

  Feature(
      String gate, String field, String fallback, Predicate<DeviceSpec> neededBy, String sample) {
    this.gate = gate;
    this.field = field;
    this.fallback = fallback;
    this.neededBy = neededBy;
    this.sample = sample;
  }

  boolean isNeededBy(DeviceSpec device) {
    return neededBy.test(device);
  }

  boolean isIn(JsonNode slice) {
    return slice.at("/spec/devices").valueStream().anyMatch(device -> device.has(field))
        || (this == COUNTERS && slice.path("spec").has("sharedCounters"));
  }

  /** The fields of a device that uses it, as JSON. */
  String sample() {
    return sample.replace('\'', '"');
  }

  String describeAbsence(String driver) {
    return "the cluster drops %s from the slices of %s, as its feature gate %s is off; %s"
        .formatted(field, driver, gate, fallback);
  }
}

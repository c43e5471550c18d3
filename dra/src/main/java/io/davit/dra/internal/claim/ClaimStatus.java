package io.davit.dra.internal.claim;

import static io.davit.dra.internal.claim.ClaimObject.strings;
import static io.davit.dra.internal.claim.ClaimObject.text;

import io.davit.dra.AllocatedDevice;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/** Edits our entries in a claim's {@code status.devices}, and leaves those of other drivers. */
record ClaimStatus(ClaimObject claim, Instant now) {
  /** What identifies an entry, and the allocation result that it is about. */
  static final List<String> KEYS = List.of("driver", "pool", "device", "shareID");

  /** Replaces what was reported, but for the binding conditions, which the scheduler reads. */
  void report(AllocatedDevice device, DeviceReport report) {
    if (report.status().isEmpty() && claim.status(device).isMissingNode()) {
      return;
    }
    ObjectNode entry = entry(device);
    JsonNode conditions = report.status().path("conditions");
    List<String> kept = new ArrayList<>(conditions.findValuesAsString("type"));
    kept.addAll(strings(claim.result(device).path("bindingConditions")));
    kept.addAll(strings(claim.result(device).path("bindingFailureConditions")));
    entry.withArrayProperty("conditions").removeIf(old -> !kept.contains(text(old, "type")));
    conditions.forEach(condition -> set(entry, (ObjectNode) condition.deepCopy()));
    for (String field : List.of("data", "networkData")) {
      entry.remove(field);
      report.status().optional(field).ifPresent(value -> entry.set(field, value));
    }
  }

  /** Sets every binding condition or, given why they cannot be met, the first failure condition. */
  void bound(Optional<String> failure) {
    for (AllocatedDevice device : claim.devices()) {
      JsonNode result = claim.result(device);
      List<String> types =
          failure.isEmpty()
              ? strings(result.path("bindingConditions"))
              : strings(result.path("bindingFailureConditions")).stream().limit(1).toList();
      String reason = failure.isEmpty() ? "Bound" : "BindFailed";
      for (String type : types) {
        set(entry(device), DeviceReport.condition(type, true, reason, failure.orElse("")));
      }
    }
  }

  private ObjectNode entry(AllocatedDevice device) {
    if (claim.status(device) instanceof ObjectNode entry) {
      return entry;
    }
    ObjectNode entry = claim.json().withArray("/status/devices").addObject();
    KEYS.forEach(
        key -> claim.result(device).optional(key).ifPresent(value -> entry.set(key, value)));
    return entry;
  }

  private void set(ObjectNode entry, ObjectNode condition) {
    condition.put("lastTransitionTime", now.truncatedTo(ChronoUnit.SECONDS).toString());
    ArrayNode conditions = entry.withArrayProperty("conditions");
    for (int i = 0; i < conditions.size(); i++) {
      JsonNode old = conditions.path(i);
      if (text(old, "type").equals(text(condition, "type"))) {
        if (text(old, "status").equals(text(condition, "status"))) {
          condition.set("lastTransitionTime", old.path("lastTransitionTime"));
        }
        conditions.set(i, condition);
        return;
      }
    }
    conditions.add(condition);
  }
}

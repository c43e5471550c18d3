package io.davit.reporter.internal.cnr;

import static io.davit.reporter.internal.cnr.JsonSchema.NODES;

import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/** What has to change in the stored object, in its status or else in the rest of it. */
final class CnrPatch {
  /**
   * What the API server made of a value that we sent. It may prune, default or amend; sending the
   * value again would change nothing, and the event for that would have us send it for ever.
   */
  record Echo(JsonNode sent, JsonNode stored) {
    boolean differs() {
      return !sent.equals(stored) && !(JsonSchema.isEmpty(sent) && JsonSchema.isEmpty(stored));
    }
  }

  private final JsonNode object;
  private final Map<CnrField, Echo> echoes;
  private final Map<CnrField, JsonNode> changed = new EnumMap<>(CnrField.class);
  private final Map<CnrField, Set<String>> owned = new EnumMap<>(CnrField.class);

  CnrPatch(
      boolean status,
      JsonNode object,
      Map<Source.Field, List<ReportedValue>> values,
      JsonNode defaultLabels,
      Ownership ownership,
      Map<CnrField, Echo> echoes) {
    this.object = object;
    this.echoes = echoes;
    Map<CnrField, List<ReportedValue>> byField = new EnumMap<>(CnrField.class);
    values.forEach(
        (key, each) -> byField.computeIfAbsent(key.field(), k -> new ArrayList<>()).addAll(each));
    for (CnrField field : CnrField.values()) {
      if (field.isStatus() != status) {
        continue;
      }
      JsonNode stored = field.in(object);
      List<ReportedValue> reported = byField.getOrDefault(field, List.of());
      JsonNode merged = Merge.reported(field, reported);
      if (field == CnrField.LABELS) {
        ObjectNode labels = defaultLabels.asObject().deepCopy();
        merged.forEachEntry(labels::set);
        merged = labels;
      }
      Merge.Outcome outcome =
          reported.isEmpty() && JsonSchema.isEmpty(merged)
              ? Merge.withdraw(field, stored, ownership.of(field))
              : Merge.into(field, stored, merged, ownership.of(field));
      owned.put(field, outcome.owned());
      change(field, outcome.value());
    }
  }

  private void change(CnrField field, JsonNode next) {
    Echo echo = new Echo(next, field.in(object));
    if (!echo.differs() || echo.equals(echoes.get(field))) {
      changed.remove(field);
    } else {
      changed.put(field, next);
    }
  }

  /**
   * Leaves out new entries of shared fields that the disk has no record of: after a kill, they
   * would pass for another writer's. A whole field need not wait, as it is noted on the object.
   */
  void withholdUnrecorded(Ownership ownership) {
    Map.copyOf(changed)
        .forEach((field, next) -> {
          if (field.isShared()) {
            change(field, Merge.recorded(field, field.in(object), next, ownership.recorded(field)));
          }
        });
  }

  static String version(JsonNode object) {
    return object.path("metadata").path("resourceVersion").asString("");
  }

  /** Whether nothing has to change. */
  boolean isEmpty() {
    return changed.isEmpty();
  }

  /**
   * The JSON merge patch, for the stored version alone. Applied to a later one, it could undo
   * another writer's entry, or pass over their change to ours, which would then look like an echo.
   */
  ObjectNode body() {
    ObjectNode body = emptyBody(object);
    changed.forEach((field, next) -> {
      boolean sharedMap = field.isShared() && next.isObject();
      JsonNode patch =
          JsonSchema.isEmpty(next) && !sharedMap
              ? NODES.nullNode()
              : Merge.patch(field.in(object), next);
      body.withObjectProperty(field.section).set(field.key, patch);
    });
    return body;
  }

  static ObjectNode emptyBody(JsonNode object) {
    ObjectNode body = NODES.objectNode();
    body.putObject("metadata").put("resourceVersion", version(object));
    return body;
  }

  /** The new value of each field that changes. */
  Map<CnrField, JsonNode> changed() {
    return changed;
  }

  /** What the agent owns once the patch is in. */
  Map<CnrField, Set<String>> owned() {
    return owned;
  }
}

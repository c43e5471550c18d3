package io.davit.reporter;

import static io.davit.reporter.Shape.NODES;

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
  record Echo(JsonNode sent, JsonNode stored) {}

  private final ObjectNode body = NODES.objectNode();
  private final Map<CnrField, JsonNode> changed = new EnumMap<>(CnrField.class);
  private final Map<CnrField, Set<String>> owned = new EnumMap<>(CnrField.class);

  CnrPatch(
      boolean status,
      JsonNode object,
      Map<Source.Field, List<ReportedValue>> values,
      JsonNode defaultLabels,
      Ownership ownership,
      Map<CnrField, Echo> echoes) {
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
          reported.isEmpty() && Shape.isEmpty(merged)
              ? Merge.withdraw(field, stored, ownership.of(field))
              : Merge.into(field, stored, merged, ownership.of(field));
      owned.put(field, outcome.owned());
      if (!new Echo(outcome.value(), stored).equals(echoes.get(field))) {
        change(field, object, outcome.value());
      }
    }
  }

  private void change(CnrField field, JsonNode object, JsonNode next) {
    JsonNode stored = field.in(object);
    if (next.equals(stored) || (Shape.isEmpty(next) && Shape.isEmpty(stored))) {
      return;
    }
    changed.put(field, next);
    boolean sharedMap = field.isShared() && next.isObject();
    JsonNode patch =
        Shape.isEmpty(next) && !sharedMap ? NODES.nullNode() : Merge.patch(stored, next);
    body.withObjectProperty(field.section).set(field.key, patch);
    // A patch is a difference from this version. Applied to a later one, it could undo another
    // writer's entry, or pass over their change to ours, which would then look like an echo.
    body.withObjectProperty("metadata").put("resourceVersion", version(object));
  }

  static String version(JsonNode object) {
    return object.path("metadata").path("resourceVersion").asString("");
  }

  /** The JSON merge patch, which is empty if nothing has to change. */
  ObjectNode body() {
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

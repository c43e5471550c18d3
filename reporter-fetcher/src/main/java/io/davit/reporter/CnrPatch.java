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

  private final String base;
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
    base = version(object);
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
  }

  /**
   * Leaves out new labels and annotations that the disk has no record of: after a kill, nobody
   * would ever take them out. The rest cannot wait, as it may be the news that the disk is full.
   */
  void withholdUnrecorded(Ownership ownership) {
    for (CnrField field : List.of(CnrField.LABELS, CnrField.ANNOTATIONS)) {
      if (field.in(body) instanceof ObjectNode entries) {
        List<String> unrecorded =
            entries.propertyNames().stream()
                .filter(key -> !entries.get(key).isNull() && !ownership.isRecorded(field, key))
                .toList();
        if (!unrecorded.isEmpty()) {
          entries.remove(unrecorded);
          changed.remove(field);
        }
        if (entries.isEmpty()) {
          body.withObjectProperty(field.section).remove(field.key);
        }
      }
    }
    body.removeIf(JsonNode::isEmpty);
  }

  static String version(JsonNode object) {
    return object.path("metadata").path("resourceVersion").asString("");
  }

  /** Whether nothing has to change. */
  boolean isEmpty() {
    return body.isEmpty();
  }

  /**
   * The JSON merge patch, for the stored version alone. Applied to a later one, it could undo
   * another writer's entry, or pass over their change to ours, which would then look like an echo.
   */
  ObjectNode body() {
    ObjectNode conditional = body.deepCopy();
    conditional.withObjectProperty("metadata").put("resourceVersion", base);
    return conditional;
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

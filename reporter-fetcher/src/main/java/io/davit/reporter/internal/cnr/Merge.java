package io.davit.reporter.internal.cnr;

import static io.davit.reporter.internal.cnr.JsonSchema.NODES;

import io.davit.reporter.internal.cnr.JsonSchema.ListOf;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/** Katalyst's rules for making one value of a field from many, and ours for sharing a field. */
final class Merge {
  // Katalyst reserves taints with this prefix for the agent.
  private static final String AGENT_TAINTS = "node.katalyst.kubewharf.io";
  private static final String WHOLE_FIELD = "*";

  private Merge() {}

  /** Merges every value reported for a field. Their order does not matter. */
  static JsonNode reported(CnrField field, Collection<ReportedValue> values) {
    JsonNode folded =
        fold(
            values.stream()
                .sorted(Comparator.comparing(ReportedValue::bytes, ReportedValue.KATALYST_ORDER))
                .map(ReportedValue::json)
                .filter(json -> !json.isMissingNode())
                .toList());
    return field == CnrField.ZONES ? field.schema.unite(List.of(folded)) : folded;
  }

  /** Lists concatenate, objects merge key by key, and of anything else the last one wins. */
  private static JsonNode fold(List<JsonNode> values) {
    if (values.isEmpty()) {
      return NODES.missingNode();
    }
    JsonNode last = values.getLast();
    if (values.size() == 1 || !last.isContainer()) {
      return last;
    }
    if (last.isArray()) {
      ArrayNode all = NODES.arrayNode();
      values.forEach(list -> all.addAll(list.values()));
      return all;
    }
    Map<String, List<JsonNode>> byKey = new LinkedHashMap<>();
    for (JsonNode object : values) {
      object.forEachEntry(
          (key, value) -> byKey.computeIfAbsent(key, k -> new ArrayList<>(1)).add(value));
    }
    ObjectNode merged = NODES.objectNode();
    byKey.forEach((key, same) -> merged.set(key, fold(same)));
    return merged;
  }

  /**
   * A field's next value, which is empty if the field is to go, and the entries of it that are then
   * the agent's.
   */
  record Outcome(JsonNode value, Set<String> owned) {}

  /**
   * Puts what is reported into a field, and takes out what the agent wrote that no longer is.
   *
   * @param reported the result of {@link #reported}
   * @param owned the entries of {@code stored} that the agent wrote
   */
  static Outcome into(CnrField field, JsonNode stored, JsonNode reported, Set<String> owned) {
    if (!field.isShared()) {
      return new Outcome(field.schema.keepUnknown(reported, stored), Set.of(WHOLE_FIELD));
    }
    return field.schema instanceof ListOf list
        ? intoList(field, list, stored, reported, owned)
        : intoMap(stored, reported, owned);
  }

  /** Takes what the agent wrote out of a field that nobody reports. */
  static Outcome withdraw(CnrField field, JsonNode stored, Set<String> owned) {
    if (owned.isEmpty()) {
      return new Outcome(stored, Set.of());
    }
    return new Outcome(into(field, stored, NODES.missingNode(), owned).value(), Set.of());
  }

  private static Outcome intoMap(JsonNode stored, JsonNode reported, Set<String> owned) {
    ObjectNode next = NODES.objectNode();
    stored.forEachEntry(next::set);
    next.remove(owned);
    reported.forEachEntry(next::set);
    return new Outcome(next, new TreeSet<>(reported.propertyNames()));
  }

  private static Outcome intoList(
      CnrField field, ListOf list, JsonNode stored, JsonNode reported, Set<String> owned) {
    Map<String, JsonNode> theirs = new HashMap<>();
    Set<String> order = list.sorted() ? new TreeSet<>() : new LinkedHashSet<>();
    for (JsonNode item : stored) {
      String id = list.identity(item);
      order.add(id);
      boolean reserved = !reported.isMissingNode() && isReserved(field, item);
      if (!owned.contains(id) && !reserved) {
        theirs.put(id, item);
      }
    }
    Map<String, JsonNode> items = new HashMap<>(theirs);
    Set<String> ours = new TreeSet<>();
    for (JsonNode item : reported) {
      String id = list.identity(item);
      // Older definitions of the resource drop a taint's qosLevel, and with it part of its name.
      String pruned =
          item.has("qosLevel") ? list.identity(item.asObject().deepCopy().without("qosLevel")) : id;
      if (!theirs.containsKey(id) && !theirs.containsKey(pruned)) {
        order.add(id);
        items.putIfAbsent(id, item);
        ours.addAll(List.of(id, pruned));
      }
    }
    order.retainAll(items.keySet());
    return new Outcome(NODES.arrayNode().addAll(order.stream().map(items::get).toList()), ours);
  }

  private static boolean isReserved(CnrField field, JsonNode item) {
    return field == CnrField.TAINTS && item.path("key").asString("").startsWith(AGENT_TAINTS);
  }

  /**
   * A shared field's next value, less what it would put in that is not on record. A reserved taint
   * does not wait, as it may be the news that the disk is full.
   */
  static JsonNode recorded(CnrField field, JsonNode stored, JsonNode next, Set<String> recorded) {
    if (field.schema instanceof ListOf list) {
      Set<String> allowed = new HashSet<>(recorded);
      stored.forEach(item -> allowed.add(list.identity(item)));
      return NODES
          .arrayNode()
          .addAll(
              next.valueStream()
                  .filter(item -> allowed.contains(list.identity(item)) || isReserved(field, item))
                  .toList());
    }
    ObjectNode entries = NODES.objectNode();
    next.forEachEntry((key, value) -> {
      JsonNode allowed = recorded.contains(key) ? value : stored.get(key);
      if (allowed != null) {
        entries.set(key, allowed);
      }
    });
    return entries;
  }

  /** Whether an entry is published even while the disk has no record of it. */
  static boolean cannotWait(CnrField field, String entry) {
    return !field.isShared() || (field == CnrField.TAINTS && entry.startsWith(AGENT_TAINTS));
  }

  static Set<String> entriesThatCannotWait(CnrField field, JsonNode stored) {
    if (field.isShared() && field.schema instanceof ListOf list) {
      return stored
          .valueStream()
          .filter(item -> isReserved(field, item))
          .map(list::identity)
          .collect(Collectors.toSet());
    }
    return field.isShared() ? Set.of() : Set.of(WHOLE_FIELD);
  }

  /** The JSON merge patch from one value to another, which must differ. */
  static JsonNode patch(JsonNode from, JsonNode to) {
    if (!from.isObject() || !to.isObject()) {
      return to;
    }
    ObjectNode patch = NODES.objectNode();
    from.propertyNames().stream().filter(key -> !to.has(key)).forEach(patch::putNull);
    to.forEachEntry((key, value) -> {
      if (!value.equals(from.get(key))) {
        patch.set(key, patch(from.path(key), value));
      }
    });
    return patch;
  }
}

package io.davit.reporter;

import com.google.common.collect.Maps;
import com.google.common.collect.Sets;
import java.io.IOException;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/**
 * Which fields, and which entries of shared fields, the agent wrote and so may take out again.
 * Entries are saved before they are written and forgotten after they are removed, so that a crash
 * at any point leaves none behind. For one thread.
 */
final class Ownership {
  private static final String CHECKPOINT = "reporter-owned-fields";

  private final ReportCheckpoints checkpoints;
  private final Map<CnrField, Set<String>> owned = new EnumMap<>(CnrField.class);
  // The checkpoint as this instance last read or wrote it.
  private Map<CnrField, Set<String>> recorded = Map.of();
  private boolean unsaved;
  private Optional<IOException> lockedOut = Optional.empty();

  Ownership(ReportCheckpoints checkpoints) {
    this.checkpoints = checkpoints;
    exclusively(() -> {}, () -> {});
  }

  /**
   * Runs a write while other instances of the agent are kept from theirs. What they wrote is ours
   * too, since they may end at any time; if there is news of that, {@code onNews} runs first. While
   * one of them does not let go, the write goes ahead and nothing is saved.
   */
  void exclusively(Runnable onNews, Runnable write) {
    checkpoints.locked(
        CHECKPOINT,
        failure -> {
          lockedOut = failure;
          if (failure.isEmpty() && adopt()) {
            onNews.run();
          }
          write.run();
        });
  }

  private boolean adopt() {
    Map<CnrField, Set<String>> before = recorded;
    Optional<Map<CnrField, Set<String>>> found = checkpoints.read(CHECKPOINT, Ownership::decode);
    unsaved |= found.isEmpty() && !isEmpty();
    recorded = found.orElse(before);
    if (recorded.equals(before)) {
      return false;
    }
    recorded.forEach(
        (field, entries) -> owned.put(field, Sets.union(of(field), entries).immutableCopy()));
    unsaved |= !owned.equals(recorded); // Another instance has withdrawn entries of ours.
    return true;
  }

  Set<String> recorded(CnrField field) {
    return recorded.getOrDefault(field, Set.of());
  }

  boolean isEmpty() {
    return owned.values().stream().allMatch(Set::isEmpty);
  }

  Set<String> of(CnrField field) {
    return owned.getOrDefault(field, Set.of());
  }

  /** Adds entries that are about to be written, and returns what was owned before. */
  Map<CnrField, Set<String>> claim(Map<CnrField, Set<String>> entries) {
    Map<CnrField, Set<String>> before = new EnumMap<>(CnrField.class);
    Map<CnrField, Set<String>> both = new EnumMap<>(CnrField.class);
    entries.forEach(
        (field, added) -> {
          before.put(field, of(field));
          both.put(field, Sets.union(of(field), added).immutableCopy());
        });
    set(both);
    return before;
  }

  /** Replaces the entries of the given fields. A failure to save is retried. */
  void set(Map<CnrField, Set<String>> entries) {
    unsaved |= entries.entrySet().stream().anyMatch(e -> !of(e.getKey()).equals(e.getValue()));
    owned.putAll(entries);
    if (unsaved && lockedOut.isPresent()) {
      checkpoints.writeFailed(CHECKPOINT, lockedOut.get());
    } else if (unsaved) {
      unsaved = !checkpoints.write(CHECKPOINT, encode());
      if (!unsaved) {
        recorded = Maps.toMap(EnumSet.allOf(CnrField.class), this::of);
      }
    }
  }

  boolean isSaved() {
    return !unsaved;
  }

  private byte[] encode() {
    ObjectNode json = Shape.NODES.objectNode();
    owned.forEach((field, entries) -> entries.forEach(json.putArray(field.toString())::add));
    return JsonMapper.shared().writeValueAsBytes(json);
  }

  private static Map<CnrField, Set<String>> decode(byte[] payload) throws IOException {
    Map<CnrField, Set<String>> owned = new EnumMap<>(CnrField.class);
    try {
      JsonNode json = JsonMapper.shared().readTree(payload);
      for (CnrField field : CnrField.values()) {
        Set<String> entries = new TreeSet<>();
        json.path(field.toString()).forEach(entry -> entries.add(entry.asString()));
        owned.put(field, entries);
      }
    } catch (JacksonException e) {
      throw new IOException(e.getOriginalMessage(), e);
    }
    return owned;
  }
}

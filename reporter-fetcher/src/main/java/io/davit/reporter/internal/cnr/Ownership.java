package io.davit.reporter.internal.cnr;

import com.google.common.base.Splitter;
import com.google.common.collect.Maps;
import com.google.common.collect.Sets;
import com.google.protobuf.ByteString;
import io.davit.kube.internal.http.JsonTrees;
import java.io.IOException;
import java.util.Arrays;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/**
 * Which fields, and which entries of shared fields, the agent wrote and so may take out again.
 * Entries are saved before they are written and forgotten after they are removed, so that a crash
 * at any point leaves none behind. What cannot wait for the disk is noted on the object instead.
 * For one thread.
 */
final class Ownership {
  /** The annotation that lists the fields which the agent wrote without a record on disk. */
  static final String NOTE = "reporter.davit.io/unrecorded-fields";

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
    entries.forEach((field, added) -> {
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
      checkpoints.recordFailed(lockedOut.get());
    } else if (unsaved) {
      unsaved = !checkpoints.record(CHECKPOINT, encode());
      if (!unsaved) {
        recorded = Maps.toMap(EnumSet.allOf(CnrField.class), this::of);
      }
    }
  }

  /** What the object's {@link #NOTE} must say now; empty if it needs none. */
  String note() {
    return Arrays.stream(CnrField.values())
        .filter(field ->
            Sets.difference(of(field), recorded(field)).stream()
                .anyMatch(entry -> Merge.cannotWait(field, entry)))
        .map(CnrField::toString)
        .collect(Collectors.joining(","));
  }

  static String noteIn(JsonNode object) {
    return CnrField.ANNOTATIONS.in(object).path(NOTE).asString("");
  }

  /** Takes over the fields that an earlier run noted on the object. */
  void adoptNoted(JsonNode object) {
    List<String> noted = Splitter.on(',').splitToList(noteIn(object));
    for (CnrField field : CnrField.values()) {
      if (noted.contains(field.toString())) {
        var _ = claim(Map.of(field, Merge.entriesThatCannotWait(field, field.in(object))));
      }
    }
  }

  boolean isSaved() {
    return !unsaved;
  }

  private byte[] encode() {
    ObjectNode json = JsonSchema.NODES.objectNode();
    owned.forEach((field, entries) -> entries.forEach(json.putArray(field.toString())::add));
    return JsonTrees.write(json);
  }

  private static Map<CnrField, Set<String>> decode(byte[] payload) throws IOException {
    Map<CnrField, Set<String>> owned = new EnumMap<>(CnrField.class);
    try {
      JsonNode json = JsonTrees.read(ByteString.copyFrom(payload));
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

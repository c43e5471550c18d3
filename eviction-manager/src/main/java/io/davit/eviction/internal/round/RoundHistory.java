package io.davit.eviction.internal.round;

import io.davit.core.internal.text.Errors;
import io.davit.eviction.internal.kill.Nomination;
import io.davit.proto.eviction.ThresholdMetResponse;
import io.davit.proto.eviction.ThresholdMetType;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Deque;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/** What the plugins said in the last rounds. It keeps no pod. Loop only. */
public final class RoundHistory {
  private static final int ROUNDS_KEPT = 12;
  private static final int PODS_KEPT = 20;

  private record Named(String pod, String reason) {}

  private record Said(
      String plugin,
      @Nullable ThresholdMetResponse threshold,
      boolean confirmed,
      List<Named> named,
      List<String> notes) {}

  private record Entry(Instant time, List<Said> said) {}

  private final Deque<Entry> newestFirst = new ArrayDeque<>();

  public void begin(Instant time) {
    newestFirst.addFirst(new Entry(time, new ArrayList<>()));
    if (newestFirst.size() > ROUNDS_KEPT) {
      newestFirst.removeLast();
    }
  }

  public void add(PluginResponse response, boolean dryRun) {
    Collection<Nomination> all = response.nominations();
    List<Named> named =
        all.stream()
            .limit(PODS_KEPT)
            .map(one -> new Named(one.candidate().pod().toString(), one.reason()))
            .toList();
    List<String> notes = new ArrayList<>(response.problems);
    if (all.size() > PODS_KEPT) {
      notes.add("it named " + all.size() + " pods in all");
    }
    if (dryRun) {
      notes.add("dry run");
    }
    newestFirst
        .getFirst()
        .said()
        .add(new Said(response.plugin, response.threshold, response.confirmed, named, notes));
  }

  /** One row for each answer, newest round first. */
  public void writeTo(ArrayNode rows) {
    for (Entry round : newestFirst) {
      String time = round.time().truncatedTo(ChronoUnit.SECONDS).toString();
      round.said().forEach(said -> write(said, rows.addObject().put("time", time)));
    }
  }

  private static void write(Said said, ObjectNode row) {
    row.put("plugin", said.plugin());
    List<String> notes = new ArrayList<>(said.notes());
    ThresholdMetResponse threshold = said.threshold();
    if (threshold != null) {
      String level = threshold.getMetType().name();
      row.put("threshold", level.toLowerCase(Locale.ROOT).replace('_', ' '));
      if (PluginResponse.hasValues(threshold)) {
        row.put("scope", Errors.oneLine(threshold.getEvictionScope()));
        row.put("observed", threshold.getObservedValue());
        row.put("limit", threshold.getThresholdValue());
      }
      if (threshold.getMetType() != ThresholdMetType.NOT_MET && !said.confirmed()) {
        notes.add("within its grace period of " + threshold.getGracePeriodSeconds() + " s");
      }
    }
    ArrayNode named = row.putArray("named");
    said.named()
        .forEach(one -> named.addObject().put("pod", one.pod()).put("reason", one.reason()));
    if (!notes.isEmpty()) {
      row.put("note", String.join("; ", notes));
    }
  }
}

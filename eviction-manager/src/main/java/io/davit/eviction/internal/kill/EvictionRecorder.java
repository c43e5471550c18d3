package io.davit.eviction.internal.kill;

import com.google.common.collect.Lists;
import io.davit.core.PodView;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import io.davit.kube.internal.EventRecorder;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Tells what happens to pods: in the log, in their events, in metrics and on the status page.
 * Plugins repeat themselves every round, so each thing is logged and made an event once for a pod.
 * Loop only.
 */
public final class EvictionRecorder {
  private static final Logger log = LoggerFactory.getLogger(EvictionRecorder.class);
  private static final String ACTION = "Evicting";
  private static final Set<String> LESSER = Set.of("dry run", "left alone", "told");
  private static final int DEPARTED_KEPT = 100;

  /** Long enough for any scrape to see a series that names a pod. */
  private static final Duration SERIES_LIFE = Duration.ofMinutes(5);

  /** What last became of a pod that a plugin named. */
  public record Outcome(
      Instant time,
      String pod,
      String uid,
      String plugin,
      String reason,
      String outcome,
      String detail) {}

  private record Series(String name, List<String> tags) {}

  private record Said(String uid, String what) {}

  private final EventLoop loop;
  private final Metrics metrics;
  private final EventRecorder events;
  private final Map<Series, Long> seriesSetNanos = new HashMap<>();
  private final Set<Said> said = new HashSet<>();

  /** By UID, oldest first. */
  private final Map<String, Outcome> outcomes = new LinkedHashMap<>();

  public EvictionRecorder(EventLoop loop, Metrics metrics, EventRecorder events) {
    this.loop = loop;
    this.metrics = metrics;
    this.events = events;
  }

  /** Drops what was said of pods other than these, and all but their latest outcomes. */
  public void keepOnly(List<PodView> onNode) {
    loop.check();
    Set<String> uids = onNode.stream().map(PodView::uid).collect(Collectors.toSet());
    said.removeIf(one -> !uids.contains(one.uid()));
    List<String> departed = outcomes.keySet().stream().filter(uid -> !uids.contains(uid)).toList();
    departed.subList(0, Math.max(0, departed.size() - DEPARTED_KEPT)).forEach(outcomes::remove);
  }

  public void dropOldSeries() {
    loop.check();
    for (Series series : List.copyOf(seriesSetNanos.keySet())) {
      if (loop.nanoTime() - seriesSetNanos.getOrDefault(series, 0L) > SERIES_LIFE.toNanos()) {
        seriesSetNanos.remove(series);
        metrics.remove(series.name(), series.tags().toArray(String[]::new));
      }
    }
  }

  /** Sets one of the two victim gauges to the pods of a round so far. */
  public void victims(String gauge, List<Nomination> victims) {
    metrics.gauge(gauge, victims.size(), victimTags("total", "", "", "", ""));
    for (Nomination victim : victims) {
      PodView pod = victim.candidate().pod();
      String qos = Errors.oneLine(victim.candidate().qos());
      mark(gauge, victimTags("plugin", victim.plugin(), pod.namespace(), pod.name(), qos));
    }
  }

  // Prometheus wants the same keys on every series of a name.
  private static String[] victimTags(
      String type, String plugin, String ns, String pod, String qos) {
    return new String[] {
      "type", type, "name", plugin, "victim_ns", ns, "victim_name", pod, "qos", qos
    };
  }

  public void wouldEvict(Nomination victim, boolean forced) {
    note(victim, "dry run", "");
    if (said.add(new Said(victim.uid(), "dry run of " + victim.plugin()))) {
      log.info(
          "dry run: {} would {} {}: {}",
          victim.plugin(),
          forced ? "evict" : "offer",
          victim.candidate().pod(),
          victim.reason());
    }
  }

  public void leftAlone(Nomination victim, String why) {
    note(victim, "left alone", why);
  }

  public void spared(Nomination victim) {
    leftAlone(victim, "when it was checked again, it had ended or was not to be evicted");
  }

  public void told(Nomination victim) {
    note(victim, "told", "it asks for a notice in place of a soft eviction");
  }

  /** The plugin was asked for another pod. The reason stays that of the earlier nomination. */
  public void passedOver(String uid) {
    Outcome old = outcomes.get(uid);
    if (old != null && old.outcome().equals("failed")) {
      outcomes.put(
          uid,
          new Outcome(
              old.time(), old.pod(), uid, old.plugin(), old.reason(), "passed over", old.detail()));
    }
  }

  void refused(Nomination victim, String why) {
    note(victim, "retrying", why);
  }

  void evicting(Nomination victim) {
    note(victim, "stopping", "");
    tell(victim, "EvictCreated", "", "evicting " + describe(victim));
  }

  void evicted(Nomination victim) {
    note(victim, "evicted", "");
    markKill("kill_pod", victim, true);
    tell(victim, "EvictSucceeded", "", "evicted " + describe(victim));
  }

  void failed(Nomination victim, String reason, String why, String problem) {
    note(victim, "failed", why);
    markKill("kill_pod", victim, false);
    if (said.add(new Said(victim.uid(), reason))) {
      log.warn("{}; it is tried again while the plugin names it", problem);
      events.warning(victim.candidate().pod(), reason, ACTION, problem);
    }
  }

  void containerStop(Nomination victim, String container, boolean stopped) {
    markKill("kill_container", victim, stopped, "container_name", container);
    if (stopped) {
      note(victim, "containers stopped", "");
      tell(
          victim,
          "ContainerStopped",
          container,
          "stopped " + container + " of " + describe(victim));
    }
  }

  /** Newest first. */
  public List<Outcome> outcomes() {
    return Lists.reverse(List.copyOf(outcomes.values()));
  }

  private void note(Nomination victim, String outcome, String detail) {
    loop.check();
    String uid = victim.uid();
    Outcome old = outcomes.get(uid);
    // Neither a late answer nor a dry run hides that the pod was really evicted.
    if (old != null
        && (old.outcome().equals("evicted")
            || (old.outcome().equals("stopping") && LESSER.contains(outcome)))) {
      return;
    }
    outcomes.remove(uid);
    String pod = victim.candidate().pod().toString();
    outcomes.put(
        uid, new Outcome(loop.now(), pod, uid, victim.plugin(), victim.reason(), outcome, detail));
  }

  private static String describe(Nomination victim) {
    return victim.candidate().pod() + " for " + victim.plugin() + ": " + victim.reason();
  }

  private void tell(Nomination victim, String reason, String part, String message) {
    log.info("{}", message);
    if (said.add(new Said(victim.uid(), reason + part))) {
      events.normal(victim.candidate().pod(), reason, ACTION, message);
    }
  }

  private void markKill(String gauge, Nomination victim, boolean succeeded, String... more) {
    PodView pod = victim.candidate().pod();
    String[] tags = {
      "state", succeeded ? "succeeded" : "failed",
      "pod_ns", pod.namespace(),
      "pod_name", pod.name(),
      "plugin_name", victim.plugin()
    };
    mark(gauge, Stream.concat(Stream.of(tags), Stream.of(more)).toArray(String[]::new));
  }

  private void mark(String gauge, String[] tags) {
    metrics.gauge(gauge, 1, tags);
    seriesSetNanos.put(new Series(gauge, List.of(tags)), loop.nanoTime());
  }
}

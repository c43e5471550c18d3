package io.davit.eviction;

import io.davit.core.PodView;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.text.Errors;
import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.http.ApiException;
import io.davit.kube.internal.http.Resource;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/**
 * Tells what happens to pods, in the log, in their events and in metrics. Plugins repeat themselves
 * every round, so each thing is logged and recorded once for a pod. Loop only.
 */
final class Journal {
  private static final Logger log = LoggerFactory.getLogger(Journal.class);
  private static final String COMPONENT = "davit-eviction-manager";

  /** Long enough for any scrape to see a series that names a pod. */
  private static final Duration SERIES_LIFE = Duration.ofMinutes(5);

  private static final int SENDS = 10;

  private record Series(String name, List<String> tags) {}

  private record Said(String uid, String what) {}

  private final ComponentRuntime runtime;
  private final KubeApi api;
  private final String nodeName;
  private final FailureState events = new FailureState(log, "recording events");
  private final Map<Series, Long> seriesSetNanos = new HashMap<>();
  private final Set<Said> said = new HashSet<>();
  private final List<Runnable> resends = new ArrayList<>();
  private long lostNanos;
  private boolean closed;

  Journal(ComponentRuntime runtime, KubeApi api, String nodeName) {
    this.runtime = runtime;
    this.api = api;
    this.nodeName = nodeName;
  }

  /** Drops old series, and what was said of pods other than these. */
  void prune(Set<String> uids) {
    said.removeIf(one -> !uids.contains(one.uid()));
    for (Series series : List.copyOf(seriesSetNanos.keySet())) {
      if (runtime.loop().nanoTime() - seriesSetNanos.getOrDefault(series, 0L)
          > SERIES_LIFE.toNanos()) {
        seriesSetNanos.remove(series);
        runtime.metrics().remove(series.name(), series.tags().toArray(String[]::new));
      }
    }
  }

  /** Sets one of the two victim gauges to the pods of a round so far. */
  void victims(String gauge, List<Nomination> victims) {
    runtime.metrics().gauge(gauge, victims.size(), victimTags("total", "", "", "", ""));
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

  void wouldEvict(Nomination victim, boolean forced) {
    if (said.add(new Said(victim.uid(), "dry run of " + victim.plugin()))) {
      log.info(
          "dry run: {} would {} {}: {}",
          victim.plugin(),
          forced ? "evict" : "offer",
          victim.candidate().pod(),
          victim.reason());
    }
  }

  void evicting(Nomination victim) {
    tell(victim, "EvictCreated", "", "evicting " + describe(victim));
  }

  void evicted(Nomination victim) {
    markKill("kill_pod", victim, true);
    tell(victim, "EvictSucceeded", "", "evicted " + describe(victim));
  }

  void failed(Nomination victim, String reason, String problem) {
    markKill("kill_pod", victim, false);
    if (said.add(new Said(victim.uid(), reason))) {
      log.warn("{}; it is tried again while the plugin names it", problem);
      record(victim, "Warning", reason, problem);
    }
  }

  void containerStop(Nomination victim, String container, boolean stopped) {
    markKill("kill_container", victim, stopped, "container_name", container);
    if (stopped) {
      tell(
          victim,
          "ContainerStopped",
          container,
          "stopped " + container + " of " + describe(victim));
    }
  }

  /** A lost event is shown only for a while, since the next one may be weeks away. */
  Optional<String> problem() {
    return events
        .problem()
        .filter(lost -> runtime.loop().nanoTime() - lostNanos <= SERIES_LIFE.toNanos());
  }

  private static String describe(Nomination victim) {
    return victim.candidate().pod() + " for " + victim.plugin() + ": " + victim.reason();
  }

  private void tell(Nomination victim, String reason, String part, String message) {
    log.info("{}", message);
    if (said.add(new Said(victim.uid(), reason + part))) {
      record(victim, "Normal", reason, message);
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
    runtime.metrics().gauge(gauge, 1, tags);
    seriesSetNanos.put(new Series(gauge, List.of(tags)), runtime.loop().nanoTime());
  }

  private void record(Nomination victim, String type, String reason, String message) {
    PodView pod = victim.candidate().pod();
    String now = runtime.loop().now().truncatedTo(ChronoUnit.SECONDS).toString();
    ObjectNode event = JsonNodeFactory.instance.objectNode();
    event.put("apiVersion", "v1").put("kind", "Event");
    event
        .putObject("metadata")
        .put("namespace", pod.namespace())
        .put("name", "eviction-" + UUID.randomUUID());
    event
        .putObject("involvedObject")
        .put("apiVersion", "v1")
        .put("kind", "Pod")
        .put("namespace", pod.namespace())
        .put("name", pod.name())
        .put("uid", pod.uid());
    event.putObject("source").put("component", COMPONENT).put("host", nodeName);
    event.put("type", type).put("reason", reason).put("action", "Evicting");
    event.put("message", Errors.oneLine(message));
    event.put("firstTimestamp", now).put("lastTimestamp", now).put("count", 1);
    send(event, SENDS);
  }

  private void send(ObjectNode event, int triesLeft) {
    runtime
        .loop()
        .then(
            api.create(Resource.EVENTS, event),
            (stored, error) -> {
              ApiException failure = error == null ? null : ApiException.of(error);
              // A conflict means that an earlier try did arrive.
              if (failure == null || failure.isConflict()) {
                events.end();
              } else if (triesLeft > 1 && failure.isTransient()) {
                resends.add(() -> send(event, triesLeft - 1));
              } else if (!closed) {
                lostNanos = runtime.loop().nanoTime();
                events.fail(Errors.describe(failure));
              }
            });
  }

  /** Tries again the events that failed in passing. */
  void resend() {
    resends.forEach(Runnable::run);
    resends.clear();
  }

  void close() {
    closed = true;
  }
}

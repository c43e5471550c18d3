package io.davit.eviction;

import io.davit.core.internal.ComponentRuntime;
import io.davit.proto.eviction.ConditionType;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The conditions that hold, each until a period after its last sighting. Loop only. */
final class Conditions {
  private static final Logger log = LoggerFactory.getLogger(Conditions.class);

  private record Sighting(MetCondition condition, boolean dryRun, long nanos) {}

  /**
   * The conditions of one type that call for taints, sorted by key.
   *
   * @param inheriting whether this is the first period, in which an earlier process's sightings
   *     would still count
   */
  record Holding(List<MetCondition> conditions, boolean inheriting) {
    /** Whether a taint that an earlier process left stays, though no condition calls for it. */
    boolean inherits(String taintKey) {
      return inheriting && conditions.stream().noneMatch(met -> met.taintKey().equals(taintKey));
    }
  }

  private final ComponentRuntime runtime;
  private final Duration period;
  private final long startedNanos;
  private final Map<String, Sighting> sightings = new TreeMap<>();

  Conditions(ComponentRuntime runtime, Duration period) {
    this.runtime = runtime;
    this.period = period;
    this.startedNanos = runtime.loop().nanoTime();
  }

  void sight(String plugin, MetCondition condition, boolean dryRun) {
    // No sighting displaces that of another plugin. A dry run's is kept only to be logged once.
    String key = (dryRun ? "dry run: " : "") + condition.taintKey() + " of " + plugin;
    if (sightings.put(key, new Sighting(condition, dryRun, runtime.loop().nanoTime())) == null) {
      log.info("{} holds, with the effects {}", key, condition.effects());
    }
    if (dryRun) {
      runtime.metrics().count("dryrun_condition_cnt", "name", plugin);
    }
  }

  Holding holding(ConditionType type) {
    sightings
        .values()
        .removeIf(seen -> runtime.loop().nanoTime() - seen.nanos() > period.toNanos());
    List<MetCondition> met =
        sightings.values().stream()
            .filter(seen -> !seen.dryRun() && seen.condition().type() == type)
            .map(Sighting::condition)
            .toList();
    return new Holding(met, runtime.loop().nanoTime() - startedNanos <= period.toNanos());
  }
}

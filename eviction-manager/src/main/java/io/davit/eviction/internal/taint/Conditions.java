package io.davit.eviction.internal.taint;

import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.status.Metrics;
import io.davit.proto.eviction.ConditionType;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The conditions that hold, each until a period after its last sighting. Loop only. */
public final class Conditions {
  private static final Logger log = LoggerFactory.getLogger(Conditions.class);

  private record Sighting(MetCondition condition, boolean dryRun, long nanos) {}

  /**
   * The conditions of one type that call for taints, sorted by key.
   *
   * @param inheriting whether this is the first period, in which an earlier process's sightings
   *     would still count
   */
  public record Holding(List<MetCondition> conditions, boolean inheriting) {
    /** Whether a taint that an earlier process left stays, though no condition calls for it. */
    boolean inherits(String taintKey) {
      return inheriting && conditions.stream().noneMatch(met -> met.taintKey().equals(taintKey));
    }
  }

  private final EventLoop loop;
  private final Metrics metrics;
  private final Duration period;
  private long startedNanos;
  private final Map<String, Sighting> sightings = new TreeMap<>();

  public Conditions(EventLoop loop, Metrics metrics, Duration period) {
    this.loop = loop;
    this.metrics = metrics;
    this.period = period;
  }

  /** Begins the first period. */
  public void start() {
    loop.check();
    startedNanos = loop.nanoTime();
  }

  public void sight(String plugin, MetCondition condition, boolean dryRun) {
    loop.check();
    // No sighting displaces that of another plugin. A dry run's is kept only to be logged once.
    String key = (dryRun ? "dry run: " : "") + condition.taintKey() + " of " + plugin;
    if (sightings.put(key, new Sighting(condition, dryRun, loop.nanoTime())) == null) {
      log.info("{} holds, with the effects {}", key, condition.effects());
    }
    if (dryRun) {
      metrics.count("dryrun_condition_cnt", "name", plugin);
    }
  }

  public Holding holding(ConditionType type) {
    loop.check();
    sightings.values().removeIf(seen -> loop.nanoTime() - seen.nanos() > period.toNanos());
    List<MetCondition> met =
        sightings.values().stream()
            .filter(seen -> !seen.dryRun() && seen.condition().type() == type)
            .map(Sighting::condition)
            .toList();
    return new Holding(met, loop.nanoTime() - startedNanos <= period.toNanos());
  }
}

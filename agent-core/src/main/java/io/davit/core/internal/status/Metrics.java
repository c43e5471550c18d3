package io.davit.core.internal.status;

import com.google.common.collect.Lists;
import io.davit.core.internal.text.Errors;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.composite.CompositeMeterRegistry;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Micrometer, made harmless: a registry that throws hurts nobody, tag sets are bounded, and without
 * a registry nothing of Micrometer's is loaded. Tags are given as key, value, key, value.
 */
public final class Metrics implements AutoCloseable {
  /** Past this many tag sets of one name, new ones have "other" for each value. */
  public static final int MAX_TAG_SETS = 1000;

  private static final Logger log = LoggerFactory.getLogger(Metrics.class);

  // Static, since one scrape covers the meters of every component that shares a registry.
  private static final Set<String> OWN_NAMES = ConcurrentHashMap.newKeySet();

  private final @Nullable MeterRegistry registry;
  private final Map<String, Map<List<String>, Series>> series = new HashMap<>();
  private final FailureState outage = new FailureState(log, "the meter registry");
  private boolean closed;

  private record Series(Meter meter, Consumer<Double> sink) {}

  private interface Factory {
    Series create(MeterRegistry registry, String[] tags);
  }

  public Metrics(@Nullable MeterRegistry registry) {
    this.registry = registry;
  }

  public MeterRegistry registry() {
    return registry != null ? registry : Discarding.registry();
  }

  /** A class of its own, so that the verifier does not load the registry's classes for Metrics. */
  private static final class Discarding {
    static MeterRegistry registry() {
      return new CompositeMeterRegistry();
    }
  }

  public void count(String name, String... tags) {
    add(name, 1, tags);
  }

  public void add(String name, double amount, String... tags) {
    if (registry != null) {
      record(
          name,
          tags,
          amount,
          (meters, bounded) -> {
            var counter = meters.counter(name, bounded);
            return new Series(counter, counter::increment);
          });
    }
  }

  /** Records a duration, given in nanoseconds, in microseconds as Katalyst's costs are. */
  public void cost(String name, long nanos, String... tags) {
    if (registry != null) {
      record(
          name,
          tags,
          nanos / 1000.0,
          (meters, bounded) -> {
            var summary = meters.summary(name, bounded);
            return new Series(summary, summary::record);
          });
    }
  }

  /** Sets a gauge. It stays until it is removed or the component closes. */
  public void gauge(String name, double value, String... tags) {
    if (registry != null) {
      record(
          name,
          tags,
          value,
          (meters, bounded) -> {
            AtomicReference<Double> held = new AtomicReference<>(value);
            return new Series(
                Gauge.builder(name, held::get).tags(bounded).register(meters), held::set);
          });
    }
  }

  /** Forgets one series, as when its pod or plugin has gone. */
  public synchronized void remove(String name, String... tags) {
    Series gone = series.containsKey(name) ? series.get(name).remove(List.of(tags)) : null;
    if (gone != null) {
      unregister(gone);
    }
  }

  private void unregister(Series gone) {
    try {
      registry().remove(gone.meter());
    } catch (RuntimeException e) {
      outage.fail("cannot remove a meter: " + Errors.describe(e), e);
    }
  }

  /** Whether Davit has recorded a meter of this name. */
  static boolean isOwn(String name) {
    return OWN_NAMES.contains(name);
  }

  /** Ends every meter that has this tag, as when the plugin or profile that it names has gone. */
  public void forget(String key, String value) {
    forget(List.of(key, value));
  }

  /** Ends every meter that has both tags. */
  public void forget(String key, String value, String otherKey, String otherValue) {
    forget(List.of(key, value, otherKey, otherValue));
  }

  private synchronized void forget(List<String> wanted) {
    series.forEach((name, known) ->
        known.keySet().stream()
            .filter(tags -> hasAll(tags, wanted))
            .toList()
            .forEach(tags -> remove(name, tags.toArray(String[]::new))));
  }

  private static boolean hasAll(List<String> tags, List<String> wanted) {
    return Lists.partition(tags, 2).containsAll(Lists.partition(wanted, 2));
  }

  private synchronized void record(String name, String[] tags, double value, Factory factory) {
    if (closed) {
      return; // a late gauge would never be removed
    }
    try {
      OWN_NAMES.add(name);
      Map<List<String>, Series> known = series.computeIfAbsent(name, _ -> new HashMap<>());
      String[] bounded = tags.clone();
      if (known.size() >= MAX_TAG_SETS && !known.containsKey(List.of(tags))) {
        for (int i = 1; i < bounded.length; i += 2) {
          bounded[i] = "other";
        }
      }
      known
          .computeIfAbsent(List.of(bounded), _ -> factory.create(registry(), bounded))
          .sink()
          .accept(value);
    } catch (RuntimeException | LinkageError e) {
      outage.fail("cannot record the metric " + name + ": " + Errors.describe(e), e);
    }
  }

  /** Removes the gauges, which would otherwise keep their last values and block a successor's. */
  @Override
  public synchronized void close() {
    for (Map<List<String>, Series> known : series.values()) {
      for (Series one : known.values()) {
        if (one.meter() instanceof Gauge) {
          unregister(one);
        }
      }
    }
    series.clear();
    closed = true;
  }
}

package io.davit.e2e.bench;

import static io.davit.e2e.bench.Unit.NANOSECONDS;

import com.google.common.math.Quantiles;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Predicate;

/** The figures for the first call of each method of one kind of plugin. */
final class FirstCalls {
  private final Map<String, Figure> firsts = new HashMap<>();
  private final Map<String, Figure> warmP99s = new HashMap<>();
  private final Session session;
  private final String kind;

  FirstCalls(Session session, String kind) {
    this.session = session;
    this.kind = kind;
  }

  /** Calls each method of a plugin that has just registered. */
  void measure(Side side, Peer host, String argument) throws IOException, InterruptedException {
    List<String> methods = host.methods();
    for (String method : methods) {
      host.call(method, argument);
    }
    // The host notes first calls itself, since some are part of registration.
    Map<String, Long> times = new HashMap<>();
    while (times.size() < methods.size()) {
      Peer.Event first = host.await("first");
      times.put(first.words().get(0), first.number(1));
    }
    for (String method : methods) {
      first(method).add(side, Objects.requireNonNull(times.get(method)).doubleValue());
    }
  }

  /** Warms the Java plugin up, and measures the p99 from which each target follows. */
  void measureWarm(Peer host, String argument, Predicate<String> chosen)
      throws IOException, InterruptedException {
    List<String> methods = host.methods().stream().filter(chosen).toList();
    for (String method : methods) {
      host.time(method, argument, session.millis(Side.JAVA.warmUpMillis()) / methods.size());
    }
    for (String method : methods) {
      addWarm(method, host.time(method, argument, session.millis(150)));
    }
  }

  boolean hasWarm() {
    return warmP99s.values().stream().anyMatch(Figure::isMeasured);
  }

  void addWarm(String method, double[] samples) {
    warmP99(method).add(Side.JAVA, Quantiles.percentiles().index(99).compute(samples));
  }

  private Figure first(String method) {
    return firsts.computeIfAbsent(
        method, unused -> session.figure("First " + method, kind + " plugin", NANOSECONDS));
  }

  private Figure warmP99(String method) {
    return warmP99s.computeIfAbsent(method, unused -> new Figure(method, kind, NANOSECONDS));
  }
}

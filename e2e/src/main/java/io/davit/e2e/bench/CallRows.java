package io.davit.e2e.bench;

import static io.davit.e2e.bench.Unit.NANOSECONDS;

import com.google.common.io.Closer;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.e2e.bench.Programs.Kind;
import io.davit.e2e.bench.Session.Sized;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.DoubleStream;

/** Rows in which go-host times single calls to a plugin. */
final class CallRows {
  private static final int DEVICES = 1000;
  private static final int PACED_PLUGINS = 8;
  private static final int YOUNG_ROUNDS = 7;
  private static final int AGEING_CALLS = 300;
  private static final int AGED_ROUNDS = 13;

  /** Starts a plugin under go-host, and returns the host once the plugin can be called. */
  private interface Hosted {
    Peer start(Programs programs, Side side, Stage stage) throws IOException, InterruptedException;
  }

  private CallRows() {}

  static void eviction(Session session) throws IOException, InterruptedException {
    // A plugin on Katalyst's skeleton takes at most 4 MiB.
    Sized figures = session.sized("Eviction call", "pods", 10, 250, 500);
    warmCalls(
        session, watched(Kind.EVICTION), "GetEvictPods", figures.target(f -> f.fasterThanGo(2)));
  }

  static void allocate(Session session) throws IOException, InterruptedException {
    Sized figures = session.sized("Allocate", "devices", 2, 4);
    warmCalls(session, CallRows::devicePlugin, "Allocate", figures.target(f -> f.withinGo(1.1)));
  }

  static void hints(Session session) throws IOException, InterruptedException {
    Sized figures = session.sized("GetTopologyHints", "labels and annotations", 2, 12);
    warmCalls(session, watched(Kind.QRM), "GetTopologyHints", figures.target(f -> f.withinGo(1.1)));
  }

  /** A p99 needs 100 calls, so several plugins of each side take theirs in turn. */
  static void pacedEviction(Session session) throws IOException, InterruptedException {
    String work = "Eviction call, one every 5 s";
    Figure young = session.figure(work, "250 pods, first minute", NANOSECONDS);
    Figure aged = session.figure(work, "250 pods, after " + AGEING_CALLS + " calls", NANOSECONDS);
    aged.fasterThanGoAlsoAtP99(2);
    List<Evictor> evictors = new ArrayList<>();
    try (Closer stages = Closer.create()) {
      for (int i = 0; i < session.count(1, PACED_PLUGINS); i++) {
        for (Side side : Side.values()) {
          Stage stage = new Stage(session.programs());
          stages.register(stage::close);
          evictors.add(
              new Evictor(side, watched(Kind.EVICTION).start(session.programs(), side, stage)));
        }
      }
      pacedRounds(session, evictors, YOUNG_ROUNDS, young);
      // The JVM compiles a method after a number of calls, however far apart they are.
      for (Evictor evictor : evictors) {
        for (int call = YOUNG_ROUNDS; call < session.count(0, AGEING_CALLS); call++) {
          evictor.call();
        }
      }
      pacedRounds(session, evictors, AGED_ROUNDS, aged);
    }
  }

  private record Evictor(Side side, Peer host) {
    @CanIgnoreReturnValue
    double call() throws IOException, InterruptedException {
      return (double) host.call("GetEvictPods", 250).number(0);
    }
  }

  private static void pacedRounds(
      Session session, List<Evictor> evictors, int rounds, Figure figure)
      throws IOException, InterruptedException {
    double[][] samples = new double[evictors.size()][rounds];
    long due = System.nanoTime();
    for (int round = 0; round < rounds; round++) {
      for (int i = 0; i < samples.length; i++) {
        due += Duration.ofMillis(session.millis(5000)).toNanos() / samples.length;
        Thread.sleep(Duration.ofNanos(due - System.nanoTime()));
        samples[i][round] = evictors.get(i).call();
      }
    }
    for (int i = 0; i < samples.length; i++) {
      figure.add(evictors.get(i).side(), samples[i]);
    }
  }

  /** Calls each method of each kind of plugin as soon as it has registered. */
  static void firstCalls(Session session) throws IOException, InterruptedException {
    record Subject(Hosted plugin, Object argument) {}
    List<Subject> subjects;
    try (Cluster cluster = new Cluster(session.programs())) {
      subjects =
          List.of(
              new Subject(CallRows::devicePlugin, 4),
              new Subject(watched(Kind.EVICTION), 250),
              new Subject(watched(Kind.REPORTER), 1),
              new Subject(watched(Kind.QRM), 12),
              new Subject(watched(Kind.DRA), cluster.allocatedClaim()));
    }
    Figure figure = session.figure("First call of a method", "all of five kinds", NANOSECONDS);
    session.inTurn((side, _) -> {
      DoubleStream.Builder samples = DoubleStream.builder();
      for (Subject subject : subjects) {
        try (Stage stage = new Stage(session.programs())) {
          Peer host = subject.plugin().start(session.programs(), side, stage);
          List<String> methods = host.methods();
          for (String method : methods) {
            host.call(method, subject.argument());
          }
          // The host notes first calls itself, since some are part of registration.
          for (var _ : methods) {
            samples.add((double) host.await("first").number(1));
          }
        }
      }
      figure.add(side, samples.build().toArray());
    });
  }

  private static void warmCalls(Session session, Hosted plugin, String method, Sized figures)
      throws IOException, InterruptedException {
    session.inTurn((side, stage) -> {
      Peer host = plugin.start(session.programs(), side, stage);
      WarmUp warmUp = new WarmUp(side, stage);
      for (int size : figures.sizes()) {
        warmUp.with(millis -> host.time(method, size, session.millis(millis)));
        figures.at(size).add(side, host.time(method, size, session.millis(Session.WINDOW_MILLIS)));
      }
    });
  }

  private static Hosted watched(Kind kind) {
    return (programs, side, stage) -> {
      Peer host = kind == Kind.DRA ? stage.goHost("watch") : stage.katalystHost("watch");
      stage.start(programs.plugin(side, kind, stage.dir()));
      host.await("registered");
      return host;
    };
  }

  private static Peer devicePlugin(Programs programs, Side side, Stage stage)
      throws IOException, InterruptedException {
    Peer host = stage.goHost("register");
    stage.start(programs.devicePlugin(side, stage.dir(), DEVICES));
    host.await("list");
    return host;
  }
}

package io.davit.e2e.bench;

import static io.davit.e2e.bench.Unit.MILLISECOND;
import static io.davit.e2e.bench.Unit.NANOSECONDS;

import io.davit.e2e.bench.Programs.Kind;
import io.davit.e2e.bench.Session.Sized;
import java.io.IOException;
import java.util.List;

/** Rows in which go-host times single calls to a plugin. */
final class CallRows {
  private static final int DEVICES = 1000;

  /** Starts a plugin under go-host, and returns the host once the plugin can be called. */
  private interface Hosted {
    Peer start(Programs programs, Side side, Stage stage) throws IOException, InterruptedException;
  }

  private CallRows() {}

  static void eviction(Session session) throws IOException, InterruptedException {
    Sized figures = session.sized("Eviction call", "pods", 10, 250);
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

  static void firstCalls(Session session) throws IOException, InterruptedException {
    firstCalls(session, "device", CallRows::devicePlugin, "4");
    firstCalls(session, "eviction", watched(Kind.EVICTION), "250");
    firstCalls(session, "reporter", watched(Kind.REPORTER), "1");
    firstCalls(session, "QRM", watched(Kind.QRM), "12");
  }

  static void throttled(Session session) throws IOException, InterruptedException {
    String size = "100m CPU limit";
    Figure info = session.figure("First GetInfo", size, NANOSECONDS).atMost(300 * MILLISECOND);
    Figure start = session.figure("Process start to first report", size, NANOSECONDS);
    try (CpuLimit limit = new CpuLimit(100)) {
      Session.Run run =
          (side, stage) -> {
            Peer host = stage.katalystHost("watch");
            List<String> command = session.programs().plugin(side, Kind.REPORTER, stage.dir());
            Peer plugin = stage.start(limit.confine(command));
            info.add(side, (double) host.await("first").number(1));
            start.add(side, (double) (host.await("report").number(0) - plugin.started()));
          };
      // A throttled JVM takes so long to start that one run must do.
      session.once(Side.JAVA, run);
      session.once(Side.GO, run);
    }
  }

  private static void warmCalls(Session session, Hosted plugin, String method, Sized figures)
      throws IOException, InterruptedException {
    session.inTurn(
        (side, stage) -> {
          Peer host = plugin.start(session.programs(), side, stage);
          WarmUp warmUp = new WarmUp(side, stage);
          for (int size : figures.sizes()) {
            warmUp.with(millis -> host.time(method, size, session.millis(millis)));
            figures
                .at(size)
                .add(side, host.time(method, size, session.millis(Session.WINDOW_MILLIS)));
          }
        });
  }

  private static void firstCalls(Session session, String kind, Hosted plugin, String argument)
      throws IOException, InterruptedException {
    FirstCalls calls = new FirstCalls(session, kind);
    session.inTurn(
        (side, stage) -> {
          Peer host = plugin.start(session.programs(), side, stage);
          calls.measure(side, host, argument);
          if (side == Side.JAVA && !calls.hasWarm()) {
            calls.measureWarm(host, argument, method -> true);
          }
        });
  }

  private static Hosted watched(Kind kind) {
    return (programs, side, stage) -> {
      Peer host = stage.katalystHost("watch");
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

package io.davit.e2e.bench;

import static io.davit.e2e.bench.Unit.BYTES;
import static io.davit.e2e.bench.Unit.MEBIBYTE;
import static io.davit.e2e.bench.Unit.MILLISECOND;
import static io.davit.e2e.bench.Unit.NANOSECONDS;
import static io.davit.e2e.bench.Unit.SHARE_OF_CORE;

import io.davit.e2e.bench.Programs.Kind;
import io.davit.e2e.bench.subject.Lines;
import java.io.IOException;
import java.nio.file.Path;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;

/** Rows for what a plugin's process costs as the image ships it: its start, memory and idle CPU. */
final class FootprintRows {
  private static final int DEVICES = 16;

  /** Starts a host and a plugin, and returns the plugin as soon as it is of use. */
  private interface Starter {
    Peer start(Side side, Stage stage) throws IOException, InterruptedException;
  }

  private FootprintRows() {}

  static void devicePlugin(Session session) throws IOException, InterruptedException {
    Programs programs = session.programs();
    Image image = new Image(programs, "eni", "--shared", DEVICES);
    String size = DEVICES + " devices";
    Figure start = session.figure("Device plugin: start to first list", size, NANOSECONDS);
    start.atMost(150 * MILLISECOND);
    measure(
        session,
        "Device plugin",
        size,
        (side, stage) -> {
          Peer host = stage.goHost("register");
          Peer plugin =
              stage.start(
                  side == Side.JAVA
                      ? image.command(stage)
                      : programs.devicePlugin(side, stage.dir(), DEVICES));
          start.add(side, (double) (host.await("list").number(1) - plugin.started()));
          return plugin;
        });
  }

  static void nriPlugin(Session session) throws IOException, InterruptedException {
    Programs programs = session.programs();
    Image image = new Image(programs, "nri-annotations");
    int containers = session.count(10, 500, 5000);
    String size = containers + " containers";
    Figure start = session.figure("NRI plugin: start to synchronised", size, NANOSECONDS);
    Figure waiting = session.figure("NRI plugin: the runtime's wait for that", size, NANOSECONDS);
    waiting.atMost(500 * MILLISECOND);
    measure(
        session,
        "NRI plugin",
        size,
        (side, stage) -> {
          Path socket = stage.dir().resolve("nri.sock");
          Peer runtime = stage.start(programs.go("go-nri-runtime", socket, "1m", containers, 0));
          runtime.await("ready");
          Peer plugin =
              stage.start(
                  side == Side.JAVA
                      ? image.command(stage)
                      : programs.go("go-nri-plugin", "annotations", socket, 50));
          waiting.add(side, (double) runtime.await("synchronised").number(0));
          start.add(side, (double) (Lines.now() - plugin.started()));
          return plugin;
        });
  }

  static void throttled(Session session) throws IOException, InterruptedException {
    Image image = new Image(session.programs(), "reporter");
    Figure start = session.figure("Reporter: start to first report", "100m CPU limit", NANOSECONDS);
    start.atMost(2000 * MILLISECOND);
    try (CpuLimit limit = new CpuLimit(100)) {
      session.inTurn((side, stage) -> {
        Peer host = stage.katalystHost("watch");
        List<String> command =
            side == Side.JAVA
                ? image.command(stage)
                : session.programs().plugin(side, Kind.REPORTER, stage.dir());
        Peer plugin = stage.start(limit.confine(command));
        start.add(side, (double) (host.await("report").number(0) - plugin.started()));
      });
    }
  }

  private static void measure(Session session, String what, String size, Starter starter)
      throws IOException, InterruptedException {
    Figure resident = session.figure(what + ": resident memory", size, BYTES).atMost(56 * MEBIBYTE);
    Figure own = session.figure(what + ": private memory", size, BYTES).atMost(24 * MEBIBYTE);
    Figure cpu = session.figure(what + ": idle CPU", size, SHARE_OF_CORE).atMost(0.002);
    session.inTurn(starter::start);
    // Idle processes do not disturb each other, so both sides are measured at once.
    try (Stage goStage = new Stage(session.programs());
        Stage javaStage = new Stage(session.programs())) {
      Map<Side, Peer> plugins =
          Map.of(
              Side.GO, starter.start(Side.GO, goStage),
              Side.JAVA, starter.start(Side.JAVA, javaStage));
      session.pause(10_000);
      Map<Side, Peer.CpuMeter> meters = new EnumMap<>(Side.class);
      for (var plugin : plugins.entrySet()) {
        meters.put(plugin.getKey(), plugin.getValue().meterCpu());
      }
      session.pause(10_000);
      for (var meter : meters.entrySet()) {
        cpu.add(meter.getKey(), meter.getValue().shareOfCore());
      }
      for (var plugin : plugins.entrySet()) {
        resident.add(plugin.getKey(), (double) plugin.getValue().residentBytes());
        own.add(plugin.getKey(), (double) plugin.getValue().privateBytes());
      }
    }
  }
}

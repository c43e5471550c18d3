package io.davit.e2e.bench;

import static com.google.common.base.Preconditions.checkState;
import static io.davit.e2e.bench.Unit.MILLISECOND;
import static io.davit.e2e.bench.Unit.NANOSECONDS;

import com.google.common.io.MoreFiles;
import com.google.common.primitives.Doubles;
import io.davit.e2e.bench.Programs.Kind;
import io.davit.e2e.bench.Session.Sized;
import io.davit.e2e.bench.subject.BenchReportHost;
import io.davit.e2e.bench.subject.BenchReporterPlugin;
import io.davit.e2e.bench.subject.Lines;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.stream.DoubleStream;

/** Rows that time a change until it has reached the host. */
final class ChangeRows {
  private static final int NEW_SOCKETS = 40;
  private static final long SEED = 7;

  private ChangeRows() {}

  static void deviceList(Session session) throws IOException, InterruptedException {
    Sized received = session.sized("Device-list update, one changed", "devices", 16, 10_000);
    Sized decoded = session.sized("The same, with the host's decoding", "devices", 16, 10_000);
    Optional<Figure> anew =
        received.sizes().contains(received.usual())
            ? Optional.of(
                session.figure(
                    "Device-list update, every device made anew", "10,000 devices", NANOSECONDS))
            : Optional.empty();
    received.target(figure -> figure.fasterThanGo(2));
    anew.ifPresent(figure -> figure.fasterThanGo(1));
    session.inTurn((side, stage) -> {
      Peer host = stage.goHost("register");
      Peer plugin = stage.start(session.programs().devicePlugin(side, stage.dir(), 16));
      host.await("list");
      DeviceChanges changes = new DeviceChanges(host, plugin);
      WarmUp warmUp = new WarmUp(side, stage);
      for (int size : received.sizes()) {
        Session.Sample update = () -> changes.time("change", size);
        warmUp.with(millis -> session.repeat(millis, update));
        changes.withDecoding.clear();
        received.at(size).add(side, session.repeat(Session.WINDOW_MILLIS, update));
        decoded.at(size).add(side, Doubles.toArray(changes.withDecoding));
        if (size == received.usual()) {
          Session.Sample renewal = () -> changes.time("renew", size);
          warmUp.with(millis -> session.repeat(millis, renewal));
          anew.orElseThrow().add(side, session.repeat(Session.WINDOW_MILLIS, renewal));
        }
      }
    });
  }

  /** Makes a device fail and recover, then another elsewhere in the list. */
  private static final class DeviceChanges {
    final List<Double> withDecoding = new ArrayList<>();
    private final Random random = new Random(SEED);
    private final Peer host;
    private final Peer plugin;
    private int position;
    private int unhealthy;

    DeviceChanges(Peer host, Peer plugin) {
      this.host = host;
      this.plugin = plugin;
    }

    double time(String command, int size) throws IOException, InterruptedException {
      position = unhealthy == 0 ? random.nextInt(size) : position;
      unhealthy = 1 - unhealthy;
      long start = Lines.now();
      plugin.send(command, size, position);
      Peer.Event list = host.await("list");
      checkState(list.number(2) == size && list.number(3) == unhealthy, "wrong %s", list);
      withDecoding.add((double) (list.number(1) - start));
      return (double) (list.number(0) - start);
    }
  }

  static void report(Session session) throws IOException, InterruptedException {
    // Ten times the usual size would pass the host's limit of 1 MiB.
    Sized figures = session.sized("Report, from change to listener", "KiB", 1, 256, 960);
    figures.target(figure -> figure.fasterThanGo(2));
    session.inTurn((side, stage) -> {
      Peer host = reportHost(session, side, stage);
      Peer plugin = stage.start(session.programs().plugin(side, Kind.REPORTER, stage.dir()));
      host.await("report");
      Random random = new Random(SEED);
      WarmUp warmUp = new WarmUp(side, stage);
      for (int kib : figures.sizes()) {
        Session.Sample change =
            () -> {
              int position = 1 + random.nextInt(kib * BenchReporterPlugin.PROPERTIES_PER_KIB - 1);
              long start = Lines.now();
              plugin.send("change", kib, position);
              Peer.Event report = host.await("report");
              checkState(report.number(0) > start, "a report came twice");
              checkState(Math.abs(report.number(1) / 1024.0 / kib - 1) < 0.1, "wrong %s", report);
              return (double) (report.number(0) - start);
            };
        warmUp.with(millis -> session.repeat(millis, change));
        figures.at(kib).add(side, session.repeat(Session.WINDOW_MILLIS, change));
      }
    });
  }

  /** Links the sockets of running Go plugins into a new host's directory, one after another. */
  static void discovery(Session session) throws IOException, InterruptedException {
    Figure figure = session.figure("New socket to first report", "", NANOSECONDS);
    figure.atMost(100 * MILLISECOND);
    session.inTurn((side, stage) -> {
      Peer host = reportHost(session, side, stage);
      Path aside = Files.createDirectory(stage.dir().resolveSibling("aside"));
      Peer plugins =
          stage.start(session.programs().go("go-plugin", "-count", NEW_SOCKETS, "reporter", aside));
      plugins.await("serving");
      DoubleStream.Builder samples = DoubleStream.builder();
      for (Path socket : MoreFiles.listFiles(aside)) {
        Thread.sleep(20);
        long start = Lines.now();
        Files.createLink(stage.dir().resolve(socket.getFileName()), socket);
        samples.add((double) (host.await("report").number(0) - start));
      }
      figure.add(side, samples.build().toArray());
    });
  }

  static void kubeletRestart(Session session) throws IOException, InterruptedException {
    Figure figure = session.figure("New kubelet.sock to first list", "16 devices", NANOSECONDS);
    figure.atMost(50 * MILLISECOND);
    session.inTurn((side, stage) -> {
      Peer host = stage.goHost("register");
      stage.start(session.programs().devicePlugin(side, stage.dir(), 16));
      host.await("list");
      Session.Sample restart =
          () -> {
            Thread.sleep(50);
            host.drain("list");
            host.send("restart");
            long appeared = host.await("restarted").number(0);
            return (double) (host.await("list").number(1) - appeared);
          };
      figure.add(side, session.repeat(1500, restart));
    });
  }

  private static Peer reportHost(Session session, Side side, Stage stage)
      throws IOException, InterruptedException {
    if (side == Side.GO) {
      return stage.katalystHost("watch");
    }
    Peer host = stage.start(session.programs().java(BenchReportHost.class, stage.dir()));
    host.await("ready");
    return host;
  }
}

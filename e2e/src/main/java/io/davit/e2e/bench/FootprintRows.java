package io.davit.e2e.bench;

import static com.google.common.base.Preconditions.checkState;
import static io.davit.e2e.bench.Unit.BYTES;
import static io.davit.e2e.bench.Unit.MEBIBYTE;
import static io.davit.e2e.bench.Unit.NANOSECONDS;
import static io.davit.e2e.bench.Unit.SHARE_OF_CORE;

import io.davit.e2e.bench.subject.BareDevicePlugin;
import io.davit.e2e.bench.subject.BenchDevicePlugin;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;

/** Rows for what a device plugin's process costs: start-up, memory and idle CPU. */
final class FootprintRows {
  static final double IDLE_CPU_TARGET = 0.002;
  private static final int DEVICES = 16;
  // Each takes seconds to make, and serves two rows.
  private static final Map<Variant, Path> CACHES = new EnumMap<>(Variant.class);

  /** A way to run a device plugin in Java. Each is set against the same Go plugin. */
  private enum Variant {
    MAIN_CLASS("own main class"),
    EXAMPLES_JAR("examples jar"),
    CACHED_MAIN_CLASS("own main class, class cache"),
    CACHED_EXAMPLES_JAR("examples jar, class cache"),
    NO_FLAGS("own main class, no JVM flags"),
    BARE("bare grpc-java, no JVM flags");

    private final String label;

    Variant(String label) {
      this.label = label;
    }

    List<String> command(Programs programs, Path dir) {
      return switch (this) {
        case MAIN_CLASS -> programs.java(BenchDevicePlugin.class, dir, DEVICES);
        case EXAMPLES_JAR -> programs.example("eni", "--shared", DEVICES, "--plugin-dir", dir);
        case CACHED_MAIN_CLASS -> MAIN_CLASS.cached(programs, dir);
        case CACHED_EXAMPLES_JAR -> EXAMPLES_JAR.cached(programs, dir);
        case NO_FLAGS -> programs.withoutFlags().java(BenchDevicePlugin.class, dir, DEVICES);
        case BARE -> programs.withoutFlags().java(BareDevicePlugin.class, dir, DEVICES);
      };
    }

    private List<String> cached(Programs programs, Path dir) {
      Path cache =
          CACHES.computeIfAbsent(this, unused -> train(programs, dir.resolveSibling("training")));
      return command(programs.plusFlags(List.of("-XX:SharedArchiveFile=" + cache)), dir);
    }

    private Path train(Programs programs, Path dir) {
      Path cache = programs.root().resolve("e2e/target/" + name() + ".jsa");
      List<Path> script = List.of(programs.root().resolve("deploy/class-cache"), cache);
      try {
        Process training =
            new ProcessBuilder(Programs.join(script, command(programs, dir).toArray()))
                .redirectOutput(ProcessBuilder.Redirect.DISCARD)
                .redirectError(ProcessBuilder.Redirect.INHERIT)
                .start();
        checkState(training.onExit().join().exitValue() == 0, "cannot make %s", cache);
        return cache;
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }

    boolean hasTarget() {
      return this != NO_FLAGS && this != BARE;
    }
  }

  /** Measures a plugin that has just been started, and returns one value for each figure. */
  private interface Probe {
    double[] measure(Peer host, Peer plugin) throws IOException, InterruptedException;
  }

  private FootprintRows() {}

  static void start(Session session) throws IOException, InterruptedException {
    Map<Variant, Figure> figures =
        figures(session, "Process start to first device list", NANOSECONDS);
    Figure bare = Objects.requireNonNull(figures.get(Variant.BARE));
    figures.forEach(
        (variant, figure) -> {
          if (variant.hasTarget()) {
            figure.atMost(0.5, bare, "half of bare grpc-java");
          }
        });
    // Starts are short and vary much, so there are more of them.
    eachVariant(
        session,
        2 * session.runs() + 1,
        List.of(figures),
        (host, plugin) ->
            new double[] {(double) (host.await("list").number(1) - plugin.started())});
  }

  static void memory(Session session) throws IOException, InterruptedException {
    Map<Variant, Figure> idle = figures(session, "Device plugin's memory, idle", BYTES);
    Map<Variant, Figure> loaded = figures(session, "Device plugin's memory, after load", BYTES);
    for (Variant variant : Variant.values()) {
      if (variant.hasTarget()) {
        Objects.requireNonNull(idle.get(variant)).atMost(64 * MEBIBYTE);
        Objects.requireNonNull(loaded.get(variant)).atMost(80 * MEBIBYTE);
      }
    }
    eachVariant(
        session,
        Math.min(2, session.runs()),
        List.of(idle, loaded),
        (host, plugin) -> {
          host.await("list");
          session.pause(1000);
          double before = (double) plugin.residentBytes();
          host.time("Allocate", 4, session.millis(4000));
          return new double[] {before, (double) plugin.residentBytes()};
        });
  }

  /** Idle processes do not disturb each other, so both sides are measured at once. */
  static void idle(Session session) throws IOException, InterruptedException {
    Figure figure = session.figure("Idle CPU, device plugin", DEVICES + " devices", SHARE_OF_CORE);
    figure.atMost(IDLE_CPU_TARGET);
    try (Stage javaStage = new Stage(session.programs());
        Stage goStage = new Stage(session.programs())) {
      Peer java = registered(session, Side.JAVA, javaStage);
      Peer go = registered(session, Side.GO, goStage);
      session.pause(5000);
      for (int run = 0; run < session.runs(); run++) {
        Peer.CpuMeter ofJava = java.meterCpu();
        Peer.CpuMeter ofGo = go.meterCpu();
        session.pause(5000);
        figure.add(Side.JAVA, ofJava.shareOfCore());
        figure.add(Side.GO, ofGo.shareOfCore());
      }
    }
  }

  private static Peer registered(Session session, Side side, Stage stage)
      throws IOException, InterruptedException {
    Peer host = stage.goHost("register");
    Peer plugin = stage.start(session.programs().devicePlugin(side, stage.dir(), DEVICES));
    host.await("list");
    return plugin;
  }

  private static Map<Variant, Figure> figures(Session session, String work, Unit unit) {
    Map<Variant, Figure> figures = new EnumMap<>(Variant.class);
    for (Variant variant : Variant.values()) {
      figures.put(variant, session.figure(work, variant.label, unit));
    }
    return figures;
  }

  private static void eachVariant(
      Session session, int runs, List<Map<Variant, Figure>> figures, Probe probe)
      throws IOException, InterruptedException {
    Programs programs = session.programs();
    for (int run = 0; run < runs; run++) {
      double[] go = measure(programs, dir -> programs.devicePlugin(Side.GO, dir, DEVICES), probe);
      for (Variant variant : Variant.values()) {
        double[] java = measure(programs, dir -> variant.command(programs, dir), probe);
        for (int i = 0; i < figures.size(); i++) {
          Figure figure = Objects.requireNonNull(figures.get(i).get(variant));
          figure.add(Side.JAVA, java[i]);
          figure.add(Side.GO, go[i]);
        }
      }
    }
  }

  private static double[] measure(
      Programs programs, Function<Path, List<String>> command, Probe probe)
      throws IOException, InterruptedException {
    try (Stage stage = new Stage(programs)) {
      Peer host = stage.goHost("register");
      return probe.measure(host, stage.start(command.apply(stage.dir())));
    }
  }
}

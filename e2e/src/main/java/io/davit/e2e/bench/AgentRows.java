package io.davit.e2e.bench;

import static com.google.common.base.Preconditions.checkState;
import static io.davit.e2e.bench.Unit.BYTES;
import static io.davit.e2e.bench.Unit.COUNT;
import static io.davit.e2e.bench.Unit.MEBIBYTE;
import static io.davit.e2e.bench.Unit.MILLISECOND;
import static io.davit.e2e.bench.Unit.NANOSECONDS;
import static io.davit.e2e.bench.Unit.SHARE_OF_CORE;

import io.davit.e2e.bench.Programs.Kind;
import io.davit.e2e.bench.subject.BenchAgent;
import io.davit.e2e.bench.subject.Lines;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;

/** Rows for a node agent, which has no Go twin. Its plugins are Go's. */
final class AgentRows {
  private static final int PROFILES = 1000;
  private static final int REPORTERS = 15;
  private static final int EVICTION_PLUGINS = 4;
  private static final int PLUGINS = REPORTERS + EVICTION_PLUGINS + 1;

  private static final int BUSY_REPORTERS = 100;
  private static final long WINDOW_MILLIS = 4000;
  // Few enough that the writer, which paces a plugin that keeps changing, delays none.
  private static final int UNPACED_CHANGES = 7;

  private AgentRows() {}

  /** Ends when a watch of the CustomNodeResource, by kubectl, shows the change. */
  static void publish(Session session) throws IOException, InterruptedException {
    Figure figure = session.figure("Report to CustomNodeResource", "1 KiB", NANOSECONDS);
    figure.atMost(100 * MILLISECOND);
    session.javaOnly(
        (side, stage) -> {
          startExampleAgent(session, stage);
          Peer watch =
              stage.start(
                  List.of(
                      "kubectl",
                      "get",
                      "kcnr",
                      "--watch",
                      "--field-selector=metadata.name=" + stage.name(),
                      "--output=jsonpath=changes-{.spec.nodeResourceProperties[0].propertyValues[0]}{'\\n'}"));
          Peer plugin = stage.start(session.programs().plugin(Side.GO, Kind.REPORTER, stage.dir()));
          watch.await("changes-0");
          double[] samples = new double[UNPACED_CHANGES];
          for (int i = 0; i < samples.length; i++) {
            Thread.sleep(200);
            long start = Lines.now();
            plugin.send("change", 1);
            watch.await("changes-" + (i + 1));
            samples[i] = (double) (Lines.now() - start);
          }
          figure.add(side, samples);
        });
  }

  static void manyReporters(Session session) throws IOException, InterruptedException {
    String size = "100 reporters, 10 updates a second each";
    Figure writes = session.figure("Agent's API writes a second", size, COUNT);
    Figure threads = session.figure("Agent's threads", size, COUNT).atMost(BUSY_REPORTERS - 1);
    Figure cpu = session.figure("Agent's CPU", size, SHARE_OF_CORE);
    Figure memory = session.figure("Agent's memory", size, BYTES);
    try (Stage stage = new Stage(session.programs())) {
      Peer agent = startExampleAgent(session, stage);
      Peer plugins =
          stage.start(
              session
                  .programs()
                  .go(
                      "go-plugin",
                      "-count",
                      BUSY_REPORTERS,
                      "-every",
                      "100ms",
                      "reporter",
                      stage.dir()));
      for (int i = 0; i < BUSY_REPORTERS; i++) {
        checkState(plugins.await("notified").words().get(0).equals("true"), "a plugin was refused");
      }
      session.pause(5000);
      for (int run = 0; run < session.runs(); run++) {
        long before = Cluster.nodeResourceWrites();
        Peer.CpuMeter meter = agent.meterCpu();
        session.pause(WINDOW_MILLIS);
        cpu.add(Side.JAVA, meter.shareOfCore());
        writes.add(
            Side.JAVA,
            (Cluster.nodeResourceWrites() - before) * 1e3 / session.millis(WINDOW_MILLIS));
        threads.add(Side.JAVA, (double) agent.threads());
        memory.add(Side.JAVA, (double) agent.residentBytes());
      }
    }
  }

  /** Its node is named after the stage, so that each run starts with no CustomNodeResource. */
  private static Peer startExampleAgent(Session session, Stage stage)
      throws IOException, InterruptedException {
    Cluster.installCrds(session.programs());
    Path state = stage.dir().resolveSibling("state");
    return stage.start(
        session
            .programs()
            .example(
                "agent",
                "--plugin-dir",
                stage.dir(),
                "--state-dir",
                state,
                "--node-name",
                stage.name()));
  }

  /** One process serves all runs, since it takes long to fill and to settle. */
  static void footprint(Session session) throws IOException, InterruptedException {
    String size = "250 pods, 20 plugins, 1,000 profiles";
    Figure memory = session.figure("Full agent's memory", size, BYTES).atMost(160 * MEBIBYTE);
    Figure cpu = session.figure("Idle CPU, full agent", size, SHARE_OF_CORE);
    cpu.atMost(FootprintRows.IDLE_CPU_TARGET);
    // Plugins are called every 5 s, and each eviction plugin is sent all pods.
    Figure pollingCpu = session.figure("Idle CPU, agent", REPORTERS + " reporters", SHARE_OF_CORE);
    Figure waitingCpu = session.figure("Idle CPU, agent", "no plugins", SHARE_OF_CORE);
    pollingCpu.atMost(FootprintRows.IDLE_CPU_TARGET);
    waitingCpu.atMost(FootprintRows.IDLE_CPU_TARGET);
    Programs programs = session.programs();
    try (Cluster cluster = new Cluster(programs);
        Stage stage = new Stage(programs);
        Stage quiet = new Stage(programs);
        Stage empty = new Stage(programs)) {
      Peer waiting = startExampleAgent(session, empty);
      Peer polling = startExampleAgent(session, quiet);
      quiet.start(programs.go("go-plugin", "-count", REPORTERS, "reporter", quiet.dir()));
      cluster.crowdNode();
      cluster.listProfiles(Cluster.CROWDED_NODE, PROFILES);
      stage.start(programs.go("go-plugin", "-count", REPORTERS, "reporter", stage.dir()));
      stage.start(
          programs.go("go-plugin", "-calm", "-count", EVICTION_PLUGINS, "eviction", stage.dir()));
      stage.start(programs.go("go-plugin", "qrm", stage.dir()));
      Peer agent =
          stage.start(
              programs.java(
                  BenchAgent.class,
                  stage.dir(),
                  Cluster.CROWDED_NODE,
                  Cluster.PODS,
                  PLUGINS,
                  PROFILES));
      agent.await("full");
      session.pause(15_000);
      for (int run = 0; run < session.runs(); run++) {
        // A whole number of the agent's 5 s periods, whatever the time scale.
        Peer.CpuMeter meter = agent.meterCpu();
        Peer.CpuMeter ofPolling = polling.meterCpu();
        Peer.CpuMeter ofWaiting = waiting.meterCpu();
        Thread.sleep(5000 * Math.max(1, session.millis(10_000) / 5000));
        cpu.add(Side.JAVA, meter.shareOfCore());
        pollingCpu.add(Side.JAVA, ofPolling.shareOfCore());
        waitingCpu.add(Side.JAVA, ofWaiting.shareOfCore());
        memory.add(Side.JAVA, (double) agent.residentBytes());
      }
    }
  }
}

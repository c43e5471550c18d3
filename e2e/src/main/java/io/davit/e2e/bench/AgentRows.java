package io.davit.e2e.bench;

import static io.davit.e2e.bench.Unit.BYTES;
import static io.davit.e2e.bench.Unit.COUNT;
import static io.davit.e2e.bench.Unit.MILLISECOND;
import static io.davit.e2e.bench.Unit.NANOSECONDS;
import static io.davit.e2e.bench.Unit.SHARE_OF_CORE;

import io.davit.e2e.bench.Programs.Kind;
import io.davit.e2e.bench.subject.Lines;
import java.io.IOException;
import java.util.List;

/** Rows for an agent's reports, which have no Go twin. Its plugins are Go's. */
final class AgentRows {
  private static final int BUSY_REPORTERS = 100;
  private static final long WINDOW_MILLIS = 4000;
  // Few enough that the writer, which paces a plugin that keeps changing, delays none.
  private static final int UNPACED_CHANGES = 7;

  private AgentRows() {}

  /** Ends when a watch of the CustomNodeResource, by kubectl, shows the change. */
  static void publish(Session session) throws IOException, InterruptedException {
    Figure figure = session.figure("Report to CustomNodeResource", "1 KiB", NANOSECONDS);
    figure.atMost(100 * MILLISECOND);
    session.javaOnly((side, stage) -> {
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
      plugins.awaitRegistered(BUSY_REPORTERS);
      session.pause(5000);
      for (int run = 0; run < session.runs(); run++) {
        long before = Cluster.nodeResourceWrites();
        Peer.CpuMeter meter = agent.meterCpu();
        session.pause(WINDOW_MILLIS);
        cpu.add(Side.JAVA, meter.shareOfCore());
        writes.add(
            Side.JAVA,
            (Cluster.nodeResourceWrites() - before) * 1e3 / session.millis(WINDOW_MILLIS));
        memory.add(Side.JAVA, (double) agent.residentBytes());
      }
    }
  }

  /** Its node is named after the stage, so that each run starts with no CustomNodeResource. */
  private static Peer startExampleAgent(Session session, Stage stage)
      throws IOException, InterruptedException {
    Cluster.installCrds(session.programs());
    return stage.start(
        stage.withDirs(session.programs().example("agent", "--node-name", stage.name())));
  }
}

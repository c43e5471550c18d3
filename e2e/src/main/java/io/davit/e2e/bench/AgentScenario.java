package io.davit.e2e.bench;

import static com.google.common.base.Preconditions.checkState;
import static io.davit.e2e.bench.Side.JAVA;
import static io.davit.e2e.bench.Unit.BYTES;
import static io.davit.e2e.bench.Unit.COUNT;
import static io.davit.e2e.bench.Unit.MEBIBYTE;
import static io.davit.e2e.bench.Unit.MILLISECOND;
import static io.davit.e2e.bench.Unit.NANOSECONDS;
import static io.davit.e2e.bench.Unit.SHARE_OF_CORE;

import java.io.IOException;
import java.time.Instant;
import java.time.temporal.ChronoUnit;
import java.util.List;

/**
 * The image's agent on a node with running pods, and with five eviction plugins, a reporter and a
 * QRM plugin on Katalyst's skeleton.
 */
final class AgentScenario {
  private static final int EVICTION_PLUGINS = 5;
  // The kubelet rewrites each new pod's status once more, up to 90 s after its start.
  private static final long SETTLING_MILLIS = 100_000;
  private static final long IDLE_MILLIS = 60_000;
  private static final long OUTAGE_MILLIS = 10_000;
  private static final long RECOVERY_MILLIS = 30_000;

  private final Session session;
  private final Image image;
  private final int pods;
  private final Figure start;

  private AgentScenario(Session session) throws IOException, InterruptedException {
    this.session = session;
    image = Image.agent(session.programs());
    pods = session.count(3, 100);
    start = figure("start to first CustomNodeResource", NANOSECONDS).atMost(600 * MILLISECOND);
  }

  static void run(Session session) throws IOException, InterruptedException {
    new AgentScenario(session).measure();
  }

  private void measure() throws IOException, InterruptedException {
    try (Cluster cluster = new Cluster(session.programs())) {
      cluster.runPods(pods);
    }
    for (int run = 1; run <= session.runs(); run++) {
      try (Stage stage = new Stage(session.programs());
          ApiMeter api = new ApiMeter(stage)) {
        Peer agent = start(stage, api);
        // One process serves the other figures, since it takes long to settle.
        if (run == session.runs()) {
          idle(agent, api);
          outage(api);
          agent.checkAlive();
        }
      }
    }
  }

  private Peer start(Stage stage, ApiMeter api) throws IOException, InterruptedException {
    Cluster.kubectl("delete", "kcnr", "--all");
    Programs programs = session.programs();
    Peer evictions =
        stage.start(
            programs.go("go-plugin", "-calm", "-count", EVICTION_PLUGINS, "eviction", stage.dir()));
    Peer reporter = stage.start(programs.go("go-plugin", "reporter", stage.dir()));
    Peer qrm = stage.start(programs.go("go-plugin", "qrm", stage.dir()));
    for (Peer plugins : List.of(evictions, reporter, qrm)) {
      plugins.await("serving");
    }
    Peer agent = stage.start(api.metered(image.command(stage)));
    evictions.awaitRegistered(EVICTION_PLUGINS);
    reporter.awaitRegistered(1);
    qrm.awaitRegistered(1);
    // Reading the audit log sooner would take a CPU from the agent.
    do {
      Thread.sleep(2000);
      agent.checkAlive();
    } while (api.created("customnoderesources").isEmpty());
    Instant created = api.created("customnoderesources").orElseThrow();
    start.add(JAVA, (double) (ChronoUnit.NANOS.between(Instant.EPOCH, created) - agent.started()));
    return agent;
  }

  private void idle(Peer agent, ApiMeter api) throws IOException, InterruptedException {
    session.pause(SETTLING_MILLIS);
    long requests = api.requests();
    long bytes = api.bytes();
    Peer.CpuMeter meter = agent.meterCpu();
    session.pause(IDLE_MILLIS);
    double cpu = meter.shareOfCore();
    double minutes = session.millis(IDLE_MILLIS) / 60e3;
    figure("resident memory", BYTES)
        .atMost(80 * MEBIBYTE)
        .add(JAVA, (double) agent.residentBytes());
    figure("private memory", BYTES).atMost(40 * MEBIBYTE).add(JAVA, (double) agent.privateBytes());
    figure("CPU, once settled", SHARE_OF_CORE).atMost(0.004).add(JAVA, cpu);
    figure("API requests a minute, idle", COUNT)
        .atMost(1)
        .add(JAVA, (api.requests() - requests) / minutes);
    figure("API bytes a minute, idle", BYTES).add(JAVA, (api.bytes() - bytes) / minutes);
  }

  private void outage(ApiMeter api) throws IOException, InterruptedException {
    long requests = api.requests();
    long bytes = api.bytes();
    Cluster.run(List.of("nodectl", "stop", "apiserver"));
    session.pause(OUTAGE_MILLIS);
    Cluster.run(List.of("nodectl", "start", "apiserver"));
    session.pause(RECOVERY_MILLIS);
    checkState(api.requests() > requests, "the agent has not come back after the outage");
    figure("API requests after an outage", COUNT).add(JAVA, (double) (api.requests() - requests));
    figure("API bytes after an outage", BYTES).add(JAVA, (double) (api.bytes() - bytes));
  }

  private Figure figure(String what, Unit unit) {
    return session.figure("Agent: " + what, pods + " pods, 7 plugins", unit);
  }
}

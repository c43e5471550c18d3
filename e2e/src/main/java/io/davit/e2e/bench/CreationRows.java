package io.davit.e2e.bench;

import static com.google.common.base.Preconditions.checkState;
import static io.davit.e2e.bench.Unit.MILLISECOND;
import static io.davit.e2e.bench.Unit.NANOSECONDS;

import com.google.common.math.Quantiles;
import java.io.IOException;
import java.util.Arrays;
import java.util.List;

/**
 * The time that NRI plugins add to a container's creation under containerd. It calls plugins in the
 * order of their index, so a plugin's time is that between two clocks whose indices enclose its
 * own.
 */
final class CreationRows {
  private static final String SOCKET = "/var/run/nri/nri.sock";

  /** Around the resource manager (10), the Go plugin (20), the example (50), and nothing. */
  private static final List<String> CLOCKS = List.of("05", "15", "45", "55", "65");

  private CreationRows() {}

  static void addedTime(Session session) throws IOException, InterruptedException {
    String size = "one every 2 s";
    Figure plain = session.figure("Added to a container's start: NRI plugin", size, NANOSECONDS);
    Figure qrm = session.figure("Added to a container's start: QRM allocation", size, NANOSECONDS);
    plain.atMost(5 * MILLISECOND);
    qrm.atMost(25 * MILLISECOND);
    Programs programs = session.programs();
    Image example = new Image(programs, "nri-annotations");
    Image manager = Image.agent(programs);
    int count = session.count(2, 5 * session.runs());
    double[][] gaps = new double[CLOCKS.size() - 1][count];
    try (Cluster cluster = new Cluster(programs);
        Stage stage = new Stage(programs)) {
      Peer clocks =
          stage.start(
              Programs.join(programs.go("go-nri-plugin", "clock", SOCKET), CLOCKS.toArray()));
      clocks.await("ready");
      stage.start(programs.go("go-nri-plugin", "annotations", SOCKET, 20)).await("ready");
      stage.start(example.command()).awaitLog("is connected to");
      Peer agent = stage.start(manager.command(stage));
      stage.start(stage.withDirs(programs.example("cpu-pinning")));
      agent.awaitLog("is connected to");
      agent.awaitLog("registered ResourcePlugin");
      for (int i = 0; i < count; i++) {
        session.pause(2000);
        cluster.createPod("timed-" + i);
        long[] sums = momentsByClock(clocks);
        for (int gap = 0; gap < gaps.length; gap++) {
          gaps[gap][i] = (double) (sums[gap + 1] - sums[gap]);
        }
      }
      cluster.deletePods();
    }
    double ofClocks = Quantiles.median().compute(gaps[3]);
    qrm.add(Side.JAVA, less(gaps[0], ofClocks));
    plain.add(Side.GO, less(gaps[1], ofClocks));
    plain.add(Side.JAVA, less(gaps[2], ofClocks));
  }

  /** Each clock's moments for the next container, added up. Only their differences matter. */
  private static long[] momentsByClock(Peer clocks) throws InterruptedException {
    for (var _ : CLOCKS) {
      List<String> started = clocks.await("started").words();
      checkState(
          !started.getFirst().isEmpty() && started.containsAll(List.of("A=b", "GO_A=b")),
          "a plugin left the container as it was: %s",
          started);
    }
    long[] sums = new long[CLOCKS.size()];
    for (Peer.Event seen : clocks.drain("seen")) {
      sums[CLOCKS.indexOf(seen.words().getFirst())] += seen.number(1);
    }
    return sums;
  }

  private static double[] less(double[] samples, double amount) {
    return Arrays.stream(samples).map(sample -> Math.max(0, sample - amount)).toArray();
  }
}

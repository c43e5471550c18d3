package io.davit.e2e.bench;

import static com.google.common.base.Preconditions.checkState;
import static io.davit.e2e.bench.Unit.MILLISECOND;
import static io.davit.e2e.bench.Unit.NANOSECONDS;

import io.davit.e2e.bench.Programs.Kind;
import java.io.IOException;
import java.util.stream.DoubleStream;

/**
 * The row for DRA calls. The Go driver only fetches and checks the claim, so the gap between the
 * sides is what Davit's checkpoint and locks add.
 */
final class DraRows {
  private static final String PREPARE = "NodePrepareResources";
  private static final String UNPREPARE = "NodeUnprepareResources";

  private DraRows() {}

  static void calls(Session session) throws IOException, InterruptedException {
    String claim;
    try (Cluster cluster = new Cluster(session.programs())) {
      claim = cluster.allocatedClaim();
    }
    Figure warm =
        session.figure("Prepare; the Go driver keeps no checkpoint", "1 claim", NANOSECONDS);
    warm.atMost(20 * MILLISECOND);
    FirstCalls firsts = new FirstCalls(session, "DRA");
    session.inTurn(
        (side, stage) -> {
          Peer host = stage.goHost("watch");
          stage.start(session.programs().plugin(side, Kind.DRA, stage.dir()));
          host.await("registered");
          firsts.measure(side, host, claim);
          // A repeated call finds its work done, so the two take turns.
          DoubleStream.Builder unprepares = DoubleStream.builder();
          Session.Sample cycle =
              () -> {
                double took = time(host, PREPARE, claim);
                unprepares.add(time(host, UNPREPARE, claim));
                return took;
              };
          int unmeasured = session.repeat(side.warmUpMillis() / 2, cycle).length;
          double[] prepares = session.repeat(1000, cycle);
          warm.add(side, prepares);
          if (side == Side.JAVA) {
            firsts.addWarm(PREPARE, prepares);
            firsts.addWarm(UNPREPARE, unprepares.build().skip(unmeasured).toArray());
            firsts.measureWarm(
                host, claim, method -> !method.equals(PREPARE) && !method.equals(UNPREPARE));
          }
        });
  }

  private static double time(Peer host, String method, String claim)
      throws IOException, InterruptedException {
    Peer.Event answer = host.call(method, claim);
    checkState(!answer.text().contains("\"error\""), "%s failed: %s", method, answer.text());
    return (double) answer.number(0);
  }
}

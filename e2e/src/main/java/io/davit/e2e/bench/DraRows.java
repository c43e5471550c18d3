package io.davit.e2e.bench;

import static com.google.common.base.Preconditions.checkState;
import static io.davit.e2e.bench.Unit.MILLISECOND;
import static io.davit.e2e.bench.Unit.NANOSECONDS;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.e2e.bench.Programs.Kind;
import io.davit.e2e.bench.subject.BenchManyDraDevices;
import java.io.IOException;
import java.util.List;
import java.util.Locale;

/**
 * The rows for DRA. The Go driver only fetches and checks the claim, so the gap between the sides
 * is what Davit's checkpoint and locks add.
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
    session.inTurn((side, stage) -> {
      Peer host = stage.goHost("watch");
      stage.start(session.programs().plugin(side, Kind.DRA, stage.dir()));
      host.await("registered");
      // A repeated call finds its work done, so the two take turns.
      Session.Sample cycle =
          () -> {
            double took = time(host, PREPARE, claim);
            time(host, UNPREPARE, claim);
            return took;
          };
      session.repeat(side.warmUpMillis() / 2, cycle);
      warm.add(side, session.repeat(5000, cycle));
    });
  }

  /** With the heap that the shipped manifest's memory limit gives. */
  static void publish(Session session) throws IOException, InterruptedException {
    int devices = session.count(100, 10_000);
    String size = String.format(Locale.ROOT, "%,d devices", devices);
    Figure time = session.figure("DRA driver's start to all slices published", size, NANOSECONDS);
    Figure memory = session.figure("DRA driver's memory", size, Unit.BYTES);
    memory.atMost(192 * Unit.MEBIBYTE);
    Figure writes = session.figure("Slice writes for one device's change", size, Unit.COUNT);
    writes.atMost(1);
    Programs programs = session.programs().plusFlags(List.of("-Xmx96m"));
    session.once(
        Side.JAVA,
        (side, stage) -> {
          stage.goHost("watch");
          Peer driver = stage.start(programs.java(BenchManyDraDevices.class, stage.dir(), devices));
          driver.send("publish");
          time.add(side, (double) (driver.await("published").number(0) - driver.started()));
          long before = writes(driver);
          driver.send("break", devices / 2);
          while (writes(driver) == before) {
            Thread.sleep(100);
          }
          session.pause(6000);
          writes.add(side, (double) (writes(driver) - before));
          memory.add(side, (double) driver.residentBytes());
        });
  }

  private static long writes(Peer driver) throws IOException, InterruptedException {
    driver.send("writes");
    return driver.await("writes").number(0);
  }

  @CanIgnoreReturnValue
  private static double time(Peer host, String method, String claim)
      throws IOException, InterruptedException {
    Peer.Event answer = host.call(method, claim);
    checkState(!answer.text().contains("\"error\""), "%s failed: %s", method, answer.text());
    return (double) answer.number(0);
  }
}

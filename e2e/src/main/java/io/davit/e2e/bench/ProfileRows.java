package io.davit.e2e.bench;

import static com.google.common.base.Preconditions.checkState;
import static io.davit.e2e.bench.Unit.MILLISECOND;

import com.google.common.primitives.Doubles;
import io.davit.e2e.bench.Session.Sized;
import io.davit.e2e.bench.subject.BenchProfiles;
import io.davit.e2e.bench.subject.Lines;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalDouble;

/** Rows for service profiles, which come from the real API server. */
final class ProfileRows {
  private static final int CHANGES = 5;
  private static final int SHORT_TTL_MILLIS = 10;

  private ProfileRows() {}

  /** Loading 10,000 profiles takes long, so each side has one process for all its runs. */
  static void lookup(Session session) throws IOException, InterruptedException {
    Sized single =
        session.sized("Profile lookup; Go scans a list under a lock", "profiles", 10, 1000);
    Sized many = session.sized("The same, on 8 threads", "profiles", 10, 1000);
    single.target(figure -> figure.fasterThanGo(10));
    many.target(figure -> figure.fasterThanGo(10));
    Programs programs = session.programs();
    for (int size : single.sizes()) {
      try (Cluster cluster = new Cluster(programs);
          Stage stage = new Stage(programs)) {
        String node = "profiles-" + size;
        cluster.listProfiles(node, size);
        Peer java = stage.start(programs.java(BenchProfiles.class, stage.dir(), node, size));
        Peer go = stage.start(programs.go("go-profiles", node, size));
        java.await("loaded");
        go.await("loaded");
        java.time(1, session.millis(Side.JAVA.warmUpMillis()));
        go.time(1, session.millis(Side.GO.warmUpMillis()));
        session.inTurn((side, _) -> {
          Peer profiles = side == Side.JAVA ? java : go;
          single.at(size).add(side, profiles.time(1, session.millis(500)));
          many.at(size).add(side, profiles.time(8, session.millis(500)));
        });
      }
    }
  }

  static void cncChange(Session session) throws IOException, InterruptedException {
    Sized figures = session.sized("CNC write to new profile", "entries", 10, 1000);
    figures.target(figure -> figure.atMost(200 * MILLISECOND));
    Programs programs = session.programs();
    for (int size : figures.sizes()) {
      try (Cluster cluster = new Cluster(programs);
          Stage stage = new Stage(programs)) {
        String node = "changing-" + size;
        cluster.listProfiles(node, 1);
        cluster.setFirstTarget(node, size, Cluster.hash(0)).run();
        Peer fetcher =
            stage.start(programs.java(BenchProfiles.class, stage.dir(), node, 1, SHORT_TTL_MILLIS));
        fetcher.await("loaded");
        fetcher.await("changed");
        int version = 0;
        for (int run = 0; run < session.runs(); run++) {
          List<Double> samples = new ArrayList<>();
          while (samples.size() < CHANGES) {
            change(cluster, fetcher, node, size, Cluster.hash(++version)).ifPresent(samples::add);
          }
          figures.at(size).add(Side.JAVA, Doubles.toArray(samples));
        }
        // The other rows' CNCs list the first hash.
        cluster.setFirstHash(Cluster.hash(0));
      }
    }
  }

  /** Empty if the fetcher did not wait for the CNC, as it does not while that is unread. */
  private static OptionalDouble change(
      Cluster cluster, Peer fetcher, String node, int size, String hash)
      throws InterruptedException {
    cluster.setFirstHash(hash);
    Runnable write = cluster.setFirstTarget(node, size, hash);
    Thread.sleep(5 * SHORT_TTL_MILLIS);
    boolean early = !fetcher.drain("changed").isEmpty();
    long start = Lines.now();
    write.run();
    if (early) {
      return OptionalDouble.empty();
    }
    Peer.Event changed = fetcher.await("changed");
    checkState(changed.words().get(1).equals(hash), "wrong %s", changed);
    return OptionalDouble.of((double) (changed.number(0) - start));
  }
}

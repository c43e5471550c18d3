package io.davit.dra.internal.claim;

import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.concurrent.CoalescingTask;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.files.DirectoryWatcher;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.text.Errors;
import java.io.IOException;
import java.time.Duration;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * Has held claims looked up: all at an interval, to find those for which no unprepare may ever
 * come; orphans when their time is up; and claims that pods can join, after a pod has started on
 * the node. Runs on the loop.
 */
public final class OrphanSweeper {
  /**
   * How often the node is checked for new pods, besides file events, while a claim can be joined.
   */
  private static final Duration POD_CHECK = Duration.ofSeconds(15);

  private final EventLoop loop;
  private final ClaimLedger ledger;
  private final ClaimReleaser releaser;
  private final PodArrivals arrivals;
  private final CallGuard guard;
  private final Duration interval;
  private final CoalescingTask sweeps;
  private final FailureState failure =
      new FailureState(LoggerFactory.getLogger(OrphanSweeper.class), "looking for orphaned claims");
  private volatile boolean closed;
  private long nextSweep;
  private long nextPodCheck;

  public OrphanSweeper(
      EventLoop loop,
      ClaimLedger ledger,
      ClaimReleaser releaser,
      RunningPods running,
      DirectoryWatcher watcher,
      CallGuard guard,
      Duration interval) {
    this.loop = loop;
    this.ledger = ledger;
    this.releaser = releaser;
    arrivals = new PodArrivals(running, watcher, this::podMayHaveCome);
    this.guard = guard;
    this.interval = interval;
    sweeps = CoalescingTask.of(loop, this::sweep, this::swept);
    nextSweep = loop.nanoTime();
    nextPodCheck = nextSweep;
  }

  public void tick() {
    loop.check();
    long now = loop.nanoTime();
    if (now - nextSweep >= 0
        || releaser.isAnyDue()
        || (now - nextPodCheck >= 0 && ledger.hasJoinable())) {
      sweeps.request();
    }
  }

  private void podMayHaveCome() {
    if (ledger.hasJoinable()) {
      sweeps.request();
    }
  }

  private CompletableFuture<Boolean> sweep() {
    long now = loop.nanoTime();
    boolean all = now - nextSweep >= 0;
    nextSweep = all ? now + interval.toNanos() : nextSweep;
    nextPodCheck = now + POD_CHECK.toNanos();
    CompletableFuture<Boolean> done = new CompletableFuture<>();
    return loop.blocking(() -> choose(all))
        .thenCompose(records -> {
          visit(records.iterator(), done);
          return done;
        });
  }

  private List<ClaimRecord> choose(boolean all) throws IOException {
    boolean newPod = (all || ledger.hasJoinable()) && arrivals.anyNew();
    if (!all && !newPod && !releaser.isAnyDue()) {
      return List.of();
    }
    List<ClaimRecord> records = ledger.readAll();
    releaser.retain(records);
    return records.stream()
        .filter(record -> all || (newPod && record.joinable()) || releaser.isDue(record.id().uid()))
        .toList();
  }

  /** One at a time, to be gentle with the API server. The guard logs what fails. */
  private void visit(Iterator<ClaimRecord> rest, CompletableFuture<Boolean> done) {
    if (closed || !rest.hasNext()) {
      done.complete(true);
      return;
    }
    ClaimRecord record = rest.next();
    loop.then(
        guard.run(record.id().toString(), () -> releaser.examine(record)),
        (result, error) -> visit(rest, done));
  }

  private void swept(Boolean unused, @Nullable Throwable error) {
    if (error == null) {
      failure.end();
    } else {
      failure.fail("cannot look for orphaned claims: " + Errors.describe(error));
    }
  }

  public void close() {
    closed = true;
    arrivals.close();
    sweeps.close();
  }
}

package io.davit.dra.internal.claim;

import com.google.common.collect.Sets;
import io.davit.core.ComponentHealth;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import io.davit.dra.internal.claim.ClaimSource.GoneException;
import io.davit.kube.internal.http.ApiException;
import java.io.IOException;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Decides when a claim's devices are free, and has the driver undo its work. The API server forgets
 * a force-deleted pod at once, and the kubelet may unprepare for it while its containers are still
 * being stopped. So nothing is released while the node's cgroups show one of the claim's pods.
 *
 * <p>An orphan is a held claim that the API server no longer backs. Methods block, and may run the
 * driver's code, but for those that only ask about orphans.
 */
public final class ClaimReleaser {
  /** How long an orphan waits for the kubelet, which looks for forgotten claims each minute. */
  public static final Duration GRACE = Duration.ofMinutes(1);

  private static final Logger log = LoggerFactory.getLogger(ClaimReleaser.class);

  private record Orphan(String problem, long due) {}

  private final ClaimDriver driver;
  private final ClaimLedger ledger;
  private final ClaimSource source;
  private final ClaimFiles files;
  private final RunningPods running;
  private final EventLoop clock;
  private final Metrics metrics;
  private final Map<String, Orphan> orphans = new ConcurrentSkipListMap<>();

  public ClaimReleaser(
      ClaimDriver driver,
      ClaimLedger ledger,
      ClaimSource source,
      ClaimFiles files,
      RunningPods running,
      EventLoop clock,
      Metrics metrics) {
    this.driver = driver;
    this.ledger = ledger;
    this.source = source;
    this.files = files;
    this.running = running;
    this.clock = clock;
    this.metrics = metrics;
  }

  /** Undoes whatever was done for the claim. It never needs the API server. */
  void unprepare(ClaimId id, BooleanSupplier abandoned) throws Exception {
    String uid = id.uid();
    ledger.read(uid).ifPresent(this::checkEnded);
    noteRelease(uid);
    ledger.locked(
        uid,
        () -> {
          if (abandoned.getAsBoolean() && !ledger.isReleaseRequested(uid)) {
            return false; // A later prepare has overtaken us.
          }
          Optional<ClaimRecord> record = ledger.read(uid);
          if (record.isPresent()) {
            undo(record.get());
          } else if (files.exists(uid)) {
            undo(new ClaimRecord(id, List.of(), Set.of(), false, ClaimRecord.Answer.NONE));
          } else {
            ledger.withdrawRelease(uid);
          }
          return true;
        });
  }

  /** Releases an orphan that is in the way, or throws. Later, that would undo the new set-up. */
  void takeOver(Conflict conflict) {
    RuntimeException refusal = new IllegalStateException(conflict.reason());
    boolean explained = false;
    for (ClaimId holder : conflict.holders()) {
      String held = "its device is still held by " + holder + ": " + conflict.reason();
      try {
        if (releaseIfOrphaned(holder.uid())) {
          return;
        }
        refusal = explained ? refusal : new IllegalStateException(held);
      } catch (Exception e) {
        refusal =
            new IllegalStateException(held + ", and " + Errors.describe(e), Errors.printable(e));
        explained = true;
      }
    }
    throw refusal;
  }

  /** Looks a held claim up, and releases it if it is an orphan whose time has come. */
  void examine(ClaimRecord record) throws Exception {
    String uid = record.id().uid();
    try {
      Optional<ClaimObject> claim = lookUp(record);
      if (claim.isPresent() && !record.pods().containsAll(claim.get().pods())) {
        ledger.locked(
            uid,
            () -> {
              Optional<ClaimRecord> current = ledger.read(uid);
              if (current.isPresent()) {
                notePods(current.get(), claim.get());
              }
              return true;
            });
      }
      if (isDue(uid)) {
        releaseIfOrphaned(uid);
      }
    } catch (ApiException unknown) {
      orphans.remove(uid);
    } catch (Exception e) {
      orphans.computeIfPresent(
          uid, (key, old) -> orphan(record, "cannot release it: " + Errors.describe(e)));
      throw e;
    }
  }

  /** Says whether the claim is no longer held, and throws if it is an orphan that must wait. */
  private boolean releaseIfOrphaned(String uid) throws Exception {
    // Asking first spares the lock of a live claim, whose own prepare may be wanting ours.
    Optional<ClaimRecord> unlocked = ledger.read(uid);
    if (unlocked.isPresent() && isBacked(unlocked.get())) {
      return false;
    }
    return ledger.locked(
        uid,
        () -> {
          Optional<ClaimRecord> record = ledger.read(uid);
          if (record.isEmpty() || isBacked(record.get())) {
            return record.isEmpty();
          }
          checkEnded(record.get());
          // No container has started with a claim that was not prepared during this boot.
          if (record.get().answer().prepared() && !isDue(uid)) {
            throw new IllegalStateException("the kubelet has yet to unprepare that claim");
          }
          log.warn("{} is releasing orphaned {}", driver.name(), record.get().id());
          noteRelease(uid);
          undo(record.get());
          metrics.count("dra_orphans_released", "driver", driver.name());
          return true;
        });
  }

  private boolean isBacked(ClaimRecord record) throws InterruptedException {
    return lookUp(record).filter(record::hasAllocationOf).isPresent();
  }

  /** Fetches a held claim, and notes whether it is an orphan. */
  private Optional<ClaimObject> lookUp(ClaimRecord record) throws InterruptedException {
    String uid = record.id().uid();
    try {
      ClaimObject claim = source.fetch(record.id());
      if (record.hasAllocationOf(claim)) {
        orphans.remove(uid);
      } else {
        orphans.putIfAbsent(uid, orphan(record, "it was allocated other devices"));
      }
      return Optional.of(claim);
    } catch (GoneException e) {
      orphans.putIfAbsent(uid, orphan(record, Errors.describe(e)));
      return Optional.empty();
    }
  }

  private Orphan orphan(ClaimRecord record, String reason) {
    return new Orphan(record.id() + " is orphaned: " + reason, clock.nanoTime() + GRACE.toNanos());
  }

  /** Records the pods that have come to use the claim. Needs the claim's lock. */
  void notePods(ClaimRecord record, ClaimObject claim) throws IOException {
    if (!record.pods().containsAll(claim.pods())) {
      ledger.write(record.withPods(podsOf(record, claim)));
    }
  }

  /** The claim's pods, and those that have left it but still run. */
  Set<String> podsOf(ClaimRecord record, ClaimObject claim) {
    return new TreeSet<>(Sets.union(claim.pods(), running.among(record.pods())));
  }

  private void checkEnded(ClaimRecord record) {
    Set<String> pods = running.among(record.pods());
    if (!pods.isEmpty()) {
      throw new IllegalStateException("the pod with UID " + pods.iterator().next() + " still runs");
    }
  }

  /** Tells a prepare, under way or yet to come, that what it set up may have been undone. */
  private void noteRelease(String uid) {
    try {
      ledger.requestRelease(uid);
    } catch (IOException e) {
      // A full disk must not keep pods from ending. A release that fails is repeated.
      log.debug("cannot note the release of claim {}", uid, e);
    }
  }

  /** Releases the claim, unless one of its pods still runs. Needs the claim's lock. */
  void release(ClaimRecord record) throws Exception {
    checkEnded(record);
    undo(record);
  }

  /** The record goes last, so a crash at any point forgets nothing. */
  private void undo(ClaimRecord record) throws Exception {
    driver.unprepare(record.held());
    Thread.interrupted();
    files.remove(record.id().uid());
    ledger.delete(record.id().uid());
    orphans.remove(record.id().uid());
    log.info("{} unprepared {}", driver.name(), record.id());
  }

  /** Whether this is an orphan that has waited long enough. */
  boolean isDue(String uid) {
    Orphan orphan = orphans.get(uid);
    return orphan != null && clock.nanoTime() - orphan.due >= 0;
  }

  boolean isAnyDue() {
    return orphans.keySet().stream().anyMatch(this::isDue);
  }

  /** Forgets the orphans that another instance has released. */
  void retain(Collection<ClaimRecord> held) {
    orphans.keySet().retainAll(held.stream().map(record -> record.id().uid()).toList());
  }

  public ComponentHealth health() {
    Stream<String> orphaned = orphans.values().stream().map(Orphan::problem);
    return new ComponentHealth(
        true, true, Stream.concat(orphaned, running.problem().stream()).toList());
  }
}

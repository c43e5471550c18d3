package io.davit.dra;

import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import io.davit.dra.ClaimSource.GoneException;
import io.davit.kube.internal.http.ApiException;
import io.davit.proto.dra.Claim;
import java.io.IOException;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.function.BooleanSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Takes one claim at a time through prepare and unprepare. The record is written before the driver
 * is called and deleted after it has undone its work, so a crash at any point forgets nothing.
 * Every method blocks, and runs the driver's code.
 */
final class Claims {
  private static final Logger log = LoggerFactory.getLogger(Claims.class);

  private final DraDriver driver;
  private final String name;
  private final ClaimLedger ledger;
  private final ClaimSource source;
  private final ClaimFiles files;
  private final Callable<Set<String>> listedDevices;
  private final Metrics metrics;

  Claims(
      DraDriver driver,
      String name,
      ClaimLedger ledger,
      ClaimSource source,
      ClaimFiles files,
      Callable<Set<String>> listedDevices,
      Metrics metrics) {
    this.driver = driver;
    this.name = name;
    this.ledger = ledger;
    this.source = source;
    this.files = files;
    this.listedDevices = listedDevices;
    this.metrics = metrics;
  }

  /** Prepares the claim unless it already is, or the kubelet has {@code abandoned} the call. */
  ClaimRecord prepare(Claim ref, BooleanSupplier abandoned) throws Exception {
    return ledger.locked(ref.getUid(), () -> prepareLocked(ref, abandoned));
  }

  private ClaimRecord prepareLocked(Claim ref, BooleanSupplier abandoned) throws Exception {
    String uid = ref.getUid();
    // An unprepare that failed may have undone half of the work.
    boolean halfReleased = ledger.isReleaseRequested(uid);
    Optional<ClaimRecord> old = ledger.read(uid);
    Optional<ClaimRecord> usable =
        old.filter(r -> r.prepared() && !halfReleased && (!r.hasCdiFile() || files.exists(uid)));
    DraClaim claim;
    try {
      claim = source.fetch(ref.getNamespace(), ref.getName(), uid);
    } catch (ApiException unknown) {
      return usable.orElseThrow(() -> unknown);
    }
    if (usable.isPresent() && usable.get().hasAllocationOf(claim)) {
      return usable.get();
    }
    checkListed(claim);
    // The kubelet unprepares only after giving up on this call, and that may have overtaken us.
    if (abandoned.getAsBoolean() || Thread.currentThread().isInterrupted()) {
      throw abandonment();
    }
    if (old.isPresent() && !old.get().hasAllocationOf(claim)) {
      release(old.get().held());
    }
    ClaimRecord begun = ClaimRecord.begun(claim);
    takeOver(begun.held());
    ledger.write(begun);
    if (halfReleased) {
      ledger.withdrawRelease(uid);
    }
    return callPrepare(claim, begun.held());
  }

  static CancellationException abandonment() {
    return new CancellationException("the kubelet gave up before the prepare began");
  }

  private ClaimRecord callPrepare(DraClaim claim, HeldClaim held) throws Exception {
    Preparation preparation;
    boolean tooLate;
    try {
      preparation = Objects.requireNonNull(driver.prepare(claim), "prepare returned null");
    } finally {
      // A deadline's interrupt would fail the writes, and a slow prepare would never count.
      Thread.interrupted();
      tooLate = ledger.isReleaseRequested(held.uid());
      if (tooLate) {
        release(held);
      }
    }
    if (tooLate) {
      throw new CancellationException("it was unprepared meanwhile");
    }
    ClaimRecord record = files.write(claim, preparation);
    ledger.write(record);
    log.info("{} prepared {}", name, claim);
    return record;
  }

  private void checkListed(DraClaim claim) throws Exception {
    Set<String> listed = listedDevices.call();
    for (AllocatedDevice device : claim.devices()) {
      if (!listed.contains(device.name())) {
        throw new IllegalStateException(
            "its device " + Errors.quote(device.name()) + " is not one that the driver lists");
      }
    }
  }

  /**
   * Releases orphans that hold these devices now; later, that would undo the new claim's set-up.
   */
  private void takeOver(HeldClaim next) throws Exception {
    for (HeldClaim holder : ledger.holdersOf(next.devices())) {
      if (!holder.uid().equals(next.uid())) {
        try {
          // Asking first spares the lock of a live claim, whose own prepare may be wanting ours.
          Optional<ClaimRecord> record = ledger.read(holder.uid());
          if (record.isPresent() && whyOrphaned(record.get()).isPresent()) {
            releaseIfOrphaned(holder.uid());
          }
        } catch (Exception e) {
          throw new IllegalStateException(
              "its device is still held by " + holder.describe() + ": " + Errors.describe(e), e);
        }
      }
    }
  }

  /** Undoes whatever was done for the claim. It never needs the API server. */
  void unprepare(Claim ref, BooleanSupplier abandoned) throws Exception {
    String uid = ref.getUid();
    noteRelease(uid);
    ledger.locked(
        uid,
        () -> {
          if (abandoned.getAsBoolean() && !ledger.isReleaseRequested(uid)) {
            return false; // A later prepare has overtaken us.
          }
          Optional<ClaimRecord> record = ledger.read(uid);
          if (record.isPresent()) {
            release(record.get().held());
          } else if (files.exists(uid)) {
            release(new HeldClaim(ref.getNamespace(), ref.getName(), uid, List.of(), List.of()));
          } else {
            ledger.withdrawRelease(uid);
          }
          return true;
        });
  }

  /** Why the API server no longer backs a held claim, if it does not. */
  Optional<String> whyOrphaned(ClaimRecord record) throws InterruptedException {
    try {
      DraClaim claim = source.fetch(record.namespace(), record.name(), record.uid());
      return record.hasAllocationOf(claim)
          ? Optional.empty()
          : Optional.of("it was allocated other devices");
    } catch (GoneException e) {
      return Optional.of(Errors.describe(e));
    }
  }

  /** Asks the API server while holding the claim's lock, so that no prepare comes in between. */
  void releaseIfOrphaned(String uid) throws Exception {
    ledger.locked(
        uid,
        () -> {
          Optional<ClaimRecord> record = ledger.read(uid);
          Optional<String> reason = record.isEmpty() ? Optional.empty() : whyOrphaned(record.get());
          if (reason.isPresent()) {
            HeldClaim orphan = record.get().held();
            log.warn("{} is releasing orphaned {}: {}", name, orphan.describe(), reason.get());
            noteRelease(uid);
            release(orphan);
            metrics.count("dra_orphans_released", "driver", name);
          }
          return true;
        });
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

  private void release(HeldClaim claim) throws Exception {
    driver.unprepare(claim);
    Thread.interrupted();
    files.remove(claim.uid());
    ledger.delete(claim.uid());
    log.info("{} unprepared {}", name, claim.describe());
  }
}

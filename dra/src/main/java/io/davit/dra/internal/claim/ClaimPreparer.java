package io.davit.dra.internal.claim;

import static com.google.common.base.Preconditions.checkArgument;

import io.davit.core.internal.text.Errors;
import io.davit.dra.AllocatedDevice;
import io.davit.dra.internal.device.DeviceList;
import io.davit.dra.internal.device.DeviceSpec;
import io.davit.kube.internal.http.ApiException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CancellationException;
import java.util.function.BooleanSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Takes one claim at a time through bind and prepare. The record is written before the driver is
 * called, so a crash at any point forgets nothing. Every method blocks, and may run the driver's
 * code.
 */
public final class ClaimPreparer {
  private static final Logger log = LoggerFactory.getLogger(ClaimPreparer.class);

  private final ClaimDriver driver;
  private final ClaimLedger ledger;
  private final ClaimSource source;
  private final ClaimFiles files;
  private final ClaimReleaser releaser;
  private final Callable<DeviceList> listed;

  public ClaimPreparer(
      ClaimDriver driver,
      ClaimLedger ledger,
      ClaimSource source,
      ClaimFiles files,
      ClaimReleaser releaser,
      Callable<DeviceList> listed) {
    this.driver = driver;
    this.ledger = ledger;
    this.source = source;
    this.files = files;
    this.releaser = releaser;
    this.listed = listed;
  }

  /** Prepares the claim unless it already is, or the kubelet has {@code abandoned} the call. */
  ClaimRecord prepare(ClaimId id, BooleanSupplier abandoned) throws Exception {
    return ledger.locked(id.uid(), () -> prepareLocked(id, abandoned));
  }

  private ClaimRecord prepareLocked(ClaimId id, BooleanSupplier abandoned) throws Exception {
    // An unprepare that failed may have undone half of the work.
    boolean halfReleased = ledger.isReleaseRequested(id.uid());
    Optional<ClaimRecord> old = ledger.read(id.uid());
    Optional<ClaimRecord> usable =
        old.filter(record -> record.answer().prepared() && !halfReleased)
            .filter(record -> !record.answer().hasCdiFile() || files.exists(id.uid()));
    ClaimObject claim;
    try {
      claim = source.fetch(id);
    } catch (ApiException unknown) {
      return usable.orElseThrow(() -> unknown);
    }
    if (usable.isPresent() && usable.get().hasAllocationOf(claim)) {
      releaser.notePods(usable.get(), claim);
      return usable.get();
    }
    DeviceList list = listed.call();
    // The kubelet unprepares only after giving up on this call, and that may have overtaken us.
    if (abandoned.getAsBoolean() || Thread.currentThread().isInterrupted()) {
      throw abandonment();
    }
    ClaimRecord begun = begin(claim, old, list, halfReleased);
    ClaimSetup setup = callPrepare(claim, begun);
    ClaimRecord record = begun.withAnswer(files.write(claim, setup, list));
    if (!setup.reports().isEmpty()) {
      source.editStatus(claim, status -> setup.reports().forEach(status::report));
    }
    ledger.write(record);
    log.info("{} prepared {}", driver.name(), id);
    return record;
  }

  static CancellationException abandonment() {
    return new CancellationException("the kubelet gave up before the prepare began");
  }

  private ClaimSetup callPrepare(ClaimObject claim, ClaimRecord begun) throws Exception {
    ClaimSetup setup;
    boolean tooLate;
    try {
      setup = driver.prepare(claim);
    } finally {
      // A deadline's interrupt would fail the writes, and a slow prepare would never count.
      Thread.interrupted();
      tooLate = ledger.isReleaseRequested(claim.id().uid());
      if (tooLate) {
        releaser.release(begun);
      }
    }
    if (tooLate) {
      throw new CancellationException("it was unprepared meanwhile");
    }
    return setup;
  }

  /** Records that the claim holds its devices, once those who held them have let go. */
  private ClaimRecord begin(
      ClaimObject claim, Optional<ClaimRecord> old, DeviceList list, boolean halfReleased)
      throws Exception {
    List<ClaimRecord.Entry> entries = new ArrayList<>();
    for (AllocatedDevice device : claim.devices()) {
      Optional<DeviceSpec> spec = list.find(Allocations.key(device));
      if (spec.isEmpty()) {
        throw new IllegalStateException(
            "its device "
                + Errors.quote(Allocations.key(device))
                + " is not one that the driver lists");
      }
      entries.add(new ClaimRecord.Entry(device, spec.get().counters()));
    }
    ClaimRecord begun =
        new ClaimRecord(
            claim.id(), entries, claim.pods(), claim.isJoinable(), ClaimRecord.Answer.NONE);
    if (old.isPresent() && old.get().hasAllocationOf(claim)) {
      begun = begun.withPods(releaser.podsOf(old.get(), claim));
    } else if (old.isPresent()) {
      releaser.release(old.get());
    }
    Optional<Conflict> conflict = ledger.admit(begun, list);
    while (conflict.isPresent()) {
      releaser.takeOver(conflict.get());
      conflict = ledger.admit(begun, list);
    }
    if (halfReleased) {
      ledger.withdrawRelease(claim.id().uid());
    }
    return begun;
  }

  /** Has the driver ready the claim's devices, if the scheduler still waits, and tells it. */
  void bind(ClaimId id) throws Exception {
    ledger.locked(
        id.uid(),
        () -> {
          ClaimObject claim = source.fetch(id);
          if (claim.awaitsBinding()) {
            boolean halfReleased = ledger.isReleaseRequested(id.uid());
            ClaimRecord begun = begin(claim, ledger.read(id.uid()), listed.call(), halfReleased);
            Optional<String> failure = callBind(claim);
            source.editStatus(
                claim,
                status -> {
                  // The scheduler may have given up, and chosen other devices.
                  if (begun.hasAllocationOf(status.claim())) {
                    status.bound(failure);
                  }
                });
          }
          return true;
        });
  }

  private Optional<String> callBind(ClaimObject claim) throws InterruptedException {
    try {
      driver.bind(claim);
      log.info("{} bound {}", driver.name(), claim.id());
      return Optional.empty();
    } catch (InterruptedException stopping) {
      throw stopping;
    } catch (Exception | LinkageError e) {
      log.warn("{} cannot bind {}: {}", driver.name(), claim.id(), Errors.describe(e));
      return Optional.of(Errors.describe(e));
    }
  }

  /** Replaces what is reported about a device of a held claim. */
  public void report(String uid, AllocatedDevice device, DeviceReport report)
      throws IOException, InterruptedException {
    ledger.locked(
        uid,
        () -> {
          Optional<ClaimRecord> record = ledger.read(uid);
          checkArgument(record.isPresent(), "%s holds no claim with UID %s", driver.name(), uid);
          try {
            source.editStatus(
                source.fetch(record.get().id()), status -> status.report(device, report));
          } catch (ApiException e) {
            throw new IOException(e.getMessage(), e);
          }
          files.metadata().update(uid, device, report);
          return true;
        });
  }
}

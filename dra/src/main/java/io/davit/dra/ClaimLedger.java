package io.davit.dra;

import com.google.common.primitives.Longs;
import io.davit.core.CheckpointStore;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.text.Errors;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import tools.jackson.core.JacksonException;

/**
 * A driver's claims on disk, one checkpoint each, shared with its other instances. Every method
 * blocks.
 */
final class ClaimLedger {
  private static final Logger log = LoggerFactory.getLogger(ClaimLedger.class);

  private final ComponentRuntime runtime;
  private final String records;
  private final String releases;
  private final String locks;
  // Saves reading every record at each prepare. What other instances write comes by catchUp().
  private final Map<String, HeldClaim> known = new ConcurrentHashMap<>();
  private final Path mark;
  private final byte[] signature = Longs.toByteArray(ThreadLocalRandom.current().nextLong());
  private boolean caughtUp;

  ClaimLedger(ComponentRuntime runtime, String driver) {
    this.runtime = runtime;
    records = "dra/" + driver + "/claim/";
    releases = "dra/" + driver + "/release/";
    locks = "dra/" + driver + "/lock/";
    mark = runtime.stateDir().resolve(".davit-dra-" + driver + ".mark");
  }

  /**
   * Keeps other threads and instances from working on the claim. They may still read its record.
   */
  <T> T locked(String uid, CheckpointStore.Action<T, Exception> action) throws Exception {
    return runtime.checkpoints().locked(locks + uid, action);
  }

  Optional<ClaimRecord> read(String uid) throws IOException {
    // Under the record's lock, lest what was read replace what a later write has made known.
    return runtime.checkpoints().locked(records + uid, () -> readLocked(uid));
  }

  private Optional<ClaimRecord> readLocked(String uid) throws IOException {
    Optional<ClaimRecord> record =
        runtime
            .checkpoints()
            .read(records + uid, ClaimRecord.VERSION)
            .map(saved -> ClaimRecord.decode(saved.payload(), saved.sameBoot()));
    record.ifPresentOrElse(found -> known.put(uid, found.held()), () -> known.remove(uid));
    return record;
  }

  void write(ClaimRecord record) throws IOException {
    runtime.checkpoints().write(records + record.uid(), ClaimRecord.VERSION, record.encode());
    known.put(record.uid(), record.held());
    catchUp();
  }

  /** Forgets the claim, and any request to release it. */
  void delete(String uid) throws IOException {
    runtime.checkpoints().delete(records + uid);
    known.remove(uid);
    withdrawRelease(uid);
  }

  /** Every record that can be read. One that cannot fails only the calls for its own claim. */
  List<ClaimRecord> readAll() throws IOException {
    List<ClaimRecord> all = new ArrayList<>();
    for (String name : runtime.checkpoints().names(records)) {
      try {
        read(name.substring(records.length())).ifPresent(all::add);
      } catch (IOException | JacksonException e) {
        log.warn("skipping the checkpoint {}: {}", name, Errors.describe(e));
      }
    }
    return all;
  }

  /** The claims that hold any of these devices for use, whichever instance prepared them. */
  synchronized List<HeldClaim> holdersOf(List<String> devices) throws IOException {
    catchUp();
    return known.values().stream()
        .filter(claim -> !Collections.disjoint(claim.devices(), devices))
        .toList();
  }

  /**
   * Signs the mark and, if another instance has signed it since we did, reads every record. So an
   * instance that signs after it has written a record makes the others read that record.
   */
  private synchronized void catchUp() throws IOException {
    if (caughtUp && Files.exists(mark) && Arrays.equals(Files.readAllBytes(mark), signature)) {
      return;
    }
    caughtUp = false;
    Files.write(mark, signature);
    known.clear();
    readAll();
    caughtUp = true;
  }

  /** Needs no lock: this is how a prepare that holds it learns that it has come too late. */
  void requestRelease(String uid) throws IOException {
    runtime.checkpoints().write(releases + uid, ClaimRecord.VERSION, new byte[0]);
  }

  boolean isReleaseRequested(String uid) throws IOException {
    return runtime.checkpoints().read(releases + uid, ClaimRecord.VERSION).isPresent();
  }

  void withdrawRelease(String uid) throws IOException {
    runtime.checkpoints().delete(releases + uid);
  }
}

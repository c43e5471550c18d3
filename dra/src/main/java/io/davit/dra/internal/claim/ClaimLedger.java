package io.davit.dra.internal.claim;

import com.google.common.primitives.Longs;
import io.davit.core.CheckpointStore;
import io.davit.core.internal.text.Errors;
import io.davit.dra.internal.device.DeviceList;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A driver's claims on disk, one checkpoint each, shared with its other instances. Every method
 * blocks.
 */
public final class ClaimLedger {
  /** Opens the store, which may fail until its directory can be written. */
  public interface Store {
    CheckpointStore open() throws IOException;
  }

  private static final Logger log = LoggerFactory.getLogger(ClaimLedger.class);

  private final Store store;
  private final String records;
  private final String releases;
  private final String locks;
  private final String admission;
  // Saves reading every record at each prepare. What other instances write comes by catchUp().
  private final Map<String, ClaimRecord> known = new ConcurrentHashMap<>();
  private final Path mark;
  private final byte[] signature = Longs.toByteArray(ThreadLocalRandom.current().nextLong());
  private boolean caughtUp;

  public ClaimLedger(Store store, Path stateDir, String driver) {
    this.store = store;
    records = "dra/" + driver + "/claim/";
    releases = "dra/" + driver + "/release/";
    locks = "dra/" + driver + "/lock/";
    admission = "dra/" + driver + "/admission";
    mark = stateDir.resolve(".davit-dra-" + driver + ".mark");
  }

  /**
   * Keeps other threads and instances from working on the claim. They may still read its record.
   */
  <T, E extends Exception> T locked(String uid, CheckpointStore.Action<T, E> action)
      throws IOException, E {
    return store.open().locked(locks + uid, action);
  }

  Optional<ClaimRecord> read(String uid) throws IOException {
    // Under the record's lock, lest what was read replace what a later write has made known.
    return store.open().locked(records + uid, () -> readLocked(uid));
  }

  private Optional<ClaimRecord> readLocked(String uid) throws IOException {
    Optional<ClaimRecord> record =
        store
            .open()
            .read(records + uid, ClaimRecord.VERSION)
            .map(saved -> ClaimRecord.decode(saved.payload(), saved.sameBoot()));
    record.ifPresentOrElse(found -> known.put(uid, found), () -> known.remove(uid));
    return record;
  }

  void write(ClaimRecord record) throws IOException {
    store.open().write(records + record.id().uid(), ClaimRecord.VERSION, record.encode());
    known.put(record.id().uid(), record);
    catchUp();
  }

  /** Forgets the claim, and any request to release it. */
  void delete(String uid) throws IOException {
    store.open().delete(records + uid);
    known.remove(uid);
    withdrawRelease(uid);
  }

  /** Every record that can be read. One that cannot fails only the calls for its own claim. */
  public List<ClaimRecord> readAll() throws IOException {
    List<ClaimRecord> all = new ArrayList<>();
    for (String name : store.open().names(records)) {
      try {
        read(name.substring(records.length())).ifPresent(all::add);
      } catch (IOException | RuntimeException e) {
        log.warn("skipping the checkpoint {}: {}", name, Errors.describe(e));
      }
    }
    return all;
  }

  /** Writes the record, unless claims of any instance hold what it needs. */
  Optional<Conflict> admit(ClaimRecord next, DeviceList list) throws IOException {
    return store
        .open()
        .locked(
            admission,
            () -> {
              Optional<Conflict> conflict = Conflict.find(next, othersThan(next), list);
              if (conflict.isEmpty()) {
                write(next);
              }
              return conflict;
            });
  }

  private synchronized List<ClaimRecord> othersThan(ClaimRecord next) throws IOException {
    catchUp();
    return known.values().stream()
        .filter(record -> !record.id().uid().equals(next.id().uid()))
        .toList();
  }

  /** Whether more pods may come to use some claim. Does not block, and may be out of date. */
  boolean hasJoinable() {
    return known.values().stream().anyMatch(ClaimRecord::joinable);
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
    store.open().write(releases + uid, ClaimRecord.VERSION, new byte[0]);
  }

  boolean isReleaseRequested(String uid) throws IOException {
    return store.open().read(releases + uid, ClaimRecord.VERSION).isPresent();
  }

  void withdrawRelease(String uid) throws IOException {
    store.open().delete(releases + uid);
  }
}

package io.davit.spd;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.CheckpointStore;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.text.Errors;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One checkpoint for each profile, holding its JSON. One worker at a time writes them behind the
 * cache, so a slow or full disk never holds a profile back.
 */
final class ProfileCheckpoints {
  private static final Logger log = LoggerFactory.getLogger(ProfileCheckpoints.class);
  private static final String PREFIX = "spd/";
  private static final int VERSION = 1;

  private final ComponentRuntime runtime;
  private final CheckpointStore store;
  private final FailureState outage = new FailureState(log, "checkpointing profiles");

  /** What the disk does not reflect yet; empty for a delete. */
  private final Map<ProfileKey, Optional<ServiceProfileDescriptor>> unsaved =
      new ConcurrentHashMap<>();

  private final AtomicBoolean passQueued = new AtomicBoolean();

  // Changed only on the loop.
  private CompletableFuture<Boolean> writing = CompletableFuture.completedFuture(true);

  ProfileCheckpoints(ComponentRuntime runtime, CheckpointStore store) {
    this.runtime = runtime;
    this.store = store;
  }

  /** Blocks. One checkpoint that cannot be read costs only its own profile. */
  List<ServiceProfileDescriptor> load() throws IOException {
    List<ServiceProfileDescriptor> profiles = new ArrayList<>();
    for (String name : store.names(PREFIX)) {
      try {
        store
            .read(name, VERSION)
            .map(saved -> ServiceProfileDescriptor.fromJson(new String(saved.payload(), UTF_8)))
            .ifPresent(profiles::add);
      } catch (IOException | IllegalArgumentException e) {
        runtime.metrics().count("spd_manager_checkpoint_read_failed");
        log.warn("not restoring {}: {}", name, Errors.describe(e));
      }
    }
    return profiles;
  }

  void save(ProfileKey key, Optional<ServiceProfileDescriptor> profile) {
    unsaved.put(key, profile);
    flush();
  }

  /** Writes what is unsaved, failed writes included. The future never fails. */
  @CanIgnoreReturnValue
  CompletableFuture<Boolean> flush() {
    if (!unsaved.isEmpty() && passQueued.compareAndSet(false, true)) {
      writing = writing.thenCompose(earlier -> runtime.loop().blocking(this::writeAll));
    }
    return writing;
  }

  private boolean writeAll() {
    passQueued.set(false);
    boolean saved = true;
    for (var change : new HashMap<>(unsaved).entrySet()) {
      String name = PREFIX + change.getKey();
      try {
        if (change.getValue().isPresent()) {
          store.write(name, VERSION, change.getValue().get().jsonBytes());
        } else {
          store.delete(name);
        }
        unsaved.remove(change.getKey(), change.getValue());
      } catch (IOException | RuntimeException e) {
        saved = false;
        runtime.metrics().count("spd_manager_checkpoint_write_failed");
        outage.fail("cannot save profile " + change.getKey() + ": " + Errors.describe(e));
      }
    }
    if (saved) {
      outage.end();
    }
    return saved;
  }

  /** Which of these have no checkpoint. One that cannot be read is not missing. Blocks. */
  List<ProfileKey> missing(List<ProfileKey> keys) {
    List<ProfileKey> missing = new ArrayList<>();
    for (ProfileKey key : keys) {
      try {
        if (store.read(PREFIX + key, VERSION).isEmpty()) {
          missing.add(key);
        }
      } catch (IOException e) {
        log.debug("cannot read the checkpoint of profile {}", key, e);
      }
    }
    return missing;
  }

  Optional<String> problem() {
    return outage.problem();
  }
}

package io.davit.spd.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.davit.core.CheckpointStore;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.files.WriteBehindCheckpoints;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import io.davit.spd.ServiceProfileDescriptor;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One checkpoint for each profile, holding its JSON, and written behind the cache. */
public final class ProfileCheckpoints {
  private static final Logger log = LoggerFactory.getLogger(ProfileCheckpoints.class);
  private static final String PREFIX = "spd/";
  private static final int VERSION = 1;

  private final Metrics metrics;
  private final CheckpointStore store;
  private final WriteBehindCheckpoints behind;

  public ProfileCheckpoints(EventLoop loop, Metrics metrics, CheckpointStore store) {
    this.metrics = metrics;
    this.store = store;
    behind =
        new WriteBehindCheckpoints(
            loop,
            store,
            VERSION,
            "checkpointing profiles",
            () -> metrics.count("spd_manager_checkpoint_write_failed"));
  }

  /** Blocks. One checkpoint that cannot be read costs only its own profile. */
  public List<ServiceProfileDescriptor> load() throws IOException {
    List<ServiceProfileDescriptor> profiles = new ArrayList<>();
    for (String name : store.names(PREFIX)) {
      try {
        store
            .read(name, VERSION)
            .map(saved -> ServiceProfileDescriptor.fromJson(new String(saved.payload(), UTF_8)))
            .ifPresent(profiles::add);
      } catch (IOException | IllegalArgumentException e) {
        metrics.count("spd_manager_checkpoint_read_failed");
        log.warn("not restoring {}: {}", name, Errors.describe(e));
      }
    }
    return profiles;
  }

  void save(ProfileKey key, Optional<ServiceProfileDescriptor> profile) {
    profile.ifPresentOrElse(
        each -> behind.save(PREFIX + key, () -> each.toJson().getBytes(UTF_8)),
        () -> behind.delete(PREFIX + key));
  }

  /** Saves what is left. On the loop. */
  CompletableFuture<?> close() {
    return behind.close();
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
    return behind.problem();
  }
}

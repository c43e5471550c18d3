package io.davit.reporter;

import io.davit.core.Checkpoint;
import io.davit.core.CheckpointStore;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.text.Errors;
import io.davit.proto.reporter.GetReportContentResponse;
import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The manager's files. Each plugin's report has its own, written in the background when it changes.
 * A failure is counted and shown, and stops nothing: plugins can always report again.
 */
final class ReportCheckpoints {
  private static final Logger log = LoggerFactory.getLogger(ReportCheckpoints.class);
  private static final String REPORT = "report/";
  private static final int VERSION = 1;
  private static final Duration INTERVAL = Duration.ofSeconds(5);
  private static final int BURST = 5;
  private static final Duration LOCK_TIMEOUT = Duration.ofSeconds(1);

  interface Decoder<T> {
    T decode(byte[] payload) throws IOException;
  }

  private final ComponentRuntime runtime;
  private final CheckpointStore store;
  private final FailureState outage = new FailureState(log, "saving reports");
  private final Set<String> unreadable = ConcurrentHashMap.newKeySet();
  private final Set<String> failing = ConcurrentHashMap.newKeySet();
  // An empty value stands for a deletion.
  private final Map<String, Optional<GetReportContentResponse>> unsaved = new ConcurrentHashMap<>();
  private final PacedTask saving;

  ReportCheckpoints(ComponentRuntime runtime) throws IOException {
    this.runtime = runtime;
    store =
        CheckpointStore.open(
            runtime.stateDir(),
            damaged -> {
              runtime.metrics().count("checkpoint_damaged");
              runtime.metrics().count("reporter_plugin_checkpoint_read_failed");
            });
    saving =
        new PacedTask(
            runtime,
            INTERVAL,
            BURST,
            () -> !unsaved.isEmpty(),
            () -> runtime.loop().blocking(this::flush));
  }

  /** Blocks, and returns the saved reports by plugin. */
  Map<String, GetReportContentResponse> readReports() throws IOException {
    Map<String, GetReportContentResponse> reports = new TreeMap<>();
    for (String name : store.names(REPORT)) {
      read(name, GetReportContentResponse::parseFrom)
          .ifPresent(report -> reports.put(name.substring(REPORT.length()), report));
    }
    return reports;
  }

  /** Saves a plugin's report soon or, given none, deletes it. On the loop. */
  void changed(String plugin, Optional<GetReportContentResponse> report) {
    save(REPORT + plugin, report);
  }

  /** As {@link #changed}, by the checkpoint's name. */
  void save(String name, Optional<GetReportContentResponse> report) {
    unsaved.put(name, report);
    saving.wake();
  }

  /** Stops saving in the background, and saves what is left. On the loop. */
  CompletableFuture<?> close() {
    var unused = saving.close();
    return runtime.loop().blocking(this::flush);
  }

  private synchronized boolean flush() {
    new HashMap<>(unsaved)
        .forEach(
            (name, report) -> {
              byte[] payload = report.map(GetReportContentResponse::toByteArray).orElse(null);
              if (write(name, payload)) {
                unsaved.remove(name, report);
              }
            });
    return true;
  }

  <T> Optional<T> read(String name, Decoder<T> decoder) {
    try {
      Optional<Checkpoint> saved = store.read(name, VERSION);
      Optional<T> decoded =
          saved.isEmpty() ? Optional.empty() : Optional.of(decoder.decode(saved.get().payload()));
      unreadable.remove(name);
      return decoded;
    } catch (IOException e) {
      if (unreadable.add(name)) {
        runtime.metrics().count("reporter_plugin_checkpoint_read_failed");
        log.warn("going on without the checkpoint {}: {}", name, Errors.describe(e));
      }
      return Optional.empty();
    }
  }

  /** Blocks to write a checkpoint or, given null, to delete it, and says whether that worked. */
  boolean write(String name, byte @Nullable [] payload) {
    try {
      if (payload == null) {
        var unused = store.delete(name);
      } else {
        store.write(name, VERSION, payload);
      }
    } catch (IOException e) {
      writeFailed(name, e);
      return false;
    }
    if (failing.remove(name) && failing.isEmpty()) {
      outage.end();
    }
    return true;
  }

  void writeFailed(String name, IOException cause) {
    runtime.metrics().count("reporter_plugin_checkpoint_write_failed");
    failing.add(name);
    outage.fail(
        Errors.describe(cause)
            + "; it will be tried again, and reports are still published, except that new labels and annotations wait, as do new finalizers, owners and taints");
  }

  /**
   * Runs an action under the lock of a name. If that cannot be had soon, as when its holder is
   * frozen, the action runs without it and is told why.
   */
  void locked(String name, Consumer<Optional<IOException>> action) {
    try {
      store
          .withLockTimeout(LOCK_TIMEOUT)
          .locked(
              name,
              () -> {
                action.accept(Optional.empty());
                return true;
              });
    } catch (IOException e) {
      action.accept(Optional.of(e));
    }
  }

  Optional<String> problem() {
    return outage.problem();
  }
}

package io.davit.reporter.internal.cnr;

import io.davit.core.Checkpoint;
import io.davit.core.CheckpointStore;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.files.WriteBehindCheckpoints;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import io.davit.proto.reporter.GetReportContentResponse;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The manager's files. Each plugin's report has its own, written in the background when it changes.
 * A failure is counted and shown, and stops nothing: plugins can always report again.
 */
public final class ReportCheckpoints {
  private static final Logger log = LoggerFactory.getLogger(ReportCheckpoints.class);
  private static final String REPORT = "report/";
  private static final int VERSION = 1;
  private static final Duration INTERVAL = Duration.ofSeconds(5);
  private static final int BURST = 5;
  private static final Duration LOCK_TIMEOUT = Duration.ofSeconds(1);
  private static final String READ_FAILED = "reporter_plugin_checkpoint_read_failed";
  private static final String WRITE_FAILED = "reporter_plugin_checkpoint_write_failed";

  interface Decoder<T> {
    T decode(byte[] payload) throws IOException;
  }

  private final Metrics metrics;
  private final CheckpointStore store;
  private final WriteBehindCheckpoints behind;
  private final FailureState recording = new FailureState(log, "recording the agent's fields");
  private final Set<String> unreadable = ConcurrentHashMap.newKeySet();

  public ReportCheckpoints(EventLoop loop, Metrics metrics, Path stateDir) throws IOException {
    this.metrics = metrics;
    store =
        CheckpointStore.open(
            stateDir,
            damaged -> {
              metrics.count("checkpoint_damaged");
              metrics.count(READ_FAILED);
            });
    behind =
        new WriteBehindCheckpoints(
                loop, store, VERSION, "saving reports", () -> metrics.count(WRITE_FAILED))
            .paced(INTERVAL, BURST);
  }

  /** Blocks, and returns the saved reports by plugin. */
  public Map<String, GetReportContentResponse> readReports() throws IOException {
    Map<String, GetReportContentResponse> reports = new TreeMap<>();
    for (String name : store.names(REPORT)) {
      read(name, GetReportContentResponse::parseFrom)
          .ifPresent(report -> reports.put(name.substring(REPORT.length()), report));
    }
    return reports;
  }

  /** Saves a plugin's report soon or, given none, deletes it. */
  public void changed(String plugin, Optional<GetReportContentResponse> report) {
    report.ifPresentOrElse(
        each -> save(REPORT + plugin, each), () -> behind.delete(REPORT + plugin));
  }

  /** Saves a report soon, by the checkpoint's name. */
  void save(String name, GetReportContentResponse report) {
    behind.save(name, report::toByteArray);
  }

  /** Stops saving in the background, and saves what is left. On the loop. */
  public CompletableFuture<?> close() {
    return behind.close();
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
        metrics.count(READ_FAILED);
        log.warn("going on without the checkpoint {}: {}", name, Errors.describe(e));
      }
      return Optional.empty();
    }
  }

  /** Blocks to write the record of {@link Ownership}, and says whether that worked. */
  boolean record(String name, byte[] payload) {
    try {
      store.write(name, VERSION, payload);
      recording.end();
      return true;
    } catch (IOException e) {
      recordFailed(e);
      return false;
    }
  }

  void recordFailed(IOException cause) {
    metrics.count(WRITE_FAILED);
    recording.fail(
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

  public List<String> problems() {
    return Stream.of(recording.problem(), behind.problem()).flatMap(Optional::stream).toList();
  }
}

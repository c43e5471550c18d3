package io.davit.core.internal.files;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.CheckpointStore;
import io.davit.core.internal.concurrent.CoalescingTask;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Retry;
import io.davit.core.internal.text.Errors;
import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Checkpoints that one worker at a time writes behind their owner, so that a slow or full disk
 * holds nothing back. The newest value of a name wins, and a failed write is tried again.
 */
public final class WriteBehindCheckpoints {
  private static final Logger log = LoggerFactory.getLogger(WriteBehindCheckpoints.class);

  private final EventLoop loop;
  private final CheckpointStore store;
  private final int version;
  private final Runnable onFailure;
  private final Retry retry;
  private final CoalescingTask writing;
  // An empty value stands for a deletion.
  private final Map<String, Optional<Supplier<byte[]>>> unsaved = new ConcurrentHashMap<>();

  /**
   * Creates it with nothing to write.
   *
   * @param subject completes "... works again", as "saving reports" does
   * @param onFailure counts a failed write, on the worker
   */
  public WriteBehindCheckpoints(
      EventLoop loop, CheckpointStore store, int version, String subject, Runnable onFailure) {
    this.loop = loop;
    this.store = store;
    this.version = version;
    this.onFailure = onFailure;
    retry = new Retry(loop, log, subject, Duration.ofSeconds(1), Duration.ofSeconds(5));
    writing = CoalescingTask.blocking(loop, this::writeAll, this::wrote);
  }

  /** Spares the disk, as {@link CoalescingTask#paced} says. */
  @CanIgnoreReturnValue
  public WriteBehindCheckpoints paced(Duration interval, int burst) {
    writing.paced(interval, burst);
    return this;
  }

  /** Writes soon. The payload is encoded on the worker, from immutable data. Any thread. */
  public void save(String name, Supplier<byte[]> payload) {
    unsaved.put(name, Optional.of(payload));
    writing.request();
  }

  /** Deletes soon. Any thread. */
  public void delete(String name) {
    unsaved.put(name, Optional.empty());
    writing.request();
  }

  /** Writes what is unsaved now, whatever the pace, and says whether all of it is on disk. */
  public CompletableFuture<Boolean> flush() {
    return loop.blocking(() -> writeAll().isEmpty());
  }

  /** Stops writing in the background, and flushes. On the loop. */
  public CompletableFuture<Boolean> close() {
    writing.close();
    retry.cancel();
    return flush();
  }

  /** Why something is still unsaved. Any thread. */
  public Optional<String> problem() {
    return retry.problem();
  }

  /** Returns a problem, if there was one. One name that fails does not stop the others. */
  private synchronized Optional<String> writeAll() {
    String problem = null;
    for (var change : new HashMap<>(unsaved).entrySet()) {
      try {
        if (change.getValue().isPresent()) {
          store.write(change.getKey(), version, change.getValue().get().get());
        } else {
          store.delete(change.getKey());
        }
        unsaved.remove(change.getKey(), change.getValue());
      } catch (IOException | RuntimeException e) {
        onFailure.run();
        problem = "cannot save " + Errors.quote(change.getKey()) + ": " + Errors.describe(e);
      }
    }
    return Optional.ofNullable(problem);
  }

  private void wrote(Optional<String> problem, @Nullable Throwable error) {
    if (error != null) {
      retry.failed("cannot save checkpoints", error, writing::request);
    } else if (problem.isPresent()) {
      retry.failed(problem.get(), writing::request);
    } else {
      retry.succeeded();
    }
  }
}

package io.davit.resource.internal.admission;

import com.google.common.util.concurrent.MoreExecutors;
import io.davit.core.Checkpoint;
import io.davit.core.CheckpointStore;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.files.InstanceLock;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps one checkpoint per pod, so that a write costs the same however full the node is. One
 * manager at a time owns them, or the rollback of one could free what the other has just applied.
 */
public final class PodCheckpoints {
  private static final Logger log = LoggerFactory.getLogger(PodCheckpoints.class);
  private static final String PREFIX = "resource-manager/";

  /** A pod's checkpoint. */
  public record Saved(PodState state, boolean sameBoot) {}

  private final EventLoop loop;
  private final Metrics metrics;
  private final CheckpointStore store;
  private final InstanceLock lock;
  private final Executor oneByOne;

  public PodCheckpoints(EventLoop loop, Metrics metrics, CheckpointStore store, Path stateDir) {
    this.loop = loop;
    this.metrics = metrics;
    this.store = store;
    oneByOne = MoreExecutors.newSequentialExecutor(loop.workers());
    lock = InstanceLock.first(stateDir.resolve(".davit-resource-manager.lock"));
  }

  public InstanceLock lock() {
    return lock;
  }

  /** The saved pods by UID, for the holder of the lock. Blocks. */
  public Map<String, Saved> load() throws IOException {
    Map<String, Saved> pods = new HashMap<>();
    for (String name : store.names(PREFIX)) {
      Optional<Checkpoint> saved = store.read(name, PodState.VERSION);
      if (saved.isEmpty()) {
        continue;
      }
      try {
        PodState state = PodState.decode(saved.get().payload());
        pods.put(name.substring(PREFIX.length()), new Saved(state, saved.get().sameBoot()));
      } catch (IOException e) {
        log.error("ignoring checkpoint {}: {}", Errors.quote(name), Errors.describe(e));
        metrics.count("checkpoint_damaged");
      }
    }
    return pods;
  }

  /** Writes the pod's next state and, only if that works, makes it the current one. */
  CompletableFuture<Boolean> commit(TrackedPod pod, PodState next) {
    return commit(pod, next, loop.workers());
  }

  /**
   * As {@link #commit}, for what can come to every pod at once. It leaves the disk to admissions.
   */
  CompletableFuture<Boolean> commitInTurn(TrackedPod pod, PodState next) {
    return commit(pod, next, oneByOne);
  }

  private CompletableFuture<Boolean> commit(TrackedPod pod, PodState next, Executor writer) {
    if (next.equals(pod.state)) {
      return CompletableFuture.completedFuture(true);
    }
    return CompletableFuture.supplyAsync(() -> write(PREFIX + pod.uid, next), writer)
        .thenApplyAsync(
            written -> {
              pod.state = next;
              pod.absorbed.clear();
              return true;
            },
            loop);
  }

  private boolean write(String name, PodState state) {
    if (!lock.isHeld()) {
      throw new IllegalStateException("the manager has stopped");
    }
    try {
      if (state.equals(PodState.EMPTY)) {
        return store.delete(name);
      }
      store.write(name, PodState.VERSION, state.encode());
      return true;
    } catch (IOException e) {
      metrics.count("qrm_checkpoint_write_failed");
      throw new CompletionException(e);
    }
  }
}

package io.davit.resource.internal.admission;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import io.davit.core.Checkpoint;
import io.davit.core.CheckpointStore;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.text.Errors;
import java.io.IOException;
import java.nio.channels.AsynchronousFileChannel;
import java.nio.channels.OverlappingFileLockException;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps one checkpoint per pod, so that a write costs the same however full the node is. One
 * manager at a time owns them, or the rollback of one could free what the other has just applied.
 */
public final class PodCheckpoints implements AutoCloseable {
  private static final Logger log = LoggerFactory.getLogger(PodCheckpoints.class);
  private static final String PREFIX = "resource-manager/";

  private final ComponentRuntime runtime;
  private final CheckpointStore store;
  // Unlike a FileChannel, this is not closed, with its lock, when a thread is interrupted.
  private final AsynchronousFileChannel lockFile;
  private boolean owned;

  public PodCheckpoints(ComponentRuntime runtime) throws IOException {
    this.runtime = runtime;
    this.store = runtime.checkpoints();
    this.lockFile =
        AsynchronousFileChannel.open(
            runtime.stateDir().resolve(".davit-resource-manager.lock"), CREATE, WRITE);
  }

  /** The saved pods by UID, or nothing while another manager owns them. Blocks. */
  public synchronized Optional<Map<String, PodState>> takeOver() throws IOException {
    try {
      owned = owned || lockFile.tryLock() != null;
    } catch (OverlappingFileLockException heldInThisProcess) {
      return Optional.empty();
    }
    return owned ? Optional.of(load()) : Optional.empty();
  }

  private Map<String, PodState> load() throws IOException {
    Map<String, PodState> pods = new HashMap<>();
    for (String name : store.names(PREFIX)) {
      Optional<Checkpoint> saved = store.read(name, PodState.VERSION);
      if (saved.isEmpty()) {
        continue;
      }
      try {
        PodState state = PodState.decode(saved.get().payload());
        // A reboot undoes whatever plugins set up, so they are asked to release and allocate anew.
        pods.put(
            name.substring(PREFIX.length()),
            saved.get().sameBoot() ? state : PodState.EMPTY.withHolders(state.holders()));
      } catch (IOException e) {
        log.error("ignoring checkpoint {}: {}", Errors.quote(name), Errors.describe(e));
        runtime.metrics().count("checkpoint_damaged");
      }
    }
    return pods;
  }

  /** Writes the pod's next state and, only if that works, makes it the current one. */
  CompletableFuture<Boolean> commit(TrackedPod pod, PodState next) {
    if (next.equals(pod.state)) {
      return CompletableFuture.completedFuture(true);
    }
    return runtime
        .loop()
        .blocking(() -> write(PREFIX + pod.uid, next))
        .thenApplyAsync(
            written -> {
              pod.state = next;
              pod.absorbed.clear();
              pod.unapplied = true;
              return true;
            },
            runtime.loop());
  }

  private boolean write(String name, PodState state) throws IOException {
    if (!lockFile.isOpen()) {
      throw new IOException("the manager has stopped");
    }
    try {
      if (state.equals(PodState.EMPTY)) {
        return store.delete(name);
      }
      store.write(name, PodState.VERSION, state.encode());
      return true;
    } catch (IOException e) {
      runtime.metrics().count("qrm_checkpoint_write_failed");
      throw e;
    }
  }

  /** Lets the next manager take over. */
  @Override
  public void close() {
    try {
      lockFile.close();
    } catch (IOException e) {
      log.warn("cannot close the lock file in {}", runtime.stateDir(), e);
    }
  }
}

package io.davit.resource.internal;

import io.davit.core.ComponentHealth;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Retry;
import io.davit.core.internal.text.Errors;
import io.davit.resource.internal.admission.PodCheckpoints;
import io.davit.resource.internal.admission.PodCheckpoints.Saved;
import io.davit.resource.internal.admission.TrackedPod;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.function.Consumer;

/** Hands a manager the checkpoints once no other manager uses them. */
final class Takeover {
  private final EventLoop loop;
  private final PodCheckpoints checkpoints;
  private final Path stateDir;
  private final Consumer<Map<String, Saved>> act;
  private final Retry loading;
  private volatile ComponentHealth health = ComponentHealth.OK;

  /** {@code act} runs on the loop, at most once. */
  Takeover(
      EventLoop loop, PodCheckpoints checkpoints, Path stateDir, Consumer<Map<String, Saved>> act) {
    this.loop = loop;
    this.checkpoints = checkpoints;
    this.stateDir = stateDir;
    this.act = act;
    loading =
        new Retry(
            loop, TrackedPod.LOG, "taking over", Duration.ofMillis(500), Duration.ofSeconds(30));
  }

  /** Blocks on the disk. */
  void begin() throws IOException {
    if (checkpoints.lock().tryAcquire()) {
      Map<String, Saved> saved = checkpoints.load();
      loop.run(() -> act.accept(saved));
      return;
    }
    // Ready while it merely waits, or a rolling update would never stop the older manager.
    String problem = "standing by, behind another resource manager in " + stateDir;
    TrackedPod.LOG.warn(problem);
    health = ComponentHealth.degraded(problem);
    checkpoints
        .lock()
        .standBy(
            loop,
            (acts, error) -> {
              health = error == null ? ComponentHealth.degraded(problem) : failure(error);
              if (acts) {
                load();
              }
            });
  }

  private void load() {
    loop.then(
        loop.blocking(checkpoints::load),
        (saved, error) -> {
          if (!checkpoints.lock().isHeld()) {
            return;
          }
          if (error != null) {
            health = failure(error);
            loading.failed("cannot take over", error, this::load);
          } else {
            health = ComponentHealth.OK;
            loading.succeeded();
            act.accept(saved);
          }
        });
  }

  private static ComponentHealth failure(Throwable error) {
    return ComponentHealth.notReady("cannot take over: " + Errors.describe(error));
  }

  ComponentHealth health() {
    return health;
  }

  /** On the loop. */
  void stop() {
    loading.forget();
  }
}

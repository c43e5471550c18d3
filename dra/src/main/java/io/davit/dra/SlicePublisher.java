package io.davit.dra;

import io.davit.core.ComponentHealth;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Backoff;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.text.Errors;
import io.davit.dra.SliceWriter.Outcome;
import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.http.ApiException;
import io.davit.kube.internal.watch.Watch;
import java.time.Duration;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;
import tools.jackson.databind.node.ObjectNode;

/**
 * Decides when slices are written: at once when the pool changes or the watch shows a difference,
 * and at each {@link #tick} while the watch cannot vouch for them. Runs on the loop.
 */
final class SlicePublisher {
  /** Between two ticks. Bounds a fight with something that keeps changing our slices. */
  static final int MAX_REPAIRS = 10;

  private final ComponentRuntime runtime;
  private final String driver;
  private final SliceWriter writer;
  private final Watch<ObjectNode> watch;
  private final FailureState outage;
  private final Backoff backoff = new Backoff(Duration.ofMillis(250), Duration.ofSeconds(30));
  private @Nullable Pool pool;
  private @Nullable Cancellable retry;
  private boolean allowed;
  private boolean everPublished;
  private boolean poolUnwritten;
  private boolean settled;
  private boolean watchWasFresh;
  private boolean writing;
  private boolean changedMeanwhile;
  private boolean closed;
  private int repairs;

  SlicePublisher(ComponentRuntime runtime, KubeApi api, String driver, SliceWriter writer) {
    this.runtime = runtime;
    this.driver = driver;
    this.writer = writer;
    outage =
        new FailureState(
            LoggerFactory.getLogger(SlicePublisher.class), "publishing the devices of " + driver);
    watch = api.watch(SliceWriter.SLICES, writer.selector(), Function.identity(), this::watched);
  }

  /**
   * Lets writes begin, now that the kubelet knows the driver. A pod that is scheduled any earlier
   * fails its prepare, and waits more than a minute for the next try.
   */
  void allow() {
    allowed = true;
    sync();
  }

  void publish(Pool next) {
    pool = next;
    poolUnwritten = true;
    repairs = 0;
    sync();
  }

  void tick() {
    repairs = 0;
    if (!settled || !watch.isFresh()) {
      sync();
    }
  }

  private void watched() {
    boolean cameBack = watch.isFresh() && !watchWasFresh;
    watchWasFresh = watch.isFresh();
    if (cameBack) {
      cancelRetry();
    }
    sync();
  }

  private void sync() {
    Pool wanted = pool;
    settled = false;
    changedMeanwhile = writing;
    if (closed
        || !allowed
        || wanted == null
        || writing
        || retry != null
        || repairs >= MAX_REPAIRS) {
      return;
    }
    if (!poolUnwritten && watch.isFresh() && writer.isPublished(wanted, watch.items().values())) {
      settled = true;
      succeeded();
      return;
    }
    writing = true;
    poolUnwritten = false;
    runtime.loop().then(runtime.loop().blocking(() -> writer.write(wanted)), this::written);
  }

  private void written(Outcome outcome, @Nullable Throwable error) {
    writing = false;
    if (closed) {
      return;
    }
    if (error != null) {
      failed(error);
      return;
    }
    if (outcome != Outcome.RACED) {
      succeeded();
    }
    if (outcome == Outcome.WRITTEN || outcome == Outcome.RACED) {
      repairs++;
    }
    if (changedMeanwhile || outcome == Outcome.RACED) {
      sync();
    }
  }

  private void succeeded() {
    everPublished = true;
    backoff.reset();
    outage.end();
  }

  private void failed(Throwable error) {
    Duration delay = ApiException.of(error).atLeastRetryAfter(backoff.next());
    outage.fail(
        "cannot publish the devices of %s: %s; next try in %s"
            .formatted(driver, Errors.describe(error), Errors.describe(delay)));
    retry =
        runtime
            .loop()
            .schedule(
                delay,
                () -> {
                  retry = null;
                  sync();
                });
  }

  ComponentHealth health() {
    ComponentHealth health = new ComponentHealth(true, true, watch.problems());
    if (repairs >= MAX_REPAIRS) {
      health =
          health.and(
              ComponentHealth.degraded("something keeps changing the ResourceSlices of " + driver));
    }
    if (outage.problem().isPresent()) {
      return ComponentHealth.notReady(outage.problem().get()).and(health);
    }
    return everPublished
        ? health
        : ComponentHealth.notReady(driver + " has not published its devices yet").and(health);
  }

  void close() {
    closed = true;
    cancelRetry();
    watch.close();
    writer.close();
  }

  private void cancelRetry() {
    if (retry != null) {
      retry.cancel();
      retry = null;
    }
  }
}

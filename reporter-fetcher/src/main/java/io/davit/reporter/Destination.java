package io.davit.reporter;

import io.davit.core.ComponentHealth;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Backoff;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.text.Errors;
import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.http.ApiException;
import io.davit.kube.internal.http.Resource;
import io.davit.kube.internal.watch.Watch;
import io.davit.proto.reporter.ReportField;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The API server's side of publishing: knows when the object needs another look although no report
 * has changed. Nothing else in the module leads to the API client, so without a destination none of
 * it is loaded. Confined to the loop.
 */
final class Destination {
  private static final Logger log = LoggerFactory.getLogger(Destination.class);
  private static final Duration RESYNC_INTERVAL = Duration.ofMinutes(5);

  private final ComponentRuntime runtime;
  private final KubeApi api;
  private final String name;
  private final Ownership ownership;
  private final CnrWriter writer;
  private final LastGood lastGood;
  private final Backoff backoff = new Backoff(Duration.ofMillis(250), Duration.ofSeconds(10));
  private final FailureState outage = new FailureState(log, "publishing the CustomNodeResource");
  private @Nullable Watch<String> watch;
  private Cancellable resyncTimer = Cancellable.NONE;
  // The version that the watch last saw, until it is acted on; empty if there was no object.
  private @Nullable String seen;
  private boolean resync;
  private boolean retry;
  private boolean published;

  /** Blocks to read the checkpoint, so it is made off the loop. */
  Destination(
      ComponentRuntime runtime,
      KubeApi api,
      Map<String, String> defaultLabels,
      ReportCheckpoints checkpoints) {
    this.runtime = runtime;
    this.api = api;
    name = runtime.nodeName();
    ownership = new Ownership(checkpoints);
    writer = new CnrWriter(api, name, defaultLabels, ownership, new ReporterMetrics(runtime));
    lastGood = new LastGood(checkpoints);
  }

  /** Blocks to read what an earlier run published, and takes it as accepted once it is parsed. */
  void restore(
      Function<Map<Source, List<ReportField>>, Map<Source.Field, List<ReportedValue>>> parser) {
    writer.accepted().putAll(lastGood.read(parser));
  }

  /** Whether an earlier run of the agent left fields in the object. Only before the first write. */
  boolean hasHistory() {
    return !ownership.isEmpty();
  }

  void start(Runnable wake) {
    watch =
        api.watch(
            Resource.CUSTOM_NODE_RESOURCES,
            Watch.named(name),
            CnrPatch::version,
            () -> {
              if (watch != null && watch.isFresh()) {
                seen = watch.items().getOrDefault(name, "");
                wake.run();
              }
            });
    resyncTimer =
        runtime
            .loop()
            .every(
                RESYNC_INTERVAL,
                () -> {
                  resync = true;
                  wake.run();
                });
  }

  boolean isDue() {
    return resync || retry || changedByOthers();
  }

  private boolean changedByOthers() {
    return seen != null && !writer.knows(seen);
  }

  /** Prepares a write, which is then to run on a worker and be followed by {@link #finished}. */
  BiConsumer<Map<Source.Field, List<ReportedValue>>, List<SetAside>> begin() {
    if (resync) {
      writer.forgetVerdicts();
    } else if (changedByOthers()) {
      writer.invalidate();
    }
    resync = false;
    seen = null;
    return writer::write;
  }

  /** Takes a write's outcome, and returns how long to wait before the next. */
  Duration finished(@Nullable Throwable error) {
    lastGood.save(writer.accepted());
    retry = error != null || !ownership.isSaved();
    if (error == null) {
      published = true;
      outage.end();
      backoff.reset();
      return Duration.ZERO;
    }
    ApiException failure = ApiException.of(error);
    Duration delay = failure.atLeastRetryAfter(backoff.next());
    String hint = failure.isNotFound() ? "; is its CustomResourceDefinition installed?" : "";
    outage.fail(failure.getMessage() + hint + " (next try in " + Errors.describe(delay) + ")");
    return delay;
  }

  /** Any thread. */
  Optional<String> json() {
    return writer.json();
  }

  ComponentHealth health() {
    ComponentHealth health =
        outage
            .problem()
            .or(() -> Optional.of("nothing has been published yet").filter(any -> !published))
            .map(ComponentHealth::notReady)
            .orElse(ComponentHealth.OK);
    return watch == null ? health : health.and(new ComponentHealth(true, true, watch.problems()));
  }

  void close() {
    resyncTimer.cancel();
    writer.close();
    if (watch != null) {
      watch.close();
    }
  }
}

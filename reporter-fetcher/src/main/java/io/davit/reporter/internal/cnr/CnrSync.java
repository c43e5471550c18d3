package io.davit.reporter.internal.cnr;

import io.davit.core.ComponentHealth;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Retry;
import io.davit.core.internal.status.Metrics;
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
 * has changed. Nothing else in the module leads to the API client, so without this class none of it
 * is loaded. Confined to the loop.
 */
public final class CnrSync {
  private static final Logger log = LoggerFactory.getLogger(CnrSync.class);
  private static final Duration RESYNC_INTERVAL = Duration.ofMinutes(5);

  private final EventLoop loop;
  private final KubeApi api;
  private final String name;
  private final Ownership ownership;
  private final CnrWriter writer;
  private final LastGood lastGood;
  private final Retry retry;
  private @Nullable Watch<String> watch;
  private Cancellable resyncTimer = Cancellable.NONE;
  // The version that the watch last saw, until it is acted on; empty if there was no object.
  private @Nullable String seen;
  private boolean resync;
  private boolean unfinished;
  private boolean hasVerdicts;
  private Runnable wake = () -> {};
  private boolean published;

  /** Blocks to read the checkpoint, so it is made off the loop. */
  public CnrSync(
      EventLoop loop,
      Metrics metrics,
      KubeApi api,
      String name,
      Map<String, String> defaultLabels,
      ReportCheckpoints checkpoints) {
    this.loop = loop;
    this.api = api;
    this.name = name;
    retry =
        new Retry(
            loop,
            log,
            "publishing the CustomNodeResource",
            Duration.ofMillis(250),
            Duration.ofSeconds(10));
    ownership = new Ownership(checkpoints);
    writer = new CnrWriter(api, name, defaultLabels, ownership, new ReporterMetrics(loop, metrics));
    lastGood = new LastGood(checkpoints);
  }

  /** Blocks to read what an earlier run published, and takes it as accepted once it is parsed. */
  public void restore(
      Function<Map<Source, List<ReportField>>, Map<Source.Field, List<ReportedValue>>> parser) {
    writer.accepted().putAll(lastGood.read(parser));
  }

  /** Whether an earlier run of the agent left fields in the object. Only before the first write. */
  public boolean hasHistory() {
    return !ownership.isEmpty();
  }

  public void start(Runnable wake) {
    loop.check();
    this.wake = wake;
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
        loop.every(
            RESYNC_INTERVAL,
            () -> {
              // A watch that works shows every change, so an idle agent need not ask.
              resync |= hasVerdicts || watch == null || !watch.isFresh();
              wake.run();
            });
  }

  public boolean isDue() {
    return resync || unfinished || changedByOthers();
  }

  private boolean changedByOthers() {
    return seen != null && !writer.knows(seen);
  }

  /** Prepares a write, which is then to run on a worker and be followed by {@link #finished}. */
  public BiConsumer<Map<Source.Field, List<ReportedValue>>, List<RejectedField>> begin() {
    loop.check();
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
  public Duration finished(@Nullable Throwable error) {
    loop.check();
    lastGood.save(writer.accepted());
    hasVerdicts = writer.hasVerdicts();
    unfinished = error != null || writer.awaitsDisk();
    if (error == null) {
      published = true;
      retry.succeeded();
      return Duration.ZERO;
    }
    ApiException failure = ApiException.of(error);

    String hint = failure.isNotFound() ? "; is its CustomResourceDefinition installed?" : "";
    return retry.failed(
        Errors.describe(failure) + hint, failure.atLeastRetryAfter(Duration.ZERO), wake);
  }

  /** Any thread. */
  public Optional<String> json() {
    return writer.json();
  }

  public ComponentHealth health() {
    ComponentHealth health =
        retry
            .problem()
            .or(() -> Optional.of("nothing has been published yet").filter(any -> !published))
            .map(ComponentHealth::notReady)
            .orElse(ComponentHealth.OK);
    return watch == null ? health : health.and(new ComponentHealth(true, true, watch.problems()));
  }

  public void close() {
    retry.cancel();
    resyncTimer.cancel();
    writer.close();
    if (watch != null) {
      watch.close();
    }
  }
}

package io.davit.reporter.internal;

import io.davit.core.ComponentHealth;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.CoalescingTask;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.status.Metrics;
import io.davit.proto.reporter.GetReportContentResponse;
import io.davit.proto.reporter.GroupVersionKind;
import io.davit.reporter.ReportConverter;
import io.davit.reporter.internal.cnr.CnrSync;
import io.davit.reporter.internal.cnr.RejectedField;
import io.davit.reporter.internal.cnr.ReportParser;
import io.davit.reporter.internal.cnr.ReportedValue;
import io.davit.reporter.internal.cnr.Source;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The one path from the endpoints' caches to the API server: convert, check, merge, write. Each
 * pass runs on a worker and takes the newest of everything. Confined to the loop.
 */
final class Publisher {
  private static final Logger log = LoggerFactory.getLogger(Publisher.class);
  private static final int BURST = 10;
  // Lets running plugins reconnect, so that the object does not go back to checkpointed values.
  private static final Duration RESTART_PAUSE = Duration.ofSeconds(2);

  private final EventLoop loop;
  private final Metrics metrics;
  private final Collection<ReporterEndpoint> endpoints;
  private final @Nullable CnrSync sync;
  private final Conversions conversions;
  private final ReportParser parser = new ReportParser();
  private final RejectedFieldLog setAside;
  private final CoalescingTask passes;
  private final Set<String> changed = new HashSet<>();
  private Cancellable converterRetries = Cancellable.NONE;
  private boolean requested = true;
  private boolean closed;

  /** Blocks to read a checkpoint, so it is made off the loop. */
  Publisher(
      EventLoop loop,
      Metrics metrics,
      Collection<ReporterEndpoint> endpoints,
      Map<GroupVersionKind, ReportConverter> converters,
      Duration interval,
      @Nullable CnrSync sync) {
    this.loop = loop;
    this.metrics = metrics;
    this.endpoints = endpoints;
    this.sync = sync;
    conversions = new Conversions(loop, metrics, converters, sync != null);
    setAside = new RejectedFieldLog(metrics);
    passes = new CoalescingTask(loop, this::pass).paced(interval, BURST).whileDue(this::isDue);
    if (sync != null) {
      sync.restore(fields -> {
        conversions.restore(fields);
        return parser.parse(fields, new ArrayList<>());
      });
    }
  }

  void start() {
    loop.check();
    if (sync != null) {
      if (sync.hasHistory()) {
        passes.holdOff(RESTART_PAUSE);
      }
      sync.start(passes::request);
    }
    converterRetries =
        loop.every(
            Conversions.RETRY_AFTER,
            () -> {
              requested |= setAside.has(RejectedField.Reason.CONVERTER_FAILED);
              passes.request();
            });
    passes.request();
  }

  void changed(String plugin) {
    loop.check();
    changed.add(plugin);
    passes.request();
  }

  List<String> problems(String plugin) {
    return setAside.of(plugin);
  }

  ComponentHealth health() {
    return conversions.health().and(sync == null ? ComponentHealth.OK : sync.health());
  }

  private boolean isDue() {
    return requested || !changed.isEmpty() || (sync != null && sync.isDue());
  }

  private CompletableFuture<?> pass() {
    List<String> causes = List.copyOf(changed);
    changed.clear();
    requested = false;
    Map<String, GetReportContentResponse> reports = new TreeMap<>();
    List<RejectedField> problems = new ArrayList<>();
    for (ReporterEndpoint each : endpoints) {
      each.cache().ifPresent(report -> reports.put(each.name(), report));
      each.oversize()
          .map(why ->
              new RejectedField(
                  each.name(), RejectedField.OTHER, RejectedField.Reason.TOO_LARGE, why))
          .ifPresent(problems::add);
    }
    BiConsumer<Map<Source.Field, List<ReportedValue>>, List<RejectedField>> write =
        sync == null ? (values, _) -> {} : sync.begin();
    long start = loop.nanoTime();
    return loop.blocking(
            () -> {
              write.accept(
                  parser.parse(conversions.convert(reports, problems), problems), problems);
              return true;
            })
        .handleAsync(
            (done, error) -> {
              metrics.cost("reporter_generic_sync_cost", loop.nanoTime() - start);
              finished(causes, problems, error);
              return true;
            },
            loop);
  }

  private void finished(
      List<String> causes, List<RejectedField> problems, @Nullable Throwable error) {
    if (closed) {
      return;
    }
    setAside.update(problems);
    if (error != null && causes.isEmpty()) {
      metrics.count("reporter_plugin_sync_push_failed");
    } else if (error != null) {
      causes.forEach(name -> metrics.count("reporter_plugin_lw_push_failed", "plugin", name));
    }
    if (sync != null) {
      passes.holdOff(sync.finished(error));
    } else if (error != null) {
      log.error("cannot check the reports", error);
    }
  }

  /** Returns the pass under way, which ends soon. */
  CompletableFuture<?> close() {
    closed = true;
    converterRetries.cancel();
    conversions.close();
    if (sync != null) {
      sync.close();
    }
    return passes.close();
  }
}

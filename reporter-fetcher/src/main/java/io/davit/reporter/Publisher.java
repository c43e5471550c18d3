package io.davit.reporter;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.proto.reporter.GetReportContentResponse;
import io.davit.proto.reporter.GroupVersionKind;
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

  private final ComponentRuntime runtime;
  private final Collection<Endpoint> endpoints;
  private final @Nullable Destination destination;
  private final Conversions conversions;
  private final ReportParser parser = new ReportParser();
  private final SetAsideLog setAside;
  private final PacedTask passes;
  private final Set<String> changed = new HashSet<>();
  private Cancellable converterRetries = Cancellable.NONE;
  private boolean requested = true;
  private boolean closed;

  /** Blocks to read a checkpoint, so it is made off the loop. */
  Publisher(
      ComponentRuntime runtime,
      Collection<Endpoint> endpoints,
      Map<GroupVersionKind, ReportConverter> converters,
      Duration interval,
      @Nullable Destination destination) {
    this.runtime = runtime;
    this.endpoints = endpoints;
    this.destination = destination;
    conversions = new Conversions(runtime, converters, destination != null);
    setAside = new SetAsideLog(runtime.metrics());
    passes = new PacedTask(runtime, interval, BURST, this::isDue, this::pass);
    if (destination != null) {
      destination.restore(
          fields -> {
            conversions.restore(fields);
            return parser.parse(fields, new ArrayList<>());
          });
    }
  }

  void start() {
    if (destination != null) {
      if (destination.hasHistory()) {
        passes.holdOff(RESTART_PAUSE);
      }
      destination.start(passes::wake);
    }
    converterRetries =
        runtime
            .loop()
            .every(
                Conversions.RETRY_AFTER,
                () -> {
                  requested |= setAside.has(SetAside.Reason.CONVERTER_FAILED);
                  passes.wake();
                });
    passes.wake();
  }

  void changed(String plugin) {
    changed.add(plugin);
    passes.wake();
  }

  List<String> problems(String plugin) {
    return setAside.of(plugin);
  }

  private boolean isDue() {
    return requested || !changed.isEmpty() || (destination != null && destination.isDue());
  }

  private CompletableFuture<?> pass() {
    List<String> causes = List.copyOf(changed);
    changed.clear();
    requested = false;
    Map<String, GetReportContentResponse> reports = new TreeMap<>();
    List<SetAside> problems = new ArrayList<>();
    for (Endpoint each : endpoints) {
      each.cache().ifPresent(report -> reports.put(each.name(), report));
      each.oversize()
          .map(why -> new SetAside(each.name(), SetAside.OTHER, SetAside.Reason.TOO_LARGE, why))
          .ifPresent(problems::add);
    }
    BiConsumer<Map<Source.Field, List<ReportedValue>>, List<SetAside>> write =
        destination == null ? (values, unused) -> {} : destination.begin();
    long start = runtime.loop().nanoTime();
    return runtime
        .loop()
        .blocking(
            () -> {
              write.accept(
                  parser.parse(conversions.convert(reports, problems), problems), problems);
              return true;
            })
        .handleAsync(
            (done, error) -> {
              runtime
                  .metrics()
                  .cost("reporter_generic_sync_cost", runtime.loop().nanoTime() - start);
              finished(causes, problems, error);
              return true;
            },
            runtime.loop());
  }

  private void finished(List<String> causes, List<SetAside> problems, @Nullable Throwable error) {
    if (closed) {
      return;
    }
    setAside.update(problems);
    if (error != null && causes.isEmpty()) {
      runtime.metrics().count("reporter_plugin_sync_push_failed");
    } else if (error != null) {
      causes.forEach(
          name -> runtime.metrics().count("reporter_plugin_lw_push_failed", "plugin", name));
    }
    if (destination != null) {
      passes.holdOff(destination.finished(error));
    } else if (error != null) {
      log.error("cannot check the reports", error);
    }
  }

  /** Returns the pass under way, which ends soon. */
  CompletableFuture<?> close() {
    closed = true;
    converterRetries.cancel();
    conversions.close();
    if (destination != null) {
      destination.close();
    }
    return passes.close();
  }
}

package io.davit.reporter;

import io.davit.core.ComponentHealth;
import io.davit.core.PluginStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.concurrent.ListenerQueue;
import io.davit.core.internal.discovery.EndpointRegistry;
import io.davit.core.internal.discovery.PluginType;
import io.davit.proto.reporter.GetReportContentResponse;
import io.davit.proto.reporter.GroupVersionKind;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A running manager: joins the cache to what follows it. Confined to the loop. */
final class Session implements ReportCache.Observer {
  record Settings(
      List<ReportListener> listeners,
      Map<GroupVersionKind, ReportConverter> converters,
      Duration pollInterval,
      Duration callTimeout,
      Duration gracePeriod,
      Duration writeInterval) {}

  final ReportCache cache;
  final EndpointRegistry<Endpoint> registry;
  final @Nullable Destination destination;

  private final ComponentRuntime runtime;
  private final Duration pollInterval;
  private final ReportCheckpoints checkpoints;
  private final Publisher publisher;
  private final List<ListenerQueue<String, Optional<GetReportContentResponse>>> listeners =
      new ArrayList<>();
  private Cancellable polling = Cancellable.NONE;

  Session(
      ComponentRuntime runtime,
      Settings settings,
      ReportCheckpoints checkpoints,
      @Nullable Destination destination) {
    this.runtime = runtime;
    this.checkpoints = checkpoints;
    this.destination = destination;
    pollInterval = settings.pollInterval();
    cache = new ReportCache(runtime, settings.callTimeout(), settings.gracePeriod(), this);
    registry = new EndpointRegistry<>(runtime, PluginType.REPORTER, settings.gracePeriod(), cache);
    publisher =
        new Publisher(
            runtime,
            cache.endpoints(),
            settings.converters(),
            settings.writeInterval(),
            destination);
    for (ReportListener listener : settings.listeners()) {
      String label = "report listener " + (listeners.size() + 1);
      listeners.add(
          new ListenerQueue<>(
              runtime,
              label,
              settings.callTimeout(),
              (plugin, report) -> tell(listener, plugin, report)));
    }
  }

  private static void tell(
      ReportListener listener, String plugin, Optional<GetReportContentResponse> report)
      throws Exception {
    if (report.isPresent()) {
      listener.onReport(plugin, report.get());
    } else {
      listener.onWithdrawn(plugin);
    }
  }

  void start(Map<String, GetReportContentResponse> saved) {
    saved.forEach(
        (name, report) -> {
          cache.restore(name, report);
          registry.restore(name);
          listeners.forEach(listener -> listener.changed(name, Optional.of(report)));
        });
    publisher.start();
    registry.discover();
    polling = runtime.loop().every(pollInterval, cache::poll);
  }

  @Override
  public void changed(String plugin, Optional<GetReportContentResponse> report) {
    listeners.forEach(listener -> listener.changed(plugin, report));
    publisher.changed(plugin);
    checkpoints.changed(plugin, report);
  }

  @Override
  public void oversizeChanged(String plugin) {
    publisher.changed(plugin);
  }

  List<PluginStatus> plugins() {
    return registry.plugins().stream()
        .map(
            status ->
                cache.isCurrent(status) ? status.withProblems(problems(status.name())) : status)
        .toList();
  }

  private List<String> problems(String plugin) {
    List<String> problems = new ArrayList<>(publisher.problems(plugin));
    cache.endpoint(plugin).flatMap(Endpoint::pollFailure).ifPresent(problems::add);
    return problems;
  }

  ComponentHealth health() {
    ComponentHealth health = destination == null ? ComponentHealth.OK : destination.health();
    for (ListenerQueue<?, ?> listener : listeners) {
      health = health.and(listener.health());
    }
    return health.and(
        checkpoints.problem().map(ComponentHealth::degraded).orElse(ComponentHealth.OK));
  }

  /** Any thread. The future completes when nothing is being written any more. */
  CompletableFuture<?> close() {
    return runtime.loop().call(this::stop);
  }

  private CompletableFuture<?> stop() {
    polling.cancel();
    CompletableFuture<?> pass = publisher.close();
    cache.close();
    registry.close();
    listeners.forEach(ListenerQueue::close);
    return Futures.all(List.of(pass, checkpoints.close()));
  }
}

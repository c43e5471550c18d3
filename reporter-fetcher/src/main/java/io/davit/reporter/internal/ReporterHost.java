package io.davit.reporter.internal;

import io.davit.core.ComponentHealth;
import io.davit.core.PluginStatus;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.concurrent.ListenerQueue;
import io.davit.core.internal.discovery.Discovery;
import io.davit.core.internal.discovery.EndpointRegistry;
import io.davit.core.internal.discovery.PluginType;
import io.davit.core.internal.status.Metrics;
import io.davit.proto.reporter.GetReportContentResponse;
import io.davit.proto.reporter.GroupVersionKind;
import io.davit.reporter.ReportConverter;
import io.davit.reporter.ReportListener;
import io.davit.reporter.internal.cnr.CnrSync;
import io.davit.reporter.internal.cnr.ReportCheckpoints;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** A running manager: joins the cache to what follows it. Confined to the loop. */
public final class ReporterHost implements ReportCache.Observer {
  public record Settings(
      List<ReportListener> listeners,
      Map<GroupVersionKind, ReportConverter> converters,
      Duration pollInterval,
      Duration callTimeout,
      Duration gracePeriod,
      Duration writeInterval) {}

  public final ReportCache cache;
  public final EndpointRegistry<ReporterEndpoint> registry;
  public final @Nullable CnrSync sync;

  private final EventLoop loop;
  private final Duration pollInterval;
  private final ReportCheckpoints checkpoints;
  private final Publisher publisher;
  private final List<ListenerQueue<String, Optional<GetReportContentResponse>>> listeners =
      new ArrayList<>();
  private Cancellable polling = Cancellable.NONE;

  public ReporterHost(
      EventLoop loop,
      Metrics metrics,
      Settings settings,
      ReportCheckpoints checkpoints,
      @Nullable CnrSync sync) {
    this.loop = loop;
    this.checkpoints = checkpoints;
    this.sync = sync;
    pollInterval = settings.pollInterval();
    cache =
        new ReportCache(
            loop, metrics, pollInterval, settings.callTimeout(), settings.gracePeriod(), this);
    registry = new EndpointRegistry<>(loop, PluginType.REPORTER, settings.gracePeriod(), cache);
    publisher =
        new Publisher(
            loop,
            metrics,
            cache.endpoints(),
            settings.converters(),
            settings.writeInterval(),
            sync);
    for (ReportListener listener : settings.listeners()) {
      String label = "report listener " + (listeners.size() + 1);
      listeners.add(
          new ListenerQueue<>(
              loop,
              metrics,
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

  public void start(Map<String, GetReportContentResponse> saved, Discovery discovery) {
    loop.check();
    saved.forEach((name, report) -> {
      cache.restore(name, report);
      registry.restore(name);
      listeners.forEach(listener -> listener.changed(name, Optional.of(report)));
    });
    publisher.start();
    registry.discover(discovery);
    polling = loop.every(pollInterval, cache::poll);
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

  public List<PluginStatus> plugins() {
    return registry.plugins().stream()
        .map(status ->
            cache.isCurrent(status) ? status.withProblems(problems(status.name())) : status)
        .toList();
  }

  private List<String> problems(String plugin) {
    List<String> problems = new ArrayList<>(publisher.problems(plugin));
    cache.endpoint(plugin).flatMap(ReporterEndpoint::pollFailure).ifPresent(problems::add);
    return problems;
  }

  public ComponentHealth health() {
    ComponentHealth health = publisher.health();
    for (ListenerQueue<?, ?> listener : listeners) {
      health = health.and(listener.health());
    }
    return health.and(new ComponentHealth(true, true, checkpoints.problems()));
  }

  /** Any thread. The future completes when nothing is being written any more. */
  public CompletableFuture<?> close() {
    return loop.call(this::stop);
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

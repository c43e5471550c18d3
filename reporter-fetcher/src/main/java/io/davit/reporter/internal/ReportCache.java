package io.davit.reporter.internal;

import io.davit.core.PluginStatus;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.discovery.EndpointRegistry;
import io.davit.core.internal.discovery.PluginConnection;
import io.davit.core.internal.status.Metrics;
import io.davit.proto.reporter.GetReportContentResponse;
import io.davit.skeleton.internal.service.ReportEquality;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentSkipListMap;

/**
 * The endpoint of each plugin, running or within its grace period. It says when a report really
 * changes, without parsing one. Confined to the loop, except for {@link #endpoints}.
 */
public final class ReportCache implements EndpointRegistry.Handler<ReporterEndpoint> {
  private static final Duration LAST_SCRAPE = Duration.ofMinutes(2);

  /** Called on the loop. */
  interface Observer {
    /** An empty report stands for its withdrawal. */
    void changed(String plugin, Optional<GetReportContentResponse> report);

    /** The plugin's report began or ceased to be too large. */
    void oversizeChanged(String plugin);
  }

  private final EventLoop loop;
  private final Metrics metrics;
  private final ReporterEndpoint.Host host;
  private final Observer observer;
  private final Map<String, ReporterEndpoint> endpoints = new ConcurrentSkipListMap<>();
  private final Map<String, GetReportContentResponse> announced = new HashMap<>();
  private final Map<String, String> oversize = new HashMap<>();

  /** When each departed plugin expired, while its last meter waits to be scraped. */
  private final Map<String, Long> cleared = new HashMap<>();

  private boolean closed;

  ReportCache(
      EventLoop loop,
      Metrics metrics,
      Duration pollInterval,
      Duration callTimeout,
      Duration gracePeriod,
      Observer observer) {
    this.loop = loop;
    this.metrics = metrics;
    this.observer = observer;
    host =
        new ReporterEndpoint.Host(
            loop, metrics, pollInterval, callTimeout, gracePeriod, this::reported);
  }

  /** A live view, sorted by name. */
  public Collection<ReporterEndpoint> endpoints() {
    return endpoints.values();
  }

  public Optional<ReporterEndpoint> endpoint(String name) {
    return Optional.ofNullable(endpoints.get(name));
  }

  void restore(String name, GetReportContentResponse report) {
    loop.check();
    endpoints.put(name, ReporterEndpoint.restored(host, name, report));
    announced.put(name, report);
  }

  @Override
  public CompletableFuture<ReporterEndpoint> open(PluginConnection connection) {
    return CompletableFuture.completedFuture(
        new ReporterEndpoint(host, connection.name(), connection));
  }

  @Override
  public void activated(String name, ReporterEndpoint endpoint) {
    endpoint.run(endpoint(name).flatMap(ReporterEndpoint::cache));
    endpoints.put(name, endpoint);
    cleared.remove(name);
  }

  @Override
  public void deactivated(String name, ReporterEndpoint endpoint) {
    endpoint.stop();
    reported(endpoint); // Its last word, which would be dropped once it has a successor.
    metrics.count("reporter_plugin_deregister", "plugin", name);
  }

  @Override
  public void expired(String name) {
    endpoints.remove(name);
    announced.remove(name);
    oversize.remove(name);
    cleared.put(name, loop.nanoTime());
    metrics.forget("plugin", name);
    metrics.count("reporter_plugin_clear", "plugin", name);
    observer.changed(name, Optional.empty());
  }

  private void reported(ReporterEndpoint endpoint) {
    String name = endpoint.name();
    if (closed || !endpoint.equals(endpoints.get(name))) {
      return;
    }
    Optional<GetReportContentResponse> report = endpoint.cache();
    if (report.isPresent()
        && !ReportEquality.same(report.get(), announced.put(name, report.get()))) {
      observer.changed(name, report);
    }
    String why = endpoint.oversize().orElse("");
    if (!why.equals(oversize.getOrDefault(name, ""))) {
      oversize.put(name, why);
      observer.oversizeChanged(name);
    }
  }

  /** Polls, at once, every running plugin that needs it. */
  void poll() {
    loop.check();
    long start = loop.nanoTime();
    for (String name : List.copyOf(cleared.keySet())) {
      if (start - cleared.getOrDefault(name, start) >= LAST_SCRAPE.toNanos()) {
        cleared.remove(name);
        metrics.forget("plugin", name);
      }
    }
    List<CompletableFuture<?>> polls = new ArrayList<>();
    for (ReporterEndpoint endpoint : endpoints.values()) {
      if (endpoint.isStopped()) {
        metrics.count("reporter_plugin_unhealthy", "plugin", endpoint.name());
      } else if (endpoint.needsPoll()) {
        polls.add(endpoint.poll());
      }
    }
    Futures.whenDone(
        Futures.all(polls),
        (done, error) -> metrics.cost("reporter_get_content_cost", loop.nanoTime() - start));
  }

  /** Whether the status is that of the instance whose report counts. */
  boolean isCurrent(PluginStatus status) {
    return endpoint(status.name())
        .filter(each ->
            each.isStopped() ? status.socket().isEmpty() : each.socket().equals(status.socket()))
        .isPresent();
  }

  void close() {
    for (ReporterEndpoint endpoint : endpoints.values()) {
      endpoint.stop();
      reported(endpoint);
    }
    closed = true;
  }
}

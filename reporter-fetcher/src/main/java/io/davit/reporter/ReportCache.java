package io.davit.reporter;

import io.davit.core.PluginStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.discovery.EndpointRegistry;
import io.davit.core.internal.discovery.PluginConnection;
import io.davit.proto.reporter.GetReportContentResponse;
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
final class ReportCache implements EndpointRegistry.Handler<Endpoint> {
  /** Called on the loop. */
  interface Observer {
    /** An empty report stands for its withdrawal. */
    void changed(String plugin, Optional<GetReportContentResponse> report);

    /** The plugin's report began or ceased to be too large. */
    void oversizeChanged(String plugin);
  }

  private final ComponentRuntime runtime;
  private final Endpoint.Host host;
  private final Observer observer;
  private final Map<String, Endpoint> endpoints = new ConcurrentSkipListMap<>();
  private final Map<String, GetReportContentResponse> announced = new HashMap<>();
  private final Map<String, String> oversize = new HashMap<>();
  private boolean closed;

  ReportCache(
      ComponentRuntime runtime, Duration callTimeout, Duration gracePeriod, Observer observer) {
    this.runtime = runtime;
    this.observer = observer;
    host = new Endpoint.Host(runtime, callTimeout, gracePeriod, this::reported);
  }

  /** A live view, sorted by name. */
  Collection<Endpoint> endpoints() {
    return endpoints.values();
  }

  Optional<Endpoint> endpoint(String name) {
    return Optional.ofNullable(endpoints.get(name));
  }

  void restore(String name, GetReportContentResponse report) {
    endpoints.put(name, Endpoint.restored(host, name, report));
    announced.put(name, report);
  }

  @Override
  public CompletableFuture<Endpoint> open(PluginConnection connection) {
    return CompletableFuture.completedFuture(new Endpoint(host, connection.name(), connection));
  }

  @Override
  public void activated(String name, Endpoint endpoint) {
    endpoint.run(endpoint(name).flatMap(Endpoint::cache));
    endpoints.put(name, endpoint);
  }

  @Override
  public void deactivated(String name, Endpoint endpoint) {
    endpoint.stop();
    reported(endpoint); // Its last word, which would be dropped once it has a successor.
    runtime.metrics().count("reporter_plugin_deregister", "plugin", name);
  }

  @Override
  public void expired(String name) {
    endpoints.remove(name);
    announced.remove(name);
    oversize.remove(name);
    runtime.metrics().count("reporter_plugin_clear", "plugin", name);
    observer.changed(name, Optional.empty());
  }

  private void reported(Endpoint endpoint) {
    String name = endpoint.name();
    if (closed || !endpoint.equals(endpoints.get(name))) {
      return;
    }
    Optional<GetReportContentResponse> report = endpoint.cache();
    if (report.isPresent() && !report.get().equals(announced.put(name, report.get()))) {
      observer.changed(name, report);
    }
    String why = endpoint.oversize().orElse("");
    if (!why.equals(oversize.getOrDefault(name, ""))) {
      oversize.put(name, why);
      observer.oversizeChanged(name);
    }
  }

  /** Polls every running plugin at once. */
  void poll() {
    long start = runtime.loop().nanoTime();
    List<CompletableFuture<?>> polls = new ArrayList<>();
    for (Endpoint endpoint : endpoints.values()) {
      if (endpoint.isStopped()) {
        runtime.metrics().count("reporter_plugin_unhealthy", "plugin", endpoint.name());
      } else {
        polls.add(endpoint.poll());
      }
    }
    Futures.whenDone(
        Futures.all(polls),
        (done, error) ->
            runtime.metrics().cost("reporter_get_content_cost", runtime.loop().nanoTime() - start));
  }

  /** Whether the status is that of the instance whose report counts. */
  boolean isCurrent(PluginStatus status) {
    return endpoint(status.name())
        .filter(
            each ->
                each.isStopped()
                    ? status.socket().isEmpty()
                    : each.socket().equals(status.socket()))
        .isPresent();
  }

  void close() {
    for (Endpoint endpoint : endpoints.values()) {
      endpoint.stop();
      reported(endpoint);
    }
    closed = true;
  }
}

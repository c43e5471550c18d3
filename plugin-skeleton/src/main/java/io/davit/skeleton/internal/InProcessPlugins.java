package io.davit.skeleton.internal;

import io.davit.core.ComponentHealth;
import io.davit.core.PluginStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.discovery.EndpointRegistry;
import io.davit.skeleton.GenericPlugin;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.Executor;
import java.util.stream.Stream;

/**
 * The plugins that a host runs inside its own process.
 *
 * @param <P> the kind of plugin
 */
public final class InProcessPlugins<P extends GenericPlugin> {
  /**
   * The constructor of one kind's service.
   *
   * @param <P> the kind of plugin
   */
  public interface Kind<P> {
    PluginService serve(ComponentRuntime runtime, P plugin, PluginTimings timings);
  }

  private final List<P> plugins;
  private final Kind<P> kind;
  private final PluginTimings timings;
  private volatile List<PluginRunner> runners = List.of();
  private volatile Executor afterStart = Runnable::run;
  private volatile boolean started;

  /** For a host that allows each call this long, of a kind that is never polled. */
  public InProcessPlugins(Collection<P> plugins, Kind<P> kind, Duration hostTimeout) {
    this(plugins, kind, hostTimeout, PluginTimings.DEFAULT.pollInterval());
  }

  /** A plugin gets less time than its host allows, so that its own time-out is the one reported. */
  public InProcessPlugins(
      Collection<P> plugins, Kind<P> kind, Duration hostTimeout, Duration pollInterval) {
    this.plugins = List.copyOf(plugins);
    this.kind = kind;
    timings = new PluginTimings(hostTimeout.multipliedBy(4).dividedBy(5), pollInterval);
  }

  /** Builds the services, which may reject a plugin by throwing. Starts nothing. */
  public void attach(ComponentRuntime runtime, EndpointRegistry<?> host) {
    afterStart = runtime::afterStart;
    runners =
        plugins.stream()
            .map(plugin -> kind.serve(runtime, plugin, timings))
            .map(service -> PluginRunner.inProcess(runtime, service, host))
            .toList();
  }

  /** Starts the attached plugins once the components that they may look for run. Any thread. */
  public void start() {
    started = true;
    afterStart.execute(() -> runners.forEach(PluginRunner::start));
  }

  /** Stops the plugins together and waits a bounded time. Not for the loop. */
  public void close() {
    PluginRunner.closeAll(runners);
  }

  /** Only problems: one plugin's trouble does not take its host out of service. On the loop. */
  public ComponentHealth health() {
    return new ComponentHealth(
        true, true, begun().flatMap(runner -> runner.health().problems().stream()).toList());
  }

  /** Plugins that wait for their host to take over have no trouble of their own. */
  private Stream<PluginRunner> begun() {
    return started ? runners.stream() : Stream.empty();
  }

  /** What the host's registry lists, and the plugins that have not reached it. On the loop. */
  public List<PluginStatus> statuses(List<PluginStatus> hosted) {
    Stream<PluginStatus> own = runners.stream().flatMap(runner -> runner.plugins().stream());
    return Stream.concat(hosted.stream(), own.filter(status -> !status.registered())).toList();
  }
}

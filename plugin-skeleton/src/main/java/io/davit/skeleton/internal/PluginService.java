package io.davit.skeleton.internal;

import io.davit.core.ComponentHealth;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.discovery.PluginType;
import io.davit.core.internal.text.Names;
import io.davit.skeleton.GenericPlugin;
import io.grpc.Channel;
import io.grpc.ServerServiceDefinition;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;

/**
 * One kind's protocol around one author's plugin. {@link #open} and {@link #close} alternate, on
 * the loop, as the plugin is restarted.
 */
public abstract class PluginService {
  /** How many calls of one method may run, or be stuck, at a time. */
  protected static final int THREADS_PER_METHOD = 4;

  protected final ComponentRuntime runtime;
  protected final PluginTimings timings;
  private final String type;
  private final GenericPlugin plugin;
  private final String name;
  private final List<CallGuard> guards = new CopyOnWriteArrayList<>();

  /** The type is the protocol's word for the kind, as in GetInfo. */
  protected PluginService(
      ComponentRuntime runtime, String type, GenericPlugin plugin, PluginTimings timings) {
    this.runtime = runtime;
    this.type = type;
    this.plugin = plugin;
    this.name = Names.checkPluginName("name", plugin.name());
    this.timings = timings;
  }

  public final String type() {
    return type;
  }

  public final GenericPlugin plugin() {
    return plugin;
  }

  /** The plugin's own name, for sockets and logs. */
  public final String name() {
    return name;
  }

  /** The name by which the host knows the plugin. */
  public String registeredName() {
    return name;
  }

  public List<String> versions() {
    return List.of(PluginType.VERSION);
  }

  /** The gRPC services. Called for each new socket, on any thread; create guards elsewhere. */
  public abstract List<ServerServiceDefinition> services();

  /**
   * Exercises the call path through a socket that no host can see yet, without running the author's
   * code. Called on any thread.
   */
  public CompletableFuture<?> warmUp(Channel channel) {
    return CompletableFuture.completedFuture(true);
  }

  /** Called after the plugin has started. Sockets appear once the future succeeds. */
  public CompletableFuture<?> open() {
    return CompletableFuture.completedFuture(true);
  }

  /** A host that found the socket by watching has accepted the plugin. Called on the loop. */
  public void accepted() {}

  /** Called after the sockets are gone and before the plugin stops, even if it never opened. */
  public void close() {}

  /** The plugin called {@code changed()}, on any thread and at any time. */
  protected void changed() {}

  /** What is wrong inside the service, other than stuck calls. */
  protected ComponentHealth health() {
    return ComponentHealth.OK;
  }

  /** A guard for one of the author's methods, with the call time-out and the usual threads. */
  protected final CallGuard guard(String method) {
    return guard(method, timings.callTimeout(), THREADS_PER_METHOD);
  }

  /** A guard whose stuck threads show in the plugin's health, and which stops with the plugin. */
  protected final CallGuard guard(String method, Duration timeout, int maxThreads) {
    CallGuard guard = new CallGuard(runtime, method + " of " + name, timeout, maxThreads);
    guards.add(guard);
    return guard;
  }

  public final List<CallGuard> guards() {
    return guards;
  }
}

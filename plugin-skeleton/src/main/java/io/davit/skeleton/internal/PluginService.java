package io.davit.skeleton.internal;

import io.davit.core.ComponentHealth;
import io.davit.core.internal.Env;
import io.davit.core.internal.Guard;
import io.davit.core.internal.Names;
import io.davit.core.internal.PluginType;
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

  protected final Env env;
  protected final PluginTimings timings;
  private final String type;
  private final GenericPlugin plugin;
  private final String name;
  private final List<Guard> guards = new CopyOnWriteArrayList<>();

  /** The type is the protocol's word for the kind, as in GetInfo. */
  protected PluginService(Env env, String type, GenericPlugin plugin, PluginTimings timings) {
    this.env = env;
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
  protected CompletableFuture<?> open() {
    return CompletableFuture.completedFuture(true);
  }

  /** A host that found the socket by watching has accepted the plugin. Called on the loop. */
  protected void accepted() {}

  /** Called after the sockets are gone and before the plugin stops, even if it never opened. */
  protected void close() {}

  /** The plugin called {@code changed()}, on any thread and at any time. */
  protected void changed() {}

  /** What is wrong inside the service, other than stuck calls. */
  protected ComponentHealth health() {
    return ComponentHealth.OK;
  }

  /** A guard for one of the author's methods, with the call time-out and the usual threads. */
  protected final Guard guard(String method) {
    return guard(method, timings.callTimeout(), THREADS_PER_METHOD);
  }

  /** A guard whose stuck threads show in the plugin's health, and which stops with the plugin. */
  protected final Guard guard(String method, Duration timeout, int maxThreads) {
    Guard guard = new Guard(env, method + " of " + name, timeout, maxThreads);
    guards.add(guard);
    return guard;
  }

  final List<Guard> guards() {
    return guards;
  }
}

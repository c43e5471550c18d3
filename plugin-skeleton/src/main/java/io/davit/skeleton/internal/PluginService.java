package io.davit.skeleton.internal;

import io.davit.core.ComponentHealth;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.discovery.PluginType;
import io.davit.core.internal.text.Names;
import io.davit.skeleton.GenericPlugin;
import io.davit.skeleton.internal.route.RoutedPlugin;
import io.grpc.Channel;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Supplier;

/**
 * One kind's protocol around one author's plugin. {@link #open} and {@link #close} alternate, on
 * the loop, as the plugin is restarted.
 */
public abstract class PluginService implements RoutedPlugin {
  /** How many calls of one method may run, or be stuck, at a time. */
  protected static final int THREADS_PER_METHOD = 4;

  protected final ComponentRuntime runtime;
  protected final PluginTimings timings;
  private final String type;
  private final GenericPlugin plugin;
  private final String name;
  private final Set<String> hooks;
  private final List<String> labels = new CopyOnWriteArrayList<>();
  private final List<CallGuard> guards = new CopyOnWriteArrayList<>();
  private Supplier<CompletableFuture<?>> warmUp = () -> CompletableFuture.completedFuture(true);

  /** The type is the protocol's word for the kind, as in GetInfo. */
  protected PluginService(
      ComponentRuntime runtime, String type, GenericPlugin plugin, PluginTimings timings) {
    this.runtime = runtime;
    this.type = type;
    this.plugin = plugin;
    this.name = Names.checkPluginName("name", plugin.name());
    this.timings = timings;
    hooks = Hooks.of(plugin);
  }

  /** Whether the plugin implements the optional method of this name. */
  protected final boolean hasHook(String method) {
    return hooks.contains(method);
  }

  @Override
  public final String type() {
    return type;
  }

  public final GenericPlugin plugin() {
    return plugin;
  }

  @Override
  public final String name() {
    return name;
  }

  @Override
  public String registeredName() {
    return name;
  }

  @Override
  public List<String> versions() {
    return List.of(PluginType.VERSION);
  }

  /** Sets the warm-up of a service that has none of its own, before it is served. */
  public final void warmUpWith(Supplier<CompletableFuture<?>> warmUp) {
    this.warmUp = warmUp;
  }

  @Override
  public CompletableFuture<?> warmUp(Channel channel) {
    return warmUp.get();
  }

  /** Called after the plugin has started. Sockets appear once the future succeeds. */
  public CompletableFuture<?> open() {
    return CompletableFuture.completedFuture(true);
  }

  @Override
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
    CallGuard guard = newGuard(method, timeout, maxThreads);
    guards.add(guard);
    return guard;
  }

  final CallGuard newGuard(String method, Duration timeout, int maxThreads) {
    String label = method + " of " + name;
    labels.add(label);
    return new CallGuard(runtime.loop(), runtime.metrics(), label, timeout, maxThreads);
  }

  /** Ends the meters that name the plugin, which has gone for good. */
  protected void forgetMeters() {
    runtime.metrics().forget("plugin", name);
    labels.forEach(label -> runtime.metrics().forget("call", label));
  }

  public final List<CallGuard> guards() {
    return guards;
  }
}

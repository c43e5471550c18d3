package io.davit.skeleton;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.AgentContext;
import io.davit.core.Component;
import io.davit.core.ComponentHealth;
import io.davit.core.PluginStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.discovery.PluginType;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.text.Names;
import io.davit.proto.qrm.RegisterRequest;
import io.davit.proto.qrm.RegistrationGrpc;
import io.davit.skeleton.internal.Hooks;
import io.davit.skeleton.internal.PluginRunner;
import io.davit.skeleton.internal.PluginService;
import io.davit.skeleton.internal.PluginTimings;
import io.davit.skeleton.internal.route.DirectRoute;
import io.davit.skeleton.internal.route.Route;
import io.davit.skeleton.internal.route.WatcherRoute;
import io.davit.skeleton.internal.service.EvictionService;
import io.davit.skeleton.internal.service.QrmService;
import io.davit.skeleton.internal.service.ReporterService;
import io.davit.skeleton.internal.warmup.WarmUp;
import io.davit.skeleton.internal.warmup.WarmUpEvictionPlugin;
import io.davit.skeleton.internal.warmup.WarmUpQrmPlugin;
import io.davit.skeleton.internal.warmup.WarmUpReporterPlugin;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.BiFunction;
import org.jspecify.annotations.Nullable;

/**
 * Serves an eviction, reporter or QRM plugin, and keeps it registered with its host. It has one
 * socket in each plugin directory, and repairs a deleted socket or directory, a crashed server, a
 * refusal and a host that dropped it. Until a host comes, it waits quietly and is not ready.
 *
 * <pre>{@code
 * PluginRegistrationWrapper.builder(new KernelReporter()).build().runUntilShutdown();
 * }</pre>
 *
 * <p>By default it serves in {@code /var/lib/katalyst/plugin-socks}, gives each call 8 s, and polls
 * a reporter every 5 s.
 */
public final class PluginRegistrationWrapper extends Component {
  private static final Path LEGACY_DIR = Path.of("/var/lib/kubelet/resource-plugins");

  private final BiFunction<ComponentRuntime, PluginTimings, PluginService> kind;
  private final PluginTimings timings;
  private final boolean legacyRegistration;
  private volatile @Nullable PluginRunner runner;

  private PluginRegistrationWrapper(Builder builder) {
    super(builder.name, builder);
    kind = builder.kind;
    timings = builder.timings;
    legacyRegistration = builder.legacyRegistration;
  }

  /** Begins a wrapper for an eviction plugin. Cast an object of several kinds to choose one. */
  public static Builder builder(EvictionPlugin plugin) {
    return new Builder(
        plugin,
        (runtime, timings) -> new EvictionService(runtime, plugin, timings),
        WarmUpEvictionPlugin::script);
  }

  /** Begins a wrapper for a reporter plugin. */
  public static Builder builder(ReporterPlugin plugin) {
    return new Builder(
        plugin,
        (runtime, timings) -> new ReporterService(runtime, plugin, timings),
        WarmUpReporterPlugin::script);
  }

  /** Begins a wrapper for a QRM plugin. */
  public static Builder builder(QrmPlugin plugin) {
    Names.checkQualifiedName("resourceName", plugin.resourceName());
    Builder builder =
        new Builder(
            plugin,
            (runtime, timings) -> new QrmService(runtime, plugin, timings),
            WarmUpQrmPlugin::script);
    builder.qrm = true;
    return builder;
  }

  /**
   * Removes the sockets, stops the plugin, and starts it all again. It does not block, and requests
   * that overlap count as one.
   *
   * @throws IllegalStateException if the wrapper is not running
   */
  public void restart() {
    PluginRunner running = runner;
    if (running == null) {
      throw new IllegalStateException("cannot restart " + name() + ": it is not running");
    }
    running.restart();
  }

  @Override
  protected void onStart(AgentContext context) {
    ComponentRuntime runtime = ComponentRuntime.of(context);
    runtime.prepareTransport();
    PluginService service = kind.apply(runtime, timings);
    PluginRunner started =
        legacyRegistration && service instanceof QrmService qrm
            ? new PluginRunner(
                runtime,
                qrm,
                runtime.ownPluginDirs(LEGACY_DIR),
                dir -> legacyRoute(runtime, qrm, dir))
            : new PluginRunner(
                runtime,
                service,
                runtime.pluginDirs(),
                dir -> new WatcherRoute(runtime, service, dir));
    runner = started;
    started.start();
  }

  private static Route legacyRoute(ComponentRuntime runtime, QrmService qrm, Path dir) {
    RegisterRequest request =
        RegisterRequest.newBuilder()
            .setVersion(PluginType.VERSION)
            .setResourceName(qrm.registeredName())
            .setOptions(qrm.options())
            .build();
    return new DirectRoute(
        runtime,
        qrm,
        dir,
        DirectRoute.Hold.WHILE_CONNECTED,
        (host, endpoint, timeout) ->
            Rpc.call(
                host,
                RegistrationGrpc.getRegisterMethod(),
                request.toBuilder().setEndpoint(endpoint).build(),
                timeout));
  }

  @Override
  protected void onClose() {
    PluginRunner running = runner;
    runner = null;
    if (running != null) {
      PluginRunner.closeAll(List.of(running));
    }
  }

  @Override
  protected ComponentHealth onHealth() {
    return Optional.ofNullable(runner)
        .map(PluginRunner::health)
        .orElse(ComponentHealth.notReady(name() + " is stopping"));
  }

  @Override
  protected List<PluginStatus> onPlugins() {
    return Optional.ofNullable(runner).map(PluginRunner::plugins).orElse(List.of());
  }

  /** The settings of a wrapper. */
  public static final class Builder extends Component.Builder<Builder> {
    private final String name;
    private final BiFunction<ComponentRuntime, PluginTimings, PluginService> kind;
    private PluginTimings timings = PluginTimings.DEFAULT;
    private boolean qrm;
    private boolean legacyRegistration;

    private Builder(
        GenericPlugin plugin,
        BiFunction<ComponentRuntime, PluginTimings, PluginService> kind,
        BiFunction<ComponentRuntime, PluginTimings, WarmUp.Script> script) {
      this.name = Names.checkPluginName("name", plugin.name());
      Hooks.of(plugin);
      this.kind =
          (runtime, periods) -> {
            PluginService service = kind.apply(runtime, periods);
            service.warmUpWith(new WarmUp(runtime, own -> script.apply(runtime, own))::once);
            return service;
          };
    }

    /** How long the plugin has for each call. Keep it below the host's deadline of 10 s. */
    @CanIgnoreReturnValue
    public Builder callTimeout(Duration timeout) {
      timings = timings.withCallTimeout(timeout);
      return this;
    }

    /** How often a reporter is asked for its report. */
    @CanIgnoreReturnValue
    public Builder pollInterval(Duration interval) {
      timings = timings.withPollInterval(interval);
      return this;
    }

    /**
     * Has a QRM plugin call {@code Register} on the {@code kubelet.sock} in its directory, by
     * default {@code /var/lib/kubelet/resource-plugins}, instead of waiting to be discovered. While
     * a {@code DEPRECATION} file is there, it does not call.
     */
    @CanIgnoreReturnValue
    public Builder legacyRegistration(boolean legacy) {
      if (legacy && !qrm) {
        throw new IllegalStateException(
            "legacyRegistration is for QRM plugins, and " + name + " is not one");
      }
      legacyRegistration = legacy;
      return this;
    }

    @Override
    public PluginRegistrationWrapper build() {
      return new PluginRegistrationWrapper(this);
    }
  }
}

package io.davit.reporter;

import static com.google.common.base.Preconditions.checkArgument;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.AgentContext;
import io.davit.core.Component;
import io.davit.core.ComponentHealth;
import io.davit.core.PluginStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.discovery.EndpointRegistry;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Checks;
import io.davit.core.internal.text.Names;
import io.davit.kube.internal.KubeApi;
import io.davit.proto.reporter.GetReportContentResponse;
import io.davit.proto.reporter.GroupVersionKind;
import io.davit.reporter.internal.Conversions;
import io.davit.reporter.internal.ReporterHost;
import io.davit.reporter.internal.cnr.CnrSync;
import io.davit.reporter.internal.cnr.ReportCheckpoints;
import io.davit.skeleton.ReporterPlugin;
import io.davit.skeleton.Reports;
import io.davit.skeleton.internal.InProcessPlugins;
import io.davit.skeleton.internal.service.ReporterService;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Hosts reporter plugins, on sockets and in this process. It keeps each plugin's latest report,
 * across restarts too, tells listeners of changes and, if asked to, publishes the merged reports in
 * this node's CustomNodeResource.
 *
 * <pre>{@code
 * ReporterManager.builder().publish(true).add(new KernelReporter()).build().runUntilShutdown();
 * }</pre>
 *
 * <p>By default it watches {@code /var/lib/katalyst/plugin-socks}, polls every 5 s with a deadline
 * of 10 s, keeps a departed plugin's report for 5 minutes, and contacts no API server.
 */
public final class ReporterManager extends Component {
  private static final Duration CLOSE_TIMEOUT = Duration.ofSeconds(10);

  private final ReporterHost.Settings settings;
  private final InProcessPlugins<ReporterPlugin> inProcess;
  private final Map<String, String> defaultLabels;
  private final boolean publish;
  private final @Nullable KubernetesClient client;

  private volatile @Nullable ReporterHost host;

  private ReporterManager(Builder builder) {
    super("reporter-manager", builder);
    settings =
        new ReporterHost.Settings(
            List.copyOf(builder.listeners),
            Map.copyOf(builder.converters),
            builder.pollInterval,
            builder.callTimeout,
            builder.gracePeriod,
            builder.writeInterval);
    inProcess =
        new InProcessPlugins<>(
            builder.plugins.values(),
            ReporterService::new,
            builder.callTimeout,
            builder.pollInterval);
    defaultLabels = Map.copyOf(builder.defaultLabels);
    publish = builder.publishes();
    client = builder.client;
  }

  /** Begins a manager with the default settings. */
  public static Builder builder() {
    return new Builder();
  }

  /** The endpoints of the plugins that are running or within their grace period, by name. */
  public List<Endpoint> endpoints() {
    return host()
        .map(running -> running.cache.endpoints().stream().map(Endpoint::new).toList())
        .orElse(List.of());
  }

  /** The endpoint of one plugin, if it is running or within its grace period. */
  public Optional<Endpoint> endpoint(String plugin) {
    return host().flatMap(running -> running.cache.endpoint(plugin)).map(Endpoint::new);
  }

  /** The JSON of the CustomNodeResource as last read or written; absent unless publishing. */
  public Optional<String> nodeResource() {
    return host().map(running -> running.sync).flatMap(CnrSync::json);
  }

  private Optional<ReporterHost> host() {
    return Optional.ofNullable(host);
  }

  @Override
  protected void onStart(AgentContext context) throws IOException {
    ComponentRuntime runtime = ComponentRuntime.of(context);
    EventLoop loop = runtime.loop();
    Metrics metrics = runtime.metrics();
    ReportCheckpoints checkpoints = new ReportCheckpoints(loop, metrics, runtime.stateDir());
    Map<String, GetReportContentResponse> saved = checkpoints.readReports();
    CnrSync sync =
        publish
            ? new CnrSync(
                loop,
                metrics,
                KubeApi.of(runtime, client),
                runtime.nodeName(),
                defaultLabels,
                checkpoints)
            : null;
    ReporterHost started = new ReporterHost(loop, metrics, settings, checkpoints, sync);
    host = started;
    inProcess.attach(runtime, started.registry);
    loop.run(() -> started.start(saved, runtime.discovery()));
    inProcess.start();
  }

  @Override
  protected void onClose() {
    try {
      inProcess.close();
    } finally {
      host().ifPresent(running -> Futures.await(running.close(), CLOSE_TIMEOUT));
    }
  }

  @Override
  protected ComponentHealth onHealth() {
    return host().map(ReporterHost::health).orElse(ComponentHealth.OK).and(inProcess.health());
  }

  @Override
  protected List<PluginStatus> onPlugins() {
    return inProcess.statuses(host().map(ReporterHost::plugins).orElse(List.of()));
  }

  /** The settings of a manager. */
  public static final class Builder extends Component.Builder<Builder> {
    private final Map<String, ReporterPlugin> plugins = new LinkedHashMap<>();
    private final List<ReportListener> listeners = new ArrayList<>();
    private final Map<GroupVersionKind, ReportConverter> converters = new LinkedHashMap<>();
    private final Map<String, String> defaultLabels = new LinkedHashMap<>();
    private @Nullable Boolean publish;
    private @Nullable KubernetesClient client;
    private Duration pollInterval = Duration.ofSeconds(5);
    private Duration callTimeout = Duration.ofSeconds(10);
    private Duration gracePeriod = EndpointRegistry.DEFAULT_GRACE_PERIOD;
    private Duration writeInterval = Duration.ofSeconds(1);

    private Builder() {}

    /** Runs a plugin in this process. No socket of the same name displaces it. */
    @CanIgnoreReturnValue
    public Builder add(ReporterPlugin plugin) {
      String name = Names.checkPluginName("name", plugin.name());
      Checks.addOnce(plugins, name, plugin);
      return this;
    }

    /** Adds a listener for every plugin's reports. */
    @CanIgnoreReturnValue
    public Builder listener(ReportListener listener) {
      listeners.add(Objects.requireNonNull(listener, "listener"));
      return this;
    }

    /** Has the fields reported for a kind go through a converter before they are published. */
    @CanIgnoreReturnValue
    public Builder converter(GroupVersionKind kind, ReportConverter converter) {
      checkArgument(
          converters.putIfAbsent(kind, Objects.requireNonNull(converter, "converter")) == null,
          "%s already has a converter",
          Conversions.describe(kind));
      return this;
    }

    /**
     * Whether to write this node's CustomNodeResource, on the API server that {@code kubectl} or a
     * pod would find unless there is a {@link #client}. The default is to do so only given a
     * client.
     */
    @CanIgnoreReturnValue
    public Builder publish(boolean publish) {
      this.publish = publish;
      return this;
    }

    /** Publishes through this client, which the manager does not close. */
    @CanIgnoreReturnValue
    public Builder client(KubernetesClient client) {
      this.client = Objects.requireNonNull(client, "client");
      return this;
    }

    /** Adds a label that the CustomNodeResource has unless a plugin reports that key. */
    @CanIgnoreReturnValue
    public Builder defaultLabel(String key, String value) {
      var _ = Reports.nodeResourceLabels(Map.of(key, value)); // Throws on a bad one.
      defaultLabels.put(key, value);
      return this;
    }

    /**
     * How often a plugin is asked for its report, besides what it streams. A Davit plugin that
     * looks for changes at least as often by itself is asked once a minute.
     */
    @CanIgnoreReturnValue
    public Builder pollInterval(Duration interval) {
      pollInterval = Checks.positive("pollInterval", interval);
      return this;
    }

    /** How long a plugin has to answer a poll, and a listener to return. */
    @CanIgnoreReturnValue
    public Builder callTimeout(Duration timeout) {
      callTimeout = Checks.positive("callTimeout", timeout);
      return this;
    }

    /** How long a departed plugin's report stays. */
    @CanIgnoreReturnValue
    public Builder gracePeriod(Duration period) {
      gracePeriod = Checks.positive("gracePeriod", period);
      return this;
    }

    /**
     * The pace of updates to the CustomNodeResource while reports keep changing; by default one a
     * second. After a quiet spell, ten changes are written without delay.
     */
    @CanIgnoreReturnValue
    public Builder writeInterval(Duration interval) {
      writeInterval = Checks.positive("writeInterval", interval);
      return this;
    }

    private boolean publishes() {
      return publish == null ? client != null : publish;
    }

    @Override
    public ReporterManager build() {
      return new ReporterManager(this);
    }
  }
}

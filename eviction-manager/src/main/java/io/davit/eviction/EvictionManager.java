package io.davit.eviction;

import static com.google.common.base.Preconditions.checkArgument;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.AgentContext;
import io.davit.core.Component;
import io.davit.core.ComponentHealth;
import io.davit.core.PluginStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.discovery.Discovery;
import io.davit.core.internal.text.Checks;
import io.davit.core.internal.text.Names;
import io.davit.eviction.internal.DryRunPlugins;
import io.davit.eviction.internal.EvictionHost;
import io.davit.eviction.internal.EvictionSettings;
import io.davit.eviction.internal.Takeover;
import io.davit.eviction.internal.taint.TaintReporter;
import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.http.JsonTrees;
import io.davit.skeleton.EvictionPlugin;
import io.davit.skeleton.ReporterPlugin;
import io.davit.skeleton.internal.InProcessPlugins;
import io.davit.skeleton.internal.service.EvictionService;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Hosts eviction plugins, in this process or behind sockets in the plugin directories, and evicts
 * the pods that they choose.
 *
 * <pre>{@code
 * EvictionManager.builder().add(new MemoryPressure()).build().runUntilShutdown();
 * }</pre>
 *
 * <p>It evicts only pods of this node that it offered to the plugin, by UID. It never evicts a
 * critical, static or {@code system_cores} pod, and evicts nothing while its view of the node's
 * pods is stale.
 *
 * <p>By default a round runs every 5 s, each call has 10 s, at most 3 evictions begin in a round,
 * they go through the Eviction API, conditions last 5 min, and any token is accepted. Of two
 * managers with one state directory, the second stands by until the first stops. The HTTP
 * endpoint's page {@code /evictions} tells why pods were evicted, or not.
 */
public final class EvictionManager extends Component {
  private final EvictionSettings settings;
  private final InProcessPlugins<EvictionPlugin> plugins;
  private final @Nullable KubernetesClient client;
  private final TaintReporter taintReporter;
  private volatile DryRunPlugins dryRunPlugins;
  private volatile @Nullable Running running;

  private record Running(EventLoop loop, EvictionHost host, Takeover takeover) {}

  private EvictionManager(Builder builder) {
    super("eviction-manager", builder);
    settings = builder.toSettings();
    plugins =
        new InProcessPlugins<>(
            builder.plugins.values(), EvictionService::new, settings.callTimeout());
    client = builder.client;
    taintReporter = new TaintReporter(settings.dryRun());
    dryRunPlugins = builder.dryRunPlugins;
  }

  public static Builder builder() {
    return new Builder();
  }

  /**
   * The plugin {@code cnr-taint-reporter}, which reports conditions as taints of the
   * CustomNodeResource. Add it to the agent's reporter manager, or such conditions have no effect.
   */
  public ReporterPlugin taintReporter() {
    return taintReporter;
  }

  /**
   * Replaces {@link Builder#dryRunPlugins} from any thread. It also holds back those evictions of
   * the plugins that are waiting to be tried again.
   */
  public void setDryRunPlugins(String... entries) {
    dryRunPlugins = new DryRunPlugins(List.of(entries));
  }

  private boolean isDryRun(String plugin) {
    return settings.dryRun() || dryRunPlugins.includes(plugin);
  }

  @Override
  protected void onStart(AgentContext context) {
    ComponentRuntime runtime = ComponentRuntime.of(context);
    KubeApi api = KubeApi.of(runtime, client);
    EventLoop loop = runtime.loop();
    EvictionHost host = new EvictionHost(runtime, api, settings, this::isDryRun, taintReporter);
    Takeover takeover = new Takeover(loop, runtime.stateDir());
    running = new Running(loop, host, takeover);
    context.addJsonPage(
        "/evictions",
        query -> {
          String wanted = query.getOrDefault("pod", "").strip();
          checkArgument(wanted.isEmpty() || wanted.contains("/"), "give pod as NAMESPACE/NAME");
          Predicate<String> shown = pod -> wanted.isEmpty() || wanted.equals(pod);
          return new String(JsonTrees.write(loop.call(() -> host.page(shown))), UTF_8);
        });
    plugins.attach(runtime, host.registry());
    Discovery discovery = runtime.discovery();
    loop.run(() -> host.registry().discover(discovery));
    // Plugins in this process read their own checkpoints at start, so they wait for a takeover too.
    Runnable act =
        () -> {
          host.act();
          plugins.start();
        };
    if (settings.dryRun()) {
      loop.run(act);
    } else {
      takeover.whenAlone(act);
    }
  }

  @Override
  protected void onClose() {
    Running now = running;
    if (now == null) {
      return;
    }
    try {
      now.loop().run(now.host()::stop);
      plugins.close();
    } finally {
      now.takeover().close();
      now.loop().run(now.host()::close);
    }
  }

  @Override
  protected ComponentHealth onHealth() {
    Running now = Objects.requireNonNull(running);
    return now.host().health().and(now.takeover().health()).and(plugins.health());
  }

  @Override
  protected List<PluginStatus> onPlugins() {
    return plugins.statuses(Objects.requireNonNull(running).host().plugins());
  }

  /** The settings of an eviction manager. */
  public static final class Builder extends Component.Builder<Builder> {
    private final Map<String, EvictionPlugin> plugins = new LinkedHashMap<>();
    private final Set<String> skippedLabels = new HashSet<>();
    private final Set<String> skippedAnnotations = new HashSet<>();
    private @Nullable KubernetesClient client;
    private Duration roundInterval = Duration.ofSeconds(5);
    private Duration callTimeout = Duration.ofSeconds(10);
    private Duration conditionPeriod = Duration.ofMinutes(5);
    private int burst = 3;
    private boolean dryRun;
    private DryRunPlugins dryRunPlugins = new DryRunPlugins(List.of());
    private PodKiller killer = Victim::evict;
    private @Nullable TokenCheck tokenCheck;
    private @Nullable Boolean strictAuthentication;
    private Path noticeDir = Path.of("/opt/katalyst");

    private Builder() {}

    /** Runs a plugin in this process. It is not asked for a token. */
    @CanIgnoreReturnValue
    public Builder add(EvictionPlugin plugin) {
      String name = Names.checkPluginName("name", plugin.name());
      Checks.addOnce(plugins, name, plugin);
      return this;
    }

    /** The API server. By default it is found as {@code kubectl} or a pod would find it. */
    @CanIgnoreReturnValue
    public Builder client(KubernetesClient client) {
      this.client = Objects.requireNonNull(client, "client");
      return this;
    }

    /** How often the plugins are asked. */
    @CanIgnoreReturnValue
    public Builder roundInterval(Duration interval) {
      roundInterval = Checks.positive("roundInterval", interval);
      return this;
    }

    /** The deadline of each call to a plugin. */
    @CanIgnoreReturnValue
    public Builder callTimeout(Duration timeout) {
      callTimeout = Checks.positive("callTimeout", timeout);
      return this;
    }

    /** How long a condition, and so its taints, outlasts the last answer that named it. */
    @CanIgnoreReturnValue
    public Builder conditionPeriod(Duration period) {
      conditionPeriod = Checks.positive("conditionPeriod", period);
      return this;
    }

    /** How many evictions may begin in a round. A negative number means no limit. */
    @CanIgnoreReturnValue
    public Builder burst(int pods) {
      burst = pods;
      return this;
    }

    /** Calls every plugin, only logs and counts the answers, and writes nothing anywhere. */
    @CanIgnoreReturnValue
    public Builder dryRun(boolean dryRun) {
      this.dryRun = dryRun;
      return this;
    }

    /**
     * Only logs and counts the answers of some plugins. An entry is a plugin's name, {@code *} for
     * all, or {@code -name} to except one from the star.
     */
    @CanIgnoreReturnValue
    public Builder dryRunPlugins(String... entries) {
      dryRunPlugins = new DryRunPlugins(List.of(entries));
      return this;
    }

    /** Neither offers nor evicts pods that have this label, whatever its value. Repeatable. */
    @CanIgnoreReturnValue
    public Builder skipLabel(String key) {
      skippedLabels.add(Names.checkQualifiedName("skipLabel", key.strip()));
      return this;
    }

    /** Neither offers nor evicts pods that have this annotation, whatever its value. Repeatable. */
    @CanIgnoreReturnValue
    public Builder skipAnnotation(String key) {
      skippedAnnotations.add(Names.checkQualifiedName("skipAnnotation", key.strip()));
      return this;
    }

    /** How a chosen pod is ended. */
    @CanIgnoreReturnValue
    public Builder killer(PodKiller killer) {
      this.killer = Objects.requireNonNull(killer, "killer");
      return this;
    }

    /** Admits only the plugins whose tokens pass this check. */
    @CanIgnoreReturnValue
    public Builder tokenCheck(TokenCheck check) {
      tokenCheck = Objects.requireNonNull(check, "tokenCheck");
      return this;
    }

    /**
     * Whether a plugin that gives no token, or fails the check, is refused or only counted. The
     * default is to refuse it if there is a {@link #tokenCheck}.
     */
    @CanIgnoreReturnValue
    public Builder strictAuthentication(boolean strict) {
      strictAuthentication = strict;
      return this;
    }

    /** Where pods that ask for it are told of a soft eviction. Default: {@code /opt/katalyst}. */
    @CanIgnoreReturnValue
    public Builder noticeDir(Path dir) {
      noticeDir = Checks.directory("noticeDir", dir);
      return this;
    }

    @Override
    public EvictionManager build() {
      return new EvictionManager(this);
    }

    private EvictionSettings toSettings() {
      return new EvictionSettings(
          roundInterval,
          callTimeout,
          conditionPeriod,
          burst,
          dryRun,
          Set.copyOf(skippedLabels),
          Set.copyOf(skippedAnnotations),
          killer,
          tokenCheck,
          Objects.requireNonNullElse(strictAuthentication, tokenCheck != null),
          noticeDir);
    }
  }
}

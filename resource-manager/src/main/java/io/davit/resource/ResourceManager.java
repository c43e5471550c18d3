package io.davit.resource;

import com.google.common.collect.Maps;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.AgentContext;
import io.davit.core.Component;
import io.davit.core.ComponentHealth;
import io.davit.core.PluginStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.grpc.Sockets;
import io.davit.core.internal.text.Checks;
import io.davit.core.internal.text.Names;
import io.davit.kube.internal.KubeApi;
import io.davit.node.Machine;
import io.davit.node.internal.CgroupIndex;
import io.davit.nri.internal.NriClient;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.resource.internal.ManagerSettings;
import io.davit.resource.internal.ResourceHost;
import io.davit.resource.internal.admission.PodState;
import io.davit.resource.internal.admission.TrackedPod;
import io.davit.resource.internal.enforce.Enforcement;
import io.davit.resource.internal.report.TopologyReporter;
import io.davit.skeleton.CpuSet;
import io.davit.skeleton.QrmPlugin;
import io.davit.skeleton.ReporterPlugin;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Hosts QRM plugins. For each pod on this node it asks them for NUMA hints and allocations, keeps
 * those in checkpoints, has the pod's containers created with them, and releases them when the pod
 * ends. Where the runtime offers no NRI socket, it writes the cgroups of running containers
 * instead, and a pod that is refused still runs.
 *
 * <pre>{@code
 * ResourceManager.builder().topologyPolicy(TopologyPolicy.RESTRICTED).build().runUntilShutdown();
 * }</pre>
 *
 * <p>By default it finds plugins in {@code /var/lib/katalyst/plugin-socks} and the runtime at
 * {@code /var/run/nri/nri.sock}, uses the policy {@code best-effort}, gives each call 10 s, and
 * reconciles every 5 s. Of two managers with one state directory, the second stands by until the
 * first stops. The HTTP endpoint's page {@code /allocations} tells why each container has what it
 * has.
 */
public final class ResourceManager extends Component {
  private final ManagerSettings settings;
  private final List<QrmPlugin> inProcess;
  private final @Nullable KubernetesClient client;
  private final TopologyReporter reporter;
  private volatile @Nullable Running running;

  private record Running(EventLoop loop, ResourceHost host) {
    <T> T ask(Function<ResourceHost, T> question) {
      return loop.call(() -> question.apply(host));
    }
  }

  private ResourceManager(Builder builder) {
    super("resource-manager", builder);
    inProcess = List.copyOf(builder.plugins.values());
    client = builder.client;
    settings =
        new ManagerSettings(
            builder.policy,
            builder.alignedResources,
            Map.copyOf(builder.aliases),
            Optional.ofNullable(builder.numaNodes),
            new Enforcement.Settings(
                builder.applier,
                Optional.of(builder.nriSocket).filter(_ -> builder.nri),
                builder.containerLogDir,
                builder.machine,
                builder.callTimeout),
            Optional.ofNullable(builder.legacySocket),
            builder.reconcileInterval,
            builder.callTimeout,
            builder.gracePeriod);
    reporter =
        new TopologyReporter(
            builder.policy,
            builder.machine,
            () -> Optional.ofNullable(running).flatMap(now -> now.ask(ResourceHost::holdings)));
  }

  public static Builder builder() {
    return new Builder();
  }

  /**
   * What a pod holds, by container name and resource name. What it holds as a whole is under the
   * name {@code *}. It is empty until the pod has been admitted, and shows only what has reached
   * the disk. A static pod is found by its mirror's UID too.
   *
   * @throws IllegalStateException if the manager is not running
   */
  public Map<String, Map<String, ResourceAllocationInfo>> allocations(String podUid) {
    return ask(host -> host.pods().find(podUid).map(TrackedPod::state))
        .map(PodState::allocations)
        .orElse(Map.of());
  }

  /**
   * As {@link #allocations(String)}, for every pod that holds anything, by the kubelet's UID.
   *
   * @throws IllegalStateException if the manager is not running
   */
  public Map<String, Map<String, Map<String, ResourceAllocationInfo>>> allocations() {
    Map<String, PodState> states =
        ask(host ->
            host.pods().all().stream()
                .collect(Collectors.toMap(TrackedPod::kubeletUid, TrackedPod::state)));
    var all = new TreeMap<>(Maps.transformValues(states, PodState::allocations));
    all.values().removeIf(Map::isEmpty);
    return Collections.unmodifiableMap(all);
  }

  /**
   * The plugin that serves a resource now.
   *
   * @throws IllegalStateException if the manager is not running
   */
  public Optional<ResourceEndpoint> endpoint(String resourceName) {
    return Optional.ofNullable(ask(ResourceHost::clients).get(resourceName))
        .map(ResourceEndpoint::new);
  }

  /**
   * The plugins that serve now, sorted by resource name.
   *
   * @throws IllegalStateException if the manager is not running
   */
  public List<ResourceEndpoint> endpoints() {
    return ask(ResourceHost::clients).values().stream().map(ResourceEndpoint::new).toList();
  }

  /**
   * The plugin {@code qrm-topology-reporter}, which reports the {@code topologyZone} and {@code
   * topologyPolicy} that Katalyst's scheduler reads. Add it to the agent's reporter manager.
   */
  public ReporterPlugin topologyReporter() {
    return reporter;
  }

  private <T> T ask(Function<ResourceHost, T> question) {
    Running now = running;
    if (now == null) {
      throw new IllegalStateException(name() + " is not running");
    }
    return now.ask(question);
  }

  @Override
  protected void onStart(AgentContext context) throws IOException {
    ComponentRuntime runtime = ComponentRuntime.of(context);
    ResourceHost started =
        new ResourceHost(runtime, KubeApi.of(runtime, client), settings, inProcess, reporter);
    running = new Running(runtime.loop(), started);
    context.addJsonPage(
        "/allocations",
        query -> ask(host -> host.page(Optional.ofNullable(query.get("pod")))).toString());
    started.start();
  }

  @Override
  protected void onClose() {
    Running now = running;
    running = null;
    if (now != null) {
      now.host().close();
    }
  }

  @Override
  protected ComponentHealth onHealth() {
    return ask(ResourceHost::health);
  }

  @Override
  protected List<PluginStatus> onPlugins() {
    return ask(ResourceHost::plugins);
  }

  /** The settings of a manager. */
  public static final class Builder extends Component.Builder<Builder> {
    private final Map<String, QrmPlugin> plugins = new LinkedHashMap<>();
    private final Map<String, String> aliases = new HashMap<>();
    private TopologyPolicy policy = TopologyPolicy.BEST_EFFORT;
    private Set<String> alignedResources = Set.of("cpu", "memory");
    private AllocationApplier applier = AllocationApplier.cpusets(CgroupIndex.standardMount());
    private Machine machine = Machine.local();
    private boolean nri = true;
    private Path nriSocket = NriClient.STANDARD_SOCKET;
    private Path containerLogDir = Path.of("/var/log/containers");
    private Duration reconcileInterval = Duration.ofSeconds(5);
    private Duration callTimeout = Duration.ofSeconds(10);
    private Duration gracePeriod = Duration.ofDays(1);
    private @Nullable CpuSet numaNodes;
    private @Nullable Path legacySocket;
    private @Nullable KubernetesClient client;

    private Builder() {}

    /** Hosts a plugin in this process. No plugin on a socket takes its resource from it. */
    @CanIgnoreReturnValue
    public Builder add(QrmPlugin plugin) {
      String resource = Names.checkQualifiedName("resourceName", plugin.resourceName());
      Checks.addOnce(plugins, resource, plugin);
      return this;
    }

    /** The API server, which the caller closes. By default it is found as {@code kubectl} would. */
    @CanIgnoreReturnValue
    public Builder client(KubernetesClient client) {
      this.client = Objects.requireNonNull(client, "client");
      return this;
    }

    /** How the hints of a container's resources are merged. */
    @CanIgnoreReturnValue
    public Builder topologyPolicy(TopologyPolicy policy) {
      this.policy = Objects.requireNonNull(policy, "topologyPolicy");
      return this;
    }

    /** The resources that the numeric policy keeps on equal nodes; by default cpu and memory. */
    @CanIgnoreReturnValue
    public Builder alignedResources(String... resourceNames) {
      alignedResources =
          Arrays.stream(resourceNames)
              .map(name -> Names.checkQualifiedName("alignedResources", name.strip()))
              .collect(Collectors.toUnmodifiableSet());
      return this;
    }

    /**
     * Sends requests for one resource to the plugin of another. The quantity is not converted, so
     * the plugin must know its unit. A container may not ask for both.
     */
    @CanIgnoreReturnValue
    public Builder resourceAlias(String requested, String pluginResource) {
      String from = Names.checkQualifiedName("resourceAlias", requested.strip());
      String to = Names.checkQualifiedName("resourceAlias", pluginResource.strip());
      aliases.put(from, to);
      return this;
    }

    /** The machine's NUMA nodes. By default they are read from {@code /sys}. */
    @CanIgnoreReturnValue
    public Builder numaNodes(CpuSet nodes) {
      if (nodes.isEmpty()) {
        throw new IllegalArgumentException("numaNodes is empty; give at least one node");
      }
      numaNodes = nodes;
      return this;
    }

    /** Where the CPUs and NUMA nodes are read. The default is the machine that this runs on. */
    @CanIgnoreReturnValue
    public Builder machine(Machine machine) {
      this.machine = Objects.requireNonNull(machine, "machine");
      return this;
    }

    /** Whether to enforce through NRI while its socket exists, which is the default. */
    @CanIgnoreReturnValue
    public Builder nri(boolean enabled) {
      nri = enabled;
      return this;
    }

    /** The runtime's NRI socket. Its directory must be writable. */
    @CanIgnoreReturnValue
    public Builder nriSocket(Path socket) {
      nriSocket = checkSocket("nriSocket", socket);
      return this;
    }

    /**
     * Replaces the writing of cgroups. An applier of one's own is called beside NRI too, unless
     * {@link #nri} turns that off.
     */
    @CanIgnoreReturnValue
    public Builder applier(AllocationApplier applier) {
      this.applier = Objects.requireNonNull(applier, "applier");
      return this;
    }

    /**
     * Where the node's {@code /var/log/containers} is mounted. Its links tell of a container's
     * start at once; without them the manager waits for the pod's status. No log is read.
     */
    @CanIgnoreReturnValue
    public Builder containerLogDir(Path dir) {
      containerLogDir = Checks.directory("containerLogDir", dir);
      return this;
    }

    /**
     * Where the legacy Register call is served. The default is {@code kubelet.sock} in the first
     * plugin directory.
     */
    @CanIgnoreReturnValue
    public Builder legacySocket(Path socket) {
      legacySocket = checkSocket("legacySocket", socket);
      return this;
    }

    private static Path checkSocket(String setting, Path socket) {
      Path absolute = socket.toAbsolutePath().normalize();
      if (socket.toString().isBlank() || absolute.getParent() == null) {
        throw new IllegalArgumentException(setting + " \"" + socket + "\" must name a file");
      }
      Sockets.checkLength(absolute);
      return absolute;
    }

    /** How often plugins are asked what they hold, and failed steps are tried again. */
    @CanIgnoreReturnValue
    public Builder reconcileInterval(Duration interval) {
      reconcileInterval = Checks.positive("reconcileInterval", interval);
      return this;
    }

    /** The deadline of each call to a plugin or to the applier. */
    @CanIgnoreReturnValue
    public Builder callTimeout(Duration timeout) {
      callTimeout = Checks.positive("callTimeout", timeout);
      return this;
    }

    /**
     * How long a stopped plugin stays listed, with its meters; by default a day. However long it is
     * away, live pods keep their allocations, and it gets RemovePod for the others on its return.
     */
    @CanIgnoreReturnValue
    public Builder gracePeriod(Duration period) {
      gracePeriod = Checks.notNegative("gracePeriod", period);
      return this;
    }

    @Override
    public ResourceManager build() {
      return new ResourceManager(this);
    }
  }
}

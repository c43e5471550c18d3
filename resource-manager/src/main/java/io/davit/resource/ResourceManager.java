package io.davit.resource;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.AgentContext;
import io.davit.core.Component;
import io.davit.core.ComponentHealth;
import io.davit.core.PluginStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.grpc.Sockets;
import io.davit.core.internal.text.Checks;
import io.davit.core.internal.text.Names;
import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.NodePods;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.resource.internal.ManagerSettings;
import io.davit.resource.internal.ResourceHost;
import io.davit.resource.internal.admission.Admission;
import io.davit.resource.internal.admission.PodCheckpoints;
import io.davit.resource.internal.admission.PodState;
import io.davit.resource.internal.topology.HintMerger;
import io.davit.resource.internal.topology.NumaNodes;
import io.davit.skeleton.CpuSet;
import io.davit.skeleton.QrmPlugin;
import io.davit.skeleton.internal.PluginRunner;
import io.davit.skeleton.internal.PluginTimings;
import io.davit.skeleton.internal.service.QrmService;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Hosts QRM plugins. For each pod on this node it asks them for NUMA hints and allocations, keeps
 * those in checkpoints, applies them to the pod's containers, and releases them when the pod ends.
 * It works beside the kubelet, so a pod that is refused still runs, without an allocation.
 *
 * <pre>{@code
 * ResourceManager.builder().topologyPolicy(TopologyPolicy.RESTRICTED).build().runUntilShutdown();
 * }</pre>
 *
 * <p>By default it finds plugins in {@code /var/lib/katalyst/plugin-socks}, uses the policy {@code
 * best-effort}, writes cpusets under {@code /sys/fs/cgroup}, gives each call 10 s, reconciles every
 * 5 s, and owes a plugin that is away its RemovePod calls for a day. Of two managers with one state
 * directory, the second stands by until the first stops.
 */
public final class ResourceManager extends Component {
  private static final Path ONLINE_NODES = Path.of("/sys/devices/system/node/online");

  private final ManagerSettings settings;
  private final List<QrmPlugin> inProcess;
  private final @Nullable KubernetesClient client;
  private final List<PluginRunner> runners = new CopyOnWriteArrayList<>();
  private volatile @Nullable Running running;

  private record Running(ComponentRuntime runtime, ResourceHost host, PodCheckpoints checkpoints) {}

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
            builder.applier,
            builder.containerLogDir,
            Optional.ofNullable(builder.legacySocket),
            builder.reconcileInterval,
            builder.callTimeout,
            builder.gracePeriod);
  }

  public static Builder builder() {
    return new Builder();
  }

  /**
   * What a pod holds, by container name and resource name. It is empty until the pod has been
   * admitted, and shows only what has reached the disk.
   *
   * @throws IllegalStateException if the manager is not running
   */
  public Map<String, Map<String, ResourceAllocationInfo>> allocations(String podUid) {
    return ask(host -> host.state(podUid)).map(PodState::allocations).orElse(Map.of());
  }

  /**
   * The plugin that serves a resource now.
   *
   * @throws IllegalStateException if the manager is not running
   */
  public Optional<ResourceEndpoint> endpoint(String resourceName) {
    return ask(host -> host.registry().get(resourceName));
  }

  /**
   * The plugins that serve now, sorted by resource name.
   *
   * @throws IllegalStateException if the manager is not running
   */
  public List<ResourceEndpoint> endpoints() {
    return ask(host -> List.copyOf(host.registry().active().values()));
  }

  private <T> T ask(Function<ResourceHost, T> question) {
    Running now = running;
    if (now == null) {
      throw new IllegalStateException(name() + " is not running");
    }
    return now.runtime().loop().call(() -> question.apply(now.host()));
  }

  @Override
  protected void onStart(AgentContext context) throws IOException {
    ComponentRuntime runtime = ComponentRuntime.of(context);
    Admission.Placement placement = placement();
    NodePods pods = NodePods.of(runtime, KubeApi.of(runtime, client), runtime.nodeName());
    PodCheckpoints checkpoints = new PodCheckpoints(runtime);
    // Plugins in this process read their own checkpoints at start, so they wait for a takeover too.
    Runnable startPlugins = () -> runners.forEach(PluginRunner::start);
    ResourceHost host =
        runtime
            .loop()
            .call(
                () ->
                    new ResourceHost(
                        runtime, settings, placement, checkpoints, pods, startPlugins));
    running = new Running(runtime, host, checkpoints);
    for (QrmPlugin plugin : inProcess) {
      // A little less than the host allows, so that the plugin's own time-out is the one reported.
      PluginTimings timings =
          PluginTimings.DEFAULT.withCallTimeout(
              settings.callTimeout().multipliedBy(4).dividedBy(5));
      runners.add(
          PluginRunner.inProcess(
              runtime, new QrmService(runtime, plugin, timings), host.registry()));
    }
    Optional<Map<String, PodState>> saved = checkpoints.takeOver();
    runtime.loop().run(() -> host.start(saved, settings.reconcileInterval()));
  }

  private Admission.Placement placement() throws IOException {
    CpuSet ids = settings.numaNodes().orElse(CpuSet.of(0));
    // A kernel built without NUMA support has no such file, and in effect one node.
    if (settings.numaNodes().isEmpty() && Files.exists(ONLINE_NODES)) {
      ids = CpuSet.read(ONLINE_NODES);
    }
    if (settings.policy() != TopologyPolicy.NONE && ids.size() > NumaNodes.MAX_NODES) {
      throw new IllegalArgumentException(
          "topologyPolicy %s works with at most %d NUMA nodes, and this machine has %d; use none"
              .formatted(settings.policy(), NumaNodes.MAX_NODES, ids.size()));
    }
    NumaNodes nodes = new NumaNodes(ids);
    return new Admission.Placement(
        nodes, new HintMerger(settings.policy(), nodes.all(), settings.alignedResources()));
  }

  @Override
  protected void onClose() {
    Running now = running;
    running = null;
    if (now == null) {
      return;
    }
    try {
      now.runtime().loop().run(now.host()::stop);
      PluginRunner.closeAll(runners);
    } finally {
      now.checkpoints().close();
      Futures.await(now.runtime().loop().call(now.host()::close), Duration.ofSeconds(20));
    }
  }

  @Override
  protected ComponentHealth onHealth() {
    return ask(ResourceHost::health).and(PluginRunner.problems(runners));
  }

  @Override
  protected List<PluginStatus> onPlugins() {
    List<PluginStatus> statuses = new ArrayList<>(ask(ResourceHost::plugins));
    statuses.addAll(PluginRunner.unregistered(runners));
    return statuses;
  }

  /** The settings of a manager. */
  public static final class Builder extends Component.Builder<Builder> {
    private final Map<String, QrmPlugin> plugins = new LinkedHashMap<>();
    private final Map<String, String> aliases = new HashMap<>();
    private TopologyPolicy policy = TopologyPolicy.BEST_EFFORT;
    private Set<String> alignedResources = Set.of("cpu", "memory");
    private AllocationApplier applier = AllocationApplier.cpusets(Path.of("/sys/fs/cgroup"));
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
     * Sends requests for one resource to the plugin of another. A container may not ask for both.
     */
    @CanIgnoreReturnValue
    public Builder resourceAlias(String requested, String pluginResource) {
      aliases.put(
          Names.checkQualifiedName("resourceAlias", requested.strip()),
          Names.checkQualifiedName("resourceAlias", pluginResource.strip()));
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

    /** Replaces the way in which allocations reach containers. */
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
      Path absolute = socket.toAbsolutePath().normalize();
      if (socket.toString().isBlank() || absolute.getParent() == null) {
        throw new IllegalArgumentException("legacySocket \"" + socket + "\" must name a file");
      }
      Sockets.checkLength(absolute);
      legacySocket = absolute;
      return this;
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
     * How long a stopped plugin is still owed RemovePod for pods that have ended. Live pods keep
     * their allocations however long it is away.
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

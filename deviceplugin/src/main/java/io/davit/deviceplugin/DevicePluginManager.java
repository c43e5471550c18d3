package io.davit.deviceplugin;

import static com.google.common.base.Preconditions.checkArgument;
import static com.google.common.base.Preconditions.checkState;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.AgentContext;
import io.davit.core.Component;
import io.davit.core.ComponentHealth;
import io.davit.core.PluginStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.grpc.Sockets;
import io.davit.core.internal.text.Checks;
import io.davit.core.internal.text.Errors;
import io.davit.core.internal.text.Names;
import io.davit.deviceplugin.internal.DeviceService;
import io.davit.deviceplugin.internal.DeviceSettings;
import io.davit.node.internal.CgroupIndex;
import io.davit.skeleton.internal.Hooks;
import io.davit.skeleton.internal.PluginRunner;
import io.davit.skeleton.internal.PluginTimings;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentSkipListMap;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Serves any number of {@link DevicePlugin}s, and keeps each registered with the kubelet through
 * restarts of either and overlaps with another instance. One plugin's faults do not reach another.
 *
 * <pre>{@code
 * DevicePluginManager.builder().add(new FusePlugin()).build().runUntilShutdown();
 * }</pre>
 *
 * <p>By default it serves in {@code /var/lib/kubelet/device-plugins}, polls every 5 s, gives each
 * call 8 s, and reports devices as unhealthy once they have been unreadable for 15 s. It is ready
 * when the kubelet holds every plugin.
 */
public final class DevicePluginManager extends Component {
  private static final Logger log = LoggerFactory.getLogger(DevicePluginManager.class);
  private static final Path STANDARD_DIR = Path.of("/var/lib/kubelet/device-plugins");

  /** The kubelet checks the name with "requests." in front, against a limit of 253. */
  private static final int MAX_DOMAIN = 244;

  private final PluginTimings timings;
  private final Duration staleTimeout;
  private final @Nullable Path podResourcesSocket;
  private final Path cgroupDir;
  private final boolean dryRun;

  // Changed under the lock, which the loop never takes.
  private final Object lock = new Object();
  private final Map<String, DevicePlugin> plugins;
  private final Map<String, PluginRunner> runners = new ConcurrentSkipListMap<>();
  private final List<PluginRunner> leaving = new ArrayList<>();
  private @Nullable ComponentRuntime runtime;
  private boolean closed;

  private DevicePluginManager(Builder builder) {
    super("device-plugins", builder);
    timings = builder.timings;
    staleTimeout = builder.staleTimeout;
    podResourcesSocket = builder.podResourcesSocket;
    cgroupDir = builder.cgroupDir;
    dryRun = builder.dryRun;
    plugins = new ConcurrentSkipListMap<>(builder.plugins);
  }

  /** Begins a manager. It may start with no plugin, and be given them later. */
  public static Builder builder() {
    return new Builder();
  }

  /**
   * Adds a resource, before or after {@link #start()}. It does not wait for the kubelet.
   *
   * @throws IllegalArgumentException if the resource name is invalid or already served here
   * @throws IllegalStateException if the manager is closed
   */
  public void add(DevicePlugin plugin) {
    synchronized (lock) {
      checkState(!closed, "cannot add %s: the manager is closed", plugin.resourceName());
      String resourceName = enter(plugins, plugin);
      if (runtime != null) {
        try {
          launch(runtime, resourceName, plugin);
        } catch (RuntimeException e) {
          plugins.remove(resourceName);
          throw e;
        }
      }
    }
  }

  /**
   * Withdraws a resource and waits, a bounded time, for its plugin to stop. The kubelet stops
   * allocating it once the calls under way are answered; running containers keep their devices.
   *
   * @return whether the manager had the resource
   */
  @CanIgnoreReturnValue
  public boolean remove(String resourceName) {
    PluginRunner runner;
    synchronized (lock) {
      if (plugins.remove(resourceName) == null) {
        return false;
      }
      runner = runners.remove(resourceName);
      if (runner == null) {
        return true;
      }
      leaving.add(runner);
    }
    try {
      PluginRunner.closeAll(List.of(runner));
    } finally {
      synchronized (lock) {
        leaving.remove(runner);
      }
    }
    return true;
  }

  @Override
  protected void onStart(AgentContext context) {
    ComponentRuntime started = ComponentRuntime.of(context);
    if (!dryRun) {
      started.prepareTransport();
    }
    synchronized (lock) {
      runtime = started;
      plugins.forEach((resourceName, plugin) -> launch(started, resourceName, plugin));
    }
  }

  private void launch(ComponentRuntime runtime, String resourceName, DevicePlugin plugin) {
    if (dryRun) {
      log.info("dry run: not offering {}", resourceName);
      return;
    }
    List<Path> dirs = runtime.ownPluginDirs(STANDARD_DIR);
    Path podResources =
        podResourcesSocket != null
            ? podResourcesSocket
            : dirs.getFirst().resolveSibling("pod-resources/kubelet.sock");
    DeviceService service =
        new DeviceService(
            runtime,
            plugin,
            new DeviceSettings(
                timings,
                staleTimeout,
                dirs.getFirst(),
                podResources,
                cgroupDir,
                Allocation::toResponse,
                AllocationPolicy::mattersFor));
    PluginRunner runner = new PluginRunner(runtime, service, dirs, service::route);
    runners.put(resourceName, runner);
    runner.start();
  }

  @Override
  protected void onClose() {
    List<PluginRunner> all;
    synchronized (lock) {
      closed = true;
      all = new ArrayList<>(runners.values());
      all.addAll(leaving);
      runners.clear();
    }
    PluginRunner.closeAll(all);
  }

  @Override
  protected ComponentHealth onHealth() {
    return runners.values().stream()
        .map(PluginRunner::health)
        .reduce(ComponentHealth.OK, ComponentHealth::and);
  }

  @Override
  protected List<PluginStatus> onPlugins() {
    if (dryRun) {
      return plugins.keySet().stream()
          .map(name ->
              new PluginStatus(
                  DeviceService.TYPE, name, Optional.empty(), false, List.of("dry run")))
          .toList();
    }
    return runners.values().stream().flatMap(runner -> runner.plugins().stream()).toList();
  }

  /** Checks a plugin's names, enters it, and returns its resource name. */
  @CanIgnoreReturnValue
  private static String enter(Map<String, DevicePlugin> plugins, DevicePlugin plugin) {
    String name = plugin.resourceName();
    checkArgument(name != null, "resourceName of %s is null", plugin.getClass().getName());
    String quoted = Errors.quote(name);
    int slash = name.indexOf('/');
    checkArgument(slash > 0, "resourceName %s needs a domain, as in example.com/fuse", quoted);
    Names.checkQualifiedName("resourceName", name);
    checkArgument(
        slash <= MAX_DOMAIN,
        "the domain of resourceName %s must have at most %s characters",
        quoted,
        MAX_DOMAIN);
    checkArgument(
        !name.contains("kubernetes.io/") && !name.startsWith("requests."),
        "resourceName %s must not be in kubernetes.io or start with \"requests.\", which Kubernetes reserves",
        quoted);
    Names.checkPluginName("name", plugin.name());
    Hooks.of(plugin);
    Checks.addOnce(plugins, name, plugin);
    return name;
  }

  /** The settings of a manager. */
  public static final class Builder extends Component.Builder<Builder> {
    private final Map<String, DevicePlugin> plugins = new LinkedHashMap<>();
    private PluginTimings timings = PluginTimings.DEFAULT;
    private Duration staleTimeout = Duration.ofSeconds(15);
    private @Nullable Path podResourcesSocket;
    private Path cgroupDir = CgroupIndex.standardMount();
    private boolean dryRun;

    private Builder() {}

    /** Adds a resource. Its name must be valid, and different from the others'. */
    @CanIgnoreReturnValue
    public Builder add(DevicePlugin plugin) {
      enter(plugins, plugin);
      return this;
    }

    /** How often {@link DevicePlugin#devices} is called, and released devices are looked for. */
    @CanIgnoreReturnValue
    public Builder pollInterval(Duration interval) {
      timings = timings.withPollInterval(interval);
      return this;
    }

    /** How long a plugin has for each call. The kubelet admits no pod while it waits for one. */
    @CanIgnoreReturnValue
    public Builder callTimeout(Duration timeout) {
      timings = timings.withCallTimeout(timeout);
      return this;
    }

    /**
     * How long {@link DevicePlugin#devices} may keep failing, or giving invalid lists, before every
     * device is unhealthy.
     */
    @CanIgnoreReturnValue
    public Builder staleTimeout(Duration timeout) {
      staleTimeout = Checks.notNegative("staleTimeout", timeout);
      return this;
    }

    /**
     * The socket from which {@link DevicePlugin#released} learns of pods. The default is {@code
     * pod-resources/kubelet.sock} beside the first plugin directory.
     */
    @CanIgnoreReturnValue
    public Builder podResourcesSocket(Path socket) {
      Sockets.checkLength(socket.toAbsolutePath());
      podResourcesSocket = socket.toAbsolutePath();
      return this;
    }

    /**
     * Where the node's {@code /sys/fs/cgroup} is, which tells {@link DevicePlugin#released} whether
     * a deleted pod still runs. The default is {@code /host/sys/fs/cgroup}, if that exists.
     */
    @CanIgnoreReturnValue
    public Builder cgroupDir(Path dir) {
      cgroupDir = Checks.directory("cgroupDir", dir);
      return this;
    }

    /** In a dry run the manager calls no plugin, creates no file and is always ready. */
    @CanIgnoreReturnValue
    public Builder dryRun(boolean dryRun) {
      this.dryRun = dryRun;
      return this;
    }

    @Override
    public DevicePluginManager build() {
      return new DevicePluginManager(this);
    }
  }
}

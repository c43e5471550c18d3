package io.davit.dra;

import static com.google.common.base.Preconditions.checkArgument;
import static com.google.common.base.Preconditions.checkState;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.AgentContext;
import io.davit.core.Component;
import io.davit.core.ComponentHealth;
import io.davit.core.PluginStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.text.Checks;
import io.davit.core.internal.text.Names;
import io.davit.kube.internal.KubeApi;
import io.davit.node.internal.CgroupIndex;
import io.davit.skeleton.internal.PluginRunner;
import io.davit.skeleton.internal.PluginTimings;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;

/**
 * Runs {@link DraDriver}s: registers them with the kubelet, keeps their ResourceSlices published,
 * and takes their claims through prepare and unprepare.
 *
 * <pre>{@code
 * DraDriverManager.builder().add(new GpuDriver()).build().runUntilShutdown();
 * }</pre>
 *
 * <p>By default it serves in {@code /var/lib/kubelet/plugins_registry}, keeps claims in {@code
 * /var/lib/davit} and writes to {@code /var/run/cdi}; all three must be the node's own directories.
 * It polls devices every 5 s, gives each call 40 s, and looks for orphaned claims every 10 minutes.
 * Two instances that share the directories may run at once, as in a rolling update.
 */
public final class DraDriverManager extends Component {
  private static final Path REGISTRY_DIR = Path.of("/var/lib/kubelet/plugins_registry");

  private final Map<String, DraDriver> drivers;
  private final @Nullable KubernetesClient client;
  private final DraService.Options options;
  private final List<PluginRunner> runners = new CopyOnWriteArrayList<>();
  private final Map<String, DraService> services = new ConcurrentHashMap<>();

  private DraDriverManager(Builder builder) {
    super("dra-drivers", builder);
    drivers = new LinkedHashMap<>(builder.drivers);
    client = builder.client;
    options =
        new DraService.Options(
            builder.timings,
            builder.cdiDir,
            builder.cdiDirOnNode,
            builder.orphanCheckInterval,
            builder.cgroupDir);
  }

  /** Begins a manager. */
  public static Builder builder() {
    return new Builder();
  }

  /**
   * Reads from disk the claims that a driver holds, through this or any other instance, by UID.
   *
   * @throws IllegalStateException if this manager is not running a driver of that name
   */
  public List<HeldClaim> heldClaims(String driver) throws IOException {
    return service(driver).heldClaims();
  }

  /**
   * Replaces what is reported about a device of a held claim, in the claim and in any metadata
   * file, as when its address becomes known. Blocks until the API server has it.
   *
   * @throws IllegalArgumentException if the driver holds no claim of that UID with that device
   * @throws IOException if the claim is gone or cannot be written
   */
  public void updateStatus(String driver, String uid, AllocatedDevice device, DeviceStatus status)
      throws IOException, InterruptedException {
    service(driver).updateStatus(uid, device, status);
  }

  private DraService service(String driver) {
    DraService service = services.get(driver);
    if (service == null) {
      throw new IllegalStateException("driver " + driver + " is not running here");
    }
    return service;
  }

  @Override
  protected void onStart(AgentContext context) {
    ComponentRuntime runtime = ComponentRuntime.of(context);
    KubeApi api = KubeApi.of(runtime, client);
    drivers.forEach((name, driver) -> {
      DraService service = new DraService(runtime, driver, api, options);
      services.put(name, service);
      runners.add(
          new PluginRunner(runtime, service, runtime.ownPluginDirs(REGISTRY_DIR), service::route));
    });
    runners.forEach(PluginRunner::start);
  }

  @Override
  protected void onClose() {
    PluginRunner.closeAll(runners);
    services.clear();
  }

  @Override
  protected ComponentHealth onHealth() {
    return runners.stream()
        .map(PluginRunner::health)
        .reduce(ComponentHealth.OK, ComponentHealth::and);
  }

  @Override
  protected List<PluginStatus> onPlugins() {
    return runners.stream().flatMap(runner -> runner.plugins().stream()).toList();
  }

  /** The settings of a manager. */
  public static final class Builder extends Component.Builder<Builder> {
    private static final int MAX_NAME = 63;

    private final Map<String, DraDriver> drivers = new LinkedHashMap<>();
    private @Nullable KubernetesClient client;
    private Path cdiDir = Path.of("/var/run/cdi");
    private Path cdiDirOnNode = cdiDir;
    private Path cgroupDir = CgroupIndex.standardMount();
    private PluginTimings timings = PluginTimings.DEFAULT.withCallTimeout(Duration.ofSeconds(40));
    private Duration orphanCheckInterval = Duration.ofMinutes(10);

    private Builder() {}

    /** Adds a driver. One that fails does not harm the others. */
    @CanIgnoreReturnValue
    public Builder add(DraDriver driver) {
      String name = Names.checkDnsSubdomain("driver name", driver.name());
      checkArgument(
          name.length() <= MAX_NAME,
          "driver name \"%s\" has %s characters; the limit is %s",
          name,
          name.length(),
          MAX_NAME);
      Checks.addOnce(drivers, name, driver);
      return this;
    }

    /**
     * The client for the API server, which stays open. By default the server is found as {@code
     * kubectl} or a pod would find it.
     */
    @CanIgnoreReturnValue
    public Builder client(KubernetesClient client) {
      this.client = Objects.requireNonNull(client, "client");
      return this;
    }

    /** Where the claims' CDI files go: a directory that the container runtime loads. */
    @CanIgnoreReturnValue
    public Builder cdiDir(Path dir) {
      return cdiDir(dir, dir);
    }

    /**
     * As {@link #cdiDir(Path)}, for a directory that the node knows by another path. The runtime
     * mounts metadata files from there.
     */
    @CanIgnoreReturnValue
    public Builder cdiDir(Path dir, Path onNode) {
      cdiDir = Checks.directory("cdiDir", dir);
      cdiDirOnNode = Checks.directory("cdiDir", onNode);
      return this;
    }

    /**
     * Where the node's {@code /sys/fs/cgroup} is, which tells whether a claim's pod still runs. By
     * default {@code /host/sys/fs/cgroup} if that exists, and else {@code /sys/fs/cgroup}.
     */
    @CanIgnoreReturnValue
    public Builder cgroupDir(Path dir) {
      cgroupDir = Checks.directory("cgroupDir", dir);
      return this;
    }

    /** How long each claim, and each listing, may take. Keep it below the kubelet's 45 s. */
    @CanIgnoreReturnValue
    public Builder callTimeout(Duration timeout) {
      timings = timings.withCallTimeout(timeout);
      return this;
    }

    /** How often a driver is asked for its devices. */
    @CanIgnoreReturnValue
    public Builder pollInterval(Duration interval) {
      timings = timings.withPollInterval(interval);
      return this;
    }

    /** How often each held claim is looked up, to find those that no longer exist. */
    @CanIgnoreReturnValue
    public Builder orphanCheckInterval(Duration interval) {
      orphanCheckInterval = Checks.positive("orphanCheckInterval", interval);
      return this;
    }

    @Override
    public DraDriverManager build() {
      checkState(!drivers.isEmpty(), "a DraDriverManager needs a driver; call add");
      return new DraDriverManager(this);
    }
  }
}

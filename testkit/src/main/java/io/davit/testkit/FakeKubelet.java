package io.davit.testkit;

import static com.google.common.base.Preconditions.checkArgument;
import static com.google.common.base.Preconditions.checkState;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.Scheduler;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.Settings;
import io.davit.core.internal.grpc.Sockets;
import io.davit.core.internal.text.Checks;
import io.davit.proto.deviceplugin.DevicePluginGrpc.DevicePluginBlockingStub;
import io.davit.proto.dra.Claim;
import io.davit.proto.dra.DRAPluginGrpc.DRAPluginBlockingStub;
import io.davit.proto.dra.Device;
import io.davit.proto.drahealth.HealthStatus;
import io.grpc.Status;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Predicate;

/**
 * A 1.37 kubelet as plugins meet it, on real sockets: the device manager by both routes, the plugin
 * watcher, DRA and the pod-resources API. It keeps the real one's awkward habits. It deletes device
 * plugins' sockets when it starts, never redials a stream that has ended, and keeps whichever
 * instance's device list came last. With {@link #behaveAs} it is an older one.
 *
 * <pre>{@code
 * try (FakeKubelet kubelet = new FakeKubelet(dir).start()) {
 *   // Start a plugin in kubelet.devicePluginDir(), then:
 *   kubelet.awaitAllocatable("example.com/fuse", 16);
 *   Admission admission = kubelet.admit("pod-1", "example.com/fuse", 1);
 * }
 * }</pre>
 *
 * <p>A pod is a name in the namespace {@code default}, with one container, {@code main}. Deadlines,
 * back-off and the rate limit run in real time, and there is no one-second reconcile tick. The
 * five-minute grace period and DRA's 30-second timers follow the given clock. Any thread may call
 * any method.
 */
public final class FakeKubelet implements AutoCloseable {
  private record Run(
      KubeletProcess process,
      DeviceManager devices,
      DraManager dra,
      PodResourcesService podResources) {}

  /** Its text is the failure message, so it holds the reasons for refused registrations. */
  private record Look(
      boolean losingStream, Optional<RegistrationAttempt> lastRefusal, DeviceResource resource) {
    boolean offers(int count) {
      return !losingStream
          && resource.streams() > 0
          && resource.lists() > 0
          && resource.allocatable() == count;
    }
  }

  private final Path root;
  private final ComponentRuntime runtime;
  private final Faults faults = new Faults();
  private final DeviceAllocations allocations = new DeviceAllocations();
  private final DraClaims claims = new DraClaims();
  private volatile Consumer<Predicate<String>> wipeSlices = drivers -> {};
  private volatile Run run;
  private volatile boolean running;
  private boolean closed;

  /** A stopped kubelet whose root, the real one's {@code /var/lib/kubelet}, is this directory. */
  public FakeKubelet(Path root) {
    this(root, new Settings());
  }

  /** As {@link #FakeKubelet(Path)}, with its long timers on this clock. */
  public FakeKubelet(Path root, Scheduler clock) {
    this(root, withClock(clock));
  }

  private FakeKubelet(Path root, Settings settings) {
    this.root = Checks.directory("root", root);
    Sockets.checkRoom(pluginRegistryDir());
    runtime = ComponentRuntime.standalone("kubelet", settings);
    run = newRun(Set.of());
  }

  private static Settings withClock(Scheduler clock) {
    Settings settings = new Settings();
    settings.scheduler = clock;
    return settings;
  }

  private Run newRun(Set<String> checkpoint) {
    KubeletProcess process = new KubeletProcess(runtime, faults);
    DeviceManager devices = new DeviceManager(process, devicePluginDir(), checkpoint);
    return new Run(
        process,
        devices,
        new DraManager(process, driver -> wipeSlices.accept(driver::equals)),
        new PodResourcesService(faults, devices, allocations, claims));
  }

  public Path rootDir() {
    return root;
  }

  /** Holds {@code kubelet.sock}, for the direct route. */
  public Path devicePluginDir() {
    return root.resolve("device-plugins");
  }

  /** The watched directory, for DRA drivers and the watcher route of device plugins. */
  public Path pluginRegistryDir() {
    return root.resolve("plugins_registry");
  }

  public Path podResourcesSocket() {
    return root.resolve("pod-resources/kubelet.sock");
  }

  /** Starts in the real kubelet's order, with what its checkpoints would hold. */
  @CanIgnoreReturnValue
  public synchronized FakeKubelet start() {
    checkState(!closed, "the kubelet is closed");
    if (running) {
      return this;
    }
    Run next = newRun(run.devices().known());
    claims.forgetPrepared();
    run = next;
    running = true;
    try {
      next.devices().start();
      Sockets.createDirectory(pluginRegistryDir());
      next.process().spawn(() -> wipeSlices.accept(driver -> true));
      PluginWatcher.start(
          next.process(),
          pluginRegistryDir(),
          Map.of("DevicePlugin", next.devices(), "DRAPlugin", next.dra()));
      next.process().serve(podResourcesSocket(), next.podResources());
    } catch (IOException e) {
      stop();
      throw new UncheckedIOException(e);
    }
    return this;
  }

  /** Ends as a killed process does: connections drop, and its socket files stay. */
  public synchronized void stop() {
    running = false;
    run.process().kill();
  }

  public synchronized void restart() {
    stop();
    start();
  }

  /** Stops for good, and ends its threads. */
  @Override
  public synchronized void close() {
    stop();
    closed = true;
    runtime.close();
  }

  /** Behaves as this release from now on. Call it before any plugin registers. */
  @CanIgnoreReturnValue
  public FakeKubelet behaveAs(KubeletVersion version) {
    faults.behaveAs(version);
    return this;
  }

  /** Misbehaves from now on, also after a restart. */
  public void inject(KubeletFault fault) {
    faults.inject(fault);
  }

  public void clear(KubeletFault fault) {
    faults.clear(fault);
  }

  /** The attempts by either route that have ended since the last start, oldest first. */
  public List<RegistrationAttempt> registrations() {
    return run.process().attempts();
  }

  /** What is known of a resource now. One that nobody has registered has no devices. */
  public DeviceResource resource(String name) {
    return run.devices().resource(name);
  }

  /**
   * Waits until a resource meets the condition, and throws {@link AssertionError} if it will not.
   */
  @CanIgnoreReturnValue
  public DeviceResource awaitResource(String name, Predicate<DeviceResource> condition) {
    return Waiting.until(name + " to meet the condition", () -> resource(name), condition);
  }

  /**
   * Waits until a connected plugin's latest list has this many healthy devices. A stream that was
   * cancelled, or whose plugin has removed its socket, does not count even before it has ended.
   */
  @CanIgnoreReturnValue
  public DeviceResource awaitAllocatable(String name, int count) {
    return Waiting.until(
            count + " of " + name,
            () -> new Look(run.devices().isLosingStream(name), lastRefusal(), resource(name)),
            look -> look.offers(count))
        .resource();
  }

  /** Cancels the resource's device streams, and leaves every file alone. */
  public void cancelStreams(String resource) {
    run.devices().cancelStreams(resource);
  }

  /**
   * Chooses healthy free devices for a pod, asking the plugin's preference if it offers one, and
   * calls {@code Allocate}, with no deadline. Call it once for each resource of the pod. For one
   * that the pod already holds, it acts as for a container that is not running when the kubelet
   * restarts: it checks the devices' health and replays the old answer without a call.
   *
   * @throws KubeletException if the pod is rejected; it then holds no devices
   */
  @CanIgnoreReturnValue
  public Admission admit(String pod, String resource, int count) {
    return admit(pod, false, resource, count);
  }

  private Admission admit(String pod, boolean init, String resource, int count) {
    checkArgument(count > 0, "count %s must be at least 1", count);
    return allocations.admit(running().devices(), pod, init, resource, count);
  }

  /** As {@link #admit}, for an init container, whose devices the main container then reuses. */
  @CanIgnoreReturnValue
  public Admission admitInitContainer(String pod, String resource, int count) {
    return admit(pod, true, resource, count);
  }

  /**
   * Calls {@code PreStartContainer} on each plugin that requires it.
   *
   * @throws KubeletException if a call fails; the pod keeps its devices
   */
  public void startContainer(String pod) {
    allocations.preStart(running().devices(), pod);
  }

  /**
   * Unprepares the claims that no other pod uses, and frees the pod's devices. Device plugins are
   * not told.
   *
   * @throws KubeletException if a claim cannot be unprepared; the pod stays, so call again
   */
  public void deletePod(String pod) {
    claims.unprepare(running().dra(), pod);
    allocations.release(pod);
  }

  /** The kubelet's own connection to a device plugin, for calls that it would not make. */
  public DevicePluginBlockingStub devicePlugin(String resource) {
    return running().devices().plugin(resource);
  }

  /** The endpoints of the driver's connected instances, in order of registration. */
  public List<Path> draEndpoints(String driver) {
    return run.dra().connectedEndpoints(driver);
  }

  /** Waits until one instance of a DRA driver is connected, and returns its endpoint. */
  @CanIgnoreReturnValue
  public Path awaitDraDriver(String driver) {
    return awaitDraDriver(driver, 1).get(0);
  }

  /** Waits until exactly this many instances of a DRA driver are registered and connected. */
  @CanIgnoreReturnValue
  public List<Path> awaitDraDriver(String driver, int instances) {
    return Waiting.until(
        instances + " of " + driver, () -> draEndpoints(driver), now -> now.size() == instances);
  }

  /**
   * Prepares a pod's claims in one call, leaving out those prepared since the last start.
   *
   * @return each claim's devices, by claim UID
   * @throws KubeletException if any claim fails; then none counts as prepared
   */
  @CanIgnoreReturnValue
  public Map<String, List<Device>> prepare(String pod, String driver, Claim... podClaims) {
    return claims.prepare(running().dra(), pod, driver, List.of(podClaims));
  }

  /** The connection that the next DRA call would use, for calls of your own. */
  public DRAPluginBlockingStub draPlugin(String driver) {
    return running().dra().plugin(driver);
  }

  /** Device health by {@code pool/device}. A reading older than 30 seconds is unknown. */
  public Map<String, HealthStatus> draHealth(String driver) {
    return run.dra().health(driver);
  }

  /** The message of each device's health, by {@code pool/device}; empty once that is unknown. */
  public Map<String, String> draHealthMessages(String driver) {
    return run.dra().healthMessages(driver);
  }

  /**
   * Connects to the driver anew, as the kubelet does after an idle half hour. The old connection
   * lasts as long as a health stream on it.
   */
  public void reconnectDraDriver(String driver) {
    run.dra().dropConnections(driver);
  }

  /**
   * Sets what stands for deleting this node's ResourceSlices. It is given a test of driver names:
   * all of them at each start, and one driver 30 seconds after its last connection has gone.
   */
  public void onSliceWipe(Consumer<Predicate<String>> deleteSlicesOfDrivers) {
    wipeSlices = deleteSlicesOfDrivers;
  }

  /** How each call to the pod-resources service since the last start was answered. */
  public List<Status.Code> podResourcesCalls() {
    return run.podResources().outcomes();
  }

  private Optional<RegistrationAttempt> lastRefusal() {
    return registrations().stream().filter(one -> !one.succeeded()).reduce((older, newer) -> newer);
  }

  private Run running() {
    checkState(running, "the kubelet is not running");
    return run;
  }
}

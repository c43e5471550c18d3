package io.davit.dra;

import io.davit.core.ComponentHealth;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Poller;
import io.davit.core.internal.files.DirectoryWatcher;
import io.davit.core.internal.files.InstanceLock;
import io.davit.core.internal.status.Metrics;
import io.davit.dra.internal.claim.ClaimBinder;
import io.davit.dra.internal.claim.ClaimCalls;
import io.davit.dra.internal.claim.ClaimDriver;
import io.davit.dra.internal.claim.ClaimFiles;
import io.davit.dra.internal.claim.ClaimLedger;
import io.davit.dra.internal.claim.ClaimObject;
import io.davit.dra.internal.claim.ClaimPreparer;
import io.davit.dra.internal.claim.ClaimRecord;
import io.davit.dra.internal.claim.ClaimReleaser;
import io.davit.dra.internal.claim.ClaimSetup;
import io.davit.dra.internal.claim.ClaimSource;
import io.davit.dra.internal.claim.OrphanSweeper;
import io.davit.dra.internal.claim.RunningPods;
import io.davit.dra.internal.device.DeviceList;
import io.davit.dra.internal.device.DeviceMonitor;
import io.davit.dra.internal.slice.SlicePublisher;
import io.davit.kube.internal.KubeApi;
import io.davit.proto.drahealth.DRAResourceHealthGrpc;
import io.davit.proto.drahealth.NodeWatchResourcesRequest;
import io.davit.proto.drahealth.NodeWatchResourcesResponse;
import io.davit.skeleton.internal.PluginService;
import io.davit.skeleton.internal.PluginTimings;
import io.davit.skeleton.internal.route.Route;
import io.davit.skeleton.internal.route.WatcherRoute;
import io.grpc.Channel;
import io.grpc.MethodDescriptor;
import io.grpc.ServerServiceDefinition;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Puts together the parts that serve one driver, and starts and stops them with it. */
final class DraService extends PluginService {
  /** How often health is repeated, and whatever is unsettled is looked at again. */
  static final Duration TICK = Duration.ofSeconds(5);

  /** How many claims may be in prepare at a time, how many in unprepare, and how many in bind. */
  static final int CLAIM_THREADS = 16;

  /** The scheduler's default patience. */
  private static final Duration BIND_TIMEOUT = Duration.ofMinutes(10);

  private static final List<MethodDescriptor<NodeWatchResourcesRequest, NodeWatchResourcesResponse>>
      HEALTH_VERSIONS =
          List.of(
              io.davit.proto.drahealth.v1.DRAResourceHealthGrpc.getNodeWatchResourcesMethod(),
              DRAResourceHealthGrpc.getNodeWatchResourcesMethod());

  record Options(
      PluginTimings timings,
      Path cdiDir,
      Path cdiDirOnNode,
      Duration orphanCheckInterval,
      Path cgroupDir) {}

  /** What runs only while the driver does. */
  private record Run(
      SlicePublisher publisher, OrphanSweeper sweeper, ClaimBinder binder, Cancellable timer) {}

  /** The author's driver, in the terms of the internal packages. */
  private record Adapter(String name, DraDriver driver) implements ClaimDriver {
    @Override
    public void bind(ClaimObject claim) throws Exception {
      driver.bind(new DraClaim(claim));
    }

    @Override
    public ClaimSetup prepare(ClaimObject claim) throws Exception {
      return Objects.requireNonNull(driver.prepare(new DraClaim(claim)), "prepare returned null")
          .setup;
    }

    @Override
    public void unprepare(HeldClaim claim) throws Exception {
      driver.unprepare(claim);
    }
  }

  private final EventLoop loop;
  private final Metrics metrics;
  private final KubeApi api;
  private final String node;
  private final Options options;
  private final DeviceMonitor monitor;
  private final Poller<DeviceList> poller;
  private final ClaimLedger ledger;
  private final ClaimSource source;
  private final RunningPods pods;
  private final DirectoryWatcher watcher;
  private final ClaimReleaser releaser;
  private final ClaimPreparer preparer;
  private final ClaimCalls calls;
  private final CallGuard sweeping;
  private final CallGuard binding;
  private final boolean binds;
  private @Nullable Run run;
  private int epoch;

  DraService(ComponentRuntime runtime, DraDriver driver, KubeApi api, Options options) {
    super(runtime, "DRAPlugin", driver, options.timings);
    this.api = api;
    this.options = options;
    loop = runtime.loop();
    metrics = runtime.metrics();
    node = runtime.nodeName();
    Duration timeout = timings.callTimeout();
    monitor = new DeviceMonitor(loop, metrics, name(), node, this::listed);
    Callable<DeviceList> list =
        () -> new DeviceList(node, driver.devices().stream().map(device -> device.spec).toList());
    CallGuard listing = guard("devices", timeout, 1);
    poller = new Poller<>(loop, listing, timings.pollInterval(), list, monitor::polled);
    ledger = new ClaimLedger(runtime::checkpoints, runtime.stateDir(), name());
    source = new ClaimSource(loop, api, name(), node);
    ClaimDriver adapter = new Adapter(name(), driver);
    ClaimFiles files = new ClaimFiles(options.cdiDir, options.cdiDirOnNode, name(), node);
    pods = new RunningPods(options.cgroupDir);
    watcher = runtime.watcher();
    releaser = new ClaimReleaser(adapter, ledger, source, files, pods, loop, metrics);
    preparer = new ClaimPreparer(adapter, ledger, source, files, releaser, monitor::await);
    CallGuard preparing = guard("prepare", timeout, CLAIM_THREADS);
    CallGuard unpreparing = guard("unprepare", timeout, CLAIM_THREADS);
    calls = new ClaimCalls(loop, metrics, name(), node, preparer, preparing, releaser, unpreparing);
    sweeping = guard("orphan clean-up");
    binding = guard("bind", BIND_TIMEOUT, CLAIM_THREADS);
    binds = hasHook("bind");
  }

  @Override
  public List<String> versions() {
    List<String> versions = new ArrayList<>(List.of("v1.DRAPlugin"));
    HEALTH_VERSIONS.forEach(method -> versions.add(method.getServiceName()));
    return versions;
  }

  @Override
  public List<ServerServiceDefinition> services() {
    List<ServerServiceDefinition> services = new ArrayList<>(List.of(calls.service()));
    for (var method : HEALTH_VERSIONS) {
      services.add(
          ServerServiceDefinition.builder(Objects.requireNonNull(method.getServiceName()))
              .addMethod(method, monitor.healthStream().handler())
              .build());
    }
    return services;
  }

  @Override
  public CompletableFuture<?> warmUp(Channel channel) {
    return ClaimCalls.warmUp(channel);
  }

  /** Needs neither the devices nor the API server, so that pods can end while those are broken. */
  @Override
  public CompletableFuture<?> open() {
    int opened = epoch;
    return loop.blocking(ledger::readAll)
        .thenRunAsync(
            () -> {
              if (opened == epoch) {
                begin();
              }
            },
            loop);
  }

  private void begin() {
    // Two versions of a driver would overwrite each other's slices for as long as both ran.
    InstanceLock lock =
        InstanceLock.newest(runtime.stateDir().resolve(".davit-dra-" + name() + ".lock"));
    run =
        new Run(
            new SlicePublisher(loop, metrics, api, name(), node, lock),
            new OrphanSweeper(
                loop, ledger, releaser, pods, watcher, sweeping, options.orphanCheckInterval),
            new ClaimBinder(source, preparer, loop, binding),
            loop.every(TICK, this::tick));
    poller.start();
    tick();
  }

  @Override
  public void accepted() {
    if (run != null) {
      run.publisher.allow();
    }
  }

  private void tick() {
    if (run != null) {
      run.publisher.tick();
      run.sweeper.tick();
      run.binder.tick();
      source.checkAccess();
      monitor.tick();
    }
  }

  private void listed(DeviceList list, boolean stale) {
    if (run != null) {
      run.publisher.publish(list, stale);
      if (binds && list.devices().stream().anyMatch(d -> !d.bindingConditions().isEmpty())) {
        run.binder.start();
      }
    }
  }

  @Override
  public void close() {
    epoch++;
    poller.stop();
    monitor.forget();
    if (run != null) {
      run.timer.cancel();
      run.sweeper.close();
      run.binder.close();
      run.publisher.close();
      run = null;
    }
    metrics.forget("driver", name());
  }

  @Override
  protected void changed() {
    poller.changed();
  }

  @Override
  protected ComponentHealth health() {
    return run == null
        ? ComponentHealth.OK
        : monitor
            .health()
            .and(run.publisher.health())
            .and(source.health())
            .and(run.binder.health())
            .and(releaser.health());
  }

  /** Makes the route to the kubelet through one directory. Runs on the loop. */
  Route route(Path dir) {
    return WatcherRoute.toKubelet(runtime, this, dir);
  }

  List<HeldClaim> heldClaims() throws IOException {
    return ledger.readAll().stream().map(ClaimRecord::held).toList();
  }

  void updateStatus(String uid, AllocatedDevice device, DeviceStatus status)
      throws IOException, InterruptedException {
    preparer.report(uid, device, status.report);
  }
}

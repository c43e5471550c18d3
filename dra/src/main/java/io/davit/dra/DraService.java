package io.davit.dra;

import io.davit.core.ComponentHealth;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.Poller;
import io.davit.kube.internal.KubeApi;
import io.davit.proto.drahealth.DRAResourceHealthGrpc;
import io.davit.skeleton.CdiDirectory;
import io.davit.skeleton.internal.PluginService;
import io.davit.skeleton.internal.PluginTimings;
import io.davit.skeleton.internal.route.Route;
import io.davit.skeleton.internal.route.WatcherRoute;
import io.grpc.Channel;
import io.grpc.ServerServiceDefinition;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Puts together the parts that serve one driver, and starts and stops them with it. */
final class DraService extends PluginService {
  /** How often health is repeated, and whatever is unsettled is looked at again. */
  static final Duration TICK = Duration.ofSeconds(5);

  /** How many claims may be in prepare at a time, and how many in unprepare. */
  static final int CLAIM_THREADS = 16;

  /** What runs only while the driver does. */
  private record Run(SlicePublisher publisher, OrphanSweeper sweeper, Cancellable timer) {}

  private final KubeApi api;
  private final String node;
  private final Duration orphanCheckInterval;
  private final Inventory inventory;
  private final Poller<List<DraDevice>> poller;
  private final ClaimLedger ledger;
  private final ClaimSource source;
  private final Claims claims;
  private final ClaimCalls calls;
  private final CallGuard sweeping;
  private @Nullable Run run;
  private int epoch;

  DraService(
      ComponentRuntime runtime,
      DraDriver driver,
      KubeApi api,
      CdiDirectory cdi,
      PluginTimings timings,
      Duration orphanCheckInterval) {
    super(runtime, "DRAPlugin", driver, timings);
    this.api = api;
    this.orphanCheckInterval = orphanCheckInterval;
    node = runtime.nodeName();
    inventory = new Inventory(runtime, name());
    poller =
        new Poller<>(
            runtime,
            guard("devices", timings.callTimeout(), 1),
            timings.pollInterval(),
            () -> Pool.inventory(driver.devices()),
            this::listed);
    ledger = new ClaimLedger(runtime, name());
    source = new ClaimSource(runtime, api, name());
    ClaimFiles files = new ClaimFiles(cdi, name());
    claims =
        new Claims(driver, name(), ledger, source, files, inventory::awaitNames, runtime.metrics());
    calls =
        new ClaimCalls(
            runtime,
            name(),
            claims,
            guard("prepare", timings.callTimeout(), CLAIM_THREADS),
            guard("unprepare", timings.callTimeout(), CLAIM_THREADS));
    sweeping = guard("orphan clean-up");
  }

  @Override
  public List<String> versions() {
    return List.of("v1.DRAPlugin", DRAResourceHealthGrpc.SERVICE_NAME);
  }

  @Override
  public List<ServerServiceDefinition> services() {
    return List.of(
        calls.service(),
        ServerServiceDefinition.builder(DRAResourceHealthGrpc.SERVICE_NAME)
            .addMethod(
                DRAResourceHealthGrpc.getNodeWatchResourcesMethod(),
                inventory.healthStream().handler())
            .build());
  }

  @Override
  public CompletableFuture<?> warmUp(Channel channel) {
    return ClaimCalls.warmUp(channel);
  }

  /** Needs neither the devices nor the API server, so that pods can end while those are broken. */
  @Override
  public CompletableFuture<?> open() {
    int opened = epoch;
    return runtime
        .loop()
        .blocking(ledger::readAll)
        .thenRunAsync(
            () -> {
              if (opened == epoch) {
                begin();
              }
            },
            runtime.loop());
  }

  private void begin() {
    Seniority seniority =
        new Seniority(runtime.stateDir().resolve(".davit-dra-" + name() + ".lock"));
    SliceWriter writer = new SliceWriter(api, name(), node, seniority, runtime.metrics());
    run =
        new Run(
            new SlicePublisher(runtime, api, name(), writer),
            new OrphanSweeper(runtime, ledger, claims, sweeping, orphanCheckInterval),
            runtime.loop().every(TICK, this::tick));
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
      source.checkAccess();
      inventory.sendHealth();
    }
  }

  private void listed(List<DraDevice> devices, @Nullable Throwable error) {
    if (error != null) {
      inventory.failed(error);
    } else if (inventory.listed(devices) && run != null) {
      run.publisher.publish(new Pool(name(), node, devices));
    }
  }

  @Override
  public void close() {
    epoch++;
    poller.stop();
    inventory.forget();
    if (run != null) {
      run.timer.cancel();
      run.sweeper.close();
      run.publisher.close();
      run = null;
    }
  }

  @Override
  protected void changed() {
    poller.changed();
  }

  @Override
  protected ComponentHealth health() {
    return run == null
        ? ComponentHealth.OK
        : inventory
            .health()
            .and(run.publisher.health())
            .and(source.health())
            .and(run.sweeper.health());
  }

  /** Makes the route to the kubelet through one directory. Runs on the loop. */
  Route route(Path dir) {
    return WatcherRoute.toKubelet(runtime, this, dir);
  }

  ClaimLedger ledger() {
    return ledger;
  }
}

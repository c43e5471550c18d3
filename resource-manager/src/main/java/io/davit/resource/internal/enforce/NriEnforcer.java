package io.davit.resource.internal.enforce;

import static java.util.concurrent.CompletableFuture.completedFuture;

import com.google.common.collect.Maps;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import io.davit.nri.Adjustment;
import io.davit.nri.Resources;
import io.davit.nri.internal.NriClient;
import io.davit.nri.internal.NriHandler;
import io.davit.proto.nri.Container;
import io.davit.proto.nri.ContainerState;
import io.davit.proto.nri.Event;
import io.davit.proto.nri.LinuxResources;
import io.davit.proto.nri.PodSandbox;
import io.davit.resource.internal.admission.PodLedger;
import io.davit.resource.internal.admission.TrackedPod;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/**
 * Has the runtime create each container with its allocation, and keeps all others off exclusive
 * CPUs. Confined to the loop.
 */
final class NriEnforcer implements NriHandler {
  /** The name that a runtime's {@code required_plugins} would list. */
  private static final String NAME = "davit-qrm";

  private static final int INDEX = 10;
  private static final Set<Event> EVENTS =
      Set.of(
          Event.CREATE_CONTAINER,
          Event.START_CONTAINER,
          Event.POST_START_CONTAINER,
          Event.UPDATE_CONTAINER,
          Event.STOP_CONTAINER,
          Event.REMOVE_CONTAINER);

  private final EventLoop loop;
  private final Metrics metrics;
  private final PodLedger ledger;
  private final Optional<CpusetApplier> cgroups;
  private final Consumer<TrackedPod> updateLayout;
  private final Runnable onConnectionChange;
  final NriClient client;
  final StartGate gate;
  final RuntimeContainers containers;

  NriEnforcer(
      ComponentRuntime runtime,
      Path socket,
      PodLedger ledger,
      CpuLayout layout,
      Optional<CpusetApplier> cgroups,
      Consumer<TrackedPod> updateLayout,
      Runnable onConnectionChange) {
    this.updateLayout = updateLayout;
    loop = runtime.loop();
    metrics = runtime.metrics();
    this.ledger = ledger;
    this.cgroups = cgroups;
    this.onConnectionChange = onConnectionChange;
    client = new NriClient(runtime, socket, NAME, INDEX, EVENTS, this);
    gate = new StartGate(loop, ledger);
    containers =
        new RuntimeContainers(loop, metrics, ledger, layout, client::isConnected, client::update);
  }

  @Override
  public Container keep(Container container) {
    return container.toBuilder().clearArgs().clearLabels().build();
  }

  @Override
  public CompletableFuture<Map<String, Resources>> synchronize(
      List<PodSandbox> pods, List<Container> existing, Duration budget) {
    Map<String, PodSandbox> sandboxes = new HashMap<>();
    pods.forEach(pod -> sandboxes.put(pod.getId(), pod));
    containers.clear();
    for (Container found : existing) {
      PodSandbox pod = sandboxes.get(found.getPodSandboxId());
      if (pod != null && found.getState() != ContainerState.CONTAINER_STOPPED) {
        RuntimeContainer container = new RuntimeContainer(pod, found);
        container.running = found.getState() != ContainerState.CONTAINER_CREATED;
        container.given = Extras.given(found);
        containers.add(container);
      }
    }
    return completedFuture(updatesOfUnsettled());
  }

  @Override
  public void connectionChanged() {
    if (client.isConnected()) {
      containers.retry();
    } else {
      gate.close();
      containers.clear();
    }
    onConnectionChange.run();
  }

  @Override
  public CompletableFuture<Adjustment> createContainer(
      PodSandbox pod, Container container, Duration budget) {
    CompletableFuture<Boolean> passed = gate.pass(pod.getUid(), container.getName(), budget);
    Futures.whenDone(
        passed,
        (inTime, refusal) ->
            metrics.count(
                "qrm_container_created",
                "outcome",
                refusal != null ? "refused" : inTime ? "in_time" : "late"));
    return passed.thenCompose(inTime -> {
      var held = containers.allocations(pod.getUid(), container.getName());
      return Extras.hasDevices(held)
          ? loop.blocking(() -> Extras.apply(held))
              .thenApplyAsync(extras -> adjust(pod, container, extras), loop)
          : completedFuture(adjust(pod, container, Extras.apply(held)));
    });
  }

  private Adjustment adjust(PodSandbox pod, Container created, Extras.Applied extras) {
    // The pod's grants may be newer than the ledger's latest word of them.
    ledger.pods().get(pod.getUid()).ifPresent(updateLayout);
    RuntimeContainer container = new RuntimeContainer(pod, created);
    container.given = extras.given();
    container.failures = extras.failures();
    containers.add(container);
    container.confirmed = container.confirmed.and(container.wanted);
    // The runtime applies these before it goes on, so the CPUs are clear when their owner starts.
    Map<String, Resources> others =
        containers.ownsCpus(container) ? updatesOfUnsettled() : Map.of();
    containers.replan(others.isEmpty() ? List.of() : containers.all());
    return extras.adjustment().withResources(container.wanted.toResources()).withUpdates(others);
  }

  private Map<String, Resources> updatesOfUnsettled() {
    Map<String, Resources> updates = new HashMap<>();
    containers.unsettled().forEach(container -> updates.put(container.id, container.send()));
    return updates;
  }

  /** The kubelet's resize sets the memory limit too, which must not displace a plugin's. */
  @Override
  public CompletableFuture<Map<String, Resources>> updateContainer(
      PodSandbox pod, Container container, LinuxResources wanted, Duration budget) {
    return completedFuture(
        containers
            .get(container.getId())
            .filter(known -> !known.wanted.equals(CgroupSettings.UNSET))
            .map(known -> Map.of(known.id, known.wanted.toResources()))
            .orElse(Map.of()));
  }

  @Override
  public CompletableFuture<Map<String, Resources>> stopContainer(
      PodSandbox pod, Container container, Duration budget) {
    ended(pod, container);
    return completedFuture(Map.of());
  }

  @Override
  public CompletableFuture<?> event(
      Event event, PodSandbox pod, Container container, Duration budget) {
    Optional<RuntimeContainer> known = containers.get(container.getId());
    if (event == Event.REMOVE_CONTAINER) {
      ended(pod, container);
    } else if (event == Event.START_CONTAINER && known.isPresent()) {
      return beforeStart(known.get());
    } else if (event == Event.POST_START_CONTAINER && known.isPresent()) {
      known.get().running = true;
      containers.replan(List.of(known.get()));
    }
    return completedFuture(true);
  }

  private void ended(PodSandbox pod, Container container) {
    containers.remove(container.getId());
    ledger.pods().get(pod.getUid()).filter(TrackedPod::hasEnded).ifPresent(ledger::resume);
  }

  /**
   * The last moment before a container's first instruction, at which the runtime takes no updates.
   * Cpusets that have changed since it was created are written to the cgroups, ahead of the update
   * that follows. That update is also what makes up for a write that fails.
   */
  private CompletableFuture<?> beforeStart(RuntimeContainer starting) {
    boolean owner = containers.ownsCpus(starting);
    Map<RuntimeContainer, CgroupSettings> late =
        Maps.toMap(
            containers.unsettled().filter(other -> owner || other.equals(starting)).iterator(),
            container -> container.wanted);
    if (late.isEmpty() || cgroups.isEmpty()) {
      return completedFuture(true);
    }
    late.keySet().forEach(container -> container.unconfirmed++);
    return loop.blocking(() -> {
      late.forEach(this::write);
      return true;
    });
  }

  private void write(RuntimeContainer container, CgroupSettings settings) {
    try {
      cgroups.orElseThrow().write(container.podUid, container.id, settings.cpus(), settings.mems());
    } catch (IOException e) {
      TrackedPod.LOG.debug("{} waits for the runtime's update: {}", container, Errors.describe(e));
    }
  }

  CompletableFuture<?> close() {
    gate.close();
    containers.close();
    return client.close();
  }
}

package io.davit.resource.internal.enforce;

import io.davit.core.ComponentHealth;
import io.davit.core.PluginStatus;
import io.davit.core.PodView;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.CoalescingTask;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.text.Errors;
import io.davit.kube.internal.EventRecorder;
import io.davit.node.Machine;
import io.davit.node.Topology;
import io.davit.resource.AllocationApplier;
import io.davit.resource.internal.admission.PodLedger;
import io.davit.resource.internal.admission.Posted;
import io.davit.resource.internal.admission.TrackedPod;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Makes the ledger's allocations take effect: through the runtime while it is connected by NRI, and
 * else through the applier. An author's own applier is called in both cases. Confined to the loop.
 */
public final class Enforcement implements PodLedger.Listener {
  /**
   * What the builder was told about enforcing.
   *
   * @param nriSocket empty to do without NRI
   */
  public record Settings(
      AllocationApplier applier,
      Optional<Path> nriSocket,
      Path containerLogDir,
      Machine machine,
      Duration callTimeout) {

    /** An author's own applier, by itself, works on a machine whose layout cannot be read. */
    public boolean needsTopology() {
      return nriSocket.isPresent() || applier instanceof CpusetApplier;
    }
  }

  private final EventLoop loop;
  private final PodLedger ledger;
  private final EventRecorder events;
  private final CpuLayout layout = new CpuLayout();
  private final Optional<CpusetApplier> cgroups;
  private final ContainerLogLinks links;
  private final ApplierEnforcer applier;
  private final Optional<NriEnforcer> nri;
  private final CoalescingTask readMachine;
  private final CoalescingTask replanAll;
  private final Runnable onHoldings;

  /** The grants of which {@link #onHoldings} has heard. */
  private final Map<TrackedPod, Object> holdings = new HashMap<>();

  public Enforcement(
      ComponentRuntime runtime,
      Settings settings,
      Optional<Topology> topology,
      PodLedger ledger,
      EventRecorder events,
      Runnable onHoldings) {
    this.onHoldings = onHoldings;
    loop = runtime.loop();
    this.ledger = ledger;
    this.events = events;
    topology.ifPresent(layout::machine);
    cgroups =
        Optional.of(settings.applier())
            .filter(CpusetApplier.class::isInstance)
            .map(CpusetApplier.class::cast);
    links =
        new ContainerLogLinks(
            loop,
            runtime.watcher(),
            settings.containerLogDir(),
            uid -> ledger.pods().get(uid).ifPresent(this::toApplier));
    applier =
        new ApplierEnforcer(
            loop, runtime.metrics(), settings.applier(), settings.callTimeout(), links, layout);
    nri =
        settings
            .nriSocket()
            .map(socket ->
                new NriEnforcer(
                    runtime, socket, ledger, layout, cgroups, this::updateLayout, this::switched));
    readMachine = CoalescingTask.blocking(loop, settings.machine()::topology, this::machineRead);
    replanAll = Posted.task(loop, () -> ledger.pods().all().forEach(this::toApplier));
  }

  /** Follows the ledger's start, so that the runtime never meets a manager without its state. */
  public void start() {
    loop.check();
    ledger.pods().all().forEach(layout::update);
    links.start();
    nri.ifPresent(enforcer -> enforcer.client.start());
  }

  private Optional<NriEnforcer> connected() {
    return nri.filter(enforcer -> enforcer.client.isConnected());
  }

  private boolean usesApplier() {
    return cgroups.isEmpty() || connected().isEmpty();
  }

  private void switched() {
    if (usesApplier()) {
      replanAll.request();
      links.start();
    } else {
      applier.clear();
      links.stop();
    }
  }

  @Override
  public void changed(TrackedPod pod) {
    loop.check();
    updateLayout(pod);
    Object grants = pod.isGone() || pod.state().grants().isEmpty() ? null : pod.state().grants();
    if (!Objects.equals(
        grants, grants == null ? holdings.remove(pod) : holdings.put(pod, grants))) {
      onHoldings.run();
    }
    toApplier(pod);
    nri.ifPresent(enforcer -> {
      enforcer.containers.replan(enforcer.containers.ofPod(pod.kubeletUid()));
      enforcer.gate.check();
    });
  }

  /** The node's pods are known now, so a container without an allocation may gain CPUs. */
  public void podsListed() {
    loop.check();
    ledger.pods().all().forEach(layout::update);
    layoutChanged();
  }

  /** Whether the pod has CPUs on which no other may run. */
  public boolean ownsCpus(TrackedPod pod) {
    return layout.isOwner(pod);
  }

  /** The manager as a plugin of the runtime, while it is connected. */
  public Optional<PluginStatus> nriStatus() {
    return connected().map(enforcer -> enforcer.client.status());
  }

  private void toApplier(TrackedPod pod) {
    if (usesApplier()) {
      applier.changed(pod);
    }
  }

  private void updateLayout(TrackedPod pod) {
    if (layout.update(pod)) {
      layoutChanged();
    }
  }

  private void layoutChanged() {
    nri.ifPresent(enforcer -> enforcer.containers.replan(enforcer.containers.all()));
    if (cgroups.isPresent()) {
      replanAll.request();
    }
  }

  private void machineRead(Topology topology, @Nullable Throwable error) {
    if (error != null) {
      TrackedPod.LOG.debug("keeping the machine's last layout: {}", Errors.describe(error));
    } else if (layout.machine(topology)) {
      layoutChanged();
    }
  }

  @Override
  public void heldBack(PodView pod, String reason) {
    String outcome = connected().isPresent() ? "waits until there is room" : "runs without it";
    events.warning(
        pod,
        "AllocationRefused",
        "Allocating",
        reason + "; a container that lacks an allocation " + outcome);
  }

  @Override
  public CompletableFuture<Boolean> anyLeft(TrackedPod pod) {
    boolean known =
        connected().filter(e -> !e.containers.ofPod(pod.kubeletUid()).isEmpty()).isPresent();
    return known || !usesApplier()
        ? CompletableFuture.completedFuture(known)
        : applier.anyLeft(pod);
  }

  /** Tries again what failed. */
  public void retry() {
    loop.check();
    applier.again(true);
    nri.ifPresent(enforcer -> enforcer.containers.retry());
  }

  /** Undoes drift, and notices CPUs that have gone offline or come online. */
  public void reapply() {
    loop.check();
    applier.again(false);
    if (layout.isInUse() && !layout.allCpus().isEmpty()) {
      readMachine.request();
    }
    layoutChanged();
  }

  /** {@code nri}, {@code cgroups}, or {@code applier} for an author's own. */
  public String way() {
    return connected().isPresent() ? "nri" : cgroups.isPresent() ? "cgroups" : "applier";
  }

  public Standing standing(TrackedPod pod, String name) {
    if (connected().isEmpty()) {
      return applier.standing(pod, name);
    }
    boolean allocated = !pod.state().allocations(name).isEmpty();
    return connected().get().containers.ofPod(pod.kubeletUid()).stream()
        .filter(container -> container.name.equals(name))
        .reduce((older, newer) -> newer)
        .map(container -> {
          Optional<String> problem = container.problems().findFirst();
          return new Standing(
              allocated && container.isSettled() && problem.isEmpty(),
              container.confirmed.cpus(),
              problem);
        })
        .orElse(Standing.NOT_RUNNING);
  }

  /** One line for each pod or container that lacks something. */
  public Stream<String> problems() {
    return Stream.concat(
        applier.problems(),
        nri.stream().flatMap(e -> e.containers.all().stream()).flatMap(RuntimeContainer::problems));
  }

  public ComponentHealth health() {
    String instead =
        connected().isPresent()
            ? ""
            : cgroups.isPresent()
                ? "enforcing by writing cgroups, not through NRI: "
                : "enforcing through the applier alone, not through NRI: ";
    Stream<String> lines =
        Stream.of(nri.flatMap(e -> e.client.problem()).map(instead::concat), events.problem())
            .flatMap(Optional::stream);
    return applier.health().and(new ComponentHealth(true, true, lines.toList()));
  }

  /** The future completes when the runtime has been left. */
  public CompletableFuture<?> close() {
    loop.check();
    readMachine.close();
    replanAll.close();
    links.close();
    applier.close();
    events.close();
    return nri.isPresent() ? nri.get().close() : CompletableFuture.completedFuture(true);
  }
}

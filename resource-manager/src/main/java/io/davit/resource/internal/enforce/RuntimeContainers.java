package io.davit.resource.internal.enforce;

import com.google.common.collect.LinkedHashMultimap;
import com.google.common.collect.SetMultimap;
import io.davit.core.internal.concurrent.CoalescingTask;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import io.davit.nri.Resources;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.resource.internal.admission.OciProperties;
import io.davit.resource.internal.admission.PodLedger;
import io.davit.resource.internal.admission.TrackedPod;
import io.davit.skeleton.CpuSet;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * The runtime's containers, with what each should be held to. It sends an update for each running
 * one that is not known to be there. Confined to the loop.
 */
final class RuntimeContainers {
  /** The runtime creates no container while it applies a batch. */
  private static final int MAX_BATCH = 32;

  private final Metrics metrics;
  private final PodLedger ledger;
  private final CpuLayout layout;
  private final Function<Map<String, Resources>, CompletableFuture<?>> runtime;
  private final Map<String, RuntimeContainer> byId = new LinkedHashMap<>();
  private final SetMultimap<String, RuntimeContainer> byPod = LinkedHashMultimap.create();
  private final CoalescingTask updates;
  private final EventLoop loop;

  RuntimeContainers(
      EventLoop loop,
      Metrics metrics,
      PodLedger ledger,
      CpuLayout layout,
      BooleanSupplier connected,
      Function<Map<String, Resources>, CompletableFuture<?>> runtime) {
    this.loop = loop;
    this.metrics = metrics;
    this.ledger = ledger;
    this.layout = layout;
    this.runtime = runtime;
    updates =
        new CoalescingTask(loop, this::sendBatch)
            .whileDue(() -> connected.getAsBoolean() && due().findAny().isPresent());
  }

  Collection<RuntimeContainer> all() {
    return byId.values();
  }

  Optional<RuntimeContainer> get(String id) {
    return Optional.ofNullable(byId.get(id));
  }

  Set<RuntimeContainer> ofPod(String kubeletUid) {
    return byPod.get(kubeletUid);
  }

  Stream<RuntimeContainer> unsettled() {
    return all().stream().filter(container -> !container.isSettled());
  }

  void add(RuntimeContainer container) {
    loop.check();
    remove(container.id);
    byId.put(container.id, container);
    byPod.put(container.podUid, container);
    plan(container);
  }

  void remove(String id) {
    loop.check();
    get(id).ifPresent(gone -> byPod.remove(gone.podUid, byId.remove(id)));
  }

  void clear() {
    loop.check();
    byId.clear();
    byPod.clear();
  }

  /** Works out anew what these containers should have, and sends what has changed. */
  void replan(Collection<RuntimeContainer> containers) {
    loop.check();
    containers.forEach(this::plan);
    if (containers.stream().anyMatch(container -> !container.isSettled())) {
      updates.request();
    }
  }

  /** Sends again the updates that failed. */
  void retry() {
    all().forEach(container -> container.paused = false);
    updates.request();
  }

  Map<String, ResourceAllocationInfo> allocations(String podUid, String container) {
    return pod(podUid).map(pod -> pod.state().allocations(container)).orElse(Map.of());
  }

  private Optional<TrackedPod> pod(String uid) {
    return ledger.pods().get(uid).filter(pod -> !pod.isGone());
  }

  /** Whether the container has CPUs that nobody else may run on. */
  boolean ownsCpus(RuntimeContainer container) {
    CpuSet cpus = container.wanted.cpus();
    return !cpus.isEmpty()
        && pod(container.podUid).filter(pod -> layout.isOwnedBy(pod, cpus)).isPresent();
  }

  private void plan(RuntimeContainer container) {
    Optional<TrackedPod> pod = pod(container.podUid);
    Map<String, ResourceAllocationInfo> held = allocations(container.podUid, container.name);
    boolean undecided =
        container.running
            && pod.filter(known -> known.mayHoldMore() && ledger.isPending(known, false))
                .isPresent();
    CpuSet cpus = OciProperties.cpus(held);
    if (!cpus.isEmpty()) {
      cpus = layout.confine(pod.orElseThrow(), cpus);
    } else if (layout.isInUse() && !undecided) {
      cpus = unallocated(container);
    }
    CpuSet mems = OciProperties.mems(held);
    container.memsGranted |=
        !mems.isEmpty()
            || pod.filter(p -> !OciProperties.mems(p.state().lostBy(container.name)).isEmpty())
                .isPresent();
    if (mems.isEmpty() && container.memsGranted && !undecided) {
      mems = layout.allMemoryNodes();
    }
    container.wanted = new CgroupSettings(cpus, mems, OciProperties.memoryLimit(held));
    if (container.isSettled()) {
      container.updating.forget();
    }
    nameShortfall(container, held);
  }

  private CpuSet unallocated(RuntimeContainer container) {
    CpuSet shared = layout.shared();
    CpuSet now = container.confirmed.cpus();
    if (now.isEmpty()) {
      return shared.equals(layout.allCpus()) && container.unconfirmed == 0 ? now : shared;
    }
    // Some CPUs show as exclusive only by their pod's annotations, so nobody gains one before
    // those.
    CpuSet kept = now.intersection(shared);
    return ledger.pods().isListed() || kept.isEmpty() ? shared : kept;
  }

  private static void nameShortfall(
      RuntimeContainer container, Map<String, ResourceAllocationInfo> held) {
    List<String> lacks = new ArrayList<>(Extras.unknown(held));
    for (String part : Extras.missing(held, container.given)) {
      lacks.add(
          "%s (%s)"
              .formatted(part, container.failures.getOrDefault(part, "it comes with a restart")));
    }
    if (lacks.isEmpty()) {
      container.shortfall.forget();
    } else {
      container.shortfall.fail(
          Errors.oneLine(container + " runs without " + String.join(", ", lacks)));
    }
  }

  private Stream<RuntimeContainer> due() {
    return unsettled().filter(container -> container.running && !container.paused);
  }

  /** The runtime does not say which update of a batch failed, so those are then sent one by one. */
  private CompletableFuture<?> sendBatch() {
    List<RuntimeContainer> batch = due().filter(c -> !c.suspect).limit(MAX_BATCH).toList();
    List<RuntimeContainer> sent = batch.isEmpty() ? due().limit(1).toList() : batch;
    Map<String, Resources> resources = new LinkedHashMap<>();
    List<Runnable> confirmations = new ArrayList<>();
    for (RuntimeContainer container : sent) {
      resources.put(container.id, container.send());
      CgroupSettings settings = container.wanted;
      int upTo = container.unconfirmed;
      confirmations.add(() -> {
        container.confirmed = container.confirmed.and(settings);
        container.unconfirmed -= upTo;
        container.suspect = false;
        container.updating.end();
      });
    }
    return runtime
        .apply(resources)
        .handleAsync(
            (done, error) -> {
              if (error == null) {
                confirmations.forEach(Runnable::run);
              } else {
                sent.forEach(container -> failed(container, sent.size() == 1, error));
              }
              return true;
            },
            loop);
  }

  /** A first failure is not reported, since the container may just have exited. */
  private void failed(RuntimeContainer container, boolean alone, Throwable error) {
    if (alone && container.suspect && container.equals(byId.get(container.id))) {
      container.paused = true;
      metrics.count("qrm_apply_failed");
      container.updating.fail(
          "cannot update %s: %s; trying again at each reconcile"
              .formatted(container, Errors.describe(error)));
    }
    container.suspect = true;
  }

  void close() {
    updates.close();
  }
}

package io.davit.resource.internal.enforce;

import com.google.common.collect.Maps;
import com.google.common.collect.Sets;
import io.davit.core.ComponentHealth;
import io.davit.core.PodView;
import io.davit.core.PodView.ContainerState;
import io.davit.core.PodView.ContainerStatus;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.resource.AllocationApplier;
import io.davit.resource.internal.admission.Demand;
import io.davit.resource.internal.admission.OciProperties;
import io.davit.resource.internal.admission.PodState;
import io.davit.resource.internal.admission.TrackedPod;
import io.davit.skeleton.CpuSet;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Hands running containers to the applier, a few pods at a time. It works beside a pod's other
 * operations, so that a slow plugin never delays a restarted container's cpuset. Confined to the
 * loop.
 */
final class ApplierEnforcer {
  private static final int THREADS = 4;

  /** A container that has exited shows as running for a moment, and fails the applier meanwhile. */
  private static final Duration STATUS_LAG = Duration.ofSeconds(4);

  /**
   * {@code confirmed} is false while only the container's log link tells of it, and in a
   * terminating pod, whose status the kubelet leaves alone until the last container has stopped.
   */
  private record Target(
      String name,
      String id,
      boolean confirmed,
      Map<String, ResourceAllocationInfo> held,
      Map<String, ResourceAllocationInfo> lost) {}

  private static final class Progress {
    final FailureState applying;
    final FailureState shortfall;

    /** The pod's view and targets when it was last queued. */
    List<?> queued = List.of();

    List<Target> inForce = List.of();
    @Nullable Long failingSince;

    Progress(TrackedPod pod) {
      applying = new FailureState(TrackedPod.LOG, "applying the allocations of pod " + pod);
      shortfall = new FailureState(TrackedPod.LOG, "pod " + pod);
    }
  }

  private final EventLoop loop;
  private final Metrics metrics;
  private final AllocationApplier applier;
  private final CpuLayout layout;
  private final CallGuard guard;
  private final ContainerLogLinks links;
  private final Map<TrackedPod, Progress> pods = new HashMap<>();

  // News goes before the periodic undoing of drift.
  private final Set<TrackedPod> changed = new LinkedHashSet<>();
  private final Set<TrackedPod> routine = new LinkedHashSet<>();
  private final Set<TrackedPod> inApplier = new HashSet<>();

  ApplierEnforcer(
      EventLoop loop,
      Metrics metrics,
      AllocationApplier applier,
      Duration timeout,
      ContainerLogLinks links,
      CpuLayout layout) {
    this.loop = loop;
    this.metrics = metrics;
    this.applier = applier;
    this.links = links;
    this.layout = layout;
    guard = new CallGuard(loop, metrics, "the allocation applier", timeout, THREADS);
  }

  /** Applies the pod's allocations if there is news. */
  void changed(TrackedPod pod) {
    loop.check();
    List<Target> targets = pod.hasEnded() ? List.of() : targets(pod);
    if (targets.isEmpty()) {
      pods.remove(pod);
      return;
    }
    Progress progress = pods.computeIfAbsent(pod, Progress::new);
    List<?> now = List.of(pod.view(), targets);
    if (!now.equals(progress.queued)) {
      progress.queued = now;
      changed.add(pod);
      next();
    }
  }

  /** Applies again what failed, or else everything. */
  void again(boolean onlyFailures) {
    loop.check();
    pods.forEach((pod, progress) -> {
      if (!onlyFailures || progress.failingSince != null) {
        routine.add(pod);
      }
    });
    next();
  }

  /** Forgets every pod, until it is named again. */
  void clear() {
    loop.check();
    pods.clear();
  }

  private void next() {
    for (Set<TrackedPod> line : List.of(changed, routine)) {
      for (var waiting = line.iterator(); waiting.hasNext() && inApplier.size() < THREADS; ) {
        TrackedPod pod = waiting.next();
        if (!inApplier.contains(pod)) {
          waiting.remove();
          apply(pod);
        }
      }
    }
  }

  private void apply(TrackedPod pod) {
    Progress progress = pods.get(pod);
    if (progress == null) {
      return;
    }
    PodView view = pod.view().orElseThrow();
    List<Target> targets = targets(pod);
    nameShortfall(pod, progress, targets);
    inApplier.add(pod);
    loop.then(
        guard.call(() -> applyAll(view, targets)),
        (failures, error) -> {
          inApplier.remove(pod);
          progress.inForce =
              targets.stream().filter(t -> error == null && !failures.containsKey(t)).toList();
          List<String> reported = new ArrayList<>();
          if (error != null) {
            reported.add(Errors.describe(error));
          } else {
            // An unconfirmed container may have exited already. If not, it is applied again later.
            reported.addAll(Maps.filterKeys(failures, Target::confirmed).values());
          }
          if (progress.equals(pods.get(pod))) {
            finished(pod, progress, reported);
          }
          next();
        });
  }

  private void finished(TrackedPod pod, Progress progress, List<String> failures) {
    if (failures.isEmpty()) {
      progress.failingSince = null;
      progress.applying.end();
    } else if (progress.failingSince == null) {
      progress.failingSince = loop.nanoTime();
    } else if (loop.nanoTime() - progress.failingSince >= STATUS_LAG.toNanos()) {
      metrics.count("qrm_apply_failed");
      progress.applying.fail(
          "cannot apply the allocations of pod %s: %s; trying again at each reconcile"
              .formatted(pod, String.join("; ", failures)));
    }
  }

  private Map<Target, String> applyAll(PodView view, List<Target> targets)
      throws InterruptedException {
    Map<Target, String> failures = new LinkedHashMap<>();
    for (Target target : targets) {
      try {
        if (!target.lost().isEmpty()) {
          applier.withdraw(view, target.name(), target.id(), target.lost());
        }
        if (!target.held().isEmpty()) {
          applier.apply(view, target.name(), target.id(), target.held());
        }
      } catch (InterruptedException e) {
        throw e;
      } catch (Exception e) {
        failures.put(target, "container " + target.name() + ": " + Errors.describe(e));
      }
    }
    return failures;
  }

  private void nameShortfall(TrackedPod pod, Progress progress, List<Target> targets) {
    List<String> lacks =
        targets.stream().flatMap(target -> beyondApplier(target).stream()).distinct().toList();
    if (lacks.isEmpty()) {
      progress.shortfall.forget();
    } else {
      progress.shortfall.fail(
          Errors.oneLine(
              "writing cgroups cannot give pod %s its %s"
                  .formatted(pod, String.join(", ", lacks))));
    }
  }

  /** What an author's own applier makes of an allocation is not known. */
  private List<String> beyondApplier(Target target) {
    List<String> lacks = new ArrayList<>();
    if (applier instanceof CpusetApplier) {
      lacks.addAll(Extras.unknown(target.held()));
      lacks.addAll(Extras.missing(target.held(), Set.of()));
      if (OciProperties.memoryLimit(target.held()) > 0) {
        lacks.add("memory limit");
      }
    }
    return lacks;
  }

  /** Whether any container with an allocation has outlived its pod. */
  CompletableFuture<Boolean> anyLeft(TrackedPod pod) {
    if (pod.view().isEmpty() && applier instanceof CpusetApplier cgroups) {
      // It was deleted while no manager ran, so its containers' IDs are not known.
      String uid = pod.kubeletUid();
      return guard.call(() -> cgroups.hasProcesses(uid));
    }
    List<Target> targets = targets(pod);
    if (targets.isEmpty()) {
      return CompletableFuture.completedFuture(false);
    }
    PodView view = pod.view().orElseThrow();
    return guard.call(() -> {
      for (Target target : targets) {
        if (applier.isRunning(view, target.id())) {
          return true;
        }
      }
      return false;
    });
  }

  private List<Target> targets(TrackedPod pod) {
    PodState state = pod.state();
    Set<String> names =
        new TreeSet<>(Sets.union(state.grants().rowKeySet(), state.lost().rowKeySet()));
    List<Target> targets = new ArrayList<>();
    for (PodView view : pod.view().stream().toList()) {
      if (names.remove(Demand.WHOLE_POD)) {
        names.addAll(Demand.containers(view).keySet());
      }
      names.forEach(name -> target(pod, view, name).ifPresent(targets::add));
    }
    return targets;
  }

  private Optional<Target> target(TrackedPod pod, PodView view, String name) {
    Map<String, ResourceAllocationInfo> held = held(pod, name);
    // What was lost is usually granted again at once, so only a refusal makes it count.
    Map<String, ResourceAllocationInfo> lost =
        pod.isRefused()
            ? Maps.difference(pod.state().lostBy(name), held).entriesOnlyOnLeft()
            : Map.of();
    if (held.isEmpty() && lost.isEmpty()) {
      return Optional.empty();
    }
    Optional<ContainerStatus> status = view.containerStatus(name);
    int nextStart =
        status.map(s -> s.restartCount() + (s.containerId().isEmpty() ? 0 : 1)).orElse(0);
    return links
        .latest(pod.kubeletUid(), name)
        .filter(start -> start.restartCount() >= nextStart)
        .map(start -> new Target(name, start.containerId(), false, held, lost))
        .or(() ->
            status
                .filter(s -> s.state() == ContainerState.RUNNING)
                .map(s ->
                    new Target(name, s.runtimeId(), view.deletionTime().isEmpty(), held, lost)));
  }

  /** An author's own applier gets the allocations as their plugins gave them. */
  private Map<String, ResourceAllocationInfo> held(TrackedPod pod, String container) {
    Map<String, ResourceAllocationInfo> held = new TreeMap<>(pod.state().allocations(container));
    if (applier instanceof CpusetApplier) {
      held.replaceAll((resource, info) -> {
        CpuSet cpus = OciProperties.cpus(Map.of(resource, info));
        return cpus.isEmpty()
            ? info
            : info.toBuilder().setAllocationResult(layout.confine(pod, cpus).toString()).build();
      });
    }
    return Collections.unmodifiableMap(held);
  }

  Standing standing(TrackedPod pod, String container) {
    Optional<Target> target =
        targets(pod).stream().filter(t -> t.name().equals(container)).findAny();
    Progress progress = pods.get(pod);
    if (target.isEmpty() || progress == null) {
      return pod.state().allocations(container).isEmpty()
          ? Standing.UNALLOCATED
          : Standing.NOT_RUNNING;
    }
    boolean applied = progress.inForce.contains(target.get());
    return new Standing(
        applied && !target.get().held().isEmpty() && beyondApplier(target.get()).isEmpty(),
        applied ? OciProperties.cpus(target.get().held()) : CpuSet.of(),
        progress.applying.problem().or(progress.shortfall::problem));
  }

  Stream<String> problems() {
    return pods.values().stream()
        .flatMap(progress -> Stream.of(progress.applying, progress.shortfall))
        .flatMap(failure -> failure.problem().stream());
  }

  ComponentHealth health() {
    return guard.health();
  }

  void close() {
    clear();
    guard.close();
  }
}

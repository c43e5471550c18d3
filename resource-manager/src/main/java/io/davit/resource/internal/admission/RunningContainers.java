package io.davit.resource.internal.admission;

import com.google.common.collect.Maps;
import com.google.common.collect.Sets;
import io.davit.core.ComponentHealth;
import io.davit.core.PodView;
import io.davit.core.PodView.ContainerState;
import io.davit.core.PodView.ContainerStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.text.Errors;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.resource.AllocationApplier;
import io.davit.resource.internal.enforce.ContainerLogLinks;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/**
 * Hands running containers to the applier. It works beside a pod's other operations, so that a slow
 * plugin never delays a restarted container's cpuset. Confined to the loop.
 */
public final class RunningContainers {
  private static final int APPLIER_THREADS = 4;

  /** A container that has exited shows as running for a moment, and fails the applier meanwhile. */
  private static final Duration STATUS_LAG = Duration.ofSeconds(4);

  /**
   * {@code confirmed} is false while only the container's log link tells of it, and in a
   * terminating pod, whose status the kubelet leaves alone until the last container has stopped.
   */
  private record Target(String name, String id, boolean confirmed) {}

  private final ComponentRuntime runtime;
  private final AllocationApplier applier;
  private final CallGuard guard;
  private final ContainerLogLinks links;
  private boolean closed;

  public RunningContainers(
      ComponentRuntime runtime,
      AllocationApplier applier,
      Duration timeout,
      Path logDir,
      Collection<TrackedPod> pods) {
    this.runtime = runtime;
    this.applier = applier;
    this.guard = new CallGuard(runtime, "the allocation applier", timeout, APPLIER_THREADS);
    this.links =
        new ContainerLogLinks(runtime, logDir, uid -> pods.forEach(pod -> started(uid, pod)));
    links.wake();
  }

  private void started(String kubeletUid, TrackedPod pod) {
    if (pod.view != null && Pods.kubeletUid(pod.view).equals(kubeletUid)) {
      pod.unapplied = true;
      apply(pod);
    }
  }

  /** Applies the pod's allocations if there is news. */
  public void apply(TrackedPod pod) {
    PodView view = pod.view;
    if (closed || !pod.unapplied || pod.inApplier || pod.ended || view == null) {
      return;
    }
    pod.unapplied = false;
    List<Target> targets = targets(pod);
    if (targets.isEmpty()) {
      applied(pod);
      return;
    }
    pod.inApplier = true;
    var allocations = pod.state.allocations();
    var former = former(pod);
    runtime
        .loop()
        .then(
            guard.call(() -> applyAll(view, targets, allocations, former)),
            (failures, error) -> {
              pod.inApplier = false;
              if (closed) {
                return;
              }
              if (error == null && failures.isEmpty()) {
                applied(pod);
              } else {
                failed(pod, error == null ? String.join("; ", failures) : Errors.describe(error));
              }
              apply(pod);
            });
  }

  private static void applied(TrackedPod pod) {
    pod.applyFailingSince = null;
    pod.applying.end();
  }

  private void failed(TrackedPod pod, String why) {
    if (pod.applyFailingSince == null) {
      pod.applyFailingSince = runtime.loop().nanoTime();
    } else if (runtime.loop().nanoTime() - pod.applyFailingSince >= STATUS_LAG.toNanos()) {
      runtime.metrics().count("qrm_apply_failed");
      pod.applying.fail(
          "cannot apply the allocations of pod %s: %s; trying again at each reconcile"
              .formatted(pod, why));
    }
  }

  private List<String> applyAll(
      PodView view,
      List<Target> targets,
      Map<String, Map<String, ResourceAllocationInfo>> allocations,
      Map<String, Map<String, ResourceAllocationInfo>> former)
      throws InterruptedException {
    List<String> failures = new ArrayList<>();
    for (Target target : targets) {
      Map<String, ResourceAllocationInfo> held = allocations.getOrDefault(target.name(), Map.of());
      Map<String, ResourceAllocationInfo> lost =
          Maps.difference(former.getOrDefault(target.name(), Map.of()), held).entriesOnlyOnLeft();
      try {
        if (!lost.isEmpty()) {
          applier.withdraw(view, target.name(), target.id(), lost);
        }
        if (!held.isEmpty()) {
          applier.apply(view, target.name(), target.id(), held);
        }
      } catch (InterruptedException e) {
        throw e;
      } catch (Exception e) {
        // An unconfirmed container may have exited already. If not, it is applied again later.
        if (target.confirmed()) {
          failures.add("container " + target.name() + ": " + Errors.describe(e));
        }
      }
    }
    return failures;
  }

  /** Whether any container with an allocation has outlived its pod. */
  public CompletableFuture<Boolean> anyLeft(TrackedPod pod) {
    List<Target> targets = targets(pod);
    PodView view = pod.view;
    if (targets.isEmpty()) {
      return CompletableFuture.completedFuture(false);
    }
    return guard.call(
        () -> {
          for (Target target : targets) {
            if (applier.isRunning(Objects.requireNonNull(view), target.id())) {
              return true;
            }
          }
          return false;
        });
  }

  /** What was lost is usually granted again at once, so only a refusal makes it count. */
  private static Map<String, Map<String, ResourceAllocationInfo>> former(TrackedPod pod) {
    return pod.isRefused() ? PodState.allocations(pod.state.lost()) : Map.of();
  }

  private List<Target> targets(TrackedPod pod) {
    List<Target> targets = new ArrayList<>();
    PodView view = pod.view;
    if (view != null) {
      Sets.union(pod.state.allocations().keySet(), former(pod).keySet())
          .forEach(name -> target(view, name).ifPresent(targets::add));
    }
    return targets;
  }

  private Optional<Target> target(PodView view, String name) {
    ContainerStatus status =
        Stream.concat(view.containerStatuses().stream(), view.initContainerStatuses().stream())
            .filter(candidate -> candidate.name().equals(name))
            .findFirst()
            .orElse(new ContainerStatus(name, "", ContainerState.WAITING, false, 0));
    String id = status.containerId().substring(status.containerId().lastIndexOf('/') + 1);
    return links
        .latest(Pods.kubeletUid(view), name)
        .filter(start -> start.restartCount() >= status.restartCount() + (id.isEmpty() ? 0 : 1))
        .map(start -> new Target(name, start.containerId(), false))
        .or(
            () ->
                status.state() == ContainerState.RUNNING
                    ? Optional.of(new Target(name, id, view.deletionTime().isEmpty()))
                    : Optional.empty());
  }

  public ComponentHealth health() {
    return guard.health();
  }

  public void close() {
    closed = true;
    links.close();
    guard.close();
  }
}

package io.davit.resource.internal.admission;

import com.google.common.collect.Maps;
import com.google.common.collect.Sets;
import io.davit.core.PodView;
import io.davit.core.internal.concurrent.CoalescingTask;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.discovery.EndpointRegistry;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import io.davit.resource.internal.topology.Placement;
import io.davit.skeleton.CpuSet;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Moves each pod towards holding what it requests, or nothing once it has ended. Events only wake a
 * pod; {@link #advance} then gives it its next operation: release, take over a plugin's report, or
 * wait for its turn to be admitted. Confined to the loop.
 */
public final class PodLedger {
  /** Whoever makes allocations take effect. */
  public interface Listener {
    /** Anything about the pod may have changed, or it is no longer tracked. */
    void changed(TrackedPod pod);

    /** The pod may not start, for a reason that differs from the last. */
    void heldBack(PodView pod, String reason);

    /** Whether any container has outlived its ended pod. */
    CompletableFuture<Boolean> anyLeft(TrackedPod pod);
  }

  private final EventLoop loop;
  private final Metrics metrics;
  private final Placement placement;
  private final CpuSet nodes;
  private final PodCheckpoints checkpoints;
  private final EndpointRegistry<PluginClient> registry;
  private final PodTable pods;
  private final AdmissionQueue queue;
  private final Releases releases;
  private final CoalescingTask step;
  private final Map<String, Reconciler> reconcilers = new HashMap<>();
  private final Set<TrackedPod> woken = new LinkedHashSet<>();
  private @Nullable Listener listener;
  private boolean closed;

  public PodLedger(
      EventLoop loop,
      Metrics metrics,
      Placement placement,
      CpuSet nodes,
      Map<String, String> aliases,
      PodCheckpoints checkpoints,
      EndpointRegistry<PluginClient> registry) {
    this.loop = loop;
    this.metrics = metrics;
    this.placement = placement;
    this.nodes = nodes;
    this.checkpoints = checkpoints;
    this.registry = registry;
    step = Posted.task(loop, this::advance);
    pods = new PodTable(loop, aliases, this::wake);
    queue = new AdmissionQueue(loop, step::request);
    releases = new Releases(loop, checkpoints, this::roomMayHaveCome);
  }

  public PodTable pods() {
    return pods;
  }

  /** Until this call it asks plugins nothing. */
  public void start(Map<String, PodCheckpoints.Saved> saved, Listener enforcer) {
    loop.check();
    listener = enforcer;
    saved.forEach(pods::restore);
    pods.all().forEach(pod -> pod.state.holders().forEach(registry::restore));
    reconcilers.values().forEach(Reconciler::ask);
  }

  public void pluginCame(PluginClient client) {
    loop.check();
    reconcilers.put(client.resourceName(), new Reconciler(loop, metrics, client, pods, this::wake));
    pods.pluginCame(client);
    pods.all().forEach(this::resume);
    roomMayHaveCome();
    readAllocations(client.resourceName());
  }

  public void pluginLeft(String name) {
    loop.check();
    Objects.requireNonNull(reconcilers.remove(name)).close();
    pods.all().forEach(this::wake);
  }

  /** Asks the plugin now what it holds. */
  public void readAllocations(String plugin) {
    loop.check();
    Reconciler reconciler = reconcilers.get(plugin);
    if (reconciler != null && listener != null) {
      reconciler.ask();
    }
  }

  /** Asks every plugin what it holds, and tries again what failed. Admissions back off instead. */
  public void reconcile() {
    loop.check();
    pods.all().stream()
        .filter(pod -> pod.paused || !pod.failedReleases.isEmpty())
        .forEach(this::resume);
    reconcilers.keySet().forEach(this::readAllocations);
  }

  /** Goes on with a pod whose next operation was waiting for the next reconcile. */
  public void resume(TrackedPod pod) {
    loop.check();
    pod.paused = false;
    pod.failedReleases.clear();
    wake(pod);
  }

  /** The runtime wants to start one of the pod's containers: it goes first, or is tried again. */
  public void hurry(TrackedPod pod) {
    loop.check();
    pod.awaited = true;
    pod.mayFitNow = true;
    wake(pod);
  }

  /** Whether the pod lacks something that its plugins may soon grant. */
  public boolean isPending(TrackedPod pod, boolean countAbsentPlugins) {
    Map<String, PluginClient> clients = registry.active();
    List<String> needed =
        pod.lacking(countAbsentPlugins ? registry.names() : clients.keySet())
            .map(Demand::plugin)
            .toList();
    return !needed.isEmpty()
        && !(pod.refused || pod.paused || pod.ended)
        && Collections.disjoint(needed, pod.failedReleases)
        && Collections.disjoint(needed, queue.slow(clients));
  }

  /** Why a container may not start. One that has its grants from an earlier admission may. */
  public Optional<String> refusal(TrackedPod pod, String container) {
    return pod.heldBack.filter(reason ->
        pod.lacking(reconcilers.keySet())
            .filter(demand -> pod.state.grant(demand).isEmpty())
            .anyMatch(demand ->
                demand.isWholePod()
                    || demand.container().equals(container)
                    || pod.state.grants().isEmpty()));
  }

  /** The plugins that serve now, or have not been away for long. */
  public Set<String> knownPlugins() {
    return registry.names();
  }

  public Optional<String> reportProblem(String plugin) {
    return Optional.ofNullable(reconcilers.get(plugin)).flatMap(Reconciler::problem);
  }

  private void roomMayHaveCome() {
    for (TrackedPod pod : pods.all()) {
      pod.mayFitNow = true;
      if (pod.refused) {
        wake(pod);
      }
    }
  }

  private void wake(TrackedPod pod) {
    woken.add(pod);
    step.request();
  }

  private void advance() {
    Listener enforcer = listener;
    if (enforcer == null) {
      return;
    }
    Map<String, PluginClient> clients = registry.active();
    List<TrackedPod> due = List.copyOf(woken);
    woken.clear();
    for (TrackedPod pod : due) {
      if (isFinished(pod)) {
        pod.drained = true;
        pods.remove(pod);
      } else if (!pod.busy && !pod.paused) {
        tidy(pod, clients, enforcer);
      }
      // A turn includes the rollback, or the next pod could be refused for what is about to be
      // free.
      if (!pod.busy) {
        queue.endTurn(pod);
      }
      queue.offer(pod, wanted(pod, clients.keySet()));
      enforcer.changed(pod);
    }
    queue.next(clients).forEach(pod -> admit(pod, clients, enforcer));
  }

  /** A pod that was refused is drained too: a late Allocate may have outlasted its rollback. */
  private static boolean isFinished(TrackedPod pod) {
    return pod.ended
        && !pod.busy
        && pod.state.equals(PodState.EMPTY)
        && (pod.drained || pod.admissions == 0);
  }

  private void tidy(TrackedPod pod, Map<String, PluginClient> clients, Listener enforcer) {
    Set<String> callable =
        Sets.difference(Sets.intersection(pod.owed(), clients.keySet()), pod.failedReleases);
    if (pod.ended && !pod.drained) {
      run(pod, releases.drain(pod, enforcer.anyLeft(pod), clients));
    } else if (pod.ended && !pod.state.lost().isEmpty()) {
      run(pod, checkpoints.commitInTurn(pod, pod.state.withNothingLost()));
    } else if (!callable.isEmpty()) {
      run(
          pod,
          releases.release(pod, Maps.filterKeys(clients, callable::contains), e -> failed(pod, e)));
    } else if (!pod.reported.isEmpty()) {
      PodState next = Reconciler.absorb(pod);
      if (!next.equals(pod.state)) {
        run(pod, checkpoints.commitInTurn(pod, next));
      }
    }
  }

  private void run(TrackedPod pod, CompletableFuture<Boolean> operation) {
    pod.busy = true;
    loop.then(
        operation,
        (done, error) -> {
          pod.busy = false;
          if (error != null) {
            pod.paused = true;
            failed(pod, error);
          } else if (pod.owed().isEmpty()) {
            pod.upkeep.end();
          }
          wake(pod);
        });
  }

  private void failed(TrackedPod pod, Throwable error) {
    if (!closed) {
      pod.upkeep.fail(
          "cannot release or update the allocations of pod %s: %s; trying again at each reconcile"
              .formatted(pod, Errors.describe(error)));
    }
  }

  /** The plugins to ask for this pod now, if any. */
  private static Set<String> wanted(TrackedPod pod, Set<String> active) {
    if (pod.busy || pod.paused || pod.ended) {
      return Set.of();
    }
    Set<String> plugins = pod.lacking(active).map(Demand::plugin).collect(Collectors.toSet());
    if (plugins.isEmpty()) {
      pod.awaited = false;
      pod.forgetRefusal(); // the plugin that refused it has stopped, or the request has gone
    }
    boolean backingOff = pod.admission.isWaiting() && !pod.mayFitNow;
    return backingOff || !Collections.disjoint(plugins, pod.owed()) ? Set.of() : plugins;
  }

  private void admit(TrackedPod pod, Map<String, PluginClient> clients, Listener enforcer) {
    long start = loop.nanoTime();
    pod.inherited |=
        pod.admissions == 0
            && pod.state.equals(PodState.EMPTY)
            && reconcilers.values().stream().anyMatch(plugin -> plugin.holds(pod.uid))
            && pod.isRunning();
    pod.busy = true;
    pod.admissions++;
    pod.mayFitNow = false;
    pod.admission.cancel();
    Admission admission = new Admission(loop, placement, nodes, checkpoints, clients, pod);
    loop.then(
        admission.run(),
        (done, error) -> {
          pod.busy = false;
          pod.admissions++;
          if (closed) {
            return;
          }
          metrics.cost("qrm_admission_cost", loop.nanoTime() - start);
          metrics.count("qrm_admission", "outcome", error == null ? "admitted" : "refused");
          Optional<String> before = pod.heldBack;
          pod.refused = error != null;
          pod.heldBack =
              Optional.ofNullable(error).filter(admission::holdsBack).map(Errors::describe);
          if (error == null) {
            pod.admission.succeeded();
          } else if (!pod.ended) {
            pod.admission.failed("cannot allocate for pod " + pod, error, () -> wake(pod));
          }
          if (pod.view != null && pod.heldBack.isPresent() && !pod.heldBack.equals(before)) {
            enforcer.heldBack(pod.view, pod.heldBack.get());
          }
          wake(pod);
        });
  }

  public void close() {
    loop.check();
    closed = true;
    listener = null;
    step.close();
    queue.close();
    reconcilers.values().forEach(Reconciler::close);
    pods.all().forEach(pod -> pod.admission.cancel());
  }
}

package io.davit.resource.internal.admission;

import com.google.common.collect.Sets;
import io.davit.core.PodView;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.discovery.EndpointRegistry;
import io.davit.core.internal.text.Errors;
import io.davit.resource.ResourceEndpoint;
import io.davit.resource.internal.ManagerSettings;
import io.davit.resource.internal.admission.Pods.Demand;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;

/**
 * Moves each pod towards holding what it requests, or nothing once it has ended. Events only wake
 * {@link #advance()}, which gives every idle pod its next operation: release, take over a plugin's
 * report, or admit. Confined to the loop.
 */
public final class PodLedger {
  /** How long an ended pod's containers may keep its allocations from being released. */
  private static final Duration MAX_DRAIN = Duration.ofMinutes(5);

  /**
   * Hints hold only until a plugin's next Allocate, so admissions that share a plugin take turns.
   * After this long a turn is over, or one hung plugin would hold up the others that its pod uses.
   */
  private static final Duration MAX_TURN = Duration.ofSeconds(1);

  private final ComponentRuntime runtime;
  private final ManagerSettings settings;
  private final Admission.Placement placement;
  private final PodCheckpoints checkpoints;
  private final EndpointRegistry<ResourceEndpoint> registry;
  private final RunningContainers containers;
  private final Map<String, TrackedPod> pods = new LinkedHashMap<>();

  /** Counts the events that may let a refused pod in. */
  private long epoch;

  private boolean advancing;
  private boolean closed;

  public PodLedger(
      ComponentRuntime runtime,
      ManagerSettings settings,
      Admission.Placement placement,
      PodCheckpoints checkpoints,
      EndpointRegistry<ResourceEndpoint> registry) {
    this.runtime = runtime;
    this.settings = settings;
    this.placement = placement;
    this.checkpoints = checkpoints;
    this.registry = registry;
    this.containers =
        new RunningContainers(
            runtime,
            settings.applier(),
            settings.callTimeout(),
            settings.containerLogDir(),
            pods.values());
  }

  /** By UID. */
  public Map<String, TrackedPod> pods() {
    return pods;
  }

  public RunningContainers containers() {
    return containers;
  }

  public void restore(String uid, PodState state) {
    pods.put(uid, new TrackedPod(uid, uid, state));
    state.holders().forEach(registry::restore);
  }

  /** Takes the node's pods. A pod's absence counts only if the list is fresh. */
  public void observe(List<PodView> views, boolean fresh) {
    Set<String> active = new HashSet<>();
    for (PodView view : views) {
      TrackedPod pod = pods.get(view.uid());
      boolean unchanged = pod != null && view.equals(pod.view);
      if ((pod != null && unchanged) ? pod.activeInView : Pods.isActive(view)) {
        active.add(view.uid());
        pod =
            pods.computeIfAbsent(
                view.uid(), uid -> new TrackedPod(uid, view.toString(), PodState.EMPTY));
      }
      if (pod != null && !unchanged) {
        update(pod, view);
      }
    }
    for (TrackedPod pod : pods.values()) {
      if (active.contains(pod.uid)) {
        pod.ended = false;
        pod.drained = false;
      } else if (fresh && !pod.ended) {
        pod.ended = true;
        pod.endedAt = runtime.loop().nanoTime();
      }
    }
    advance();
  }

  private void update(TrackedPod pod, PodView view) {
    try {
      List<Demand> demands = Pods.demands(view, settings.aliases());
      if (!demands.equals(pod.demands)) {
        pod.demands = demands;
        pod.absorbed.clear();
        pod.refusedAtEpoch = -1;
      }
      pod.activeInView = Pods.isActive(view);
      pod.view = view;
      pod.unapplied = true;
    } catch (RuntimeException e) {
      pod.admission.fail("cannot read pod " + view + ": " + Errors.describe(e));
    }
  }

  /** A plugin has come or gone for good, which may let refused pods in. */
  public void pluginsChanged() {
    epoch++;
    retry();
  }

  /** Tries again what failed, except for admissions, which back off. */
  public void retry() {
    for (TrackedPod pod : pods.values()) {
      pod.paused = false;
      pod.failedReleases.clear();
      pod.unapplied |= pod.applyFailingSince != null;
    }
    advance();
  }

  public void reapply() {
    pods.values().forEach(pod -> pod.unapplied = true);
    advance();
  }

  /** Looks at every pod soon, once for any number of calls. */
  public void advance() {
    if (!advancing) {
      advancing = true;
      runtime.loop().execute(this::advanceNow);
    }
  }

  private void advanceNow() {
    advancing = false;
    if (closed) {
      return;
    }
    pods.values().removeIf(PodLedger::isFinished);
    Map<String, ResourceEndpoint> endpoints = registry.active();
    Set<String> known = registry.names();
    Set<String> taken = new HashSet<>();
    for (TrackedPod pod : pods.values()) {
      containers.apply(pod);
      if (!pod.busy && !pod.paused) {
        tidy(pod, endpoints, known);
      }
      // A turn includes the rollback, or the next pod could be refused for what is about to be
      // free.
      if (!pod.busy) {
        endTurn(pod);
      }
      taken.addAll(pod.reserved);
    }
    endpoints.values().stream()
        .filter(ResourceEndpoint::isAdmitting)
        .forEach(endpoint -> taken.add(endpoint.resourceName()));
    for (TrackedPod pod : pods.values()) {
      Set<String> plugins = wanted(pod, endpoints);
      if (!plugins.isEmpty() && Sets.intersection(plugins, taken).isEmpty()) {
        taken.addAll(plugins);
        admit(pod, plugins, endpoints);
      }
    }
  }

  /** A pod that was refused is drained too: a late Allocate may have outlasted its rollback. */
  private static boolean isFinished(TrackedPod pod) {
    return pod.ended
        && !pod.busy
        && pod.state.equals(PodState.EMPTY)
        && (pod.drained || pod.admissions == 0);
  }

  private void tidy(TrackedPod pod, Map<String, ResourceEndpoint> endpoints, Set<String> known) {
    if (pod.ended && !pod.drained) {
      drain(pod);
      return;
    }
    // A live pod keeps what it has, even from a plugin that has expired: nobody else grants it.
    PodState kept =
        pod.ended
            ? pod.state.without(Sets.difference(pod.state.holders(), known)).withNothingLost()
            : pod.state;
    Set<String> callable =
        Sets.difference(Sets.intersection(owed(pod), endpoints.keySet()), pod.failedReleases);
    if (!kept.equals(pod.state)) {
      run(pod, checkpoints.commit(pod, kept));
    } else if (!callable.isEmpty()) {
      release(pod, callable, endpoints);
    } else if (!pod.reported.isEmpty()) {
      PodState next = Reconciler.absorb(pod);
      if (!next.equals(pod.state)) {
        run(pod, checkpoints.commit(pod, next));
      }
    }
  }

  /**
   * The plugins that should get a RemovePod: all once the pod has ended, else those rolled back.
   */
  private static Set<String> owed(TrackedPod pod) {
    return pod.ended
        ? pod.state.holders()
        : Sets.difference(pod.state.holders(), pod.state.grants().columnKeySet());
  }

  private void drain(TrackedPod pod) {
    pod.busy = true;
    runtime
        .loop()
        .then(
            containers.anyLeft(pod),
            (left, error) -> {
              pod.busy = false;
              pod.paused =
                  (error != null || left)
                      && runtime.loop().nanoTime() - pod.endedAt < MAX_DRAIN.toNanos();
              pod.drained = pod.ended && !pod.paused;
              if (pod.drained) {
                // As in Katalyst, every plugin hears of it. Only holders have to answer.
                registry.active().values().stream()
                    .filter(endpoint -> !pod.state.holders().contains(endpoint.resourceName()))
                    .forEach(endpoint -> endpoint.removePodOnce(pod.uid));
              }
              advance();
            });
  }

  private void release(
      TrackedPod pod, Set<String> plugins, Map<String, ResourceEndpoint> endpoints) {
    Map<String, CompletableFuture<?>> calls = new HashMap<>();
    endpoints.forEach(
        (plugin, endpoint) -> {
          if (plugins.contains(plugin)) {
            calls.put(plugin, endpoint.removePod(pod.uid));
          }
        });
    runtime
        .loop()
        .then(
            Futures.all(calls.values()),
            (all, error) -> {
              calls.forEach(
                  (plugin, call) -> {
                    if (call.isCompletedExceptionally()) {
                      pod.failedReleases.add(plugin);
                    }
                  });
              Set<String> released =
                  Set.copyOf(Sets.difference(calls.keySet(), pod.failedReleases));
              if (pod.ended && !released.isEmpty()) {
                epoch++;
              }
              if (error != null) {
                failed(pod, error);
              }
              run(pod, checkpoints.commit(pod, pod.state.without(released)));
            });
    pod.busy = true;
  }

  private void run(TrackedPod pod, CompletableFuture<Boolean> commit) {
    pod.busy = true;
    runtime
        .loop()
        .then(
            commit,
            (done, error) -> {
              pod.busy = false;
              if (error != null) {
                pod.paused = true;
                failed(pod, error);
              } else if (owed(pod).isEmpty()) {
                pod.upkeep.end();
              }
              advance();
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
  private Set<String> wanted(TrackedPod pod, Map<String, ResourceEndpoint> endpoints) {
    if (pod.busy || pod.paused || pod.ended) {
      return Set.of();
    }
    Set<String> plugins =
        pod.demands.stream()
            .filter(demand -> endpoints.containsKey(demand.plugin()) && !pod.state.covers(demand))
            .map(Demand::plugin)
            .collect(Collectors.toSet());
    if (plugins.isEmpty() && pod.isRefused()) {
      pod.admission.forget(); // the plugin that refused it has stopped
    }
    boolean backingOff = pod.refusedAtEpoch == epoch && runtime.loop().nanoTime() - pod.retryAt < 0;
    return backingOff || !Sets.intersection(plugins, owed(pod)).isEmpty() ? Set.of() : plugins;
  }

  private void admit(TrackedPod pod, Set<String> plugins, Map<String, ResourceEndpoint> endpoints) {
    long startEpoch = epoch;
    long start = runtime.loop().nanoTime();
    pod.busy = true;
    pod.admissions++;
    pod.reserved = plugins;
    pod.reservation =
        runtime
            .loop()
            .schedule(
                MAX_TURN,
                () -> {
                  endTurn(pod);
                  advance();
                });
    runtime
        .loop()
        .then(
            new Admission(runtime, placement, checkpoints, endpoints, pod).run(),
            (done, error) -> {
              pod.busy = false;
              pod.admissions++;
              if (closed) {
                return;
              }
              runtime.metrics().cost("qrm_admission_cost", runtime.loop().nanoTime() - start);
              runtime
                  .metrics()
                  .count("qrm_admission", "outcome", error == null ? "admitted" : "refused");
              if (error == null) {
                pod.refusedAtEpoch = -1;
                pod.backoff.reset();
                pod.admission.end();
              } else {
                Duration delay = pod.backoff.next();
                pod.refusedAtEpoch = startEpoch;
                pod.unapplied = true;
                pod.retryAt = runtime.loop().nanoTime() + delay.toNanos();
                pod.admission.fail(
                    "cannot allocate for pod %s: %s; it runs without, and the next try is in %s"
                        .formatted(pod, Errors.describe(error), Errors.describe(delay)));
              }
              advance();
            });
  }

  private static void endTurn(TrackedPod pod) {
    pod.reservation.cancel();
    pod.reserved = Set.of();
  }

  public void close() {
    closed = true;
    pods.values().forEach(PodLedger::endTurn);
    containers.close();
  }
}

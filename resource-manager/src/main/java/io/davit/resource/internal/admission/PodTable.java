package io.davit.resource.internal.admission;

import io.davit.core.MalformedPodException;
import io.davit.core.PodView;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.text.Errors;
import java.util.Collection;
import java.util.Collections;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Consumer;

/** The tracked pods, kept in step with the API server's. Confined to the loop. */
public final class PodTable {
  private final EventLoop loop;
  private final Map<String, String> aliases;
  private final Consumer<TrackedPod> onChange;

  /** By the kubelet's UID. */
  private final Map<String, TrackedPod> pods = new LinkedHashMap<>();

  /** The plugins that ask to see every container. One that is away keeps its place. */
  private final Set<String> seeAll = new HashSet<>();

  private boolean listed;
  private boolean fresh;
  private long arrivals;

  PodTable(EventLoop loop, Map<String, String> aliases, Consumer<TrackedPod> onChange) {
    this.loop = loop;
    this.aliases = aliases;
    this.onChange = onChange;
  }

  public Collection<TrackedPod> all() {
    return Collections.unmodifiableCollection(pods.values());
  }

  public Optional<TrackedPod> get(String kubeletUid) {
    return Optional.ofNullable(pods.get(kubeletUid));
  }

  /** By either UID of a static pod. */
  public Optional<TrackedPod> find(String uid) {
    return get(uid)
        .or(() -> all().stream().filter(p -> p.view != null && p.view.uid().equals(uid)).findAny());
  }

  /** Whether the node's pods have been listed yet. */
  public boolean isListed() {
    return listed;
  }

  public boolean isFresh() {
    return fresh;
  }

  /** Grows with each pod that is new or has changed, and so shows that the watch is alive. */
  public long arrivals() {
    return arrivals;
  }

  /** A reboot undoes whatever plugins set up, so they are asked to release and allocate anew. */
  void restore(String uid, PodCheckpoints.Saved saved) {
    TrackedPod pod = new TrackedPod(loop, uid, uid);
    pod.state = saved.state();
    if (!saved.sameBoot()) {
      pod.state = PodState.EMPTY.withHolders(pod.state.holders());
      pod.fromEarlierBoot.addAll(pod.state.holders());
    }
    pods.put(uid, pod);
    onChange.accept(pod);
  }

  /** Takes the node's pods. A pod's absence counts only if the list is fresh. */
  public void observe(List<PodView> views, boolean isFresh) {
    loop.check();
    Set<TrackedPod> active = new HashSet<>();
    for (PodView view : views) {
      try {
        track(view).filter(pod -> pod.activeInView).ifPresent(active::add);
      } catch (MalformedPodException e) {
        TrackedPod.LOG.debug("ignoring a pod: {}", Errors.describe(e));
        get(view.uid()).ifPresent(active::add);
      }
    }
    fresh = isFresh;
    listed |= isFresh;
    for (TrackedPod pod : pods.values()) {
      boolean ended = !active.contains(pod) && (isFresh || pod.ended);
      if (ended != pod.ended) {
        pod.ended = ended;
        pod.endedAt = loop.nanoTime();
        pod.drained = false;
        pod.paused = false;
        pod.forgetRefusal();
        onChange.accept(pod);
      }
    }
  }

  private Optional<TrackedPod> track(PodView view) {
    TrackedPod pod = pods.get(view.uid());
    if (pod != null && view.equals(pod.view)) {
      return Optional.of(pod);
    }
    String key = view.kubeletUid();
    if (pod != null && !pods.containsKey(key)) {
      // Its checkpoint is named after its mirror, and its plugins know it so.
      pods.remove(view.uid());
      pod.kubeletUid = key;
      pods.put(key, pod);
    }
    pod = pods.get(key);
    if (pod == null && !view.isFinished()) {
      pod = new TrackedPod(loop, key, view.toString());
      pods.put(key, pod);
    }
    if (pod != null && !view.equals(pod.view)) {
      arrivals++;
      update(pod, view);
    }
    return Optional.ofNullable(pod);
  }

  private void update(TrackedPod pod, PodView view) {
    try {
      List<Demand> demands = Demand.of(view, aliases, seeAll);
      if (!demands.equals(pod.demands)) {
        pod.demands = demands;
        pod.decisions.keySet().retainAll(demands);
        pod.absorbed.clear();
        pod.mayFitNow = true;
      }
      pod.activeInView = !view.isFinished();
      pod.view = view;
      pod.inherited |= !listed && pod.isRunning();
      onChange.accept(pod);
    } catch (MalformedPodException e) {
      pod.activeInView = true;
      pod.upkeep.fail("cannot read pod " + view + ": " + Errors.describe(e));
    }
  }

  void pluginCame(PluginClient client) {
    String name = client.resourceName();
    if (client.seesEveryContainer() ? seeAll.add(name) : seeAll.remove(name)) {
      pods.values().forEach(pod -> pod.view().ifPresent(view -> update(pod, view)));
    }
  }

  void remove(TrackedPod pod) {
    pods.remove(pod.kubeletUid, pod);
  }
}

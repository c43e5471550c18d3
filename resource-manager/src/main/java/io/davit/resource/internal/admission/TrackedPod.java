package io.davit.resource.internal.admission;

import com.google.common.collect.Sets;
import io.davit.core.PodView;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Retry;
import io.davit.core.internal.status.FailureState;
import io.davit.proto.qrm.ContainerResources;
import io.davit.proto.qrm.TopologyHint;
import java.time.Duration;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A pod that is on the node or still owes a RemovePod. Confined to the loop. */
public final class TrackedPod {
  /** What concerns pods is logged under the manager's name. */
  public static final Logger LOG = LoggerFactory.getLogger("io.davit.resource.ResourceManager");

  /**
   * What a plugin offered for a demand in the latest admission, and what it was told to take.
   *
   * @param hints the first 16, from the preferred; absent if it was not asked, or failed
   */
  public record Decision(Optional<List<TopologyHint>> hints, Optional<TopologyHint> choice) {
    private static final int MAX_HINTS = 16;

    static Decision among(List<TopologyHint> offered) {
      List<TopologyHint> best =
          offered.stream()
              .sorted(Comparator.comparing(hint -> !hint.getPreferred()))
              .limit(MAX_HINTS)
              .toList();
      return new Decision(Optional.of(best), Optional.empty());
    }
  }

  /** The name in checkpoints and calls. Release 0.1.0 gave a static pod that of its mirror. */
  final String uid;

  String kubeletUid;
  final Retry admission;
  final FailureState upkeep;

  /** What is on disk. */
  PodState state = PodState.EMPTY;

  /** The latest view; null for a pod that only the checkpoint knows. */
  @Nullable PodView view;

  List<Demand> demands = List.of();
  final Map<Demand, Decision> decisions = new HashMap<>();

  /** Whether {@link #view} shows a pod that has not finished. */
  boolean activeInView;

  /**
   * Whether it ran before this manager came to it, so that it may live on what it was never sent.
   */
  boolean inherited;

  /** The holders from before a reboot, which are owed a RemovePod even if the pod runs. */
  final Set<String> fromEarlierBoot = new HashSet<>();

  /** Whether the pod has finished or left the node, and since when. */
  boolean ended;

  long endedAt;

  /** Whether an ended pod's containers are known to be gone too. */
  boolean drained;

  /** Whether an operation is under way. A pod has one at a time. */
  boolean busy;

  /** Whether the next operation waits for the next reconcile. */
  boolean paused;

  /** The plugins whose RemovePod waits for the next reconcile. */
  final Set<String> failedReleases = new HashSet<>();

  /**
   * Counts the starts and ends of admissions, to tell which of a plugin's reports are out of date.
   */
  int admissions;

  /** What each plugin last reported for the pod, until it has been taken over. */
  final Map<String, ContainerResources> reported = new HashMap<>();

  /** The reports that are known to change nothing in the present state and demands. */
  final Map<String, ContainerResources> absorbed = new HashMap<>();

  /** Whether the latest admission failed, whatever the reason. */
  boolean refused;

  /** Why its containers may not start, if that failure was a verdict on the pod. */
  Optional<String> heldBack = Optional.empty();

  /** Whether something has happened since the latest admission began that may let it in. */
  boolean mayFitNow;

  /** Whether the runtime is waiting for its admission. */
  boolean awaited;

  TrackedPod(EventLoop loop, String uid, String name) {
    this.uid = uid;
    kubeletUid = uid;
    admission =
        new Retry(
            loop, LOG, "allocating for pod " + name, Duration.ofSeconds(10), Duration.ofMinutes(5));
    upkeep = new FailureState(LOG, "keeping the allocations of pod " + name);
  }

  /** The UID by which its plugins know it. */
  public String uid() {
    return uid;
  }

  public String kubeletUid() {
    return kubeletUid;
  }

  public Optional<PodView> view() {
    return Optional.ofNullable(view);
  }

  public PodState state() {
    return state;
  }

  public List<Demand> demands() {
    return demands;
  }

  public Optional<Decision> decision(Demand demand) {
    return Optional.ofNullable(decisions.get(demand));
  }

  public boolean hasEnded() {
    return ended;
  }

  /** Whether it has ended, and no container is left that could use its grants. */
  public boolean isGone() {
    return drained;
  }

  public boolean isRefused() {
    return refused;
  }

  /** Whether a running container may have more than the grants show, until the next admission. */
  public boolean mayHoldMore() {
    return inherited || !state.lost().isEmpty();
  }

  boolean isRunning() {
    return view != null
        && Stream.concat(view.containerStatuses().stream(), view.initContainerStatuses().stream())
            .anyMatch(status -> status.state() == PodView.ContainerState.RUNNING);
  }

  boolean isStatic() {
    return view != null && !view.uid().equals(kubeletUid);
  }

  /** The demands on these plugins that no grant meets. */
  Stream<Demand> lacking(Set<String> plugins) {
    return demands.stream().filter(d -> plugins.contains(d.plugin()) && !state.covers(d));
  }

  /** The plugins that should get a RemovePod: all once it has ended, else those rolled back. */
  Set<String> owed() {
    if (ended) {
      return state.holders();
    }
    Set<String> withoutGrant = Sets.difference(state.holders(), state.grants().columnKeySet());
    // Until its view has come, nobody knows whether it runs.
    return inherited || view == null
        ? Sets.intersection(withoutGrant, fromEarlierBoot)
        : withoutGrant;
  }

  /** Drops the outcome of the latest admission, without a word of recovery. */
  void forgetRefusal() {
    refused = false;
    heldBack = Optional.empty();
    admission.forget();
  }

  public Stream<String> problems() {
    return Stream.of(admission.problem(), upkeep.problem()).flatMap(Optional::stream);
  }

  @Override
  public String toString() {
    return view == null ? uid : view.toString();
  }
}

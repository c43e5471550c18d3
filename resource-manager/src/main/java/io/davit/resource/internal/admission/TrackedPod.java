package io.davit.resource.internal.admission;

import io.davit.core.PodView;
import io.davit.core.internal.concurrent.Backoff;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.status.FailureState;
import io.davit.proto.qrm.ContainerResources;
import io.davit.resource.ResourceManager;
import io.davit.resource.internal.admission.Pods.Demand;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A pod that is on the node or still owes a RemovePod. Confined to the loop. */
public final class TrackedPod {
  private static final Logger log = LoggerFactory.getLogger(ResourceManager.class);

  final String uid;
  final FailureState admission;
  final FailureState upkeep;
  public final FailureState applying;

  /** What is on disk. */
  public PodState state;

  /** The latest view; null for a pod that only the checkpoint knows. */
  @Nullable PodView view;

  List<Demand> demands = List.of();

  /** Whether {@link #view} shows a pod that has not finished. */
  boolean activeInView;

  /** Whether the pod has finished or left the node, and since when. */
  public boolean ended;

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
   * Counts the starts and ends of admissions, to tell which answers of a plugin are out of date.
   */
  int admissions;

  /** What each plugin last reported for the pod, until it has been taken over. */
  final Map<String, ContainerResources> reported = new HashMap<>();

  /** The reports that are known to change nothing in the present state and demands. */
  final Map<String, ContainerResources> absorbed = new HashMap<>();

  /** The plugins that other admissions must leave alone for now. */
  Set<String> reserved = Set.of();

  Cancellable reservation = Cancellable.NONE;

  /** After a refusal: the host's count of reasons to try again, and when to try regardless. */
  long refusedAtEpoch = -1;

  long retryAt;
  final Backoff backoff = new Backoff(Duration.ofSeconds(10), Duration.ofMinutes(5));

  /** Whether the applier has yet to see a change, and whether it is running now. */
  public boolean unapplied;

  public boolean inApplier;

  /** Since when the applier has failed without a break, if it has. */
  @Nullable Long applyFailingSince;

  TrackedPod(String uid, String name, PodState state) {
    this.uid = uid;
    this.state = state;
    this.admission = new FailureState(log, "allocating for pod " + name);
    this.upkeep = new FailureState(log, "keeping the allocations of pod " + name);
    this.applying = new FailureState(log, "applying the allocations of pod " + name);
  }

  public boolean isRefused() {
    return refusedAtEpoch >= 0;
  }

  public Stream<String> problems() {
    return Stream.of(admission, upkeep, applying)
        .filter(outage -> !ended || outage.equals(upkeep))
        .flatMap(outage -> outage.problem().stream());
  }

  @Override
  public String toString() {
    return view == null ? uid : view.toString();
  }
}

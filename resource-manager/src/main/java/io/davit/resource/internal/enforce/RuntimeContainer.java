package io.davit.resource.internal.enforce;

import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.text.Errors;
import io.davit.nri.Resources;
import io.davit.proto.nri.Container;
import io.davit.proto.nri.PodSandbox;
import io.davit.resource.internal.admission.TrackedPod;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/** A container that the runtime has created and not stopped. Confined to the loop. */
final class RuntimeContainer {
  final String id;
  final String name;
  final String podUid;
  final FailureState updating;
  final FailureState shortfall;

  /** Whether its process has started. Before that the runtime may drop an update in silence. */
  boolean running;

  CgroupSettings wanted = CgroupSettings.UNSET;

  /** What the runtime last confirmed. */
  CgroupSettings confirmed;

  /** Counts the updates sent since then. Any of them may or may not hold. */
  int unconfirmed;

  /** Whether an update has failed that may have failed for another container's sake. */
  boolean suspect;

  /** Whether its next update waits for the next reconcile. */
  boolean paused;

  /** Whether its memory nodes came from a plugin, and so go back to all nodes without one. */
  boolean memsGranted;

  /** See {@link Extras.Applied}. */
  Set<Integer> given = Set.of();

  Map<String, String> failures = Map.of();

  private final String label;

  RuntimeContainer(PodSandbox pod, Container container) {
    id = container.getId();
    name = container.getName();
    podUid = pod.getUid();
    label =
        Errors.oneLine(
            "container %s of pod %s/%s".formatted(name, pod.getNamespace(), pod.getName()));
    updating = new FailureState(TrackedPod.LOG, "updating " + label);
    shortfall = new FailureState(TrackedPod.LOG, label);
    confirmed = CgroupSettings.of(container);
  }

  boolean isSettled() {
    return wanted.equals(CgroupSettings.UNSET)
        || (unconfirmed == 0 && confirmed.and(wanted).equals(confirmed));
  }

  /** Notes that an update is sent, and returns it. */
  Resources send() {
    unconfirmed++;
    return wanted.toResources();
  }

  Stream<String> problems() {
    return Stream.of(updating.problem(), shortfall.problem()).flatMap(Optional::stream);
  }

  @Override
  public String toString() {
    return label;
  }
}

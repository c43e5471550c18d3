package io.davit.eviction;

import io.davit.core.MalformedPodException;
import io.davit.core.PodView;
import io.davit.core.internal.text.Errors;
import io.davit.kube.internal.NodePods;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/** Which of this node's pods may be offered to plugins, and which may be evicted. Any thread. */
final class Candidates {
  private static final int CRITICAL_PRIORITY = 2_000_000_000;
  private static final int PROBLEMS_SHOWN = 10;

  private final NodePods pods;
  private final String nodeName;
  private final EvictionSettings settings;
  private volatile List<String> problems = List.of();
  private volatile int activeCount;

  Candidates(NodePods pods, String nodeName, EvictionSettings settings) {
    this.pods = pods;
    this.nodeName = nodeName;
    this.settings = settings;
  }

  /** The pods to offer now. One that cannot be read might be protected, so it is left out. */
  List<Candidate> toOffer() {
    List<Candidate> offered = new ArrayList<>();
    List<String> unreadable = new ArrayList<>();
    int active = 0;
    for (PodView pod : pods.pods()) {
      try {
        active += isActive(pod) ? 1 : 0;
        pods.current(pod).flatMap(this::ifOffered).ifPresent(offered::add);
      } catch (MalformedPodException e) {
        unreadable.add("pod " + pod + " is not offered: " + Errors.describe(e));
      }
    }
    problems = unreadable.stream().limit(PROBLEMS_SHOWN).toList();
    activeCount = active;
    return offered;
  }

  /** How many pods were active, offered or not, at the last {@link #toOffer}. */
  int activeCount() {
    return activeCount;
  }

  /** The latest version of the pod, if the view is fresh and the pod may be evicted even now. */
  Optional<Candidate> evictable(PodView pod) {
    return pods.current(pod).flatMap(this::ifEvictable);
  }

  /**
   * As {@link #evictable}, but by the API server's word: a silent watch looks fresh for a while.
   */
  CompletableFuture<Optional<Candidate>> confirmEvictable(PodView pod) {
    return pods.confirm(pod).thenApply(now -> now.flatMap(this::ifEvictable));
  }

  private Optional<Candidate> ifEvictable(PodView pod) {
    try {
      return ifOffered(pod).filter(candidate -> !candidate.isSystem());
    } catch (MalformedPodException e) {
      return Optional.empty(); // the next offer reports it
    }
  }

  /** Whether a fresh view shows that the pod has gone, has been replaced or has stopped. */
  boolean hasEnded(PodView pod) {
    try {
      return pods.isFresh()
          && pods.pod(pod.namespace(), pod.name())
              .filter(now -> now.uid().equals(pod.uid()) && isActive(now))
              .isEmpty();
    } catch (MalformedPodException e) {
      return false;
    }
  }

  List<String> problems() {
    return problems;
  }

  private Optional<Candidate> ifOffered(PodView pod) {
    return Optional.of(pod)
        .filter(now -> !now.uid().isEmpty() && now.nodeName().equals(nodeName))
        .filter(now -> isActive(now) && !isCritical(now) && !isSkipped(now))
        .map(Candidate::of);
  }

  private static boolean isActive(PodView pod) {
    String phase = pod.phase();
    if (phase.equals("Succeeded") || phase.equals("Failed")) {
      return false;
    }
    return pod.deletionTime().isEmpty() || running(pod).findAny().isPresent();
  }

  static Stream<PodView.ContainerStatus> running(PodView pod) {
    return Stream.concat(pod.containerStatuses().stream(), pod.initContainerStatuses().stream())
        .filter(status -> status.state() == PodView.ContainerState.RUNNING);
  }

  private static boolean isCritical(PodView pod) {
    return pod.priority() >= CRITICAL_PRIORITY
        || pod.annotation("kubernetes.io/config.mirror").isPresent()
        || !pod.annotation("kubernetes.io/config.source").orElse("api").equals("api");
  }

  private boolean isSkipped(PodView pod) {
    return settings.skippedLabels().stream().anyMatch(key -> pod.label(key).isPresent())
        || settings.skippedAnnotations().stream().anyMatch(key -> pod.annotation(key).isPresent());
  }
}

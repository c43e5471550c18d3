package io.davit.eviction.internal.kill;

import io.davit.core.MalformedPodException;
import io.davit.core.PodView;
import io.davit.core.internal.text.Errors;
import io.davit.kube.internal.NodePods;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

/** Which of this node's pods may be offered to plugins, and which may be evicted. Any thread. */
public final class Candidates {
  private static final int CRITICAL_PRIORITY = 2_000_000_000;
  private static final int PROBLEMS_SHOWN = 10;

  private final NodePods pods;
  private final String nodeName;
  private final Set<String> skippedLabels;
  private final Set<String> skippedAnnotations;

  /**
   * The node's pods at one moment, sorted out.
   *
   * @param active how many are active, offered or not
   * @param exempt why each active pod that is never evicted is not
   */
  public record Census(
      List<PodView> onNode,
      int active,
      List<Candidate> offered,
      Map<String, String> exempt,
      List<String> problems) {
    public static final Census EMPTY = new Census(List.of(), 0, List.of(), Map.of(), List.of());
  }

  public Candidates(
      NodePods pods, String nodeName, Set<String> skippedLabels, Set<String> skippedAnnotations) {
    this.pods = pods;
    this.nodeName = nodeName;
    this.skippedLabels = skippedLabels;
    this.skippedAnnotations = skippedAnnotations;
  }

  /** A pod that cannot be read might be protected, so it is not offered. */
  public Census census(List<PodView> onNode) {
    List<Candidate> offered = new ArrayList<>();
    Map<String, String> exempt = new TreeMap<>();
    List<String> unreadable = new ArrayList<>();
    int active = 0;
    for (PodView pod : onNode) {
      try {
        if (isActive(pod)) {
          active++;
          Optional<Candidate> candidate = ifOffered(pod);
          candidate.ifPresent(offered::add);
          if (candidate.isEmpty() || candidate.get().isSystem()) {
            exempt.put(pod.toString(), whyNotOffered(pod).orElse("it is system_cores"));
          }
        }
      } catch (MalformedPodException e) {
        unreadable.add("pod " + pod + " is not offered: " + Errors.describe(e));
        exempt.put(pod.toString(), "it cannot be read");
      }
    }
    return new Census(
        onNode, active, offered, exempt, unreadable.stream().limit(PROBLEMS_SHOWN).toList());
  }

  /** The latest version of the pod, if the view is fresh and the pod may be evicted even now. */
  public Optional<Candidate> evictable(PodView pod) {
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

  private Optional<Candidate> ifOffered(PodView pod) {
    return Optional.of(pod)
        .filter(now -> isActive(now) && whyNotOffered(now).isEmpty())
        .map(Candidate::of);
  }

  private static boolean isActive(PodView pod) {
    if (pod.isFinished()) {
      return false;
    }
    return pod.deletionTime().isEmpty() || running(pod).findAny().isPresent();
  }

  static Stream<PodView.ContainerStatus> running(PodView pod) {
    return Stream.concat(pod.containerStatuses().stream(), pod.initContainerStatuses().stream())
        .filter(status -> status.state() == PodView.ContainerState.RUNNING);
  }

  private Optional<String> whyNotOffered(PodView pod) {
    if (pod.uid().isEmpty() || !pod.nodeName().equals(nodeName)) {
      return Optional.of("it is not a pod of this node");
    }
    if (pod.priority() >= CRITICAL_PRIORITY) {
      return Optional.of("its priority is critical");
    }
    if (pod.annotation("kubernetes.io/config.mirror").isPresent()
        || !pod.annotation("kubernetes.io/config.source").orElse("api").equals("api")) {
      return Optional.of("it is a static pod");
    }
    return Stream.concat(
            skippedLabels.stream().filter(key -> pod.label(key).isPresent()),
            skippedAnnotations.stream().filter(key -> pod.annotation(key).isPresent()))
        .findAny()
        .map(key -> "pods with " + key + " are skipped");
  }
}

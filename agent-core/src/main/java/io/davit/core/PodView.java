package io.davit.core;

import com.google.protobuf.ByteString;
import java.time.Instant;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.TreeMap;
import java.util.function.BinaryOperator;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A Kubernetes pod, read straight from its protobuf bytes. Immutable and safe to share between
 * threads.
 *
 * <p>Nothing is copied, and each accessor decodes only what it returns, so keep a map or list that
 * you read more than once. For one key, {@link #label} and {@link #annotation} are the cheaper way.
 * Absent text reads as the empty string, as it does in Go. For a field that has no accessor, parse
 * {@link #bytes()} with any generated {@code k8s.io.api.core.v1.Pod} class.
 *
 * <p>Any accessor throws {@link MalformedPodException} if the part that it reads is damaged.
 */
public final class PodView {
  private static final BinaryOperator<Quantity> LARGER = BinaryOperator.maxBy(Quantity::compareTo);

  private final ByteString bytes;
  private final PodFields metadata;
  private final PodFields spec;
  private final PodFields status;

  // Hosts key pods by UID. Threads that race here store equal strings.
  private @Nullable String uid;

  private PodView(ByteString bytes) {
    PodFields pod = new PodFields(bytes);
    this.bytes = bytes;
    this.metadata = pod.message(1);
    this.spec = pod.message(2);
    this.status = pod.message(3);
  }

  /**
   * Views a serialized {@code core/v1} Pod, without the API server's {@code k8s} envelope.
   *
   * @throws MalformedPodException if the outermost level is not that of a pod
   */
  public static PodView of(ByteString bytes) {
    return new PodView(bytes);
  }

  /** The whole pod, exactly as it was given, fields unknown to this class included. */
  public ByteString bytes() {
    return bytes;
  }

  public String uid() {
    String known = uid;
    if (known == null) {
      known = metadata.string(5);
      uid = known;
    }
    return known;
  }

  /**
   * The UID by which the kubelet, the runtime and cgroup paths know the pod. It differs from {@link
   * #uid()} only for a static pod, and outlasts the API server's mirror of that pod.
   */
  public String kubeletUid() {
    return annotation("kubernetes.io/config.mirror").orElse(uid());
  }

  public String name() {
    return metadata.string(1);
  }

  public String namespace() {
    return metadata.string(3);
  }

  public String resourceVersion() {
    return metadata.string(6);
  }

  public Optional<Instant> creationTime() {
    return metadata.time(8);
  }

  /** Present once the pod has been asked to terminate: the end of its grace period. */
  public Optional<Instant> deletionTime() {
    return metadata.time(9);
  }

  public Map<String, String> labels() {
    return metadata.strings(11);
  }

  public Optional<String> label(String key) {
    return metadata.lookup(11, key);
  }

  public Map<String, String> annotations() {
    return metadata.strings(12);
  }

  public Optional<String> annotation(String key) {
    return metadata.lookup(12, key);
  }

  public List<OwnerReference> ownerReferences() {
    return metadata.list(
        13,
        owner ->
            new OwnerReference(
                owner.string(5), owner.string(1), owner.string(3), owner.string(4), owner.flag(6)));
  }

  public String nodeName() {
    return spec.string(10);
  }

  /** The pod's priority, or 0 if it has none. */
  public int priority() {
    return (int) spec.number(25).orElse(0);
  }

  /** False only on a cluster whose API server runs without the Priority admission plugin. */
  public boolean hasPriority() {
    return spec.number(25).isPresent();
  }

  public String priorityClassName() {
    return spec.string(24);
  }

  public OptionalLong terminationGracePeriodSeconds() {
    return spec.number(4);
  }

  public List<Container> containers() {
    return spec.list(2, PodView::container);
  }

  public List<Container> initContainers() {
    return spec.list(20, PodView::container);
  }

  /** The init containers that keep running beside the others. */
  public List<Container> sidecars() {
    return initContainers().stream().filter(PodView::isSidecar).toList();
  }

  /** The containers that were added to the running pod, as by {@code kubectl debug}. */
  public List<Container> ephemeralContainers() {
    return spec.list(34, ephemeral -> container(ephemeral.message(1)));
  }

  /** What the spec requests for the pod as a whole. Most pods leave that to their containers. */
  public Map<String, Quantity> podRequests() {
    return spec.message(40).quantities(2);
  }

  /** The limits that the spec sets for the pod as a whole. */
  public Map<String, Quantity> podLimits() {
    return spec.message(40).quantities(1);
  }

  /**
   * The requests that the kubelet has granted one of this pod's containers. They differ from the
   * spec's while a resize is deferred or infeasible, and are the spec's until the kubelet reports.
   */
  public Map<String, Quantity> grantedRequests(Container container) {
    return statusOf(container.name())
        .map(found -> found.has(10) ? found.quantities(10) : found.message(11).quantities(2))
        .filter(granted -> !granted.isEmpty())
        .orElse(container.requests());
  }

  /** {@link #podRequests()} in the amounts that the kubelet has granted. */
  public Map<String, Quantity> grantedPodRequests() {
    Map<String, Quantity> granted = new TreeMap<>(podRequests());
    Map<String, Quantity> overhead = spec.quantities(32);
    // The kubelet reports the pod's total, which includes the overhead.
    status
        .quantities(19)
        .forEach((resource, total) -> {
          Quantity extra = overhead.get(resource);
          granted.replace(resource, extra == null ? total : total.minus(extra));
        });
    return Collections.unmodifiableMap(granted);
  }

  /**
   * What the pod takes from the node, from granted requests: the most that its containers need at
   * one time, or the pod-level request where there is one, plus the runtime's overhead.
   */
  public Map<String, Quantity> effectiveRequests() {
    Map<String, Quantity> running = new TreeMap<>();
    Map<String, Quantity> peak = new TreeMap<>();
    for (Container init : initContainers()) {
      Map<String, Quantity> during = isSidecar(init) ? running : new TreeMap<>(running);
      merge(during, grantedRequests(init), Quantity::plus);
      merge(peak, during, LARGER);
    }
    containers().forEach(container -> merge(running, grantedRequests(container), Quantity::plus));
    merge(peak, running, LARGER);
    peak.putAll(grantedPodRequests());
    merge(peak, spec.quantities(32), Quantity::plus);
    return Collections.unmodifiableMap(peak);
  }

  /**
   * Katalyst's class of service: {@code shared_cores}, which is the default, {@code
   * dedicated_cores}, {@code reclaimed_cores} or {@code system_cores}.
   */
  public String qosLevel() {
    return annotation("katalyst.kubewharf.io/qos_level")
        .map(String::strip)
        .filter(level -> !level.isEmpty())
        .orElse("shared_cores");
  }

  /** Whether the phase is {@code Succeeded} or {@code Failed}, so that nothing will run again. */
  public boolean isFinished() {
    String phase = phase();
    return phase.equals("Succeeded") || phase.equals("Failed");
  }

  /** {@code Pending}, {@code Running}, {@code Succeeded}, {@code Failed} or {@code Unknown}. */
  public String phase() {
    return status.string(1);
  }

  /** Kubernetes' own class: {@code Guaranteed}, {@code Burstable} or {@code BestEffort}. */
  public String qosClass() {
    return status.string(9);
  }

  /** When the kubelet took the pod on. */
  public Optional<Instant> startTime() {
    return status.time(7);
  }

  public List<ContainerStatus> containerStatuses() {
    return status.list(8, PodView::containerStatus);
  }

  public List<ContainerStatus> initContainerStatuses() {
    return status.list(10, PodView::containerStatus);
  }

  public List<ContainerStatus> ephemeralContainerStatuses() {
    return status.list(13, PodView::containerStatus);
  }

  /** The status of a container of any kind. */
  public Optional<ContainerStatus> containerStatus(String name) {
    return statusOf(name).map(PodView::containerStatus);
  }

  private Optional<PodFields> statusOf(String name) {
    return Stream.of(8, 10, 13)
        .flatMap(field -> status.list(field, Function.identity()).stream())
        .filter(found -> found.string(1).equals(name))
        .findFirst();
  }

  private static boolean isSidecar(Container init) {
    return init.restartPolicy().equals("Always");
  }

  private static void merge(
      Map<String, Quantity> into, Map<String, Quantity> more, BinaryOperator<Quantity> how) {
    more.forEach((resource, amount) -> into.merge(resource, amount, how));
  }

  private static Container container(PodFields container) {
    PodFields resources = container.message(8);
    return new Container(
        container.string(1),
        container.string(2),
        resources.quantities(2),
        resources.quantities(1),
        container.string(24));
  }

  private static ContainerStatus containerStatus(PodFields status) {
    PodFields state = status.message(2);
    return new ContainerStatus(
        status.string(1),
        status.string(8),
        state.has(2)
            ? ContainerState.RUNNING
            : state.has(3) ? ContainerState.TERMINATED : ContainerState.WAITING,
        status.flag(4),
        (int) status.number(5).orElse(0));
  }

  /** Views are equal when their bytes are. Compare {@link #uid()} to follow a pod as it changes. */
  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof PodView pod && bytes.equals(pod.bytes);
  }

  @Override
  public int hashCode() {
    return bytes.hashCode();
  }

  /** The pod as {@code namespace/name}. */
  @Override
  public String toString() {
    return namespace() + "/" + name();
  }

  /** An object that owns the pod, such as a ReplicaSet or a DaemonSet. */
  public record OwnerReference(
      String apiVersion, String kind, String name, String uid, boolean controller) {}

  /**
   * A container as the pod's spec declares it.
   *
   * @param restartPolicy usually empty; {@code Always} on an init container makes it a sidecar
   */
  public record Container(
      String name,
      String image,
      Map<String, Quantity> requests,
      Map<String, Quantity> limits,
      String restartPolicy) {}

  /**
   * What the kubelet last said of a container.
   *
   * @param containerId as in {@code containerd://4f2a}, or empty before the container is created
   */
  public record ContainerStatus(
      String name, String containerId, ContainerState state, boolean ready, int restartCount) {

    /** The ID as the runtime and cgroup paths have it, without {@code containerd://}. */
    public String runtimeId() {
      return containerId.substring(containerId.lastIndexOf('/') + 1);
    }
  }

  /** Where a container is in its life. */
  public enum ContainerState {
    WAITING,
    RUNNING,
    TERMINATED
  }
}

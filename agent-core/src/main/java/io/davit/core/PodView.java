package io.davit.core;

import com.google.protobuf.ByteString;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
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
      String name, String containerId, ContainerState state, boolean ready, int restartCount) {}

  /** Where a container is in its life. */
  public enum ContainerState {
    WAITING,
    RUNNING,
    TERMINATED
  }
}

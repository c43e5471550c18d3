package io.davit.testkit;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.PodView;
import io.davit.proto.qrm.ContainerType;
import io.davit.proto.qrm.ResourceRequest;
import io.davit.proto.qrm.TopologyHint;
import java.util.Arrays;

/**
 * Builds the request that a host sends to a QRM plugin's Allocate and GetTopologyHints.
 *
 * <pre>{@code
 * host.qrm("cpu").allocate(QrmRequestBuilder.request("cpu", 2).pod("web").hint(0).build());
 * }</pre>
 *
 * <p>It starts out for the container {@code main} of the Guaranteed pod {@code default/pod}. For
 * other fields, use {@code build().toBuilder()}.
 */
public final class QrmRequestBuilder {
  private final ResourceRequest.Builder request = ResourceRequest.newBuilder();

  private QrmRequestBuilder() {}

  /** Begins a request, with the quantity in base units: half a CPU is 0.5. */
  public static QrmRequestBuilder request(String resourceName, double quantity) {
    QrmRequestBuilder builder = new QrmRequestBuilder();
    builder.request.setResourceName(resourceName).putResourceRequests(resourceName, quantity);
    return builder.pod("pod").container("main", ContainerType.MAIN);
  }

  /** Names a Guaranteed pod in {@code default}, whose UID is its name. */
  @CanIgnoreReturnValue
  public QrmRequestBuilder pod(String name) {
    return pod(PodBuilder.pod(name).uid(name).qosClass("Guaranteed").build());
  }

  /** Takes the pod's identity, QoS class, labels and annotations. */
  @CanIgnoreReturnValue
  public QrmRequestBuilder pod(PodView pod) {
    request
        .setPodUid(pod.uid())
        .setPodNamespace(pod.namespace())
        .setPodName(pod.name())
        .setNativeQosClass(pod.qosClass())
        .setPodRole(pod.label("katalyst.kubewharf.io/pod_role").orElse(""))
        .setPodType(pod.annotation("katalyst.kubewharf.io/pod_type").orElse(""))
        .clearLabels()
        .putAllLabels(pod.labels())
        .clearAnnotations()
        .putAllAnnotations(pod.annotations());
    return this;
  }

  @CanIgnoreReturnValue
  public QrmRequestBuilder container(String name, ContainerType type) {
    request.setContainerName(name).setContainerType(type);
    return this;
  }

  /** Sets the NUMA nodes that the host chose, as a preferred placement. */
  @CanIgnoreReturnValue
  public QrmRequestBuilder hint(long... nodes) {
    TopologyHint.Builder hint = TopologyHint.newBuilder().setPreferred(true);
    Arrays.stream(nodes).forEach(hint::addNodes);
    request.setHint(hint);
    return this;
  }

  public ResourceRequest build() {
    return request.build();
  }
}

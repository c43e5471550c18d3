package io.davit.skeleton;

import io.davit.proto.qrm.GetResourcesAllocationResponse;
import io.davit.proto.qrm.GetTopologyAwareAllocatableResourcesResponse;
import io.davit.proto.qrm.GetTopologyAwareResourcesRequest;
import io.davit.proto.qrm.GetTopologyAwareResourcesResponse;
import io.davit.proto.qrm.PodResourceAllocationResponse;
import io.davit.proto.qrm.PodResourceHintsResponse;
import io.davit.proto.qrm.PodResourceRequest;
import io.davit.proto.qrm.PreStartContainerRequest;
import io.davit.proto.qrm.ResourceAllocationResponse;
import io.davit.proto.qrm.ResourceHintsResponse;
import io.davit.proto.qrm.ResourceRequest;

/**
 * Allocates one resource to containers, for Katalyst's QoS resource manager (QRM).
 *
 * <p>The options that the host is given follow from the methods that are overridden. The library
 * fills in the fields of an answer that name the pod and container, and {@link QrmResponses} builds
 * the usual answers. Calls may overlap, also those of one method, so guard shared state. A throw
 * fails the call with its message.
 */
public interface QrmPlugin extends GenericPlugin {
  /** The resource, such as {@code cpu}. The host knows the plugin by it. */
  String resourceName();

  @Override
  default String name() {
    return resourceName();
  }

  /**
   * Allocates to one container. The call is repeated when an answer is lost or the request grows,
   * and should then return what the container already has. Make the allocation durable before
   * returning, and throw if that fails. After a throw the host rolls the pod back with {@link
   * #removePod}.
   */
  ResourceAllocationResponse allocate(ResourceRequest request) throws Exception;

  /**
   * Frees all that a pod holds. It is also called for pods that hold nothing, and is repeated after
   * a throw. The default does nothing, which suits only a plugin without state.
   */
  default void removePod(String podUid) throws Exception {}

  /**
   * Says on which NUMA nodes the request could be met, without allocating. Overriding this makes
   * the host ask before {@link #allocate}, and pass its choice there. No entry for the resource
   * means no preference; an empty list or a throw means nowhere.
   */
  default ResourceHintsResponse topologyHints(ResourceRequest request) throws Exception {
    return ResourceHintsResponse.getDefaultInstance();
  }

  /**
   * Everything that is allocated now. Overriding this makes the host ask every few seconds, apply
   * what has changed, and allocate again for a container that is missing.
   */
  default GetResourcesAllocationResponse resourcesAllocation() throws Exception {
    return GetResourcesAllocationResponse.getDefaultInstance();
  }

  /** What one container holds on each NUMA node. */
  default GetTopologyAwareResourcesResponse topologyAwareResources(
      GetTopologyAwareResourcesRequest request) throws Exception {
    return GetTopologyAwareResourcesResponse.getDefaultInstance();
  }

  /** What can be allocated on each NUMA node when nothing is in use. */
  default GetTopologyAwareAllocatableResourcesResponse allocatableResources() throws Exception {
    return GetTopologyAwareAllocatableResourcesResponse.getDefaultInstance();
  }

  /**
   * Prepares for a container's start. Overriding this asks for the call, which only Katalyst's fork
   * of the kubelet makes.
   */
  default void preStartContainer(PreStartContainerRequest request) throws Exception {}

  /** As {@link #topologyHints}, for hosts that place whole pods. */
  default PodResourceHintsResponse podTopologyHints(PodResourceRequest request) throws Exception {
    return PodResourceHintsResponse.getDefaultInstance();
  }

  /**
   * As {@link #allocate}, for hosts that place whole pods. By default the call is unimplemented.
   */
  default PodResourceAllocationResponse allocateForPod(PodResourceRequest request)
      throws Exception {
    throw new UnsupportedOperationException(resourceName() + " does not allocate to whole pods");
  }
}

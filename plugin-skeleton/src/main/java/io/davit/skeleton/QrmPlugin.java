package io.davit.skeleton;

import io.davit.proto.qrm.AssociatedDeviceAllocationResponse;
import io.davit.proto.qrm.AssociatedDeviceHintsResponse;
import io.davit.proto.qrm.AssociatedDeviceRequest;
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
import io.davit.proto.qrm.UpdateAllocatableAssociatedDevicesRequest;
import java.util.List;

/**
 * Allocates one resource to containers, for Katalyst's QoS resource manager (QRM).
 *
 * <p>The options that the host is given follow from the methods that are overridden. The library
 * fills in the fields of an answer that name the pod and container, and {@link QrmResponses} builds
 * the usual answers. Calls may overlap, also those of one method, so guard shared state. A throw
 * fails the call with its message; to say that there is no room, throw {@link
 * AllocationRefusedException}.
 */
public interface QrmPlugin extends GenericPlugin {
  /** The resource, such as {@code cpu}. The host knows the plugin by it. */
  String resourceName();

  @Override
  default String name() {
    return resourceName();
  }

  /**
   * Allocates to one container. The call is repeated when an answer is lost, and should then return
   * what the container already has. It is also repeated with the new quantity after a resize, up or
   * down. Make the allocation durable before returning, and throw if that fails. After a throw the
   * host rolls a new pod back with {@link #removePod}.
   */
  ResourceAllocationResponse allocate(ResourceRequest request) throws Exception;

  /**
   * Whether to be asked about every container: also those of DaemonSets, ephemeral ones, and those
   * that do not request the resource, whose quantity is 0. It is read before the plugin starts, and
   * only Davit's resource manager heeds it.
   */
  default boolean seesEveryContainer() {
    return false;
  }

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
   * what has changed, and allocate again for a container that is missing. A host in the same
   * process also asks at once after {@link PluginContext#changed()}.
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

  /** As {@link #topologyHints}, for what a pod requests as a whole. */
  default PodResourceHintsResponse podTopologyHints(PodResourceRequest request) throws Exception {
    return PodResourceHintsResponse.getDefaultInstance();
  }

  /**
   * As {@link #allocate}, for what a pod requests as a whole. The answer holds for each container
   * that gets none of its own. By default the call is unimplemented, and only containers are asked
   * about.
   */
  default PodResourceAllocationResponse allocateForPod(PodResourceRequest request)
      throws Exception {
    throw new UnsupportedOperationException(resourceName() + " does not allocate to whole pods");
  }

  /**
   * The resources of device plugins, such as {@code nvidia.com/gpu}, whose devices this plugin
   * chooses. It is read before the plugin starts. Only Katalyst's fork of the kubelet makes the
   * three calls below.
   */
  default List<String> associatedDevices() {
    return List.of();
  }

  /** Learns which devices of an associated resource there are now, and their health. */
  default void updateAllocatableAssociatedDevices(UpdateAllocatableAssociatedDevicesRequest request)
      throws Exception {}

  /** As {@link #topologyHints}, for associated devices. Unset hints mean no preference. */
  default AssociatedDeviceHintsResponse associatedDeviceTopologyHints(
      AssociatedDeviceRequest request) throws Exception {
    return AssociatedDeviceHintsResponse.getDefaultInstance();
  }

  /** Chooses a container's associated devices. By default the call is unimplemented. */
  default AssociatedDeviceAllocationResponse allocateAssociatedDevice(
      AssociatedDeviceRequest request) throws Exception {
    throw new UnsupportedOperationException(resourceName() + " has no associated devices");
  }
}

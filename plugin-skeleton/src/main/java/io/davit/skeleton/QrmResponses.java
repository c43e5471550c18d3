package io.davit.skeleton;

import io.davit.proto.qrm.ContainerResources;
import io.davit.proto.qrm.GetResourcesAllocationResponse;
import io.davit.proto.qrm.ListOfTopologyHints;
import io.davit.proto.qrm.ResourceAllocation;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.proto.qrm.ResourceAllocationResponse;
import io.davit.proto.qrm.ResourceHintsResponse;
import io.davit.proto.qrm.ResourceRequest;
import io.davit.proto.qrm.TopologyHint;
import java.util.List;
import java.util.Map;

/** Builds the usual answers of a {@link QrmPlugin}. Use {@code toBuilder()} to add to one. */
public final class QrmResponses {
  private QrmResponses() {}

  /** Confines a container to these CPUs, and counts them as its quantity. */
  public static ResourceAllocationInfo cpus(CpuSet cpus) {
    return cpuset("CpusetCpus", cpus, cpus.size());
  }

  /** Confines a container's memory, of this many bytes, to these NUMA nodes. */
  public static ResourceAllocationInfo memoryNodes(CpuSet nodes, long bytes) {
    return cpuset("CpusetMems", nodes, (double) bytes);
  }

  /**
   * Limits a container's memory. Answer it under a resource name of its own if nodes are set too.
   */
  public static ResourceAllocationInfo memoryLimit(long bytes) {
    return ResourceAllocationInfo.newBuilder()
        .setOciPropertyName("MemoryLimitInBytes")
        .setIsScalarResource(true)
        .setAllocatedQuantity((double) bytes)
        .setAllocationResult(Long.toString(bytes))
        .build();
  }

  /** The answer to {@link QrmPlugin#allocate} for the requested resource alone. */
  public static ResourceAllocationResponse allocation(
      ResourceRequest request, ResourceAllocationInfo info) {
    return ResourceAllocationResponse.newBuilder()
        .setAllocationResult(only(request.getResourceName(), info))
        .build();
  }

  /**
   * The answer to {@link QrmPlugin#resourcesAllocation}.
   *
   * @param held by pod UID and container name
   */
  public static GetResourcesAllocationResponse allocations(
      String resourceName, Map<String, Map<String, ResourceAllocationInfo>> held) {
    var response = GetResourcesAllocationResponse.newBuilder();
    held.forEach((pod, containers) -> {
      ContainerResources.Builder resources = ContainerResources.newBuilder();
      containers.forEach(
          (name, info) -> resources.putContainerResources(name, only(resourceName, info)));
      response.putPodResources(pod, resources.build());
    });
    return response.build();
  }

  /** One possible placement. */
  public static TopologyHint hint(CpuSet nodes, boolean preferred) {
    TopologyHint.Builder hint = TopologyHint.newBuilder().setPreferred(preferred);
    nodes.stream().forEach(hint::addNodes);
    return hint.build();
  }

  /** The answer to {@link QrmPlugin#topologyHints}. An empty list says that nothing fits. */
  public static ResourceHintsResponse hints(ResourceRequest request, List<TopologyHint> hints) {
    return ResourceHintsResponse.newBuilder()
        .putResourceHints(
            request.getResourceName(), ListOfTopologyHints.newBuilder().addAllHints(hints).build())
        .build();
  }

  /** The answer to {@link QrmPlugin#topologyHints} when any nodes will do. */
  public static ResourceHintsResponse noPreference() {
    return ResourceHintsResponse.getDefaultInstance();
  }

  private static ResourceAllocationInfo cpuset(String property, CpuSet set, double quantity) {
    return ResourceAllocationInfo.newBuilder()
        .setOciPropertyName(property)
        .setIsScalarResource(true)
        .setAllocatedQuantity(quantity)
        .setAllocationResult(set.toString())
        .build();
  }

  private static ResourceAllocation only(String resourceName, ResourceAllocationInfo info) {
    return ResourceAllocation.newBuilder().putResourceAllocation(resourceName, info).build();
  }
}

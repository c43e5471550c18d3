package io.davit.skeleton.internal.warmup;

import io.davit.core.internal.ComponentRuntime;
import io.davit.proto.qrm.AllocatableTopologyAwareResource;
import io.davit.proto.qrm.ContainerTopologyAwareResources;
import io.davit.proto.qrm.GetResourcesAllocationResponse;
import io.davit.proto.qrm.GetTopologyAwareAllocatableResourcesResponse;
import io.davit.proto.qrm.GetTopologyAwareResourcesRequest;
import io.davit.proto.qrm.GetTopologyAwareResourcesResponse;
import io.davit.proto.qrm.PodResourceAllocationResponse;
import io.davit.proto.qrm.PodResourceHintsResponse;
import io.davit.proto.qrm.PodResourceRequest;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.proto.qrm.ResourceAllocationResponse;
import io.davit.proto.qrm.ResourceHintsResponse;
import io.davit.proto.qrm.ResourcePluginGrpc;
import io.davit.proto.qrm.ResourceRequest;
import io.davit.proto.qrm.TopologyAwareResource;
import io.davit.skeleton.CpuSet;
import io.davit.skeleton.QrmPlugin;
import io.davit.skeleton.QrmResponses;
import io.davit.skeleton.internal.PluginTimings;
import io.davit.skeleton.internal.service.QrmService;
import java.util.List;
import java.util.Map;

/** Does in a {@link WarmUp} what QRM plugins usually do. Each map field has its own classes. */
public final class WarmUpQrmPlugin implements QrmPlugin {
  private static final String NAME = "warm-up";

  private final ResourceAllocationInfo cpu = QrmResponses.cpus(CpuSet.of(0));
  private final ResourceRequest container =
      ResourceRequest.newBuilder()
          .setResourceName(NAME)
          .setHint(QrmResponses.hint(CpuSet.of(0), true))
          .putResourceRequests(NAME, 1)
          .putLabels(NAME, NAME)
          .putAnnotations(NAME, NAME)
          .build();

  public static WarmUp.Script script(ComponentRuntime runtime, PluginTimings timings) {
    WarmUpQrmPlugin standIn = new WarmUpQrmPlugin();
    PodResourceRequest pod =
        PodResourceRequest.newBuilder()
            .putResourceRequests(NAME, 1)
            .putLabels(NAME, NAME)
            .putAnnotations(NAME, NAME)
            .build();
    return new WarmUp.Script(
        new QrmService(runtime, standIn, timings),
        Map.of(
            ResourcePluginGrpc.getGetTopologyHintsMethod(),
            standIn.container,
            ResourcePluginGrpc.getAllocateMethod(),
            standIn.container,
            ResourcePluginGrpc.getGetPodTopologyHintsMethod(),
            pod,
            ResourcePluginGrpc.getAllocateForPodMethod(),
            pod));
  }

  @Override
  public String resourceName() {
    return NAME;
  }

  @Override
  public ResourceAllocationResponse allocate(ResourceRequest request) {
    return QrmResponses.allocation(request, cpu);
  }

  @Override
  public ResourceHintsResponse topologyHints(ResourceRequest request) {
    return QrmResponses.hints(request, List.of(request.getHint()));
  }

  @Override
  public GetResourcesAllocationResponse resourcesAllocation() {
    return QrmResponses.allocations(NAME, Map.of(NAME, Map.of(NAME, cpu)));
  }

  @Override
  public GetTopologyAwareResourcesResponse topologyAwareResources(
      GetTopologyAwareResourcesRequest request) {
    return GetTopologyAwareResourcesResponse.newBuilder()
        .setContainerTopologyAwareResources(
            ContainerTopologyAwareResources.newBuilder()
                .putAllocatedResources(NAME, TopologyAwareResource.newBuilder().build()))
        .build();
  }

  @Override
  public GetTopologyAwareAllocatableResourcesResponse allocatableResources() {
    return GetTopologyAwareAllocatableResourcesResponse.newBuilder()
        .putAllocatableResources(NAME, AllocatableTopologyAwareResource.newBuilder().build())
        .build();
  }

  @Override
  public PodResourceHintsResponse podTopologyHints(PodResourceRequest request) {
    return PodResourceHintsResponse.newBuilder()
        .putAllResourceHints(topologyHints(container).getResourceHintsMap())
        .build();
  }

  @Override
  public PodResourceAllocationResponse allocateForPod(PodResourceRequest request) {
    return PodResourceAllocationResponse.newBuilder()
        .setAllocationResult(allocate(container).getAllocationResult())
        .build();
  }
}

package io.davit.e2e.bench.subject;

import io.davit.proto.qrm.AllocatableTopologyAwareResource;
import io.davit.proto.qrm.ContainerTopologyAwareResources;
import io.davit.proto.qrm.GetResourcesAllocationResponse;
import io.davit.proto.qrm.GetTopologyAwareAllocatableResourcesResponse;
import io.davit.proto.qrm.GetTopologyAwareResourcesRequest;
import io.davit.proto.qrm.GetTopologyAwareResourcesResponse;
import io.davit.proto.qrm.ListOfTopologyHints;
import io.davit.proto.qrm.PodResourceAllocationResponse;
import io.davit.proto.qrm.PodResourceHintsResponse;
import io.davit.proto.qrm.PodResourceRequest;
import io.davit.proto.qrm.PreStartContainerRequest;
import io.davit.proto.qrm.ResourceAllocation;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.proto.qrm.ResourceAllocationResponse;
import io.davit.proto.qrm.ResourceHintsResponse;
import io.davit.proto.qrm.ResourceRequest;
import io.davit.proto.qrm.TopologyAwareResource;
import io.davit.proto.qrm.TopologyHint;
import io.davit.skeleton.CpuSet;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.davit.skeleton.QrmPlugin;
import io.davit.skeleton.QrmResponses;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Answers every QRM call, and gives each container CPU 0. Arguments: DIR [legacy]. */
public final class BenchQrmPlugin implements QrmPlugin {
  private static final String CPU = "cpu";
  private static final ResourceAllocationInfo FIRST_CPU = QrmResponses.cpus(CpuSet.of(0));
  private static final List<TopologyHint> HINTS =
      List.of(
          QrmResponses.hint(CpuSet.of(0), true),
          QrmResponses.hint(CpuSet.of(1), true),
          QrmResponses.hint(CpuSet.of(0, 1), false));

  private final Map<String, Map<String, ResourceAllocationInfo>> pods = new HashMap<>();

  public static void main(String[] args) throws Exception {
    Lines.run(
        PluginRegistrationWrapper.builder(new BenchQrmPlugin())
            .pluginDir(Path.of(args[0]))
            .legacyRegistration(args.length > 1)
            .build());
  }

  @Override
  public String resourceName() {
    return CPU;
  }

  @Override
  public ResourceHintsResponse topologyHints(ResourceRequest request) {
    return QrmResponses.hints(request, HINTS);
  }

  @Override
  public PodResourceHintsResponse podTopologyHints(PodResourceRequest request) {
    return PodResourceHintsResponse.newBuilder()
        .putResourceHints(CPU, ListOfTopologyHints.newBuilder().addAllHints(HINTS).build())
        .build();
  }

  @Override
  public synchronized ResourceAllocationResponse allocate(ResourceRequest request) {
    pods.computeIfAbsent(request.getPodUid(), uid -> new HashMap<>())
        .put(request.getContainerName(), FIRST_CPU);
    return QrmResponses.allocation(request, FIRST_CPU);
  }

  @Override
  public PodResourceAllocationResponse allocateForPod(PodResourceRequest request) {
    return PodResourceAllocationResponse.newBuilder()
        .setAllocationResult(ResourceAllocation.newBuilder().putResourceAllocation(CPU, FIRST_CPU))
        .build();
  }

  @Override
  public synchronized void removePod(String podUid) {
    pods.remove(podUid);
  }

  @Override
  public synchronized GetResourcesAllocationResponse resourcesAllocation() {
    return QrmResponses.allocations(CPU, pods);
  }

  @Override
  public GetTopologyAwareResourcesResponse topologyAwareResources(
      GetTopologyAwareResourcesRequest request) {
    TopologyAwareResource held =
        TopologyAwareResource.newBuilder()
            .setIsScalarResource(true)
            .setAggregatedQuantity(1)
            .build();
    return GetTopologyAwareResourcesResponse.newBuilder()
        .setPodUid(request.getPodUid())
        .setContainerTopologyAwareResources(
            ContainerTopologyAwareResources.newBuilder()
                .setContainerName(request.getContainerName())
                .putAllocatedResources(CPU, held))
        .build();
  }

  @Override
  public GetTopologyAwareAllocatableResourcesResponse allocatableResources() {
    AllocatableTopologyAwareResource all =
        AllocatableTopologyAwareResource.newBuilder()
            .setIsScalarResource(true)
            .setAggregatedAllocatableQuantity(2)
            .build();
    return GetTopologyAwareAllocatableResourcesResponse.newBuilder()
        .putAllocatableResources(CPU, all)
        .build();
  }

  @Override
  public void preStartContainer(PreStartContainerRequest request) {}
}

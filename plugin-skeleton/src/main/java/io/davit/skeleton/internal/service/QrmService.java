package io.davit.skeleton.internal.service;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.discovery.PluginType;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.text.Names;
import io.davit.proto.qrm.PodResourceAllocationResponse;
import io.davit.proto.qrm.PodResourceHintsResponse;
import io.davit.proto.qrm.PodResourceRequest;
import io.davit.proto.qrm.PreStartContainerRequest;
import io.davit.proto.qrm.PreStartContainerResponse;
import io.davit.proto.qrm.RemovePodResponse;
import io.davit.proto.qrm.ResourceAllocationResponse;
import io.davit.proto.qrm.ResourceHintsResponse;
import io.davit.proto.qrm.ResourcePluginGrpc;
import io.davit.proto.qrm.ResourcePluginOptions;
import io.davit.proto.qrm.ResourceRequest;
import io.davit.skeleton.QrmPlugin;
import io.davit.skeleton.internal.Overrides;
import io.davit.skeleton.internal.PluginService;
import io.davit.skeleton.internal.PluginTimings;
import io.davit.skeleton.internal.warmup.WarmUp;
import io.davit.skeleton.internal.warmup.WarmUpQrmPlugin;
import io.grpc.Channel;
import io.grpc.ServerServiceDefinition;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** The QRM protocol around a {@link QrmPlugin}. */
public final class QrmService extends PluginService {
  private final String resourceName;
  private final ResourcePluginOptions options;
  private final ServerServiceDefinition definition;
  private final WarmUp rehearsal;

  public QrmService(ComponentRuntime runtime, QrmPlugin plugin, PluginTimings timings) {
    super(runtime, PluginType.QRM, plugin, timings);
    resourceName = Names.checkQualifiedName("resourceName", plugin.resourceName());
    rehearsal = new WarmUp(runtime, periods -> WarmUpQrmPlugin.script(runtime, periods));
    options =
        ResourcePluginOptions.newBuilder()
            .setWithTopologyAlignment(
                overrides(plugin, "topologyHints", ResourceRequest.class)
                    || overrides(plugin, "podTopologyHints", PodResourceRequest.class))
            .setNeedReconcile(overrides(plugin, "resourcesAllocation"))
            .setPreStartRequired(
                overrides(plugin, "preStartContainer", PreStartContainerRequest.class))
            .build();
    var service = ServerServiceDefinition.builder(ResourcePluginGrpc.SERVICE_NAME);
    service.addMethod(
        ResourcePluginGrpc.getGetResourcePluginOptionsMethod(), Rpc.direct(request -> options));
    service.addMethod(
        ResourcePluginGrpc.getAllocateMethod(),
        Rpc.guarded(
            guard("allocate"),
            request -> echo(request).mergeFrom(plugin.allocate(request)).build()));
    service.addMethod(
        ResourcePluginGrpc.getGetTopologyHintsMethod(),
        Rpc.guarded(
            guard("topologyHints"),
            request ->
                ResourceHintsResponse.newBuilder()
                    .mergeFrom(echo(request).build().toByteString())
                    .mergeFrom(plugin.topologyHints(request))
                    .build()));
    service.addMethod(
        ResourcePluginGrpc.getRemovePodMethod(),
        Rpc.guarded(
            guard("removePod"),
            request -> {
              plugin.removePod(request.getPodUid());
              return RemovePodResponse.getDefaultInstance();
            }));
    service.addMethod(
        ResourcePluginGrpc.getGetResourcesAllocationMethod(),
        Rpc.guarded(guard("resourcesAllocation"), request -> plugin.resourcesAllocation()));
    service.addMethod(
        ResourcePluginGrpc.getGetTopologyAwareResourcesMethod(),
        Rpc.guarded(guard("topologyAwareResources"), plugin::topologyAwareResources));
    service.addMethod(
        ResourcePluginGrpc.getGetTopologyAwareAllocatableResourcesMethod(),
        Rpc.guarded(guard("allocatableResources"), request -> plugin.allocatableResources()));
    service.addMethod(
        ResourcePluginGrpc.getPreStartContainerMethod(),
        Rpc.guarded(
            guard("preStartContainer"),
            request -> {
              plugin.preStartContainer(request);
              return PreStartContainerResponse.getDefaultInstance();
            }));
    service.addMethod(
        ResourcePluginGrpc.getGetPodTopologyHintsMethod(),
        Rpc.guarded(
            guard("podTopologyHints"),
            request ->
                PodResourceHintsResponse.newBuilder()
                    .mergeFrom(echo(request).build().toByteString())
                    .mergeFrom(plugin.podTopologyHints(request))
                    .build()));
    if (overrides(plugin, "allocateForPod", PodResourceRequest.class)) {
      service.addMethod(
          ResourcePluginGrpc.getAllocateForPodMethod(),
          Rpc.guarded(
              guard("allocateForPod"),
              request -> echo(request).mergeFrom(plugin.allocateForPod(request)).build()));
    }
    definition = service.build();
  }

  private static boolean overrides(QrmPlugin plugin, String method, Class<?>... parameters) {
    return Overrides.of(QrmPlugin.class, plugin, method, parameters);
  }

  /** The fields that repeat the request. A hints response has them under the same numbers. */
  private static ResourceAllocationResponse.Builder echo(ResourceRequest request) {
    return ResourceAllocationResponse.newBuilder()
        .setPodUid(request.getPodUid())
        .setPodNamespace(request.getPodNamespace())
        .setPodName(request.getPodName())
        .setContainerName(request.getContainerName())
        .setContainerTypeValue(request.getContainerTypeValue())
        .setContainerIndex(request.getContainerIndex())
        .setPodRole(request.getPodRole())
        .setPodType(request.getPodType())
        .setResourceName(request.getResourceName())
        .setNativeQosClass(request.getNativeQosClass());
  }

  private static PodResourceAllocationResponse.Builder echo(PodResourceRequest request) {
    return PodResourceAllocationResponse.newBuilder()
        .setPodUid(request.getPodUid())
        .setPodNamespace(request.getPodNamespace())
        .setPodName(request.getPodName())
        .setPodRole(request.getPodRole())
        .setPodType(request.getPodType())
        .setResourceName(request.getResourceName());
  }

  /** What the plugin advertises, also in a legacy Register call. */
  public ResourcePluginOptions options() {
    return options;
  }

  @Override
  public String registeredName() {
    return resourceName;
  }

  @Override
  public List<ServerServiceDefinition> services() {
    return List.of(definition);
  }

  @Override
  public CompletableFuture<?> warmUp(Channel channel) {
    return rehearsal.once();
  }
}

package io.davit.skeleton.internal.service;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.discovery.PluginType;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.text.Errors;
import io.davit.core.internal.text.Names;
import io.davit.proto.qrm.AssociatedDeviceHintsResponse;
import io.davit.proto.qrm.AssociatedDeviceRequest;
import io.davit.proto.qrm.PodResourceAllocationResponse;
import io.davit.proto.qrm.PodResourceHintsResponse;
import io.davit.proto.qrm.PodResourceRequest;
import io.davit.proto.qrm.PreStartContainerResponse;
import io.davit.proto.qrm.RemovePodResponse;
import io.davit.proto.qrm.ResourceAllocationResponse;
import io.davit.proto.qrm.ResourceHintsResponse;
import io.davit.proto.qrm.ResourcePluginGrpc;
import io.davit.proto.qrm.ResourcePluginOptions;
import io.davit.proto.qrm.ResourceRequest;
import io.davit.proto.qrm.UpdateAllocatableAssociatedDevicesResponse;
import io.davit.proto.qrmextension.ExtensionGrpc;
import io.davit.proto.qrmextension.ExtensionOptions;
import io.davit.skeleton.AllocationRefusedException;
import io.davit.skeleton.QrmPlugin;
import io.davit.skeleton.internal.PluginService;
import io.davit.skeleton.internal.PluginTimings;
import io.grpc.ServerCallHandler;
import io.grpc.ServerServiceDefinition;
import io.grpc.Status;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;

/** The QRM protocol around a {@link QrmPlugin}. */
public final class QrmService extends PluginService {
  private final String resourceName;
  private final ResourcePluginOptions options;
  private final List<ServerServiceDefinition> definitions;
  private final Runnable onChanged;

  /** For a plugin on a socket, whose host the protocol gives no way to wake. */
  public QrmService(ComponentRuntime runtime, QrmPlugin plugin, PluginTimings timings) {
    this(runtime, plugin, timings, () -> {});
  }

  /** {@code onChanged} runs on the thread that calls {@code context.changed()}. */
  public QrmService(
      ComponentRuntime runtime, QrmPlugin plugin, PluginTimings timings, Runnable onChanged) {
    super(runtime, PluginType.QRM, plugin, timings);
    this.onChanged = onChanged;
    resourceName = Names.checkQualifiedName("resourceName", plugin.resourceName());
    List<String> devices = List.copyOf(plugin.associatedDevices());
    devices.forEach(device -> Names.checkQualifiedName("associatedDevices", device));
    options =
        ResourcePluginOptions.newBuilder()
            .setWithTopologyAlignment(hasHook("topologyHints") || hasHook("podTopologyHints"))
            .setNeedReconcile(hasHook("resourcesAllocation"))
            .setPreStartRequired(hasHook("preStartContainer"))
            .addAllAssociatedDevices(devices)
            .build();
    var service = ServerServiceDefinition.builder(ResourcePluginGrpc.SERVICE_NAME);
    service.addMethod(
        ResourcePluginGrpc.getGetResourcePluginOptionsMethod(), Rpc.direct(request -> options));
    addContainerCalls(service, plugin);
    addPodCalls(service, plugin);
    addReports(service, plugin);
    addDeviceCalls(service, plugin);
    ExtensionOptions extension =
        ExtensionOptions.newBuilder().setEveryContainer(plugin.seesEveryContainer()).build();
    definitions =
        List.of(
            service.build(),
            ServerServiceDefinition.builder(ExtensionGrpc.SERVICE_NAME)
                .addMethod(ExtensionGrpc.getGetOptionsMethod(), Rpc.direct(request -> extension))
                .build());
  }

  private void addContainerCalls(ServerServiceDefinition.Builder service, QrmPlugin plugin) {
    service.addMethod(
        ResourcePluginGrpc.getGetTopologyHintsMethod(),
        refusable(
            "topologyHints",
            request ->
                ResourceHintsResponse.newBuilder()
                    .mergeFrom(echo(request).build().toByteString())
                    .mergeFrom(plugin.topologyHints(request))
                    .build()));
    service.addMethod(
        ResourcePluginGrpc.getAllocateMethod(),
        refusable(
            "allocate", request -> echo(request).mergeFrom(plugin.allocate(request)).build()));
    service.addMethod(
        ResourcePluginGrpc.getPreStartContainerMethod(),
        Rpc.guarded(
            guard("preStartContainer"),
            request -> {
              plugin.preStartContainer(request);
              return PreStartContainerResponse.getDefaultInstance();
            }));
  }

  private void addPodCalls(ServerServiceDefinition.Builder service, QrmPlugin plugin) {
    service.addMethod(
        ResourcePluginGrpc.getGetPodTopologyHintsMethod(),
        refusable(
            "podTopologyHints",
            request ->
                PodResourceHintsResponse.newBuilder()
                    .mergeFrom(echo(request).build().toByteString())
                    .mergeFrom(plugin.podTopologyHints(request))
                    .build()));
    if (hasHook("allocateForPod")) {
      service.addMethod(
          ResourcePluginGrpc.getAllocateForPodMethod(),
          refusable(
              "allocateForPod",
              request -> echo(request).mergeFrom(plugin.allocateForPod(request)).build()));
    }
    service.addMethod(
        ResourcePluginGrpc.getRemovePodMethod(),
        Rpc.guarded(
            guard("removePod"),
            request -> {
              plugin.removePod(request.getPodUid());
              return RemovePodResponse.getDefaultInstance();
            }));
  }

  private void addReports(ServerServiceDefinition.Builder service, QrmPlugin plugin) {
    service.addMethod(
        ResourcePluginGrpc.getGetResourcesAllocationMethod(),
        Rpc.guarded(guard("resourcesAllocation"), request -> plugin.resourcesAllocation()));
    service.addMethod(
        ResourcePluginGrpc.getGetTopologyAwareResourcesMethod(),
        Rpc.guarded(guard("topologyAwareResources"), plugin::topologyAwareResources));
    service.addMethod(
        ResourcePluginGrpc.getGetTopologyAwareAllocatableResourcesMethod(),
        Rpc.guarded(guard("allocatableResources"), request -> plugin.allocatableResources()));
  }

  private void addDeviceCalls(ServerServiceDefinition.Builder service, QrmPlugin plugin) {
    service.addMethod(
        ResourcePluginGrpc.getUpdateAllocatableAssociatedDevicesMethod(),
        Rpc.guarded(
            guard("updateAllocatableAssociatedDevices"),
            request -> {
              plugin.updateAllocatableAssociatedDevices(request);
              return UpdateAllocatableAssociatedDevicesResponse.getDefaultInstance();
            }));
    service.addMethod(
        ResourcePluginGrpc.getGetAssociatedDeviceTopologyHintsMethod(),
        refusable(
            "associatedDeviceTopologyHints",
            request ->
                echo(request).mergeFrom(plugin.associatedDeviceTopologyHints(request)).build()));
    if (hasHook("allocateAssociatedDevice")) {
      service.addMethod(
          ResourcePluginGrpc.getAllocateAssociatedDeviceMethod(),
          refusable("allocateAssociatedDevice", plugin::allocateAssociatedDevice));
    }
  }

  /** A refusal passes the guard as a result, so that it does not count as the plugin's failure. */
  private <Q, R> ServerCallHandler<Q, R> refusable(String method, Rpc.Body<Q, R> body) {
    CallGuard guard = guard(method);
    return Rpc.async(request -> guard.call(() -> answer(body, request)).thenApply(Supplier::get));
  }

  private static <Q, R> Supplier<R> answer(Rpc.Body<Q, R> body, Q request) throws Exception {
    try {
      R answer = Objects.requireNonNull(body.apply(request), "it returned null");
      return () -> answer;
    } catch (AllocationRefusedException refusal) {
      return () -> {
        throw Status.FAILED_PRECONDITION
            .withDescription(Errors.describe(refusal))
            .asRuntimeException();
      };
    }
  }

  @Override
  protected void changed() {
    onChanged.run();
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

  private static AssociatedDeviceHintsResponse.Builder echo(AssociatedDeviceRequest devices) {
    ResourceRequest request = devices.getResourceRequest();
    return AssociatedDeviceHintsResponse.newBuilder()
        .setPodUid(request.getPodUid())
        .setPodNamespace(request.getPodNamespace())
        .setPodName(request.getPodName())
        .setContainerName(request.getContainerName())
        .setContainerTypeValue(request.getContainerTypeValue())
        .setContainerIndex(request.getContainerIndex())
        .setPodRole(request.getPodRole())
        .setPodType(request.getPodType())
        .setDeviceName(devices.getDeviceName());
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
    return definitions;
  }
}

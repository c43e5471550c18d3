package io.davit.testkit;

import io.davit.proto.deviceplugin.Device;
import io.davit.proto.podresources.AllocatableResourcesRequest;
import io.davit.proto.podresources.AllocatableResourcesResponse;
import io.davit.proto.podresources.ClaimResource;
import io.davit.proto.podresources.ContainerDevices;
import io.davit.proto.podresources.ContainerResources;
import io.davit.proto.podresources.DynamicResource;
import io.davit.proto.podresources.GetPodResourcesRequest;
import io.davit.proto.podresources.GetPodResourcesResponse;
import io.davit.proto.podresources.ListPodResourcesRequest;
import io.davit.proto.podresources.ListPodResourcesResponse;
import io.davit.proto.podresources.PodResources;
import io.davit.proto.podresources.PodResourcesListerGrpc;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.stub.StreamObserver;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Stream;

/** The kubelet's pod-resources API, for one run. */
final class PodResourcesService extends PodResourcesListerGrpc.PodResourcesListerImplBase {
  private static final String NAMESPACE = "default";
  private static final double BURST = 10;
  private static final double CALLS_PER_NANO = 100 / 1e9;

  private final Faults faults;
  private final DeviceManager manager;
  private final DeviceAllocations allocations;
  private final DraClaims claims;
  private final List<Status.Code> outcomes = new ArrayList<>();
  private double tokens = BURST;
  private long refilledAt = System.nanoTime();

  PodResourcesService(
      Faults faults, DeviceManager manager, DeviceAllocations allocations, DraClaims claims) {
    this.faults = faults;
    this.manager = manager;
    this.allocations = allocations;
    this.claims = claims;
  }

  @Override
  public void list(
      ListPodResourcesRequest request, StreamObserver<ListPodResourcesResponse> answer) {
    respond(
        answer,
        () ->
            ListPodResourcesResponse.newBuilder()
                .addAllPodResources(pods().map(this::describe).toList())
                .build());
  }

  @Override
  public void get(GetPodResourcesRequest request, StreamObserver<GetPodResourcesResponse> answer) {
    String name = request.getPodName();
    respond(
        answer,
        () -> {
          if (!request.getPodNamespace().equals(NAMESPACE) || pods().noneMatch(name::equals)) {
            throw failure(
                Status.UNKNOWN,
                "pod " + name + " in namespace " + request.getPodNamespace() + " not found");
          }
          return GetPodResourcesResponse.newBuilder().setPodResources(describe(name)).build();
        });
  }

  @Override
  public void getAllocatableResources(
      AllocatableResourcesRequest request, StreamObserver<AllocatableResourcesResponse> answer) {
    respond(
        answer,
        () -> {
          var response = AllocatableResourcesResponse.newBuilder();
          for (String name : manager.known()) {
            response.addAllDevices(entries(name, manager.resource(name).healthy()));
          }
          return response.build();
        });
  }

  synchronized List<Status.Code> outcomes() {
    return List.copyOf(outcomes);
  }

  private synchronized <T> void respond(StreamObserver<T> answer, Supplier<T> response) {
    try {
      if (faults.has(KubeletFault.FAIL_POD_RESOURCES)) {
        throw failure(Status.UNAVAILABLE, "failed by the fake kubelet");
      }
      if (faults.has(KubeletFault.THROTTLE_POD_RESOURCES) || !takeToken()) {
        throw failure(Status.RESOURCE_EXHAUSTED, "rejected by rate limit");
      }
      answer.onNext(response.get());
      answer.onCompleted();
      outcomes.add(Status.Code.OK);
    } catch (StatusRuntimeException e) {
      answer.onError(e);
      outcomes.add(e.getStatus().getCode());
    }
  }

  /** In real time: on a clock that stands still, the eleventh call of a test would always fail. */
  private boolean takeToken() {
    long now = System.nanoTime();
    tokens = Math.min(BURST, tokens + (double) (now - refilledAt) * CALLS_PER_NANO);
    refilledAt = now;
    if (tokens < 1) {
      return false;
    }
    tokens--;
    return true;
  }

  private Stream<String> pods() {
    return faults.has(KubeletFault.LIST_NO_PODS)
        ? Stream.empty()
        : Stream.concat(allocations.pods(), claims.pods()).distinct();
  }

  private PodResources describe(String pod) {
    ContainerResources.Builder container = ContainerResources.newBuilder().setName("main");
    for (DeviceAllocations.Held held : allocations.of(pod)) {
      container.addAllDevices(entries(held.resource(), held.devices()));
    }
    for (DraClaims.DriverClaim held : claims.of(pod)) {
      DynamicResource.Builder claim =
          container
              .addDynamicResourcesBuilder()
              .setClaimName(held.claim().getName())
              .setClaimNamespace(held.claim().getNamespace());
      for (var device : claims.devices(held)) {
        ClaimResource.Builder entry =
            claim
                .addClaimResourcesBuilder()
                .setDriverName(held.driver())
                .setPoolName(device.getPoolName())
                .setDeviceName(device.getDeviceName());
        if (device.hasShareId()) {
          entry.setShareId(device.getShareId());
        }
        device.getCdiDeviceIdsList().forEach(id -> entry.addCdiDevicesBuilder().setName(id));
      }
    }
    return PodResources.newBuilder()
        .setName(pod)
        .setNamespace(NAMESPACE)
        .addContainers(container)
        .build();
  }

  /** One entry for each device and NUMA node, which a client has to merge. */
  private static List<ContainerDevices> entries(String resource, List<Device> devices) {
    List<ContainerDevices> entries = new ArrayList<>();
    for (Device device : devices) {
      ContainerDevices entry =
          ContainerDevices.newBuilder()
              .setResourceName(resource)
              .addDeviceIds(device.getID())
              .build();
      if (device.getTopology().getNodesCount() == 0) {
        entries.add(entry);
      }
      for (var node : device.getTopology().getNodesList()) {
        ContainerDevices.Builder onNode = entry.toBuilder();
        onNode.getTopologyBuilder().addNodesBuilder().setID(node.getID());
        entries.add(onNode.build());
      }
    }
    return entries;
  }

  private static StatusRuntimeException failure(Status status, String message) {
    return status.withDescription(message).asRuntimeException();
  }
}

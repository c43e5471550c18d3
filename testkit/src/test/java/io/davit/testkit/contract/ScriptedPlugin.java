package io.davit.testkit.contract;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.grpc.UnixServer;
import io.davit.proto.deviceplugin.AllocateResponse;
import io.davit.proto.deviceplugin.ContainerAllocateResponse;
import io.davit.proto.deviceplugin.ContainerPreferredAllocationResponse;
import io.davit.proto.deviceplugin.Device;
import io.davit.proto.deviceplugin.DevicePluginGrpc;
import io.davit.proto.deviceplugin.DevicePluginOptions;
import io.davit.proto.deviceplugin.ListAndWatchResponse;
import io.davit.proto.deviceplugin.PreStartContainerResponse;
import io.davit.proto.deviceplugin.PreferredAllocationResponse;
import io.davit.proto.deviceplugin.RegisterRequest;
import io.davit.proto.dra.Claim;
import io.davit.proto.dra.DRAPluginGrpc;
import io.davit.proto.dra.NodePrepareResourceResponse;
import io.davit.proto.dra.NodePrepareResourcesResponse;
import io.davit.proto.dra.NodeUnprepareResourceResponse;
import io.davit.proto.dra.NodeUnprepareResourcesResponse;
import io.davit.proto.drahealth.DRAResourceHealthGrpc;
import io.davit.proto.drahealth.NodeWatchResourcesResponse;
import io.davit.proto.registration.PluginInfo;
import io.davit.proto.registration.RegistrationGrpc;
import io.davit.proto.registration.RegistrationStatusResponse;
import io.grpc.ManagedChannel;
import io.grpc.MethodDescriptor;
import io.grpc.ServerCallHandler;
import io.grpc.ServerMethodDefinition;
import io.grpc.ServerServiceDefinition;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.ServerCalls;
import io.grpc.stub.StreamObserver;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * A bare plugin that answers every kubelet protocol as it is told, repairs nothing, and records.
 */
public final class ScriptedPlugin implements AutoCloseable {
  public final List<String> calls = new CopyOnWriteArrayList<>();
  public final Map<String, String> authorities = new ConcurrentHashMap<>();

  /** Each registration status: "registered", or the error. */
  public final List<String> statuses = new CopyOnWriteArrayList<>();

  /** The device IDs or claim names of each method's latest call. */
  public final Map<String, List<String>> subjects = new ConcurrentHashMap<>();

  public final List<StreamObserver<ListAndWatchResponse>> streams = new CopyOnWriteArrayList<>();
  public final List<StreamObserver<NodeWatchResourcesResponse>> healthStreams =
      new CopyOnWriteArrayList<>();

  public volatile PluginInfo info;
  public volatile List<Device> devices = List.of(device("a", "Healthy"), device("b", "Healthy"));
  public volatile List<String> preferred = List.of();
  public volatile Supplier<DevicePluginOptions> options = DevicePluginOptions::getDefaultInstance;
  public volatile Supplier<AllocateResponse> allocation =
      () ->
          AllocateResponse.newBuilder()
              .addContainerResponses(ContainerAllocateResponse.newBuilder().putEnvs("GOT", "it"))
              .build();

  /** The error for every claim; null leaves the claims out of the answer. */
  public volatile String claimError = "";

  private final ComponentRuntime runtime;
  private UnixServer server;

  public ScriptedPlugin(ComponentRuntime runtime, String type, String name, String... versions) {
    this.runtime = runtime;
    info =
        PluginInfo.newBuilder()
            .setType(type)
            .setName(name)
            .addAllSupportedVersions(List.of(versions))
            .build();
  }

  public static Device device(String id, String health, long... numaNodes) {
    Device.Builder device = Device.newBuilder().setID(id).setHealth(health);
    for (long node : numaNodes) {
      device.getTopologyBuilder().addNodesBuilder().setID(node);
    }
    return device.build();
  }

  public ScriptedPlugin serve(Path socket) throws IOException {
    server =
        UnixServer.open(
            runtime.transport(), socket, List.of(registration(), devicePlugin(), dra(), health()));
    return this;
  }

  public Path socket() {
    return server.socket();
  }

  public int connections() {
    return server.connections();
  }

  /** Calls {@code Register} on the kubelet.sock beside this plugin's socket. */
  public ScriptedPlugin register() {
    ManagedChannel channel = runtime.transport().dial(socket().resolveSibling("kubelet.sock"));
    try {
      var _ =
          io.davit.proto.deviceplugin.RegistrationGrpc.newBlockingStub(channel)
              .withWaitForReady()
              .register(
                  RegisterRequest.newBuilder()
                      .setVersion(info.getSupportedVersions(0))
                      .setResourceName(info.getName())
                      .setEndpoint(socket().getFileName().toString())
                      .build());
      return this;
    } finally {
      channel.shutdownNow();
    }
  }

  public void send(List<Device> list) {
    devices = list;
    streams.forEach(this::sendTo);
  }

  private synchronized void sendTo(StreamObserver<ListAndWatchResponse> stream) {
    stream.onNext(ListAndWatchResponse.newBuilder().addAllDevices(devices).build());
  }

  /** Dies, and leaves the socket file. */
  public void kill() {
    server.abort();
  }

  @Override
  public void close() {
    if (server != null) {
      server.close();
    }
  }

  private ServerServiceDefinition registration() {
    return ServerServiceDefinition.builder(RegistrationGrpc.SERVICE_NAME)
        .addMethod(unary(RegistrationGrpc.getGetInfoMethod(), request -> info))
        .addMethod(
            unary(
                RegistrationGrpc.getNotifyRegistrationStatusMethod(),
                status -> {
                  statuses.add(status.getPluginRegistered() ? "registered" : status.getError());
                  return RegistrationStatusResponse.getDefaultInstance();
                }))
        .build();
  }

  private ServerServiceDefinition devicePlugin() {
    return ServerServiceDefinition.builder(DevicePluginGrpc.SERVICE_NAME)
        .addMethod(
            unary(DevicePluginGrpc.getGetDevicePluginOptionsMethod(), request -> options.get()))
        .addMethod(
            recorded(
                DevicePluginGrpc.getListAndWatchMethod(),
                ServerCalls.asyncServerStreamingCall((request, stream) -> {
                  sendTo(stream);
                  keep(stream, streams);
                })))
        .addMethod(
            unary(
                DevicePluginGrpc.getGetPreferredAllocationMethod(),
                request ->
                    PreferredAllocationResponse.newBuilder()
                        .addContainerResponses(
                            ContainerPreferredAllocationResponse.newBuilder()
                                .addAllDeviceIDs(preferred))
                        .build()))
        .addMethod(
            unary(
                DevicePluginGrpc.getAllocateMethod(),
                request -> {
                  subjects.put("Allocate", request.getContainerRequests(0).getDevicesIdsList());
                  return allocation.get();
                }))
        .addMethod(
            unary(
                DevicePluginGrpc.getPreStartContainerMethod(),
                request -> {
                  subjects.put("PreStartContainer", request.getDevicesIdsList());
                  return PreStartContainerResponse.getDefaultInstance();
                }))
        .build();
  }

  private ServerServiceDefinition dra() {
    return ServerServiceDefinition.builder(DRAPluginGrpc.SERVICE_NAME)
        .addMethod(
            unary(
                DRAPluginGrpc.getNodePrepareResourcesMethod(),
                request -> {
                  var response = NodePrepareResourcesResponse.newBuilder();
                  for (Claim claim : answered("NodePrepareResources", request.getClaimsList())) {
                    var result = NodePrepareResourceResponse.newBuilder().setError(claimError);
                    result.addDevicesBuilder().setPoolName("pool").setDeviceName("gpu");
                    response.putClaims(claim.getUid(), result.build());
                  }
                  return response.build();
                }))
        .addMethod(
            unary(
                DRAPluginGrpc.getNodeUnprepareResourcesMethod(),
                request -> {
                  var response = NodeUnprepareResourcesResponse.newBuilder();
                  for (Claim claim : answered("NodeUnprepareResources", request.getClaimsList())) {
                    var result = NodeUnprepareResourceResponse.newBuilder().setError(claimError);
                    response.putClaims(claim.getUid(), result.build());
                  }
                  return response.build();
                }))
        .build();
  }

  private ServerServiceDefinition health() {
    return ServerServiceDefinition.builder(DRAResourceHealthGrpc.SERVICE_NAME)
        .addMethod(
            DRAResourceHealthGrpc.getNodeWatchResourcesMethod(),
            ServerCalls.asyncServerStreamingCall((request, stream) -> keep(stream, healthStreams)))
        .build();
  }

  private List<Claim> answered(String method, List<Claim> claims) {
    subjects.put(method, claims.stream().map(Claim::getName).toList());
    return claimError == null ? List.of() : claims;
  }

  private static <R> void keep(StreamObserver<R> stream, List<StreamObserver<R>> open) {
    ((ServerCallStreamObserver<R>) stream).setOnCancelHandler(() -> open.remove(stream));
    open.add(stream);
  }

  private <Q, R> ServerMethodDefinition<Q, R> unary(
      MethodDescriptor<Q, R> method, Function<Q, R> body) {
    return recorded(method, Rpc.direct(body));
  }

  private <Q, R> ServerMethodDefinition<Q, R> recorded(
      MethodDescriptor<Q, R> method, ServerCallHandler<Q, R> handler) {
    return ServerMethodDefinition.create(
        method,
        (call, headers) -> {
          authorities.put(method.getBareMethodName(), call.getAuthority());
          calls.add(method.getBareMethodName());
          return handler.startCall(call, headers);
        });
  }
}

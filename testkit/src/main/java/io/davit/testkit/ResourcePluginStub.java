package io.davit.testkit;

import com.google.common.collect.EvictingQueue;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.discovery.PluginType;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.grpc.Sockets;
import io.davit.core.internal.grpc.UnixServer;
import io.davit.proto.qrm.AssociatedDeviceAllocationResponse;
import io.davit.proto.qrm.AssociatedDeviceHintsResponse;
import io.davit.proto.qrm.AssociatedDeviceRequest;
import io.davit.proto.qrm.Empty;
import io.davit.proto.qrm.GetResourcesAllocationRequest;
import io.davit.proto.qrm.GetResourcesAllocationResponse;
import io.davit.proto.qrm.GetTopologyAwareAllocatableResourcesRequest;
import io.davit.proto.qrm.GetTopologyAwareAllocatableResourcesResponse;
import io.davit.proto.qrm.GetTopologyAwareResourcesRequest;
import io.davit.proto.qrm.GetTopologyAwareResourcesResponse;
import io.davit.proto.qrm.PreStartContainerRequest;
import io.davit.proto.qrm.PreStartContainerResponse;
import io.davit.proto.qrm.RegisterRequest;
import io.davit.proto.qrm.RemovePodRequest;
import io.davit.proto.qrm.RemovePodResponse;
import io.davit.proto.qrm.ResourceAllocationResponse;
import io.davit.proto.qrm.ResourceHintsResponse;
import io.davit.proto.qrm.ResourcePluginGrpc;
import io.davit.proto.qrm.ResourcePluginOptions;
import io.davit.proto.qrm.ResourceRequest;
import io.davit.proto.qrm.UpdateAllocatableAssociatedDevicesRequest;
import io.davit.proto.qrm.UpdateAllocatableAssociatedDevicesResponse;
import io.davit.proto.qrmextension.ExtensionGrpc;
import io.davit.proto.qrmextension.ExtensionOptions;
import io.davit.proto.registration.PluginInfo;
import io.davit.proto.registration.RegistrationGrpc;
import io.davit.proto.registration.RegistrationStatus;
import io.davit.proto.registration.RegistrationStatusResponse;
import io.grpc.ManagedChannel;
import io.grpc.MethodDescriptor;
import io.grpc.ServerServiceDefinition;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.LinkedBlockingQueue;
import org.jspecify.annotations.Nullable;

/**
 * A QRM plugin whose answers a test sets, for testing hosts. It serves the QRM and registration
 * protocols on one socket, repairs nothing, and checks none of its answers. Until told otherwise it
 * answers every call with an empty message.
 *
 * <pre>{@code
 * try (var cpu = new ResourcePluginStub(dir.resolve("cpu.sock"), "cpu")) {
 *   cpu.onAllocate(request -> { throw new IllegalStateException("full"); }).start();
 *   cpu.awaitRegistrationStatus();
 * }
 * }</pre>
 *
 * <p>Any thread may call any method at any time.
 */
public final class ResourcePluginStub implements AutoCloseable {
  private static final Duration REGISTER_TIMEOUT = Duration.ofSeconds(10);

  /** Answers one call. It may block or throw, and is interrupted when the stub stops. */
  @FunctionalInterface
  public interface Answer<Q, R> {
    R apply(Q request) throws Exception;
  }

  private final class Method<Q, R> {
    final MethodDescriptor<Q, R> descriptor;
    volatile Answer<Q, R> answer;

    Method(MethodDescriptor<Q, R> descriptor, R empty) {
      this.descriptor = descriptor;
      this.answer = request -> empty;
      methods.add(this);
    }

    ResourcePluginStub set(Answer<Q, R> answer) {
      this.answer = answer;
      return ResourcePluginStub.this;
    }

    void addTo(ServerServiceDefinition.Builder service, CallGuard guard) {
      service.addMethod(
          descriptor,
          Rpc.async(request -> {
            Answer<Q, R> current = answer;
            synchronized (requests) {
              requests.add(request);
            }
            return guard.call(() -> current.apply(request));
          }));
    }
  }

  private record Running(ComponentRuntime runtime, CallGuard guard, UnixServer server) {}

  private final Path socket;
  private final String resourceName;
  private final Queue<Object> requests = EvictingQueue.create(10_000);
  private final Queue<RegistrationStatus> statuses = new LinkedBlockingQueue<>();
  private final List<Method<?, ?>> methods = new ArrayList<>();
  private final Method<ResourceRequest, ResourceAllocationResponse> allocate =
      new Method<>(
          ResourcePluginGrpc.getAllocateMethod(), ResourceAllocationResponse.getDefaultInstance());
  private final Method<ResourceRequest, ResourceHintsResponse> hints =
      new Method<>(
          ResourcePluginGrpc.getGetTopologyHintsMethod(),
          ResourceHintsResponse.getDefaultInstance());
  private final Method<GetResourcesAllocationRequest, GetResourcesAllocationResponse> allocation =
      new Method<>(
          ResourcePluginGrpc.getGetResourcesAllocationMethod(),
          GetResourcesAllocationResponse.getDefaultInstance());
  private final Method<GetTopologyAwareResourcesRequest, GetTopologyAwareResourcesResponse> held =
      new Method<>(
          ResourcePluginGrpc.getGetTopologyAwareResourcesMethod(),
          GetTopologyAwareResourcesResponse.getDefaultInstance());
  private final Method<
          GetTopologyAwareAllocatableResourcesRequest, GetTopologyAwareAllocatableResourcesResponse>
      allocatable =
          new Method<>(
              ResourcePluginGrpc.getGetTopologyAwareAllocatableResourcesMethod(),
              GetTopologyAwareAllocatableResourcesResponse.getDefaultInstance());
  private final Method<RemovePodRequest, RemovePodResponse> removePod =
      new Method<>(ResourcePluginGrpc.getRemovePodMethod(), RemovePodResponse.getDefaultInstance());
  private final Method<PreStartContainerRequest, PreStartContainerResponse> preStart =
      new Method<>(
          ResourcePluginGrpc.getPreStartContainerMethod(),
          PreStartContainerResponse.getDefaultInstance());
  private final Method<Empty, ResourcePluginOptions> getOptions =
      new Method<>(
          ResourcePluginGrpc.getGetResourcePluginOptionsMethod(),
          ResourcePluginOptions.getDefaultInstance());
  private final Method<AssociatedDeviceRequest, AssociatedDeviceHintsResponse> deviceHints =
      new Method<>(
          ResourcePluginGrpc.getGetAssociatedDeviceTopologyHintsMethod(),
          AssociatedDeviceHintsResponse.getDefaultInstance());
  private final Method<
          UpdateAllocatableAssociatedDevicesRequest, UpdateAllocatableAssociatedDevicesResponse>
      updateDevices =
          new Method<>(
              ResourcePluginGrpc.getUpdateAllocatableAssociatedDevicesMethod(),
              UpdateAllocatableAssociatedDevicesResponse.getDefaultInstance());
  private final Method<AssociatedDeviceRequest, AssociatedDeviceAllocationResponse> allocateDevice =
      new Method<>(
          ResourcePluginGrpc.getAllocateAssociatedDeviceMethod(),
          AssociatedDeviceAllocationResponse.getDefaultInstance());

  private volatile boolean everyContainer;
  private volatile ResourcePluginOptions options = ResourcePluginOptions.getDefaultInstance();
  private volatile String endpoint = "";
  private @Nullable Running running;

  /** A stub, not yet started, for this resource. */
  public ResourcePluginStub(Path socket, String resourceName) {
    this.socket = socket.toAbsolutePath();
    this.resourceName = resourceName;
    Sockets.checkLength(this.socket);
  }

  /** Sets the options for GetResourcePluginOptions and {@link #register}. */
  @CanIgnoreReturnValue
  public ResourcePluginStub options(ResourcePluginOptions options) {
    this.options = options;
    return getOptions.set(request -> options);
  }

  /** Sets the endpoint that GetInfo names. It is empty by default, which means this socket. */
  @CanIgnoreReturnValue
  public ResourcePluginStub endpoint(String endpoint) {
    this.endpoint = endpoint;
    return this;
  }

  /** Answers GetResourcePluginOptions in place of {@link #options}, as for a failing plugin. */
  @CanIgnoreReturnValue
  public ResourcePluginStub onOptions(Answer<Empty, ResourcePluginOptions> answer) {
    return getOptions.set(answer);
  }

  @CanIgnoreReturnValue
  public ResourcePluginStub onAllocate(Answer<ResourceRequest, ResourceAllocationResponse> answer) {
    return allocate.set(answer);
  }

  @CanIgnoreReturnValue
  public ResourcePluginStub onTopologyHints(Answer<ResourceRequest, ResourceHintsResponse> answer) {
    return hints.set(answer);
  }

  @CanIgnoreReturnValue
  public ResourcePluginStub onResourcesAllocation(
      Answer<GetResourcesAllocationRequest, GetResourcesAllocationResponse> answer) {
    return allocation.set(answer);
  }

  @CanIgnoreReturnValue
  public ResourcePluginStub onTopologyAwareResources(
      Answer<GetTopologyAwareResourcesRequest, GetTopologyAwareResourcesResponse> answer) {
    return held.set(answer);
  }

  @CanIgnoreReturnValue
  public ResourcePluginStub onAllocatableResources(
      Answer<
              GetTopologyAwareAllocatableResourcesRequest,
              GetTopologyAwareAllocatableResourcesResponse>
          answer) {
    return allocatable.set(answer);
  }

  @CanIgnoreReturnValue
  public ResourcePluginStub onRemovePod(Answer<RemovePodRequest, RemovePodResponse> answer) {
    return removePod.set(answer);
  }

  @CanIgnoreReturnValue
  public ResourcePluginStub onPreStartContainer(
      Answer<PreStartContainerRequest, PreStartContainerResponse> answer) {
    return preStart.set(answer);
  }

  @CanIgnoreReturnValue
  public ResourcePluginStub onAssociatedDeviceTopologyHints(
      Answer<AssociatedDeviceRequest, AssociatedDeviceHintsResponse> answer) {
    return deviceHints.set(answer);
  }

  @CanIgnoreReturnValue
  public ResourcePluginStub onUpdateAllocatableAssociatedDevices(
      Answer<UpdateAllocatableAssociatedDevicesRequest, UpdateAllocatableAssociatedDevicesResponse>
          answer) {
    return updateDevices.set(answer);
  }

  @CanIgnoreReturnValue
  public ResourcePluginStub onAllocateAssociatedDevice(
      Answer<AssociatedDeviceRequest, AssociatedDeviceAllocationResponse> answer) {
    return allocateDevice.set(answer);
  }

  /** Asks Davit's resource manager, when it next registers the stub, for every container. */
  @CanIgnoreReturnValue
  public ResourcePluginStub seesEveryContainer(boolean sees) {
    everyContainer = sees;
    return this;
  }

  /** Serves, in place of any stale socket. It does nothing if running, and may follow a stop. */
  @CanIgnoreReturnValue
  public synchronized ResourcePluginStub start() throws IOException {
    if (running == null) {
      ComponentRuntime runtime = ComponentRuntime.standalone("qrm-stub");
      CallGuard guard =
          new CallGuard(
              runtime.loop(),
              runtime.metrics(),
              "the stub of " + resourceName,
              Duration.ofHours(1),
              32);
      var service = ServerServiceDefinition.builder(ResourcePluginGrpc.SERVICE_NAME);
      methods.forEach(method -> method.addTo(service, guard));
      try {
        running =
            new Running(
                runtime,
                guard,
                UnixServer.open(
                    runtime.transport(),
                    socket,
                    List.of(service.build(), registration(), extension())));
      } catch (IOException e) {
        runtime.close();
        throw e;
      }
    }
    return this;
  }

  private ServerServiceDefinition extension() {
    return ServerServiceDefinition.builder(ExtensionGrpc.SERVICE_NAME)
        .addMethod(
            ExtensionGrpc.getGetOptionsMethod(),
            Rpc.direct(
                request -> ExtensionOptions.newBuilder().setEveryContainer(everyContainer).build()))
        .build();
  }

  private ServerServiceDefinition registration() {
    return ServerServiceDefinition.builder(RegistrationGrpc.SERVICE_NAME)
        .addMethod(
            RegistrationGrpc.getGetInfoMethod(),
            Rpc.direct(request ->
                PluginInfo.newBuilder()
                    .setType(PluginType.QRM)
                    .setName(resourceName)
                    .setEndpoint(endpoint)
                    .addSupportedVersions(PluginType.VERSION)
                    .build()))
        .addMethod(
            RegistrationGrpc.getNotifyRegistrationStatusMethod(),
            Rpc.direct(status -> {
              statuses.add(status);
              return RegistrationStatusResponse.getDefaultInstance();
            }))
        .build();
  }

  /** Waits up to a minute for the next verdict of a host that watches the socket's directory. */
  @CanIgnoreReturnValue
  public RegistrationStatus awaitRegistrationStatus() {
    return Waiting.until(
            "the registration status of " + resourceName,
            () -> Optional.ofNullable(statuses.poll()),
            Optional::isPresent)
        .orElseThrow();
  }

  /** As {@link #register(Path, String, Path)}, with this stub's resource and directory. */
  @CanIgnoreReturnValue
  public boolean register(Path hostSocket) {
    return register(hostSocket, resourceName, socket.getParent());
  }

  /**
   * Makes the legacy Register call, with a deadline of 10 s.
   *
   * @param pluginDir if it holds a file named {@code DEPRECATION}, no call is made; may be null
   * @return whether the call was made
   * @throws io.grpc.StatusRuntimeException if the host is absent or refuses
   */
  @CanIgnoreReturnValue
  public boolean register(Path hostSocket, String resourceName, @Nullable Path pluginDir) {
    if (pluginDir != null && Files.exists(pluginDir.resolve("DEPRECATION"))) {
      return false;
    }
    RegisterRequest request =
        RegisterRequest.newBuilder()
            .setVersion(PluginType.VERSION)
            .setEndpoint(socket.toFile().getName())
            .setResourceName(resourceName)
            .setOptions(options)
            .build();
    try (ComponentRuntime runtime = ComponentRuntime.standalone("qrm-stub-register")) {
      ManagedChannel channel = runtime.transport().dial(hostSocket);
      try {
        Futures.await(
            Rpc.call(
                channel,
                io.davit.proto.qrm.RegistrationGrpc.getRegisterMethod(),
                request,
                REGISTER_TIMEOUT),
            REGISTER_TIMEOUT.multipliedBy(2));
      } finally {
        channel.shutdownNow();
      }
    }
    return true;
  }

  /**
   * The requests of one type among the latest 10,000, oldest first. Both Allocate and
   * GetTopologyHints bring a {@link ResourceRequest}.
   */
  public <Q> List<Q> requests(Class<Q> type) {
    synchronized (requests) {
      return requests.stream().filter(type::isInstance).map(type::cast).toList();
    }
  }

  /** Stops serving and removes the socket. It may be repeated, and may precede a start. */
  public synchronized void stop() {
    if (running != null) {
      running.server().close();
      running.guard().close();
      running.runtime().close();
      running = null;
    }
  }

  @Override
  public void close() {
    stop();
  }
}

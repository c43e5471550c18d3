package io.davit.deviceplugin;

import com.google.protobuf.ByteString;
import io.davit.core.ComponentHealth;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.text.Errors;
import io.davit.proto.deviceplugin.AllocateRequest;
import io.davit.proto.deviceplugin.AllocateResponse;
import io.davit.proto.deviceplugin.ContainerAllocateRequest;
import io.davit.proto.deviceplugin.ContainerPreferredAllocationRequest;
import io.davit.proto.deviceplugin.ContainerPreferredAllocationResponse;
import io.davit.proto.deviceplugin.DevicePluginGrpc;
import io.davit.proto.deviceplugin.DevicePluginOptions;
import io.davit.proto.deviceplugin.PreStartContainerRequest;
import io.davit.proto.deviceplugin.PreStartContainerResponse;
import io.davit.proto.deviceplugin.PreferredAllocationRequest;
import io.davit.proto.deviceplugin.PreferredAllocationResponse;
import io.davit.proto.deviceplugin.RegisterRequest;
import io.davit.proto.deviceplugin.RegistrationGrpc;
import io.davit.skeleton.Health;
import io.davit.skeleton.internal.PluginService;
import io.davit.skeleton.internal.PluginTimings;
import io.davit.skeleton.internal.PodResourcesConnection;
import io.davit.skeleton.internal.route.DirectRoute;
import io.davit.skeleton.internal.route.Route;
import io.grpc.Channel;
import io.grpc.ServerCallHandler;
import io.grpc.ServerServiceDefinition;
import io.grpc.Status;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The device plugin protocol around a {@link DevicePlugin}. */
final class DeviceService extends PluginService {
  static final String TYPE = "DevicePlugin";
  private static final Logger log = LoggerFactory.getLogger(DeviceService.class);
  private static final String VERSION = "v1beta1";

  private final DevicePlugin plugin;
  private final String resourceName;
  private final Inventory inventory;
  private final @Nullable ReleaseTracker releases;
  private final DevicePluginOptions options;
  private final ServerServiceDefinition definition;
  private final List<Cancellable> watches = new ArrayList<>();
  private volatile boolean warm;

  DeviceService(
      ComponentRuntime runtime,
      DevicePlugin plugin,
      PluginTimings timings,
      Duration staleTimeout,
      Path podResourcesSocket) {
    super(runtime, TYPE, plugin, timings);
    this.plugin = plugin;
    resourceName = plugin.resourceName();
    inventory =
        new Inventory(
            runtime, plugin, resourceName, guard("devices"), timings.pollInterval(), staleTimeout);
    releases =
        hasHook("released")
            ? new ReleaseTracker(
                runtime,
                plugin,
                PodResourcesConnection.of(runtime, podResourcesSocket),
                guard("pod listing", ReleaseTracker.LISTING_TIMEOUT, THREADS_PER_METHOD),
                guard("released"),
                timings.pollInterval())
            : null;
    if (releases != null) {
      // A new stream may be a new kubelet, whose pods are best seen before any of them ends.
      inventory.messages().observe(releases::lookSoon);
    }
    options =
        DevicePluginOptions.newBuilder()
            .setPreStartRequired(hasHook("preStart"))
            .setGetPreferredAllocationAvailable(hasHook("preferredAllocation"))
            .build();
    ServerCallHandler<AllocateRequest, byte[]> allocate =
        releases != null || hasHook("allocate")
            ? Rpc.guarded(guard("allocate"), request -> allocate(request, this::allocateByPlugin))
            : Rpc.direct(request -> allocate(request, Allocation::of));
    definition =
        ServerServiceDefinition.builder(DevicePluginGrpc.SERVICE_NAME)
            .addMethod(
                DevicePluginGrpc.getGetDevicePluginOptionsMethod(), Rpc.direct(request -> options))
            .addMethod(Wire.LIST_AND_WATCH, inventory.messages().handler())
            .addMethod(Wire.ALLOCATE, allocate)
            .addMethod(
                DevicePluginGrpc.getGetPreferredAllocationMethod(),
                Rpc.guarded(guard("preferredAllocation"), this::prefer))
            .addMethod(
                DevicePluginGrpc.getPreStartContainerMethod(),
                Rpc.guarded(guard("preStart"), this::preStart))
            .build();
  }

  /** The way to the kubelet whose socket is in this directory. */
  Route route(Path dir) {
    DirectRoute route =
        new DirectRoute(runtime, this, dir, DirectRoute.Hold.WHILE_STREAMING, this::register);
    watches.add(KubeletCheckpoint.watch(runtime.loop(), dir, resourceName, () -> forgotten(route)));
    return route;
  }

  private void forgotten(DirectRoute route) {
    if (route.status().registered()) {
      log.warn("the kubelet has forgotten {}; registering again", resourceName);
      route.registerAgain();
    }
  }

  private CompletableFuture<?> register(Channel kubelet, String endpoint, Duration timeout) {
    RegisterRequest request =
        RegisterRequest.newBuilder()
            .setVersion(VERSION)
            .setEndpoint(endpoint)
            .setResourceName(resourceName)
            .setOptions(options)
            .build();
    return Rpc.call(kubelet, RegistrationGrpc.getRegisterMethod(), request, timeout);
  }

  @Override
  public String registeredName() {
    return resourceName;
  }

  @Override
  public List<String> versions() {
    return List.of(VERSION);
  }

  @Override
  public List<ServerServiceDefinition> services() {
    return List.of(definition);
  }

  /** Later sockets follow a kubelet restart, when pods are waiting and the code is warm already. */
  @Override
  public CompletableFuture<?> warmUp(Channel channel) {
    return warm ? super.warmUp(channel) : WarmUp.run(channel, options).thenRun(() -> warm = true);
  }

  @Override
  public CompletableFuture<?> open() {
    return releases == null
        ? inventory.open()
        : CompletableFuture.allOf(inventory.open(), releases.open());
  }

  @Override
  public void close() {
    watches.forEach(Cancellable::cancel);
    watches.clear();
    inventory.close();
    if (releases != null) {
      releases.close();
    }
  }

  @Override
  protected void forgetMeters() {
    super.forgetMeters();
    runtime.metrics().forget("resource", resourceName);
  }

  @Override
  protected void changed() {
    inventory.changed();
  }

  @Override
  protected ComponentHealth health() {
    return releases == null ? inventory.health() : inventory.health().and(releases.health());
  }

  private interface Allocator<E extends Exception> {
    Allocation allocate(List<Device> devices) throws E;
  }

  private <E extends Exception> byte[] allocate(AllocateRequest request, Allocator<E> allocator)
      throws E {
    ByteString response = ByteString.EMPTY;
    for (ContainerAllocateRequest container : request.getContainerRequestsList()) {
      List<Device> devices = offered(container.getDevicesIdsList());
      for (Device device : devices) {
        if (device.health() != Health.HEALTHY) {
          throw refusal(Status.FAILED_PRECONDITION, device.id(), "is unhealthy");
        }
      }
      Allocation allocation = devices.isEmpty() ? Allocation.empty() : allocator.allocate(devices);
      response =
          response.concat(
              Wire.field(
                  AllocateResponse.CONTAINER_RESPONSES_FIELD_NUMBER, allocation.toResponse()));
    }
    return response.toByteArray();
  }

  private Allocation allocateByPlugin(List<Device> devices) throws Exception {
    if (releases != null) {
      releases.beforeAllocating(devices);
    }
    Allocation allocation = Objects.requireNonNull(plugin.allocate(devices), "it returned null");
    if (releases != null) {
      releases.lookSoon();
    }
    return allocation;
  }

  private PreferredAllocationResponse prefer(PreferredAllocationRequest request) throws Exception {
    DeviceList list = inventory.current();
    PreferredAllocationResponse.Builder response = PreferredAllocationResponse.newBuilder();
    for (ContainerPreferredAllocationRequest container : request.getContainerRequestsList()) {
      List<Device> available = list.select(container.getAvailableDeviceIDsList());
      List<Device> required = list.select(container.getMustIncludeDeviceIDsList());
      List<Device> preferred =
          available.isEmpty()
              ? List.of()
              : plugin.preferredAllocation(available, required, container.getAllocationSize());
      // The kubelet treats the answer as a set, so it would pick at random from a longer ranking.
      List<String> ids =
          Stream.concat(required.stream(), preferred.stream())
              .map(Device::id)
              .distinct()
              .limit(Math.max(0, container.getAllocationSize()))
              .toList();
      response.addContainerResponses(
          ContainerPreferredAllocationResponse.newBuilder().addAllDeviceIDs(ids));
    }
    return response.build();
  }

  private PreStartContainerResponse preStart(PreStartContainerRequest request) throws Exception {
    List<Device> devices = offered(request.getDevicesIdsList());
    if (!devices.isEmpty()) {
      plugin.preStart(devices);
    }
    return PreStartContainerResponse.getDefaultInstance();
  }

  private List<Device> offered(List<String> ids) {
    DeviceList list = inventory.current();
    for (String id : ids) {
      if (!list.contains(id)) {
        throw refusal(Status.NOT_FOUND, id, "is not offered");
      }
    }
    return list.select(ids);
  }

  private RuntimeException refusal(Status status, String id, String why) {
    return status
        .withDescription("device " + Errors.quote(id) + " of " + resourceName + " " + why)
        .asRuntimeException();
  }
}

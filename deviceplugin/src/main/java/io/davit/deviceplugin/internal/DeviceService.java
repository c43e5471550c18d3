package io.davit.deviceplugin.internal;

import com.google.protobuf.ByteString;
import io.davit.core.ComponentHealth;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.text.Errors;
import io.davit.deviceplugin.Allocation;
import io.davit.deviceplugin.AllocationPolicy;
import io.davit.deviceplugin.Device;
import io.davit.deviceplugin.DevicePlugin;
import io.davit.deviceplugin.internal.release.HolderPods;
import io.davit.deviceplugin.internal.release.ReleaseTracker;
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
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The device plugin protocol around a {@link DevicePlugin}. */
public final class DeviceService extends PluginService {
  public static final String TYPE = "DevicePlugin";
  private static final Logger log = LoggerFactory.getLogger(DeviceService.class);
  private static final String VERSION = "v1beta1";

  private final DevicePlugin plugin;
  private final String resourceName;
  private final OfferedDevices offered;
  private final @Nullable ReleaseTracker releases;
  private final DeviceSettings settings;
  private final ServerServiceDefinition definition;
  private final List<Cancellable> watches = new ArrayList<>();
  private final List<DirectRoute> routes = new ArrayList<>();
  private volatile boolean prefers;
  private volatile boolean warm;

  public DeviceService(ComponentRuntime runtime, DevicePlugin plugin, DeviceSettings settings) {
    super(runtime, TYPE, plugin, settings.timings());
    this.settings = settings;
    this.plugin = plugin;
    resourceName = plugin.resourceName();
    offered =
        new OfferedDevices(
            runtime.loop(),
            runtime.metrics(),
            plugin,
            guard("devices"),
            settings,
            this::considerPreferring);
    releases =
        hasHook("released")
            ? new ReleaseTracker(
                runtime.loop(),
                runtime.metrics(),
                runtime::checkpoints,
                plugin,
                new HolderPods(
                    settings.kubeletDir().resolve(KubeletCheckpoint.FILE),
                    resourceName,
                    settings.cgroupDir()),
                PodResourcesConnection.of(runtime, settings.podResourcesSocket()),
                guard("pod listing", ReleaseTracker.LISTING_TIMEOUT, THREADS_PER_METHOD),
                guard("released"),
                timings.pollInterval())
            : null;
    if (releases != null) {
      // A new stream may be a new kubelet, whose pods are best seen before any of them ends.
      offered.messages().observe(releases::lookSoon);
    }
    prefers = hasHook("preferredAllocation");
    ServerCallHandler<AllocateRequest, byte[]> allocate =
        releases != null || hasHook("allocate")
            ? perDevices(
                guard("allocate"),
                DeviceService::deviceIds,
                request -> allocate(request, this::allocateByPlugin))
            : Rpc.direct(request -> allocate(request, Allocation::of));
    definition =
        ServerServiceDefinition.builder(DevicePluginGrpc.SERVICE_NAME)
            .addMethod(
                DevicePluginGrpc.getGetDevicePluginOptionsMethod(),
                Rpc.direct(request -> options()))
            .addMethod(Wire.LIST_AND_WATCH, offered.messages().handler())
            .addMethod(Wire.ALLOCATE, allocate)
            .addMethod(
                DevicePluginGrpc.getGetPreferredAllocationMethod(),
                Rpc.guarded(guard("preferredAllocation"), this::prefer))
            .addMethod(
                DevicePluginGrpc.getPreStartContainerMethod(),
                perDevices(
                    guard("preStart"), PreStartContainerRequest::getDevicesIdsList, this::preStart))
            .build();
  }

  /** A call that works for one device says nothing about another, whose failure may last. */
  private static <Q, R> ServerCallHandler<Q, R> perDevices(
      CallGuard guard, Function<Q, List<String>> ids, Rpc.Body<Q, R> body) {
    return Rpc.async(request ->
        guard.call(
            String.join(", ", new TreeSet<>(ids.apply(request))), () -> body.apply(request)));
  }

  private static List<String> deviceIds(AllocateRequest request) {
    return request.getContainerRequestsCount() == 0
        ? List.of()
        : request.getContainerRequests(0).getDevicesIdsList();
  }

  private DevicePluginOptions options() {
    return DevicePluginOptions.newBuilder()
        .setPreStartRequired(hasHook("preStart"))
        .setGetPreferredAllocationAvailable(prefers)
        .build();
  }

  /** The kubelet reads the options only at a registration. Any thread. */
  private void considerPreferring(List<Device> devices) {
    if (!prefers && settings.needsPreference().test(devices)) {
      prefers = true;
      runtime.loop().execute(() -> routes.forEach(DirectRoute::registerAgain));
    }
  }

  /** The way to the kubelet whose socket is in this directory. */
  public Route route(Path dir) {
    DirectRoute route =
        new DirectRoute(runtime, this, dir, DirectRoute.Hold.WHILE_STREAMING, this::register);
    watches.add(KubeletCheckpoint.watch(runtime.loop(), dir, resourceName, () -> forgotten(route)));
    routes.add(route);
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
            .setOptions(options())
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
    return warm
        ? super.warmUp(channel)
        : WarmUp.run(channel, options(), settings.encoder()).thenRun(() -> warm = true);
  }

  @Override
  public CompletableFuture<?> open() {
    return releases == null
        ? offered.open()
        : CompletableFuture.allOf(offered.open(), releases.open());
  }

  @Override
  public void close() {
    watches.forEach(Cancellable::cancel);
    watches.clear();
    routes.clear();
    offered.close();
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
    offered.changed();
  }

  @Override
  protected ComponentHealth health() {
    return releases == null ? offered.health() : offered.health().and(releases.health());
  }

  private interface Allocator<E extends Exception> {
    Allocation allocate(List<Device> devices) throws E;
  }

  private <E extends Exception> byte[] allocate(AllocateRequest request, Allocator<E> allocator)
      throws E {
    ByteString response = ByteString.EMPTY;
    for (ContainerAllocateRequest container : request.getContainerRequestsList()) {
      List<Device> devices = listed(container.getDevicesIdsList());
      for (Device device : devices) {
        if (device.health() != Health.HEALTHY) {
          throw refusal(Status.FAILED_PRECONDITION, device.id(), "is unhealthy");
        }
      }
      Allocation allocation = devices.isEmpty() ? Allocation.empty() : allocator.allocate(devices);
      response =
          response.concat(
              Wire.field(
                  AllocateResponse.CONTAINER_RESPONSES_FIELD_NUMBER,
                  settings.encoder().apply(allocation)));
    }
    return response.toByteArray();
  }

  private Allocation allocateByPlugin(List<Device> devices) throws Exception {
    if (releases != null) {
      releases.beforeAllocating(devices);
    }
    Allocation allocation =
        hasHook("allocate")
            ? Objects.requireNonNull(plugin.allocate(devices), "it returned null")
            : Allocation.of(devices);
    if (releases != null) {
      releases.lookSoon();
    }
    return allocation;
  }

  private PreferredAllocationResponse prefer(PreferredAllocationRequest request) throws Exception {
    DeviceList list = offered.current();
    PreferredAllocationResponse.Builder response = PreferredAllocationResponse.newBuilder();
    for (ContainerPreferredAllocationRequest container : request.getContainerRequestsList()) {
      List<Device> available = list.select(container.getAvailableDeviceIDsList());
      List<Device> required = list.select(container.getMustIncludeDeviceIDsList());
      int size = container.getAllocationSize();
      List<Device> preferred =
          hasHook("preferredAllocation") && !available.isEmpty()
              ? plugin.preferredAllocation(available, required, size)
              : AllocationPolicy.SPREAD.choose(available, required, size);
      // The kubelet treats the answer as a set, so it would pick at random from a longer ranking.
      List<String> ids =
          Stream.concat(required.stream(), preferred.stream())
              .map(Device::id)
              .distinct()
              .limit(Math.max(0, size))
              .toList();
      response.addContainerResponses(
          ContainerPreferredAllocationResponse.newBuilder().addAllDeviceIDs(ids));
    }
    return response.build();
  }

  private PreStartContainerResponse preStart(PreStartContainerRequest request) throws Exception {
    List<Device> devices = listed(request.getDevicesIdsList());
    if (!devices.isEmpty()) {
      plugin.preStart(devices);
    }
    return PreStartContainerResponse.getDefaultInstance();
  }

  private List<Device> listed(List<String> ids) {
    DeviceList list = offered.current();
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

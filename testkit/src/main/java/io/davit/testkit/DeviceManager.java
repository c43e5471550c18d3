package io.davit.testkit;

import static io.davit.testkit.KubeletException.calling;

import io.davit.core.internal.grpc.Sockets;
import io.davit.proto.deviceplugin.Device;
import io.davit.proto.deviceplugin.DevicePluginGrpc;
import io.davit.proto.deviceplugin.DevicePluginGrpc.DevicePluginBlockingStub;
import io.davit.proto.deviceplugin.DevicePluginOptions;
import io.davit.proto.deviceplugin.Empty;
import io.davit.proto.deviceplugin.ListAndWatchResponse;
import io.davit.proto.deviceplugin.RegisterRequest;
import io.davit.proto.deviceplugin.RegistrationGrpc;
import io.davit.proto.registration.PluginInfo;
import io.grpc.ManagedChannel;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.stub.StreamObserver;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The kubelet's connections to device plugins, for one run. One device list serves all instances of
 * a resource; {@link KubeletVersion} says what happens when one of them leaves.
 */
final class DeviceManager extends RegistrationGrpc.RegistrationImplBase
    implements PluginWatcher.Handler {
  private static final String VERSION = "v1beta1";
  private static final Duration GRACE = Duration.ofMinutes(5);

  /** Written apart from the library's check of names, so that it can catch a mistake there. */
  private static final Pattern RESOURCE_NAME =
      Pattern.compile(
          "(?!requests\\.)(?!.*kubernetes\\.io/)(?=[^/]{1,244}/)"
              + "[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*"
              + "/[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?");

  private record Client(
      Path socket,
      Optional<Sockets.Identity> file,
      ManagedChannel channel,
      DevicePluginOptions options) {}

  private static final class Resource {
    final List<Client> streams = new ArrayList<>();
    List<Device> devices = List.of();
    DevicePluginOptions options = DevicePluginOptions.getDefaultInstance();

    /** Gets the calls. */
    @Nullable Client endpoint;

    /** In 1.34, is disconnected when any stream ends. A later dial-back that fails erases it. */
    @Nullable Client newest;

    /** In 1.37, the endpoints that can take over the calls, oldest first. */
    final Map<Path, Client> endpoints = new LinkedHashMap<>();

    /** In 1.37, the sockets whose end is noticed. A second registration of one erases it. */
    final Set<Path> followed = new HashSet<>();

    boolean listed;
    long stoppedAt;
    int registrations;
    long lists;

    void promote(Client client) {
      endpoint = client;
      options = client.options();
    }
  }

  private final KubeletProcess process;
  private final Path directory;
  private final Map<String, Resource> resources = new TreeMap<>();

  /** The resources of the checkpoint start with no devices and a stopped endpoint. */
  DeviceManager(KubeletProcess process, Path directory, Set<String> checkpoint) {
    this.process = process;
    this.directory = directory;
    checkpoint.forEach(name -> state(name).listed = true);
  }

  /** Takes every plugin's socket away, and only then listens. */
  void start() throws IOException {
    Sockets.createDirectory(directory);
    try (DirectoryStream<Path> sockets =
        Files.newDirectoryStream(directory, file -> Sockets.identify(file).isPresent())) {
      for (Path socket : sockets) {
        Files.deleteIfExists(socket);
      }
    }
    process.serve(directory.resolve("kubelet.sock"), this);
  }

  @Override
  public void register(RegisterRequest request, StreamObserver<Empty> answer) {
    String name = request.getResourceName();
    Path socket = Path.of(directory + "/" + request.getEndpoint());
    // On a thread with no gRPC context: the dial-back goes on even if the caller gives up.
    process.spawn(() -> {
      try {
        process.faults().awaitCleared(KubeletFault.HANG_REGISTRATION);
        if (!request.getVersion().equals(VERSION)) {
          throw new KubeletException(
              "requested API version \"%s\" is not supported by kubelet. Supported version is [\"%s\"]"
                  .formatted(request.getVersion(), VERSION));
        }
        checkName("", name);
        process.faults().refuseIfInjected();
        connect(name, socket);
        process.record(new RegistrationAttempt(name, socket, ""));
        answer.onNext(Empty.getDefaultInstance());
        answer.onCompleted();
      } catch (KubeletException e) {
        process.record(new RegistrationAttempt(name, socket, e.reason()));
        answer.onError(Status.UNKNOWN.withDescription(e.reason()).asException());
      }
    });
  }

  @Override
  public void register(PluginInfo info, Path endpoint) throws InterruptedException {
    connect(info.getName(), endpoint);
  }

  @Override
  public void validate(PluginInfo info, Path endpoint) {
    if (!info.getSupportedVersionsList().contains(VERSION)) {
      throw new KubeletException(
          "manager version, %s, is not among plugin supported versions [%s]"
              .formatted(VERSION, String.join(" ", info.getSupportedVersionsList())));
    }
    checkName("invalid name of device plugin socket: ", info.getName());
  }

  @Override
  public synchronized void deregister(String name, Path endpoint) {
    Resource resource = state(name);
    if (process.is134()) {
      if (resource.newest != null) {
        resource.newest.channel().shutdownNow();
        resource.newest = null;
        stop(resource);
      }
    } else if (resource.followed.remove(endpoint)) {
      Objects.requireNonNull(resource.endpoints.remove(endpoint)).channel().shutdownNow();
      // The real one promotes any of those that are left.
      resource.endpoints.values().stream()
          .findFirst()
          .ifPresentOrElse(next -> resource.promote(next), () -> stop(resource));
    }
  }

  private void stop(Resource resource) {
    resource.endpoint = null;
    resource.stoppedAt = process.nanoTime();
    resource.devices =
        resource.devices.stream().map(d -> d.toBuilder().setHealth("Unhealthy").build()).toList();
  }

  private static void checkName(String prefix, String name) {
    if (!RESOURCE_NAME.matcher(name).matches()) {
      throw new KubeletException(prefix + "the ResourceName \"" + name + "\" is invalid");
    }
  }

  private void connect(String name, Path socket) throws InterruptedException {
    synchronized (this) {
      if (state(name).endpoints.containsKey(socket)
          || (process.faults().has(KubeletFault.REFUSE_DUPLICATES)
              && state(name).streams.stream().anyMatch(open -> open.socket().equals(socket)))) {
        state(name).followed.remove(socket);
        throw new KubeletException("device plugin already connected: " + socket);
      }
      state(name).newest = null;
    }
    ManagedChannel channel = process.dial(socket, "failed to dial device plugin: ");
    Optional<Sockets.Identity> file = Sockets.identify(socket);
    DevicePluginOptions options =
        calling(
            "failed to get device plugin options: ",
            () -> stub(channel).getDevicePluginOptions(Empty.getDefaultInstance()));
    Client client = new Client(socket, file, channel, options);
    synchronized (this) {
      Resource resource = state(name);
      resource.promote(client);
      if (process.is134()) {
        resource.newest = client;
      } else {
        resource.endpoints.put(socket, client);
        resource.followed.add(socket);
      }
      resource.registrations++;
      if (!process.faults().has(KubeletFault.NEVER_LIST)) {
        resource.streams.add(client);
        process.spawn(() -> listAndWatch(name, client));
      }
    }
  }

  private void listAndWatch(String name, Client client) throws InterruptedException {
    try {
      Iterator<ListAndWatchResponse> lists =
          stub(client.channel()).listAndWatch(Empty.getDefaultInstance());
      while (lists.hasNext()) {
        process.faults().awaitCleared(KubeletFault.STOP_READING);
        replaceDevices(name, client, lists.next());
      }
    } catch (StatusRuntimeException e) {
      // An error is no different from a clean end: either way there is no second dial.
    } finally {
      client.channel().shutdownNow();
      synchronized (this) {
        state(name).streams.remove(client);
        deregister(name, client.socket());
      }
    }
  }

  private synchronized void replaceDevices(String name, Client from, ListAndWatchResponse list) {
    if (from.channel().isShutdown()) {
      return;
    }
    Map<String, Device> byId = new LinkedHashMap<>();
    list.getDevicesList().forEach(device -> byId.put(device.getID(), device));
    Resource resource = state(name);
    resource.devices = List.copyOf(byId.values());
    resource.listed = true;
    resource.lists++;
  }

  synchronized void cancelStreams(String name) {
    state(name).streams.forEach(client -> client.channel().shutdownNow());
  }

  /** Whether a stream was cancelled or has lost its socket, and its end is still to be noticed. */
  synchronized boolean isLosingStream(String name) {
    return state(name).streams.stream()
        .anyMatch(client -> client.channel().isShutdown() || !hasFile(client));
  }

  /** A plugin may register through a second link to its socket, and then remove that. */
  private static boolean hasFile(Client client) {
    try (Stream<Path> files = Files.list(client.socket().getParent())) {
      return client.file().isPresent()
          && files.map(Sockets::identify).anyMatch(client.file()::equals);
    } catch (IOException | UncheckedIOException e) {
      return false;
    }
  }

  synchronized DeviceResource resource(String name) {
    Resource resource = state(name);
    return new DeviceResource(
        resource.devices,
        resource.options,
        resource.streams.size(),
        resource.registrations,
        resource.lists);
  }

  /** The resources that have sent a list and are not yet forgotten. */
  synchronized Set<String> known() {
    Set<String> names = new TreeSet<>(resources.keySet());
    names.removeIf(name -> !state(name).listed);
    return names;
  }

  synchronized DevicePluginBlockingStub plugin(String name) {
    Client endpoint = state(name).endpoint;
    if (endpoint == null) {
      throw new KubeletException("endpoint of " + name + " has been stopped");
    }
    return stub(endpoint.channel());
  }

  /** Applies the grace period on the way, which saves a timer. */
  private Resource state(String name) {
    Resource resource = resources.get(name);
    if (resource == null) {
      resource = new Resource();
      resource.stoppedAt = process.nanoTime();
      resources.put(name, resource);
    }
    if (resource.endpoint == null && process.nanoTime() - resource.stoppedAt > GRACE.toNanos()) {
      resource.listed = false;
      resource.devices = List.of();
    }
    return resource;
  }

  private static DevicePluginBlockingStub stub(ManagedChannel channel) {
    return DevicePluginGrpc.newBlockingStub(channel);
  }
}

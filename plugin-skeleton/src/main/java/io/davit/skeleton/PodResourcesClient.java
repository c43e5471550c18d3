package io.davit.skeleton;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.grpc.Sockets;
import io.davit.proto.podresources.AllocatableResourcesRequest;
import io.davit.proto.podresources.AllocatableResourcesResponse;
import io.davit.proto.podresources.ContainerResources;
import io.davit.proto.podresources.GetPodResourcesRequest;
import io.davit.proto.podresources.PodResources;
import io.davit.proto.podresources.PodResourcesListerGrpc;
import io.davit.skeleton.internal.PodResourcesConnection;
import io.grpc.Status;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;

/**
 * Asks the kubelet which container holds which devices, CPUs, memory and claims.
 *
 * <pre>{@code
 * try (PodResourcesClient kubelet = PodResourcesClient.open()) {
 *   Optional<DeviceHolder> holder = kubelet.holderOf("example.com/fuse", "fuse-3");
 * }
 * }</pre>
 *
 * <p>Calls block, and are safe from any thread. The client connects when first used and again after
 * a kubelet restart. It makes at most 50 calls a second, and tries again for 5 s when the kubelet's
 * rate limit refuses one. An {@link IOException} means that it could not ask, never that there was
 * nothing to find. A kubelet that has just started may not know all of its pods yet.
 */
public final class PodResourcesClient implements AutoCloseable {
  private final ComponentRuntime runtime = ComponentRuntime.standalone("pod-resources");
  private final PodResourcesConnection connection;

  private PodResourcesClient(Path socket) {
    connection = PodResourcesConnection.of(runtime, socket);
  }

  /** A client of {@code /var/lib/kubelet/pod-resources/kubelet.sock}. */
  public static PodResourcesClient open() {
    return open(Path.of("/var/lib/kubelet/pod-resources/kubelet.sock"));
  }

  /** A client of this socket, which need not exist yet. */
  public static PodResourcesClient open(Path socket) {
    Sockets.checkLength(socket.toAbsolutePath());
    return new PodResourcesClient(socket.toAbsolutePath());
  }

  /** The node's active pods. Init containers are left out, unless they are sidecars. */
  public List<PodResources> list() throws IOException {
    return connection.list();
  }

  /** One pod, if the kubelet knows it. Before v1.34 this needs a feature gate. */
  public Optional<PodResources> get(String namespace, String pod) throws IOException {
    var request = GetPodResourcesRequest.newBuilder().setPodNamespace(namespace).setPodName(pod);
    try {
      return Optional.of(
          connection
              .call(PodResourcesListerGrpc.getGetMethod(), request.build())
              .getPodResources());
    } catch (IOException e) {
      // The kubelet gives this no status code of its own.
      String absent = "pod " + pod + " in namespace " + namespace + " not found";
      if (absent.equals(Status.fromThrowable(e).getDescription())) {
        return Optional.empty();
      }
      throw e;
    }
  }

  /** The healthy devices, CPUs and memory that the node can allocate, in use or not. */
  public AllocatableResourcesResponse allocatable() throws IOException {
    return connection.call(
        PodResourcesListerGrpc.getGetAllocatableResourcesMethod(),
        AllocatableResourcesRequest.getDefaultInstance());
  }

  /** The container that holds a device plugin's device. For many devices, use {@link #list}. */
  public Optional<DeviceHolder> holderOf(String resourceName, String deviceId) throws IOException {
    for (PodResources pod : list()) {
      for (ContainerResources container : pod.getContainersList()) {
        if (PodResourcesConnection.deviceIds(container, resourceName).contains(deviceId)) {
          return Optional.of(
              new DeviceHolder(pod.getNamespace(), pod.getName(), container.getName()));
        }
      }
    }
    return Optional.empty();
  }

  /** Disconnects, and ends the client's threads. It may be repeated. */
  @Override
  public void close() {
    runtime.close();
  }
}

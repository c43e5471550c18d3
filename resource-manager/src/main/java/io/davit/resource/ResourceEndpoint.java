package io.davit.resource;

import io.davit.proto.qrm.GetResourcesAllocationResponse;
import io.davit.proto.qrm.GetTopologyAwareAllocatableResourcesResponse;
import io.davit.proto.qrm.GetTopologyAwareResourcesResponse;
import io.davit.proto.qrm.PodResourceAllocationResponse;
import io.davit.proto.qrm.PodResourceHintsResponse;
import io.davit.proto.qrm.PodResourceRequest;
import io.davit.proto.qrm.PreStartContainerRequest;
import io.davit.proto.qrm.PreStartContainerResponse;
import io.davit.proto.qrm.ResourcePluginGrpc;
import io.davit.proto.qrm.ResourcePluginOptions;
import io.davit.resource.internal.admission.PluginClient;
import io.davit.skeleton.internal.service.QrmHints;
import io.grpc.StatusRuntimeException;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * A registered QRM plugin, for asking it things. Get one from {@link ResourceManager#endpoint}.
 *
 * <p>Any thread may call it, and no method blocks. Every call has the manager's deadline. A
 * failure, which is what a plugin or manager that has since stopped gives, is a {@link
 * StatusRuntimeException} that names the plugin.
 */
public final class ResourceEndpoint {
  private static final int PRE_START_TIMEOUT_FACTOR = 3;

  private final PluginClient client;

  ResourceEndpoint(PluginClient client) {
    this.client = client;
  }

  /** The resource that the plugin registered. */
  public String resourceName() {
    return client.resourceName();
  }

  /** The options that the plugin gave when it registered. */
  public ResourcePluginOptions options() {
    return client.options();
  }

  /** GetResourcesAllocation: everything that the plugin holds. */
  public CompletableFuture<GetResourcesAllocationResponse> resourcesAllocation() {
    return client.resourcesAllocation();
  }

  /** GetTopologyAwareResources: what one container holds on each NUMA node. */
  public CompletableFuture<GetTopologyAwareResourcesResponse> topologyAwareResources(
      String podUid, String containerName) {
    return client.topologyAwareResources(podUid, containerName);
  }

  /** GetTopologyAwareAllocatableResources: what the plugin can give on each NUMA node. */
  public CompletableFuture<GetTopologyAwareAllocatableResourcesResponse> allocatableResources() {
    return client.allocatableResources();
  }

  /** GetPodTopologyHints. The answer has no entry for a resource without a preference. */
  public CompletableFuture<PodResourceHintsResponse> podTopologyHints(PodResourceRequest request) {
    return client.call(QrmHints.OF_POD, request, client.timeout());
  }

  /** AllocateForPod. The manager neither stores nor applies the result of a call made here. */
  public CompletableFuture<PodResourceAllocationResponse> allocateForPod(
      PodResourceRequest request) {
    return client.call(ResourcePluginGrpc.getAllocateForPodMethod(), request, client.timeout());
  }

  /** PreStartContainer, with three times the usual deadline. The manager never calls it. */
  public CompletableFuture<PreStartContainerResponse> preStartContainer(
      PreStartContainerRequest request) {
    return client.call(
        ResourcePluginGrpc.getPreStartContainerMethod(),
        request,
        client.timeout().multipliedBy(PRE_START_TIMEOUT_FACTOR));
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof ResourceEndpoint endpoint && client.equals(endpoint.client);
  }

  @Override
  public int hashCode() {
    return client.hashCode();
  }
}

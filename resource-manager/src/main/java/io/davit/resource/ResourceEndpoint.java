package io.davit.resource;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.discovery.PluginConnection;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.text.Errors;
import io.davit.proto.qrm.GetResourcesAllocationRequest;
import io.davit.proto.qrm.GetResourcesAllocationResponse;
import io.davit.proto.qrm.GetTopologyAwareAllocatableResourcesRequest;
import io.davit.proto.qrm.GetTopologyAwareAllocatableResourcesResponse;
import io.davit.proto.qrm.GetTopologyAwareResourcesRequest;
import io.davit.proto.qrm.GetTopologyAwareResourcesResponse;
import io.davit.proto.qrm.ListOfTopologyHints;
import io.davit.proto.qrm.PodResourceAllocationResponse;
import io.davit.proto.qrm.PodResourceHintsResponse;
import io.davit.proto.qrm.PodResourceRequest;
import io.davit.proto.qrm.PreStartContainerRequest;
import io.davit.proto.qrm.PreStartContainerResponse;
import io.davit.proto.qrm.RemovePodRequest;
import io.davit.proto.qrm.RemovePodResponse;
import io.davit.proto.qrm.ResourceAllocation;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.proto.qrm.ResourcePluginGrpc;
import io.davit.proto.qrm.ResourcePluginOptions;
import io.davit.proto.qrm.ResourceRequest;
import io.davit.resource.internal.enforce.CpusetApplier;
import io.davit.resource.internal.topology.Hint;
import io.davit.resource.internal.topology.NumaNodes;
import io.davit.skeleton.CpuSet;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;

/**
 * A registered QRM plugin, for asking it things. Get one from {@link ResourceManager#endpoint}.
 *
 * <p>Any thread may call it, and no method blocks. Every call has the manager's deadline. A
 * failure, which is what a plugin that has since stopped gives, is a {@link StatusRuntimeException}
 * that names the plugin.
 */
public final class ResourceEndpoint {
  public static final int MAX_ALLOCATION_BYTES = 64 << 10;
  private static final int PRE_START_TIMEOUT_FACTOR = 3;

  private final ComponentRuntime runtime;
  private final PluginConnection connection;
  private final ResourcePluginOptions options;
  private final Duration timeout;
  private final Map<String, String> problems = new ConcurrentSkipListMap<>();
  private final AtomicInteger admissionCalls = new AtomicInteger();

  public ResourceEndpoint(
      ComponentRuntime runtime,
      PluginConnection connection,
      ResourcePluginOptions options,
      Duration timeout) {
    this.runtime = runtime;
    this.connection = connection;
    this.options = options;
    this.timeout = timeout;
  }

  /** The resource that the plugin registered. */
  public String resourceName() {
    return connection.name();
  }

  /** The options that the plugin gave when it registered. */
  public ResourcePluginOptions options() {
    return options;
  }

  /** GetResourcesAllocation: everything that the plugin holds. */
  public CompletableFuture<GetResourcesAllocationResponse> resourcesAllocation() {
    return call(
        ResourcePluginGrpc.getGetResourcesAllocationMethod(),
        GetResourcesAllocationRequest.getDefaultInstance());
  }

  /** GetTopologyAwareResources: what one container holds on each NUMA node. */
  public CompletableFuture<GetTopologyAwareResourcesResponse> topologyAwareResources(
      String podUid, String containerName) {
    return call(
        ResourcePluginGrpc.getGetTopologyAwareResourcesMethod(),
        GetTopologyAwareResourcesRequest.newBuilder()
            .setPodUid(podUid)
            .setContainerName(containerName)
            .build());
  }

  /** GetTopologyAwareAllocatableResources: what the plugin can give on each NUMA node. */
  public CompletableFuture<GetTopologyAwareAllocatableResourcesResponse> allocatableResources() {
    return call(
        ResourcePluginGrpc.getGetTopologyAwareAllocatableResourcesMethod(),
        GetTopologyAwareAllocatableResourcesRequest.getDefaultInstance());
  }

  /** GetPodTopologyHints, which the manager never calls, since it admits container by container. */
  public CompletableFuture<PodResourceHintsResponse> podTopologyHints(PodResourceRequest request) {
    return call(ResourcePluginGrpc.getGetPodTopologyHintsMethod(), request);
  }

  /** AllocateForPod. The manager never calls it, and neither stores nor applies the result. */
  public CompletableFuture<PodResourceAllocationResponse> allocateForPod(
      PodResourceRequest request) {
    return call(ResourcePluginGrpc.getAllocateForPodMethod(), request);
  }

  /**
   * PreStartContainer, with three times the usual deadline. The manager never calls it, since it
   * cannot hold back a container's start.
   */
  public CompletableFuture<PreStartContainerResponse> preStartContainer(
      PreStartContainerRequest request) {
    return call(
        ResourcePluginGrpc.getPreStartContainerMethod(),
        request,
        timeout.multipliedBy(PRE_START_TIMEOUT_FACTOR),
        answer -> answer);
  }

  public CompletableFuture<List<Hint>> hints(ResourceRequest request, NumaNodes nodes) {
    return admissionCall(
        ResourcePluginGrpc.getGetTopologyHintsMethod(),
        request,
        answer -> {
          checkSubject(request, answer.getPodUid(), answer.getContainerName());
          ListOfTopologyHints hints = answer.getResourceHintsMap().get(resourceName());
          return hints == null ? List.of(Hint.NO_PREFERENCE) : nodes.fromWire(hints);
        });
  }

  public CompletableFuture<ResourceAllocation> allocate(ResourceRequest request) {
    return admissionCall(
        ResourcePluginGrpc.getAllocateMethod(),
        request,
        answer -> {
          checkSubject(request, answer.getPodUid(), answer.getContainerName());
          check(answer.getAllocationResult());
          return answer.getAllocationResult();
        });
  }

  public CompletableFuture<RemovePodResponse> removePod(String uid) {
    return call(
        ResourcePluginGrpc.getRemovePodMethod(),
        RemovePodRequest.newBuilder().setPodUid(uid).build());
  }

  /** A RemovePod that nothing waits for. A failure still shows in {@link #problems}. */
  public void removePodOnce(String uid) {
    var unused = removePod(uid);
  }

  /** Whether a GetTopologyHints or an Allocate is under way. */
  public boolean isAdmitting() {
    return admissionCalls.get() > 0;
  }

  /** The latest call of each method, if it failed. */
  public List<String> problems() {
    return List.copyOf(problems.values());
  }

  /** Throws {@link IllegalArgumentException} if the allocation is unfit to store or apply. */
  public static void check(ResourceAllocation allocation) {
    if (allocation.getSerializedSize() > MAX_ALLOCATION_BYTES) {
      throw new IllegalArgumentException(
          "an allocation of %d bytes is over the limit of %d"
              .formatted(allocation.getSerializedSize(), MAX_ALLOCATION_BYTES));
    }
    for (ResourceAllocationInfo info : allocation.getResourceAllocationMap().values()) {
      if (!Double.isFinite(info.getAllocatedQuantity()) || info.getAllocatedQuantity() < 0) {
        throw new IllegalArgumentException(
            "the allocated quantity " + info.getAllocatedQuantity() + " is negative or not finite");
      }
      if (List.of(CpusetApplier.CPUS, CpusetApplier.MEMS).contains(info.getOciPropertyName())) {
        CpuSet.parse(info.getAllocationResult());
      }
    }
  }

  private static void checkSubject(ResourceRequest request, String podUid, String container) {
    if (!(podUid.isEmpty() || podUid.equals(request.getPodUid()))
        || !(container.isEmpty() || container.equals(request.getContainerName()))) {
      throw new IllegalArgumentException(
          "the answer is for pod %s, container %s, which it was not asked about"
              .formatted(Errors.quote(podUid), Errors.quote(container)));
    }
  }

  private <Q, R, T> CompletableFuture<T> admissionCall(
      MethodDescriptor<Q, R> method, Q request, Function<R, T> reader) {
    admissionCalls.incrementAndGet();
    return call(method, request, timeout, reader)
        .whenComplete((value, error) -> admissionCalls.decrementAndGet());
  }

  private <Q, R> CompletableFuture<R> call(MethodDescriptor<Q, R> method, Q request) {
    return call(method, request, timeout, answer -> answer);
  }

  private <Q, R, T> CompletableFuture<T> call(
      MethodDescriptor<Q, R> method, Q request, Duration deadline, Function<R, T> reader) {
    String name = String.valueOf(method.getBareMethodName());
    CompletableFuture<T> result = new CompletableFuture<>();
    // On a worker, so that neither the checks nor a caller's continuation hold the I/O thread.
    Futures.whenDone(
        Rpc.call(connection.channel(), method, request, deadline)
            .whenCompleteAsync((answer, error) -> {}, runtime.loop().workers())
            .thenApply(reader),
        (value, error) -> {
          if (error == null) {
            problems.remove(name);
            result.complete(value);
            return;
          }
          String problem =
              name + " of plugin " + resourceName() + " failed: " + Errors.describe(error);
          problems.put(name, problem);
          runtime
              .metrics()
              .count(
                  "qrm_plugin_call_failed",
                  "plugin",
                  resourceName(),
                  "method",
                  name,
                  "code",
                  Rpc.goCode(error));
          result.completeExceptionally(
              new Failure(Rpc.status(error).withDescription(problem).withCause(null)));
        });
    return result;
  }

  /** Reads as its description alone, which already holds the status code. */
  private static final class Failure extends StatusRuntimeException {
    private static final long serialVersionUID = 1;

    Failure(Status status) {
      super(status);
    }

    @Override
    public String getMessage() {
      return String.valueOf(getStatus().getDescription());
    }
  }
}

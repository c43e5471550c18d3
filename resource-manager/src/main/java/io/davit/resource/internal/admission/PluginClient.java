package io.davit.resource.internal.admission;

import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.discovery.PluginConnection;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import io.davit.proto.qrm.GetResourcesAllocationRequest;
import io.davit.proto.qrm.GetResourcesAllocationResponse;
import io.davit.proto.qrm.GetTopologyAwareAllocatableResourcesRequest;
import io.davit.proto.qrm.GetTopologyAwareAllocatableResourcesResponse;
import io.davit.proto.qrm.GetTopologyAwareResourcesRequest;
import io.davit.proto.qrm.GetTopologyAwareResourcesResponse;
import io.davit.proto.qrm.ListOfTopologyHints;
import io.davit.proto.qrm.PodResourceRequest;
import io.davit.proto.qrm.RemovePodRequest;
import io.davit.proto.qrm.RemovePodResponse;
import io.davit.proto.qrm.ResourceAllocation;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.proto.qrm.ResourcePluginGrpc;
import io.davit.proto.qrm.ResourcePluginOptions;
import io.davit.proto.qrm.ResourceRequest;
import io.davit.proto.qrm.TopologyHint;
import io.davit.resource.internal.admission.CallFailure.Kind;
import io.davit.resource.internal.topology.Placement;
import io.davit.skeleton.CpuSet;
import io.davit.skeleton.QrmResponses;
import io.davit.skeleton.internal.service.QrmHints;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;

/** Calls one registered plugin, checks its answers and keeps its failures. Safe for any thread. */
public final class PluginClient {
  static final int MAX_ALLOCATION_BYTES = 64 << 10;

  /** A hint without nodes fits anywhere. */
  private static final List<TopologyHint> NO_PREFERENCE =
      List.of(QrmResponses.hint(CpuSet.of(), true));

  private final EventLoop loop;
  private final Metrics metrics;
  private final PluginConnection connection;
  private final ResourcePluginOptions options;
  private final boolean seesEveryContainer;
  private final Duration timeout;
  private final Map<String, String> problems = new ConcurrentSkipListMap<>();
  private final AtomicInteger admissionCalls = new AtomicInteger();

  public PluginClient(
      EventLoop loop,
      Metrics metrics,
      PluginConnection connection,
      ResourcePluginOptions options,
      boolean seesEveryContainer,
      Duration timeout) {
    this.loop = loop;
    this.metrics = metrics;
    this.connection = connection;
    this.options = options;
    this.seesEveryContainer = seesEveryContainer;
    this.timeout = timeout;
  }

  public String resourceName() {
    return connection.name();
  }

  public ResourcePluginOptions options() {
    return options;
  }

  boolean seesEveryContainer() {
    return seesEveryContainer;
  }

  public Duration timeout() {
    return timeout;
  }

  public CompletableFuture<GetResourcesAllocationResponse> resourcesAllocation() {
    return call(
        ResourcePluginGrpc.getGetResourcesAllocationMethod(),
        GetResourcesAllocationRequest.getDefaultInstance(),
        timeout);
  }

  public CompletableFuture<GetTopologyAwareResourcesResponse> topologyAwareResources(
      String podUid, String containerName) {
    return call(
        ResourcePluginGrpc.getGetTopologyAwareResourcesMethod(),
        GetTopologyAwareResourcesRequest.newBuilder()
            .setPodUid(podUid)
            .setContainerName(containerName)
            .build(),
        timeout);
  }

  public CompletableFuture<GetTopologyAwareAllocatableResourcesResponse> allocatableResources() {
    return call(
        ResourcePluginGrpc.getGetTopologyAwareAllocatableResourcesMethod(),
        GetTopologyAwareAllocatableResourcesRequest.getDefaultInstance(),
        timeout);
  }

  /** An aliased demand's error is no mark against the plugin: Katalyst's always give one. */
  CompletableFuture<List<TopologyHint>> hints(
      Demand demand, ResourceRequest request, Placement placement) {
    Function<Map<String, ListOfTopologyHints>, List<TopologyHint>> own =
        all ->
            Optional.ofNullable(all.get(resourceName()))
                .map(placement::check)
                .orElse(NO_PREFERENCE);
    if (demand.isWholePod()) {
      return admissionCall(
          QrmHints.OF_POD,
          ofPod(request),
          Kind.UNSUPPORTED,
          answer -> {
            checkSubject(request, answer.getPodUid(), "");
            return own.apply(answer.getResourceHintsMap());
          });
    }
    return admissionCall(
        QrmHints.OF_CONTAINER,
        request,
        demand.isAliased() ? Kind.ERROR : Kind.REFUSED,
        answer -> {
          checkSubject(request, answer.getPodUid(), answer.getContainerName());
          return own.apply(answer.getResourceHintsMap());
        });
  }

  CompletableFuture<ResourceAllocation> allocate(Demand demand, ResourceRequest request) {
    if (demand.isWholePod()) {
      return admissionCall(
          ResourcePluginGrpc.getAllocateForPodMethod(),
          ofPod(request),
          Kind.UNSUPPORTED,
          answer -> {
            checkSubject(request, answer.getPodUid(), "");
            check(answer.getAllocationResult());
            return answer.getAllocationResult();
          });
    }
    return admissionCall(
        ResourcePluginGrpc.getAllocateMethod(),
        request,
        Kind.REFUSED,
        answer -> {
          checkSubject(request, answer.getPodUid(), answer.getContainerName());
          check(answer.getAllocationResult());
          return answer.getAllocationResult();
        });
  }

  private static PodResourceRequest ofPod(ResourceRequest request) {
    PodResourceRequest.Builder pod =
        PodResourceRequest.newBuilder()
            .setPodUid(request.getPodUid())
            .setPodNamespace(request.getPodNamespace())
            .setPodName(request.getPodName())
            .setPodRole(request.getPodRole())
            .setPodType(request.getPodType())
            .setResourceName(request.getResourceName())
            .putAllResourceRequests(request.getResourceRequestsMap())
            .putAllLabels(request.getLabelsMap())
            .putAllAnnotations(request.getAnnotationsMap());
    return (request.hasHint() ? pod.setHint(request.getHint()) : pod).build();
  }

  CompletableFuture<RemovePodResponse> removePod(String uid) {
    return call(
        ResourcePluginGrpc.getRemovePodMethod(),
        RemovePodRequest.newBuilder().setPodUid(uid).build(),
        timeout);
  }

  /** A RemovePod that nothing waits for. A failure still shows in {@link #problems}. */
  void removePodOnce(String uid) {
    var _ = removePod(uid);
  }

  /** Whether a call for hints or for an allocation is under way. */
  boolean isAdmitting() {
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
      if (List.of(OciProperties.CPUS, OciProperties.MEMS).contains(info.getOciPropertyName())) {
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
      MethodDescriptor<Q, R> method, Q request, Kind expected, Function<R, T> reader) {
    admissionCalls.incrementAndGet();
    return call(method, request, timeout, Set.copyOf(List.of(Kind.REFUSED, expected)), reader)
        .whenComplete((value, error) -> admissionCalls.decrementAndGet());
  }

  /** It fails with a {@link StatusRuntimeException} that names the plugin. */
  public <Q, R> CompletableFuture<R> call(
      MethodDescriptor<Q, R> method, Q request, Duration deadline) {
    return call(method, request, deadline, Set.of(Kind.UNSUPPORTED), answer -> answer);
  }

  private <Q, R, T> CompletableFuture<T> call(
      MethodDescriptor<Q, R> method,
      Q request,
      Duration deadline,
      Set<Kind> ordinary,
      Function<R, T> reader) {
    String name = String.valueOf(method.getBareMethodName());
    CompletableFuture<T> result = new CompletableFuture<>();
    CompletableFuture<R> answer =
        connection.isClosed()
            ? CompletableFuture.failedFuture(
                Status.UNAVAILABLE
                    .withDescription("it is no longer connected")
                    .asRuntimeException())
            : Rpc.call(connection.channel(), method, request, deadline);
    Futures.whenDone(
        answer.whenCompleteAsync((value, error) -> {}, this::offTheIoThread).thenApply(reader),
        (value, error) -> {
          if (error == null) {
            problems.remove(name);
            result.complete(value);
          } else {
            result.completeExceptionally(failure(name, error, ordinary));
          }
        });
    return result;
  }

  /** For the checks and a caller's continuation. The workers may be gone with the connection. */
  private void offTheIoThread(Runnable task) {
    if (connection.isClosed()) {
      task.run();
    } else {
      loop.workers().execute(task);
    }
  }

  private CallFailure failure(String method, Throwable error, Set<Kind> ordinary) {
    Kind kind = CallFailure.classify(error);
    Status status = Rpc.status(error);
    String problem =
        kind == Kind.REFUSED && ordinary.contains(kind)
            ? "plugin %s refuses: %s"
                .formatted(resourceName(), Errors.oneLine(String.valueOf(status.getDescription())))
            : "%s of plugin %s failed: %s"
                .formatted(method, resourceName(), Errors.describe(error));
    if (ordinary.contains(kind)) {
      problems.remove(method);
    } else {
      problems.put(method, problem);
      metrics.count(
          "qrm_plugin_call_failed",
          "plugin",
          resourceName(),
          "method",
          method,
          "code",
          Rpc.goCode(error));
    }
    return new CallFailure(kind, status.withDescription(problem).withCause(null));
  }
}

package io.davit.eviction;

import com.google.protobuf.ByteString;
import com.google.protobuf.Message;
import io.davit.core.PodView;
import io.davit.core.internal.discovery.PluginType;
import io.davit.core.internal.grpc.Rpc;
import io.davit.proto.eviction.Condition;
import io.davit.proto.eviction.ConditionType;
import io.davit.proto.eviction.DeletionOptions;
import io.davit.proto.eviction.EvictPod;
import io.davit.proto.eviction.EvictionPluginGrpc;
import io.davit.proto.eviction.GetEvictPodsRequest;
import io.davit.proto.eviction.GetEvictPodsResponse;
import io.davit.proto.eviction.GetTokenResponse;
import io.davit.proto.eviction.GetTopEvictionPodsRequest;
import io.davit.proto.eviction.GetTopEvictionPodsResponse;
import io.davit.proto.eviction.ThresholdMetResponse;
import io.davit.proto.eviction.ThresholdMetType;
import io.davit.proto.registration.PluginInfo;
import io.davit.proto.registration.RegistrationGrpc;
import io.davit.proto.registration.RegistrationStatus;
import io.davit.proto.registration.RegistrationStatusResponse;
import io.davit.skeleton.internal.service.EvictionService;
import io.grpc.ForwardingServerCall.SimpleForwardingServerCall;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.ServerCall;
import io.grpc.ServerCallHandler;
import io.grpc.ServerInterceptor;
import io.grpc.ServerInterceptors;
import io.grpc.ServerServiceDefinition;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Function;

/** A plugin that answers with whatever messages a test sets, as one in another language could. */
final class WirePlugin {
  final String name;
  final List<Message> requests = new CopyOnWriteArrayList<>();

  /** By method name: what the answer waits for, or fails with. */
  final Map<String, CompletableFuture<?>> gates = new ConcurrentHashMap<>();

  volatile String token = "";
  volatile String unusedCall = "";
  volatile GetEvictPodsResponse evict = GetEvictPodsResponse.getDefaultInstance();
  volatile ThresholdMetResponse threshold = ThresholdMetResponse.getDefaultInstance();
  volatile GetTopEvictionPodsResponse top = GetTopEvictionPodsResponse.getDefaultInstance();
  volatile RegistrationStatus verdict;
  private volatile boolean picksFirst;

  WirePlugin(String name) {
    this.name = name;
  }

  static EvictPod.Builder soft(PodView pod) {
    return EvictPod.newBuilder().setPod(pod.bytes()).setReason("asked");
  }

  static EvictPod.Builder forced(PodView pod) {
    return soft(pod).setForceEvict(true);
  }

  static DeletionOptions grace(long seconds) {
    return DeletionOptions.newBuilder().setGracePeriodSeconds(seconds).build();
  }

  static Condition condition(ConditionType type, String name, String... effects) {
    return Condition.newBuilder()
        .setConditionType(type)
        .setConditionName(name)
        .addAllEffects(List.of(effects))
        .setMetCondition(true)
        .build();
  }

  WirePlugin names(EvictPod.Builder... entries) {
    GetEvictPodsResponse.Builder response = evict.toBuilder().clearEvictPods();
    List.of(entries).forEach(response::addEvictPods);
    evict = response.build();
    return this;
  }

  WirePlugin says(Condition condition) {
    evict = evict.toBuilder().setCondition(condition).build();
    return this;
  }

  WirePlugin meets(ThresholdMetType type, String scope, long graceSeconds, PodView... topPods) {
    threshold =
        ThresholdMetResponse.newBuilder()
            .setMetType(type)
            .setEvictionScope(scope)
            .setGracePeriodSeconds(graceSeconds)
            .build();
    GetTopEvictionPodsResponse.Builder response = GetTopEvictionPodsResponse.newBuilder();
    List.of(topPods).forEach(pod -> response.addTargetPods(pod.bytes()));
    top = response.build();
    return this;
  }

  /** Meets a hard threshold, and names the first of these pods that it is offered. */
  WirePlugin ranks(PodView... largestFirst) {
    picksFirst = true;
    return meets(ThresholdMetType.HARD_MET, "memory", 0, largestFirst);
  }

  private GetTopEvictionPodsResponse top(GetTopEvictionPodsRequest request) {
    if (!picksFirst) {
      return top;
    }
    List<ByteString> first =
        top.getTargetPodsList().stream()
            .filter(request.getActivePodsList()::contains)
            .limit(1)
            .toList();
    return GetTopEvictionPodsResponse.newBuilder().addAllTargetPods(first).build();
  }

  void fails(String method, RuntimeException failure) {
    gates.put(method, CompletableFuture.failedFuture(failure));
  }

  <T> List<T> requests(Class<T> type) {
    return requests.stream().filter(type::isInstance).map(type::cast).toList();
  }

  List<PodView> lastOffer() {
    List<GetEvictPodsRequest> all = requests(GetEvictPodsRequest.class);
    List<ByteString> pods = all.get(all.size() - 1).getActivePodsList();
    return pods.stream().map(PodView::of).toList();
  }

  List<GetTopEvictionPodsRequest> topRequests() {
    return requests(GetTopEvictionPodsRequest.class);
  }

  List<ServerServiceDefinition> services() {
    var eviction = ServerServiceDefinition.builder(EvictionPluginGrpc.SERVICE_NAME);
    serve(eviction, EvictionPluginGrpc.getGetEvictPodsMethod(), request -> evict);
    serve(eviction, EvictionPluginGrpc.getThresholdMetMethod(), request -> threshold);
    serve(eviction, EvictionPluginGrpc.getGetTopEvictionPodsMethod(), this::top);
    serve(
        eviction,
        EvictionPluginGrpc.getGetTokenMethod(),
        request -> GetTokenResponse.newBuilder().setToken(token).build());
    PluginInfo info =
        PluginInfo.newBuilder()
            .setType(PluginType.EVICTION)
            .setName(name)
            .addSupportedVersions(PluginType.VERSION)
            .build();
    return List.of(
        ServerInterceptors.intercept(eviction.build(), new UnusedCallHeader()),
        ServerServiceDefinition.builder(RegistrationGrpc.SERVICE_NAME)
            .addMethod(RegistrationGrpc.getGetInfoMethod(), Rpc.direct(request -> info))
            .addMethod(
                RegistrationGrpc.getNotifyRegistrationStatusMethod(),
                Rpc.direct(status -> {
                  verdict = status;
                  return RegistrationStatusResponse.getDefaultInstance();
                }))
            .build());
  }

  private final class UnusedCallHeader implements ServerInterceptor {
    @Override
    public <Q, R> ServerCall.Listener<Q> interceptCall(
        ServerCall<Q, R> call, Metadata requestHeaders, ServerCallHandler<Q, R> next) {
      return next.startCall(
          new SimpleForwardingServerCall<>(call) {
            @Override
            public void sendHeaders(Metadata headers) {
              if (!unusedCall.isEmpty()) {
                headers.put(EvictionService.UNUSED_CALL, unusedCall);
              }
              super.sendHeaders(headers);
            }
          },
          requestHeaders);
    }
  }

  private <Q extends Message, R> void serve(
      ServerServiceDefinition.Builder service,
      MethodDescriptor<Q, R> method,
      Function<Q, R> answer) {
    service.addMethod(
        method,
        Rpc.async(request -> {
          requests.add(request);
          return gates
              .getOrDefault(method.getBareMethodName(), CompletableFuture.completedFuture(true))
              .thenApply(open -> answer.apply(request));
        }));
  }
}

package io.davit.skeleton.internal.service;

import com.google.common.base.CaseFormat;
import com.google.common.primitives.Ints;
import io.davit.core.PodView;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.discovery.PluginType;
import io.davit.core.internal.grpc.Rpc;
import io.davit.proto.eviction.Condition;
import io.davit.proto.eviction.ConditionType;
import io.davit.proto.eviction.DeletionOptions;
import io.davit.proto.eviction.Empty;
import io.davit.proto.eviction.EvictPod;
import io.davit.proto.eviction.EvictionPluginGrpc;
import io.davit.proto.eviction.GetEvictPodsResponse;
import io.davit.proto.eviction.GetTokenResponse;
import io.davit.proto.eviction.GetTopEvictionPodsRequest;
import io.davit.proto.eviction.GetTopEvictionPodsResponse;
import io.davit.proto.eviction.ThresholdMetResponse;
import io.davit.proto.eviction.ThresholdMetType;
import io.davit.proto.eviction.ThresholdOperator;
import io.davit.skeleton.Eviction;
import io.davit.skeleton.EvictionCondition;
import io.davit.skeleton.EvictionPlugin;
import io.davit.skeleton.Evictions;
import io.davit.skeleton.Threshold;
import io.davit.skeleton.TopPods;
import io.davit.skeleton.TopPodsRequest;
import io.davit.skeleton.internal.PluginService;
import io.davit.skeleton.internal.PluginTimings;
import io.davit.skeleton.internal.service.PodRequests.Request;
import io.grpc.ForwardingServerCall.SimpleForwardingServerCall;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.ServerCallHandler;
import io.grpc.ServerMethodDefinition;
import io.grpc.ServerServiceDefinition;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** The eviction protocol around an {@link EvictionPlugin}. */
public final class EvictionService extends PluginService {
  /** What the effects of a CustomNodeResource condition begin with. */
  public static final String RECLAIMED_EFFECT_PREFIX = "reclaimed_cores/";

  /**
   * A header of the answer to GetToken, with a value for each call that the plugin does not
   * implement. Davit's host then leaves those calls out, and Katalyst ignores the header.
   */
  public static final Metadata.Key<String> UNUSED_CALL =
      Metadata.Key.of("davit-unused-call", Metadata.ASCII_STRING_MARSHALLER);

  private final List<String> unusedCalls = new ArrayList<>();
  private final RecentPods recent;
  private final ServerServiceDefinition definition;

  public EvictionService(ComponentRuntime runtime, EvictionPlugin plugin, PluginTimings timings) {
    super(runtime, PluginType.EVICTION, plugin, timings);
    recent = runtime.shared(RecentPods.class, RecentPods::new);
    definition =
        ServerServiceDefinition.builder(EvictionPluginGrpc.SERVICE_NAME)
            .addMethod(EvictionPluginGrpc.getGetTokenMethod(), token(plugin))
            .addMethod(
                withPods(
                    "evictPods",
                    EvictionPluginGrpc.getGetEvictPodsMethod(),
                    encode(Evictions.none()),
                    request -> {
                      List<PodView> pods = request.pods(request.rest().getActivePodsList());
                      return encode(present(plugin.evictPods(pods)));
                    }))
            .addMethod(
                withPods(
                    "thresholdMet",
                    EvictionPluginGrpc.getThresholdMetMethod(),
                    encode(Threshold.notMet()),
                    request -> {
                      List<PodView> pods = request.pods(request.rest().getActivePodsList());
                      return encode(present(plugin.thresholdMet(pods)));
                    }))
            .addMethod(
                withPods(
                    "topEvictionPods",
                    EvictionPluginGrpc.getGetTopEvictionPodsMethod(),
                    encode(TopPods.of(List.of())),
                    request -> encode(present(plugin.topEvictionPods(decode(request))))))
            .build();
  }

  private <Q, R> ServerMethodDefinition<Request<Q>, R> withPods(
      String hook, MethodDescriptor<Q, R> method, R byDefault, Rpc.Body<Request<Q>, R> body) {
    if (hasHook(hook)) {
      return ServerMethodDefinition.create(
          PodRequests.of(method, recent), Rpc.guarded(guard(hook), body));
    }
    unusedCalls.add(method.getFullMethodName());
    return ServerMethodDefinition.create(PodRequests.of(method, null), Rpc.direct(_ -> byDefault));
  }

  private ServerCallHandler<Empty, GetTokenResponse> token(EvictionPlugin plugin) {
    ServerCallHandler<Empty, GetTokenResponse> answer =
        Rpc.guarded(
            guard("token"),
            _ -> GetTokenResponse.newBuilder().setToken(present(plugin.token())).build());
    return (call, requestHeaders) ->
        answer.startCall(
            new SimpleForwardingServerCall<>(call) {
              @Override
              public void sendHeaders(Metadata headers) {
                unusedCalls.forEach(method -> headers.put(UNUSED_CALL, method));
                super.sendHeaders(headers);
              }
            },
            requestHeaders);
  }

  @Override
  public List<ServerServiceDefinition> services() {
    return List.of(definition);
  }

  private static <T> T present(T answer) {
    return Objects.requireNonNull(answer, "it returned null");
  }

  private static TopPodsRequest decode(Request<GetTopEvictionPodsRequest> request) {
    GetTopEvictionPodsRequest rest = request.rest();
    long unsigned = rest.getTopN();
    return new TopPodsRequest(
        request.pods(rest.getActivePodsList()),
        unsigned < 0 ? Integer.MAX_VALUE : Ints.saturatedCast(unsigned),
        rest.getEvictionScope(),
        rest.getCandidateEvictionRecordsList());
  }

  private GetEvictPodsResponse encode(Evictions answer) {
    GetEvictPodsResponse.Builder response = GetEvictPodsResponse.newBuilder();
    for (Eviction eviction : answer.evictions()) {
      EvictPod.Builder entry =
          EvictPod.newBuilder()
              .setPod(eviction.pod().bytes())
              .setReason(eviction.reason())
              .setForceEvict(eviction.force())
              .setEvictionPluginName(name());
      eviction.gracePeriod().ifPresent(period -> entry.setDeletionOptions(options(period)));
      response.addEvictPods(entry);
    }
    answer.condition().ifPresent(condition -> response.setCondition(encode(condition)));
    return response.build();
  }

  private static ThresholdMetResponse encode(Threshold answer) {
    ThresholdMetResponse.Builder response =
        ThresholdMetResponse.newBuilder()
            .setMetType(ThresholdMetType.valueOf(answer.level().name()))
            .setEvictionScope(answer.scope())
            .setObservedValue(answer.observed())
            .setThresholdValue(answer.limit())
            .setThresholdOperator(
                answer.observed() < answer.limit()
                    ? ThresholdOperator.LESS_THAN
                    : ThresholdOperator.GREATER_THAN)
            .setGracePeriodSeconds(seconds(answer.gracePeriod()));
    answer.condition().ifPresent(condition -> response.setCondition(encode(condition)));
    answer.candidates().forEach(pod -> response.addCandidatePods(pod.bytes()));
    return response.build();
  }

  private static GetTopEvictionPodsResponse encode(TopPods answer) {
    GetTopEvictionPodsResponse.Builder response = GetTopEvictionPodsResponse.newBuilder();
    answer.pods().forEach(pod -> response.addTargetPods(pod.bytes()));
    answer.gracePeriod().ifPresent(period -> response.setDeletionOptions(options(period)));
    return response.build();
  }

  private static Condition encode(EvictionCondition condition) {
    boolean reclaimed = condition.reclaimedOnly();
    Condition.Builder encoded =
        Condition.newBuilder()
            .setConditionName(condition.name())
            .setConditionType(
                reclaimed ? ConditionType.CNR_CONDITION : ConditionType.NODE_CONDITION)
            .setMetCondition(true);
    for (EvictionCondition.Effect effect : condition.effects()) {
      encoded.addEffects(
          (reclaimed ? RECLAIMED_EFFECT_PREFIX : "")
              + CaseFormat.UPPER_UNDERSCORE.to(CaseFormat.UPPER_CAMEL, effect.name()));
    }
    return encoded.build();
  }

  private static DeletionOptions options(Duration gracePeriod) {
    return DeletionOptions.newBuilder().setGracePeriodSeconds(seconds(gracePeriod)).build();
  }

  /** Rounds up, since zero means at once. */
  private static long seconds(Duration period) {
    return period.plusNanos(999_999_999).toSeconds();
  }
}

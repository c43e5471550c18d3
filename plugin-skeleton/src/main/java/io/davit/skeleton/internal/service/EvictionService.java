package io.davit.skeleton.internal.service;

import com.google.common.base.CaseFormat;
import com.google.common.primitives.Ints;
import com.google.protobuf.ByteString;
import io.davit.core.PodView;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.discovery.PluginType;
import io.davit.core.internal.grpc.Rpc;
import io.davit.proto.eviction.Condition;
import io.davit.proto.eviction.ConditionType;
import io.davit.proto.eviction.DeletionOptions;
import io.davit.proto.eviction.EvictPod;
import io.davit.proto.eviction.EvictionPluginGrpc;
import io.davit.proto.eviction.GetEvictPodsRequest;
import io.davit.proto.eviction.GetEvictPodsResponse;
import io.davit.proto.eviction.GetThresholdMetRequest;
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
import io.davit.skeleton.internal.warmup.WarmUp;
import io.davit.skeleton.internal.warmup.WarmUpEvictionPlugin;
import io.grpc.Channel;
import io.grpc.ServerServiceDefinition;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;

/** The eviction protocol around an {@link EvictionPlugin}. */
public final class EvictionService extends PluginService {
  /** What the effects of a CustomNodeResource condition begin with. */
  public static final String RECLAIMED_EFFECT_PREFIX = "reclaimed_cores/";

  private final ServerServiceDefinition definition;
  private final WarmUp rehearsal;

  public EvictionService(ComponentRuntime runtime, EvictionPlugin plugin, PluginTimings timings) {
    super(runtime, PluginType.EVICTION, plugin, timings);
    rehearsal = new WarmUp(runtime, periods -> WarmUpEvictionPlugin.script(runtime, periods));
    definition =
        ServerServiceDefinition.builder(EvictionPluginGrpc.SERVICE_NAME)
            .addMethod(
                EvictionPluginGrpc.getGetTokenMethod(),
                Rpc.guarded(
                    guard("token"),
                    request ->
                        GetTokenResponse.newBuilder().setToken(present(plugin.token())).build()))
            .addMethod(
                PodRequests.of(
                    EvictionPluginGrpc.getGetEvictPodsMethod(),
                    (pods, rest) ->
                        GetEvictPodsRequest.newBuilder()
                            .addAllActivePods(pods)
                            .mergeFrom(rest)
                            .build()),
                Rpc.guarded(
                    guard("evictPods"),
                    request ->
                        encode(present(plugin.evictPods(views(request.getActivePodsList()))))))
            .addMethod(
                PodRequests.of(
                    EvictionPluginGrpc.getThresholdMetMethod(),
                    (pods, rest) ->
                        GetThresholdMetRequest.newBuilder()
                            .addAllActivePods(pods)
                            .mergeFrom(rest)
                            .build()),
                Rpc.guarded(
                    guard("thresholdMet"),
                    request ->
                        encode(present(plugin.thresholdMet(views(request.getActivePodsList()))))))
            .addMethod(
                PodRequests.of(
                    EvictionPluginGrpc.getGetTopEvictionPodsMethod(),
                    (pods, rest) ->
                        GetTopEvictionPodsRequest.newBuilder()
                            .addAllActivePods(pods)
                            .mergeFrom(rest)
                            .build()),
                Rpc.guarded(
                    guard("topEvictionPods"),
                    request -> encode(present(plugin.topEvictionPods(decode(request))))))
            .build();
  }

  @Override
  public List<ServerServiceDefinition> services() {
    return List.of(definition);
  }

  @Override
  public CompletableFuture<?> warmUp(Channel channel) {
    return rehearsal.once();
  }

  private static <T> T present(T answer) {
    return Objects.requireNonNull(answer, "it returned null");
  }

  private static List<PodView> views(List<ByteString> pods) {
    return pods.stream().map(PodView::of).toList();
  }

  private static TopPodsRequest decode(GetTopEvictionPodsRequest request) {
    long unsigned = request.getTopN();
    return new TopPodsRequest(
        views(request.getActivePodsList()),
        unsigned < 0 ? Integer.MAX_VALUE : Ints.saturatedCast(unsigned),
        request.getEvictionScope(),
        request.getCandidateEvictionRecordsList());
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

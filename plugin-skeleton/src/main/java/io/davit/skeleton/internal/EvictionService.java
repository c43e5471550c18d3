package io.davit.skeleton.internal;

import com.google.protobuf.ByteString;
import io.davit.core.PodView;
import io.davit.core.internal.Env;
import io.davit.core.internal.PluginType;
import io.davit.core.internal.Rpc;
import io.davit.proto.eviction.EvictionPluginGrpc;
import io.davit.proto.eviction.GetTokenResponse;
import io.davit.skeleton.EvictionPlugin;
import io.grpc.ServerServiceDefinition;
import java.util.List;

/** The eviction protocol around an {@link EvictionPlugin}. */
public final class EvictionService extends PluginService {
  private final ServerServiceDefinition definition;

  public EvictionService(Env env, EvictionPlugin plugin, PluginTimings timings) {
    super(env, PluginType.EVICTION, plugin, timings);
    definition =
        ServerServiceDefinition.builder(EvictionPluginGrpc.SERVICE_NAME)
            .addMethod(
                EvictionPluginGrpc.getGetTokenMethod(),
                Rpc.guarded(
                    guard("token"),
                    request -> GetTokenResponse.newBuilder().setToken(plugin.token()).build()))
            .addMethod(
                EvictionPluginGrpc.getGetEvictPodsMethod(),
                Rpc.guarded(
                    guard("evictPods"),
                    request -> plugin.evictPods(views(request.getActivePodsList()))))
            .addMethod(
                EvictionPluginGrpc.getThresholdMetMethod(),
                Rpc.guarded(
                    guard("thresholdMet"),
                    request -> plugin.thresholdMet(views(request.getActivePodsList()))))
            .addMethod(
                EvictionPluginGrpc.getGetTopEvictionPodsMethod(),
                Rpc.guarded(guard("topEvictionPods"), plugin::topEvictionPods))
            .build();
  }

  private static List<PodView> views(List<ByteString> pods) {
    return pods.stream().map(PodView::of).toList();
  }

  @Override
  public List<ServerServiceDefinition> services() {
    return List.of(definition);
  }
}

package io.davit.testkit;

import com.google.protobuf.ByteString;
import io.davit.core.PodView;
import io.davit.proto.eviction.Empty;
import io.davit.proto.eviction.EvictionPluginGrpc;
import io.davit.proto.eviction.GetEvictPodsRequest;
import io.davit.proto.eviction.GetThresholdMetRequest;
import io.davit.proto.eviction.GetTopEvictionPodsRequest;
import io.davit.proto.eviction.ThresholdMetResponse;
import io.grpc.Channel;
import java.util.List;

/** An eviction plugin as {@link FakeKatalyst} sees it. {@link PodBuilder} makes the pods. */
public final class EvictionClient {
  private final EvictionPluginGrpc.EvictionPluginBlockingStub stub;

  EvictionClient(Channel channel) {
    stub = EvictionPluginGrpc.newBlockingStub(channel);
  }

  /** Calls GetEvictPods, and gives the pods that the plugin chose. */
  public List<PodView> evictPods(List<PodView> activePods) {
    var request = GetEvictPodsRequest.newBuilder().addAllActivePods(bytes(activePods)).build();
    return stub.getEvictPods(request).getEvictPodsList().stream()
        .map(chosen -> PodView.of(chosen.getPod()))
        .toList();
  }

  /** Calls ThresholdMet. */
  public ThresholdMetResponse thresholdMet(List<PodView> activePods) {
    return stub.thresholdMet(
        GetThresholdMetRequest.newBuilder().addAllActivePods(bytes(activePods)).build());
  }

  /** Calls GetTopEvictionPods, and gives the pods that the plugin chose. */
  public List<PodView> topEvictionPods(List<PodView> activePods, int topN, String scope) {
    var request =
        GetTopEvictionPodsRequest.newBuilder()
            .addAllActivePods(bytes(activePods))
            .setTopN(topN)
            .setEvictionScope(scope)
            .build();
    return stub.getTopEvictionPods(request).getTargetPodsList().stream().map(PodView::of).toList();
  }

  /** Calls GetToken. */
  public String token() {
    return stub.getToken(Empty.getDefaultInstance()).getToken();
  }

  /** The generated client, for reasons, conditions and the other details of the protocol. */
  public EvictionPluginGrpc.EvictionPluginBlockingStub stub() {
    return stub;
  }

  private static List<ByteString> bytes(List<PodView> pods) {
    return pods.stream().map(PodView::bytes).toList();
  }
}

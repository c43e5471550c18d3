package io.davit.skeleton.internal.warmup;

import com.google.protobuf.ByteString;
import io.davit.core.PodView;
import io.davit.core.internal.ComponentRuntime;
import io.davit.proto.eviction.EvictionPluginGrpc;
import io.davit.proto.eviction.GetEvictPodsRequest;
import io.davit.proto.eviction.GetTopEvictionPodsRequest;
import io.davit.skeleton.Eviction;
import io.davit.skeleton.EvictionCondition;
import io.davit.skeleton.EvictionPlugin;
import io.davit.skeleton.Evictions;
import io.davit.skeleton.Threshold;
import io.davit.skeleton.TopPods;
import io.davit.skeleton.TopPodsRequest;
import io.davit.skeleton.internal.PluginTimings;
import io.davit.skeleton.internal.service.EvictionService;
import java.time.Duration;
import java.util.Collections;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;

/** Does in a {@link WarmUp} what eviction plugins usually do. */
public final class WarmUpEvictionPlugin implements EvictionPlugin {
  /** {@code metadata: {name: a, annotations: {a: b}}, spec: {priority: 1}} */
  private static final String POD = "0a0b0a016162060a01611201621203c80101";

  /** Enough for the JVM to compile the code that runs once for each pod. */
  private static final int PODS = 300;

  public static WarmUp.Script script(ComponentRuntime runtime, PluginTimings timings) {
    List<ByteString> pods =
        Collections.nCopies(PODS, ByteString.copyFrom(HexFormat.of().parseHex(POD)));
    return new WarmUp.Script(
        new EvictionService(runtime, new WarmUpEvictionPlugin(), timings),
        Map.of(
            EvictionPluginGrpc.getGetEvictPodsMethod(),
            GetEvictPodsRequest.newBuilder().addAllActivePods(pods).build(),
            EvictionPluginGrpc.getGetTopEvictionPodsMethod(),
            GetTopEvictionPodsRequest.newBuilder().addActivePods(pods.get(0)).setTopN(1).build()));
  }

  @Override
  public String name() {
    return "warm-up";
  }

  @Override
  public Evictions evictPods(List<PodView> activePods) {
    List<PodView> marked =
        activePods.stream()
            .filter(pod -> pod.priority() > 0 && pod.annotation("a").isPresent())
            .toList();
    return Evictions.of(
        List.of(Eviction.forced(marked.get(0), name()).withGracePeriod(Duration.ofSeconds(1))));
  }

  @Override
  public Threshold thresholdMet(List<PodView> activePods) {
    return Threshold.hard("memory", 1, 0)
        .withCondition(EvictionCondition.node("WarmUp", EvictionCondition.Effect.NO_SCHEDULE));
  }

  @Override
  public TopPods topEvictionPods(TopPodsRequest request) {
    return TopPods.of(request.activePods());
  }
}

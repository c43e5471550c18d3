package io.davit.e2e.bench.subject;

import io.davit.core.PodView;
import io.davit.skeleton.Eviction;
import io.davit.skeleton.EvictionCondition;
import io.davit.skeleton.EvictionCondition.Effect;
import io.davit.skeleton.EvictionPlugin;
import io.davit.skeleton.Evictions;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.davit.skeleton.Threshold;
import io.davit.skeleton.TopPods;
import io.davit.skeleton.TopPodsRequest;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;

/** Chooses among pods of low priority by their annotation example.com/evict. Argument: DIR. */
public final class BenchEvictionPlugin implements EvictionPlugin {
  public static void main(String[] args) throws Exception {
    Lines.run(
        PluginRegistrationWrapper.builder(new BenchEvictionPlugin())
            .pluginDir(Path.of(args[0]))
            .build());
  }

  @Override
  public String name() {
    return "bench-eviction";
  }

  @Override
  public String token() {
    return "bench-token";
  }

  @Override
  public Evictions evictPods(List<PodView> activePods) {
    return Evictions.of(
        marked(activePods, "now")
            .map(pod -> Eviction.forced(pod, "marked").withGracePeriod(Duration.ofSeconds(1)))
            .toList());
  }

  @Override
  public Threshold thresholdMet(List<PodView> activePods) {
    return Threshold.hard("memory", 0.95, 0.9)
        .withCondition(EvictionCondition.node("BenchPressure", Effect.PREFER_NO_SCHEDULE));
  }

  @Override
  public TopPods topEvictionPods(TopPodsRequest request) {
    return TopPods.of(marked(request.activePods(), request.scope()).limit(request.topN()).toList());
  }

  private static Stream<PodView> marked(List<PodView> pods, String mark) {
    return pods.stream()
        .filter(pod -> pod.priority() < 1000)
        .filter(pod -> pod.annotation("example.com/evict").orElse("").equals(mark));
  }
}

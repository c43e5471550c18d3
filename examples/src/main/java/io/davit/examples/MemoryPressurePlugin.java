package io.davit.examples;

import static java.util.OptionalLong.empty;

import io.davit.core.PodView;
import io.davit.node.Machine;
import io.davit.node.Usage;
import io.davit.skeleton.EvictionPlugin;
import io.davit.skeleton.PluginContext;
import io.davit.skeleton.Threshold;
import io.davit.skeleton.TopPods;
import io.davit.skeleton.TopPodsRequest;
import io.davit.spd.PerformanceLevel;
import io.davit.spd.SpdFetcher;
import java.io.IOException;
import java.util.List;
import java.util.Optional;

/** Names the reclaimed pod that uses most memory, unless its service already performs poorly. */
final class MemoryPressurePlugin implements EvictionPlugin {
  private final Machine machine;
  private final double limit;
  private volatile Optional<SpdFetcher> profiles = Optional.empty();

  MemoryPressurePlugin(Machine machine, double limit) {
    this.machine = machine;
    this.limit = limit;
  }

  @Override
  public String name() {
    return "memory-pressure";
  }

  @Override
  public void start(PluginContext context) {
    profiles = context.find(SpdFetcher.class);
  }

  @Override
  public Threshold thresholdMet(List<PodView> activePods) throws IOException {
    return Threshold.hardIfAbove("memory", machine.usage().memoryShare().orElseThrow(), limit);
  }

  @Override
  public TopPods topEvictionPods(TopPodsRequest request) {
    return request.largest(
        pod -> machine.usage(pod).filter(_ -> mayGo(pod)).map(Usage::workingSet).orElse(empty()));
  }

  private boolean mayGo(PodView pod) {
    return pod.qosLevel().equals("reclaimed_cores")
        && profiles
            .flatMap(fetcher -> fetcher.lookup(pod).profile())
            .filter(profile -> profile.performanceLevel() == PerformanceLevel.POOR)
            .isEmpty();
  }
}

package io.davit.skeleton;

import io.davit.core.PodView;
import java.util.List;

/**
 * Chooses pods to evict from this node. The host does the evicting. Implement {@link #evictPods} to
 * name pods outright, or {@link #thresholdMet} and {@link #topEvictionPods} to relieve a pressure
 * one pod at a time, or all three.
 *
 * <p>The host calls them in that order, once each round (every 5 s by default). It forgets what it
 * did not act on, so name a pod in every round for as long as it should go. Name only pods that the
 * call was given. A throw or a missed deadline fails that call as a whole, and evicts nothing.
 *
 * <p>One host's calls overlap only after one has timed out; those of two hosts may overlap freely.
 */
public interface EvictionPlugin extends GenericPlugin {
  /**
   * Names the pods to evict now.
   *
   * @param activePods this node's unfinished pods, less critical ones and those the host skips
   */
  default Evictions evictPods(List<PodView> activePods) throws Exception {
    return Evictions.none();
  }

  /**
   * Says whether a threshold is crossed. Once it has been for its grace period, the host calls
   * {@link #topEvictionPods}. A throw restarts that period.
   *
   * @param activePods as for {@link #evictPods}, but empty from Katalyst before v0.5.33
   */
  default Threshold thresholdMet(List<PodView> activePods) throws Exception {
    return Threshold.notMet();
  }

  /**
   * Names the pods whose eviction would best relieve a crossed threshold. After a hard threshold
   * the host evicts <em>every</em> pod returned; after a soft one, the least important of them.
   */
  default TopPods topEvictionPods(TopPodsRequest request) throws Exception {
    return TopPods.of(List.of());
  }

  /** The credential that the host asks for at each registration. Most hosts accept any. */
  default String token() throws Exception {
    return "";
  }
}

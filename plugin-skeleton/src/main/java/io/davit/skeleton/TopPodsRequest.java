package io.davit.skeleton;

import io.davit.core.PodView;
import io.davit.proto.eviction.EvictionRecord;
import java.util.List;

/**
 * The question put to {@link EvictionPlugin#topEvictionPods}.
 *
 * @param activePods the pods to choose from
 * @param topN how many the host wants: 1 after a hard threshold, and 0 after a soft one, which
 *     leaves the number to the plugin
 * @param scope that of the plugin's {@link Threshold}
 * @param records recent evictions and disruption budgets, from a host that keeps them
 */
public record TopPodsRequest(
    List<PodView> activePods, int topN, String scope, List<EvictionRecord> records) {
  /** Copies the lists. */
  public TopPodsRequest {
    activePods = List.copyOf(activePods);
    records = List.copyOf(records);
  }
}

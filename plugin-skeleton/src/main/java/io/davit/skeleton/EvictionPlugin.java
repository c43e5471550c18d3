package io.davit.skeleton;

import io.davit.core.PodView;
import io.davit.proto.eviction.GetEvictPodsResponse;
import io.davit.proto.eviction.GetTopEvictionPodsRequest;
import io.davit.proto.eviction.GetTopEvictionPodsResponse;
import io.davit.proto.eviction.ThresholdMetResponse;
import java.util.List;

/** Chooses pods to evict from this node. */
public interface EvictionPlugin extends GenericPlugin {
  /** Answers GetEvictPods. */
  default GetEvictPodsResponse evictPods(List<PodView> activePods) throws Exception {
    return GetEvictPodsResponse.getDefaultInstance();
  }

  /** Answers ThresholdMet. */
  default ThresholdMetResponse thresholdMet(List<PodView> activePods) throws Exception {
    return ThresholdMetResponse.getDefaultInstance();
  }

  /** Answers GetTopEvictionPods. */
  default GetTopEvictionPodsResponse topEvictionPods(GetTopEvictionPodsRequest request)
      throws Exception {
    return GetTopEvictionPodsResponse.getDefaultInstance();
  }

  /** Answers GetToken. */
  default String token() throws Exception {
    return "";
  }
}

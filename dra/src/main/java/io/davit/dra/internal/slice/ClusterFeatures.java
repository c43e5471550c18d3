package io.davit.dra.internal.slice;

import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.http.ApiException;
import java.util.EnumSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/**
 * Learns which features the API server keeps, by dry runs. Learning it from a real write would
 * leave a device allocatable, for a moment, without its taint or counters. Safe for any thread.
 */
final class ClusterFeatures {
  private static final int INVALID = 422;

  private final KubeApi api;
  private final SliceJson json;
  private final Map<Feature, Boolean> kept = new ConcurrentHashMap<>();

  ClusterFeatures(KubeApi api, SliceJson json) {
    this.api = api.dryRun();
    this.json = json;
  }

  /** Blocks, the first time that it is asked about a feature. */
  Set<Feature> missingAmong(Set<Feature> needed) throws ExecutionException, InterruptedException {
    Set<Feature> missing = EnumSet.noneOf(Feature.class);
    for (Feature feature : needed) {
      Boolean known = kept.get(feature);
      if (known == null) {
        known = probe(feature);
        kept.put(feature, known);
      }
      if (!known) {
        missing.add(feature);
      }
    }
    return missing;
  }

  private boolean probe(Feature feature) throws ExecutionException, InterruptedException {
    ObjectNode slice = json.emptySlice(json.namePrefix("") + "probe", "", 1, 1);
    ObjectNode device = JsonMapper.shared().readValue(feature.sample(), ObjectNode.class);
    slice.withArray("/spec/devices").add(device.put("name", "probe"));
    try {
      return feature.isIn(api.create(SliceWriter.SLICES, slice).get());
    } catch (ExecutionException e) {
      // The alpha of 1.34 has other rules for counters.
      if (feature == Feature.COUNTERS && ApiException.of(e).code() == INVALID) {
        return false;
      }
      throw e;
    }
  }

  /** Notes what a real write lost after all, and says whether it lost any feature. */
  boolean noteDropped(ObjectNode sent, ObjectNode stored) {
    boolean any = false;
    for (Feature feature : Feature.values()) {
      if (feature.isIn(sent) && !feature.isIn(stored)) {
        kept.put(feature, false);
        any = true;
      }
    }
    return any;
  }

  /** Gates change when the API server restarts. */
  void forget() {
    kept.clear();
  }
}

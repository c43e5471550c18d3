package io.davit.resource.internal.report;

import com.google.common.collect.ImmutableMap;
import com.google.common.collect.Maps;
import com.google.protobuf.ByteString;
import io.davit.core.PodView;
import io.davit.core.Quantity;
import io.davit.kube.internal.http.JsonTrees;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;

/**
 * What the topology report needs of one version of a pod, which is decoded once for all reports.
 */
final class PodTraits {
  private static final String MEMORY_ENHANCEMENT = "katalyst.kubewharf.io/memory_enhancement";

  private final PodView view;
  private final String consumer;
  private final boolean numaBound;
  private final boolean sharesCores;
  private @Nullable Map<String, Quantity> pooledRequests;

  PodTraits(PodView view) {
    this.view = view;
    consumer = view.namespace() + "/" + view.name() + "/" + view.uid();
    numaBound = view.annotation(MEMORY_ENHANCEMENT).filter(PodTraits::bindsNuma).isPresent();
    sharesCores = view.qosLevel().equals("shared_cores");
  }

  boolean describes(PodView pod) {
    return view.equals(pod);
  }

  /** The pod's name in a zone's allocations. */
  String consumer() {
    return consumer;
  }

  /** As in Katalyst, CPUs and memory count only for a pod that is tied to its NUMA nodes. */
  boolean counts(String resource) {
    return numaBound || !isPooled(resource);
  }

  /** The CPU and memory that the pod requests, if its class of service shares a pool. */
  Optional<Map<String, Quantity>> pooledRequests() {
    if (sharesCores && pooledRequests == null) {
      pooledRequests =
          ImmutableMap.copyOf(Maps.filterKeys(view.effectiveRequests(), PodTraits::isPooled));
    }
    return Optional.ofNullable(pooledRequests);
  }

  private static boolean isPooled(String resource) {
    return resource.equals("cpu") || resource.equals("memory");
  }

  private static boolean bindsNuma(String enhancement) {
    try {
      return JsonTrees.read(ByteString.copyFromUtf8(enhancement))
          .path("numa_binding")
          .asString("")
          .equals("true");
    } catch (JacksonException _) {
      return false;
    }
  }
}

package io.davit.spd.internal;

import com.google.protobuf.ByteString;
import io.davit.core.PodView;
import io.davit.kube.internal.http.JsonTrees;
import io.davit.spd.SpdSpec;
import java.time.Instant;
import java.util.Map;
import java.util.OptionalInt;
import java.util.function.Supplier;
import tools.jackson.core.JacksonException;

/**
 * Which pods are baseline pods: the oldest share of a workload, up to a sentinel pod that
 * Katalyst's controller records in an annotation.
 */
public record Baselines(Map<String, String> annotations) {
  public static final String SENTINEL = "spd.katalyst.kubewharf.io/baselineSentinel";
  public static final String EXTENDED_SENTINEL =
      "spd.katalyst.kubewharf.io/extendedBaselineSentinel";

  public boolean includes(PodView pod, OptionalInt percent) {
    return includes(pod, percent, () -> annotation(SENTINEL));
  }

  public boolean includes(PodView pod, SpdSpec.ExtendedIndicator indicator) {
    return includes(
        pod,
        indicator.baselinePercent(),
        () -> annotation(EXTENDED_SENTINEL).get(indicator.name()));
  }

  private static boolean includes(PodView pod, OptionalInt percent, Supplier<Fields> lookup) {
    int share = percent.orElse(0);
    if (share <= 0 || share >= 100) {
      return share >= 100;
    }
    Fields sentinel = lookup.get();
    if (sentinel.isAbsent()) {
      throw new IllegalArgumentException(
          "baselinePercent is " + share + ", but there is no " + sentinel.path());
    }
    Instant last = sentinel.get("timeStamp").time().orElse(Instant.MIN);
    int age = pod.creationTime().orElse(Instant.MIN).compareTo(last);
    return age != 0 ? age < 0 : pod.name().compareTo(sentinel.text("podName")) <= 0;
  }

  private Fields annotation(String key) {
    try {
      return new Fields(
          JsonTrees.read(ByteString.copyFromUtf8(annotations.getOrDefault(key, ""))), key);
    } catch (JacksonException e) {
      throw new IllegalArgumentException(key + " is not JSON: " + e.getOriginalMessage(), e);
    }
  }
}

package io.davit.skeleton;

import com.google.protobuf.ByteString;
import io.davit.core.PodView;
import io.davit.core.internal.text.Errors;
import io.davit.proto.eviction.EvictionRecord;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.OptionalLong;
import java.util.Set;
import java.util.WeakHashMap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The question put to {@link EvictionPlugin#topEvictionPods}.
 *
 * @param activePods the pods to choose from
 * @param topN how many the host wants: 1 after a hard threshold, and 0 after a soft one, which
 *     leaves the number to the plugin
 * @param scope that of the plugin's {@link Threshold}
 * @param records the pods' disruption budgets, by UID, from a host that reads them
 */
public record TopPodsRequest(
    List<PodView> activePods, int topN, String scope, List<EvictionRecord> records) {
  private static final Logger log = LoggerFactory.getLogger(TopPodsRequest.class);

  /** Calls share the bytes of a pod until it changes, so each version is logged once. */
  private static final Set<ByteString> warned =
      Collections.synchronizedSet(Collections.newSetFromMap(new WeakHashMap<>()));

  /** Copies the lists. */
  public TopPodsRequest {
    activePods = List.copyOf(activePods);
    records = List.copyOf(records);
  }

  /** How much evicting a pod would relieve. */
  @FunctionalInterface
  public interface Measure {
    /** Returns nothing for a pod that is not to be named. */
    OptionalLong of(PodView pod) throws IOException;
  }

  /**
   * Names the {@link #topN} pods that measure most, largest first, or one if the number is left to
   * the plugin. A pod whose measure throws is logged and left out, so that it cannot stop the
   * eviction of the others.
   *
   * @throws IllegalStateException if a measure threw, and no pod is left to name
   */
  public TopPods largest(Measure measure) {
    record Measured(PodView pod, long size) {}
    List<Measured> measured = new ArrayList<>();
    String problem = null;
    for (PodView pod : activePods) {
      try {
        measure.of(pod).ifPresent(size -> measured.add(new Measured(pod, size)));
      } catch (IOException | RuntimeException e) {
        problem = "cannot measure pod " + pod + ": " + Errors.describe(e);
        if (warned.add(pod.bytes())) {
          log.warn("{}; it is not named for eviction", problem);
        }
      }
    }
    if (measured.isEmpty() && problem != null) {
      throw new IllegalStateException(problem);
    }
    return TopPods.of(
        measured.stream()
            .sorted(Comparator.comparingLong(Measured::size).reversed())
            .limit(Math.max(1, topN))
            .map(Measured::pod)
            .toList());
  }
}

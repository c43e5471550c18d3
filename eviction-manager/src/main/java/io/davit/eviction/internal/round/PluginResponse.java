package io.davit.eviction.internal.round;

import io.davit.core.internal.text.Errors;
import io.davit.eviction.internal.kill.Candidate;
import io.davit.eviction.internal.kill.Nomination;
import io.davit.eviction.internal.taint.MetCondition;
import io.davit.proto.eviction.Condition;
import io.davit.proto.eviction.DeletionOptions;
import io.davit.proto.eviction.EvictPod;
import io.davit.proto.eviction.GetEvictPodsResponse;
import io.davit.proto.eviction.GetTopEvictionPodsResponse;
import io.davit.proto.eviction.ThresholdMetResponse;
import io.davit.proto.eviction.ThresholdMetType;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * What one plugin said in one round, checked. A response is taken whole or, with an {@link
 * IllegalArgumentException}, not at all.
 */
public final class PluginResponse {
  public final String plugin;

  /** From GetEvictPods. This and the next two are keyed by UID. */
  final Map<String, Nomination> forced = new HashMap<>();

  /** From GetTopEvictionPods after a hard threshold. */
  final Map<String, Nomination> top = new HashMap<>();

  final Map<String, Nomination> soft = new HashMap<>();
  public final List<MetCondition> conditions = new ArrayList<>();
  final List<String> problems = new ArrayList<>();

  /** The UIDs of pods that could not go, and in whose place the plugin named another. */
  final List<String> passedOver = new ArrayList<>();

  /** Without its pods; null if the call failed. */
  @Nullable ThresholdMetResponse threshold;

  /** Whether the threshold has been met for its grace period. */
  boolean confirmed;

  PluginResponse(String plugin) {
    this.plugin = plugin;
  }

  void take(GetEvictPodsResponse response, OfferedPods offer) {
    Map<String, Nomination> forcing = new HashMap<>();
    Map<String, Nomination> offering = new HashMap<>();
    for (EvictPod entry : response.getEvictPodsList()) {
      Candidate pod = offer.resolve(entry.getPod());
      Nomination nomination =
          new Nomination(
              pod,
              plugin,
              Errors.oneLine(entry.getReason()),
              entry.getForceEvict() ? Nomination.FORCE : "",
              grace(entry.hasDeletionOptions(), entry.getDeletionOptions()),
              false);
      (entry.getForceEvict() ? forcing : offering).put(pod.uid(), nomination);
    }
    take(response.getCondition());
    forced.putAll(forcing);
    soft.putAll(offering);
  }

  /** Returns the pods to offer if the threshold is confirmed. */
  OfferedPods take(ThresholdMetResponse response, OfferedPods offer) {
    if (response.getMetType() == ThresholdMetType.NOT_MET) {
      threshold = essence(response);
      return offer;
    }
    if (response.getMetType() == ThresholdMetType.UNRECOGNIZED) {
      throw new IllegalArgumentException("met_type " + response.getMetTypeValue() + " is unknown");
    }
    // Katalyst's plugins say -1 for "at once".
    checkGrace(Math.max(0, response.getGracePeriodSeconds()));
    OfferedPods narrowed = offer.narrowedTo(response.getCandidatePodsList());
    take(response.getCondition());
    threshold = essence(response);
    return narrowed;
  }

  /** It is kept for some rounds, so nothing of it may be large. */
  private static ThresholdMetResponse essence(ThresholdMetResponse response) {
    return response.toBuilder().clearCandidatePods().clearCondition().build();
  }

  /** Returns the pods that it names. */
  List<Candidate> take(GetTopEvictionPodsResponse response, OfferedPods offer) {
    ThresholdMetResponse met = Objects.requireNonNull(threshold);
    OptionalLong grace = grace(response.hasDeletionOptions(), response.getDeletionOptions());
    String reason =
        "%s met: observed %s, limit %s"
            .formatted(thresholdName(), met.getObservedValue(), met.getThresholdValue());
    List<Candidate> named = response.getTargetPodsList().stream().map(offer::resolve).toList();
    for (Candidate pod : named) {
      OptionalLong asked = isHard() ? grace : OptionalLong.empty();
      (isHard() ? top : soft)
          .put(pod.uid(), new Nomination(pod, plugin, reason, met.getEvictionScope(), asked, true));
    }
    return named;
  }

  /** A plugin with no threshold, or with nothing to say of it, sends only defaults. */
  static boolean hasValues(ThresholdMetResponse threshold) {
    return threshold.getMetType() != ThresholdMetType.NOT_MET
        || threshold.getObservedValue() != 0
        || threshold.getThresholdValue() != 0;
  }

  boolean isHard() {
    return threshold != null && threshold.getMetType() == ThresholdMetType.HARD_MET;
  }

  String thresholdName() {
    String scope = Objects.requireNonNull(threshold).getEvictionScope();
    return (isHard() ? "hard" : "soft") + " threshold " + Errors.quote(scope);
  }

  /** One for each pod that it names; the strongest if there are several. */
  Collection<Nomination> nominations() {
    Map<String, Nomination> all = new TreeMap<>(soft);
    all.putAll(top);
    all.putAll(forced);
    return all.values();
  }

  private void take(Condition condition) {
    if (condition.getMetCondition()) {
      conditions.add(MetCondition.of(condition, problems::add));
    }
  }

  private static OptionalLong grace(boolean given, DeletionOptions options) {
    checkGrace(options.getGracePeriodSeconds());
    return given ? OptionalLong.of(options.getGracePeriodSeconds()) : OptionalLong.empty();
  }

  private static void checkGrace(long seconds) {
    if (seconds < 0 || seconds > Nomination.MAX_GRACE_SECONDS) {
      throw new IllegalArgumentException(
          "its grace period of " + seconds + " s must be from 0 to 365 days");
    }
  }
}

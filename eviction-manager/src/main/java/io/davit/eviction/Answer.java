package io.davit.eviction;

import io.davit.core.internal.text.Errors;
import io.davit.proto.eviction.Condition;
import io.davit.proto.eviction.DeletionOptions;
import io.davit.proto.eviction.EvictPod;
import io.davit.proto.eviction.GetEvictPodsResponse;
import io.davit.proto.eviction.GetTopEvictionPodsResponse;
import io.davit.proto.eviction.ThresholdMetResponse;
import io.davit.proto.eviction.ThresholdMetType;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;

/**
 * What one plugin said in one round, checked. A response is taken whole or, with an {@link
 * IllegalArgumentException}, not at all.
 */
final class Answer {
  static final long MAX_GRACE_SECONDS = Duration.ofDays(365).toSeconds();

  final String plugin;

  /** From GetEvictPods. This and the next two are keyed by UID. */
  final Map<String, Nomination> forced = new HashMap<>();

  /** From GetTopEvictionPods after a hard threshold. */
  final Map<String, Nomination> top = new HashMap<>();

  final Map<String, Nomination> soft = new HashMap<>();
  final List<MetCondition> conditions = new ArrayList<>();
  final List<String> problems = new ArrayList<>();

  Answer(String plugin) {
    this.plugin = plugin;
  }

  void take(GetEvictPodsResponse response, Offer offer) {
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
              grace(entry.hasDeletionOptions(), entry.getDeletionOptions()));
      (entry.getForceEvict() ? forcing : offering).put(pod.uid(), nomination);
    }
    take(response.getCondition());
    forced.putAll(forcing);
    soft.putAll(offering);
  }

  /** Returns the pods to offer if the threshold is confirmed; empty if it is not met. */
  Optional<Offer> take(ThresholdMetResponse response, Offer offer) {
    if (response.getMetType() == ThresholdMetType.NOT_MET) {
      return Optional.empty();
    }
    if (response.getMetType() == ThresholdMetType.UNRECOGNIZED) {
      throw new IllegalArgumentException("met_type " + response.getMetTypeValue() + " is unknown");
    }
    checkGrace(response.getGracePeriodSeconds());
    Offer narrowed = offer.narrowedTo(response.getCandidatePodsList());
    take(response.getCondition());
    return Optional.of(narrowed);
  }

  void take(GetTopEvictionPodsResponse response, Offer offer, ThresholdMetResponse threshold) {
    boolean hard = threshold.getMetType() == ThresholdMetType.HARD_MET;
    OptionalLong grace = grace(response.hasDeletionOptions(), response.getDeletionOptions());
    String scope = threshold.getEvictionScope();
    String reason =
        "%s threshold %s met: observed %s, limit %s"
            .formatted(
                hard ? "hard" : "soft",
                Errors.quote(scope),
                threshold.getObservedValue(),
                threshold.getThresholdValue());
    for (Candidate pod : response.getTargetPodsList().stream().map(offer::resolve).toList()) {
      if (hard) {
        top.put(pod.uid(), new Nomination(pod, plugin, reason, scope, grace));
      } else {
        soft.put(pod.uid(), new Nomination(pod, plugin, reason, scope, OptionalLong.empty()));
      }
    }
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
    if (seconds < 0 || seconds > MAX_GRACE_SECONDS) {
      throw new IllegalArgumentException(
          "its grace period of " + seconds + " s must be from 0 to 365 days");
    }
  }
}

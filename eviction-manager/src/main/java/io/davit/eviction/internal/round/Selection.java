package io.davit.eviction.internal.round;

import io.davit.eviction.internal.kill.Candidate;
import io.davit.eviction.internal.kill.Candidates;
import io.davit.eviction.internal.kill.EvictionRecorder;
import io.davit.eviction.internal.kill.Kills;
import io.davit.eviction.internal.kill.Nomination;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;

/** Turns the responses of one round into kills, within its burst and its one soft pod. */
public final class Selection {
  private final Candidates candidates;
  private final Kills kills;
  private final EvictionRecorder recorder;
  private final Predicate<String> isDryRun;
  private final Comparator<Nomination> order;
  private final int burst;
  private final List<Nomination> victims = new ArrayList<>();
  private final List<Nomination> dryRunVictims = new ArrayList<>();
  private boolean promoted;

  public Selection(
      Candidates candidates,
      Kills kills,
      EvictionRecorder recorder,
      Predicate<String> isDryRun,
      int burst) {
    this.candidates = candidates;
    this.kills = kills;
    this.recorder = recorder;
    this.isDryRun = isDryRun;
    this.burst = burst < 0 ? Integer.MAX_VALUE : burst;
    // Pods that could not be evicted go last, or those under a budget would shield all others.
    this.order =
        Comparator.comparingLong((Nomination one) -> kills.failureRank(one.uid()))
            .thenComparing(Nomination.LEAST_IMPORTANT_FIRST);
  }

  /**
   * Begins the kills, and returns the pods to tell instead. A later call, for an answer that came
   * late, has what the earlier ones left of the limits.
   */
  public List<Nomination> act(List<PluginResponse> responses) {
    Map<String, Nomination> forced = new HashMap<>();
    Map<String, Nomination> soft = new HashMap<>();
    List<Nomination> top = new ArrayList<>();
    for (PluginResponse response : responses) {
      if (isDryRun.test(response.plugin)) {
        recordDryRun(response);
      } else {
        forced.putAll(response.forced);
        soft.putAll(response.soft);
        top.addAll(response.top.values());
        response.passedOver.forEach(kills::passOver);
        response.passedOver.forEach(recorder::passedOver);
      }
    }
    top.forEach(one -> forced.merge(one.uid(), one, Nomination::joinedWith));
    soft.keySet().removeAll(forced.keySet());

    ranked(forced).forEach(this::kill);
    List<Nomination> notices = new ArrayList<>();
    for (Nomination nomination : ranked(soft)) {
      if (nomination.candidate().wantsNotice()) {
        notices.add(nomination);
        recorder.told(nomination);
      } else if (!promoted) {
        // Even if it is already terminating: its end may be all the relief that is needed.
        promoted = true;
        kill(nomination);
      } else if (!kills.isUnderWay(nomination)) {
        leave(nomination, "another pod was the round's one soft pod");
      }
    }
    recorder.victims("victims_cnt", victims);
    recorder.victims("dryrun_victims_cnt", dryRunVictims);
    return notices;
  }

  private void kill(Nomination nomination) {
    if (kills.isUnderWay(nomination)) {
      return;
    }
    if (victims.size() < burst) {
      victims.add(nomination);
      kills.start(nomination);
    } else {
      leave(nomination, "the round's burst of " + burst + " was used up");
    }
  }

  /** A pod that has failed goes last for that reason, so its failure is what explains it. */
  private void leave(Nomination nomination, String why) {
    if (kills.failureRank(nomination.uid()) == 0) {
      recorder.leftAlone(nomination, why);
    }
  }

  private List<Nomination> ranked(Map<String, Nomination> nominations) {
    List<Nomination> ranked = new ArrayList<>();
    for (Nomination one : nominations.values()) {
      Optional<Candidate> now = candidates.evictable(one.candidate().pod());
      if (now.isPresent()) {
        ranked.add(one.about(now.get()));
      } else if (one.candidate().isSystem()) {
        recorder.leftAlone(one, "it is system_cores");
      } else {
        recorder.spared(one);
      }
    }
    ranked.sort(order);
    return ranked;
  }

  private void recordDryRun(PluginResponse response) {
    for (Nomination one : response.nominations()) {
      if (!one.candidate().isSystem()) {
        dryRunVictims.add(one);
        recorder.wouldEvict(
            one, response.forced.containsKey(one.uid()) || response.top.containsKey(one.uid()));
      }
    }
  }
}

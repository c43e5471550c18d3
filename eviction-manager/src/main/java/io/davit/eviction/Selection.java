package io.davit.eviction;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Turns the answers of one round into victims, within its burst and its one soft pod. */
final class Selection {
  private final Candidates candidates;
  private final Kills kills;
  private final Comparator<Nomination> order;
  private int burstLeft;
  private boolean promoted;

  /** The pods to kill, in order, and those to tell instead. */
  record Choice(List<Nomination> victims, List<Nomination> notices) {}

  Selection(Candidates candidates, Kills kills, int burst) {
    this.candidates = candidates;
    this.kills = kills;
    this.burstLeft = burst < 0 ? Integer.MAX_VALUE : burst;
    // Pods that could not be evicted go last, or those under a budget would shield all others.
    this.order =
        Comparator.comparingLong((Nomination one) -> kills.failureRank(one.uid()))
            .thenComparing(Nomination.LEAST_IMPORTANT_FIRST);
  }

  /** A later call, for an answer that came late, has what the earlier ones left of the limits. */
  Choice choose(List<Answer> answers) {
    Map<String, Nomination> forced = new HashMap<>();
    Map<String, Nomination> soft = new HashMap<>();
    for (Answer answer : answers) {
      forced.putAll(answer.forced);
      soft.putAll(answer.soft);
    }
    for (Answer answer : answers) {
      answer.top.forEach((uid, top) -> forced.merge(uid, top, Nomination::joinedWith));
    }
    soft.keySet().removeAll(forced.keySet());

    List<Nomination> wanted = ranked(forced);
    List<Nomination> notices = new ArrayList<>();
    for (Nomination nomination : ranked(soft)) {
      if (nomination.candidate().wantsNotice()) {
        notices.add(nomination);
      } else if (!promoted) {
        // Even if it is already terminating: its end may be all the relief that is needed.
        promoted = true;
        wanted.add(nomination);
      }
    }
    List<Nomination> victims =
        wanted.stream().filter(one -> !kills.isUnderWay(one)).limit(burstLeft).toList();
    burstLeft -= victims.size();
    return new Choice(victims, notices);
  }

  private List<Nomination> ranked(Map<String, Nomination> nominations) {
    List<Nomination> ranked = new ArrayList<>();
    for (Nomination one : nominations.values()) {
      candidates.evictable(one.candidate().pod()).map(one::about).ifPresent(ranked::add);
    }
    ranked.sort(order);
    return ranked;
  }
}

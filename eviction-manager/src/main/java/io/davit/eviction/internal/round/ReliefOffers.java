package io.davit.eviction.internal.round;

import io.davit.eviction.internal.kill.Candidate;
import io.davit.eviction.internal.kill.Kills;
import io.davit.proto.eviction.Buckets;
import io.davit.proto.eviction.EvictionRecord;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/**
 * Sorts out the pods from which a plugin chooses under a threshold, so that one which cannot go
 * does not shield the rest. Only a failed attempt counts against a pod: a budget does not bind
 * every killer, nor protect every pod that it selects. Loop only.
 */
public final class ReliefOffers {
  private final Kills kills;
  private final DisruptionBudgets budgets;

  /** Pods of {@code system_cores} are neither open nor blocked. */
  record Offer(List<Candidate> open, List<Candidate> blocked, List<EvictionRecord> records) {}

  public ReliefOffers(Kills kills, DisruptionBudgets budgets) {
    this.kills = kills;
    this.budgets = budgets;
  }

  void prepare(Collection<Candidate> pods, Consumer<Offer> next) {
    budgets.refresh(
        pods.stream().map(one -> one.pod().namespace()).collect(Collectors.toSet()),
        () -> next.accept(sort(pods)));
  }

  private Offer sort(Collection<Candidate> pods) {
    Offer offer = new Offer(new ArrayList<>(), new ArrayList<>(), new ArrayList<>());
    for (Candidate one : pods) {
      Optional<DisruptionBudgets.Reading> read = budgets.of(one.pod());
      Optional<Kills.Obstacle> obstacle =
          kills.obstacle(one.uid()).filter(found -> !isLifted(found, read));
      if (!one.isSystem()) {
        (obstacle.isPresent() ? offer.blocked() : offer.open()).add(one);
      }
      boolean refused = obstacle.filter(Kills.Obstacle::budget).isPresent();
      if (read.isPresent() || refused) {
        EvictionRecord.Builder record =
            read.map(found -> found.record().toBuilder()).orElseGet(EvictionRecord::newBuilder);
        if (refused) {
          record.setHasPdb(true).setDisruptionsAllowed(0);
        }
        // No history of evictions is kept, but a Go plugin should not meet a nil.
        offer
            .records()
            .add(record.setUid(one.uid()).setBuckets(Buckets.getDefaultInstance()).build());
      }
    }
    return offer;
  }

  private static boolean isLifted(
      Kills.Obstacle obstacle, Optional<DisruptionBudgets.Reading> read) {
    return obstacle.budget()
        && read.filter(found -> found.nanos() - obstacle.nanos() > 0)
            .filter(found -> found.record().getDisruptionsAllowed() > 0)
            .isPresent();
  }
}

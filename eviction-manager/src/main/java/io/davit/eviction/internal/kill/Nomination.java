package io.davit.eviction.internal.kill;

import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.OptionalLong;
import java.util.stream.LongStream;

/**
 * One plugin's wish to evict one pod.
 *
 * @param forRelief whether it only relieves a threshold, so that another pod may serve instead
 */
public record Nomination(
    Candidate candidate,
    String plugin,
    String reason,
    String scope,
    OptionalLong askedGrace,
    boolean forRelief) {
  public static final long MAX_GRACE_SECONDS = Duration.ofDays(365).toSeconds();

  /** The scope of a pod that GetEvictPods forces. */
  public static final String FORCE = "force";

  /** Any other scope comes before these. */
  private static final List<String> SCOPES = List.of("cpu", "memory", FORCE);

  public static final Comparator<Nomination> LEAST_IMPORTANT_FIRST =
      Comparator.comparing((Nomination one) -> !one.candidate.isReclaimed())
          .thenComparingLong(one -> one.candidate.priority())
          .thenComparingInt(one -> SCOPES.indexOf(one.scope))
          .thenComparing(one -> one.candidate.pod().name())
          .thenComparing(Nomination::uid);

  public String uid() {
    return candidate.uid();
  }

  long graceSeconds() {
    return askedGrace.orElse(candidate.graceSeconds());
  }

  public Nomination about(Candidate newer) {
    return new Nomination(newer, plugin, reason, scope, askedGrace, forRelief);
  }

  /** Both reasons, and the longer of the grace periods that were given. */
  public Nomination joinedWith(Nomination later) {
    return new Nomination(
        candidate,
        later.plugin,
        reason + "; " + later.reason,
        later.scope,
        LongStream.concat(askedGrace.stream(), later.askedGrace.stream()).max(),
        forRelief && later.forRelief);
  }
}

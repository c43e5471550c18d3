package io.davit.spd.internal;

import io.davit.core.internal.concurrent.Cancellable;
import io.davit.spd.ServiceProfileDescriptor;
import io.davit.spd.SpdLookup;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;

/** All that is known about one name. */
public final class Entry {
  final ProfileKey key;

  /** What a lookup gets; null while it has to wait for a request. */
  volatile @Nullable SpdLookup answer;

  /** Looked up since the last sweep. */
  volatile boolean used;

  /** Looked up since the last request. Kept only while there is no confirmed profile. */
  volatile boolean askedAgain;

  /** Answers other than a confirmed profile. The loop turns them into metrics. */
  final LongAdder poorAnswers = new LongAdder();

  // Guarded by the table.
  @Nullable CompletableFuture<SpdLookup> waiting;
  boolean countedAsProfile;

  // The rest belongs to the loop.
  @Nullable ServiceProfileDescriptor profile;
  boolean knownAbsent;
  @Nullable String cncHash;
  @Nullable String problem;

  boolean serverAway;
  boolean requested;
  long earliestRequest;
  long idleNanos;
  long poorAnswersCounted;
  Cancellable timer = Cancellable.NONE;

  Entry(ProfileKey key, long now) {
    this.key = key;
    this.earliestRequest = now;
  }

  /**
   * The cached answer, if any. Flags are written only when they change, so readers never contend.
   */
  public @Nullable SpdLookup serve() {
    if (!used) {
      used = true;
    }
    SpdLookup now = answer;
    if (now != null && !isConfirmedProfile(now)) {
      poorAnswers.increment();
      if (!askedAgain) {
        askedAgain = true;
      }
    }
    return now;
  }

  /** Whether there is reason to believe that the profile exists. */
  boolean isKnown() {
    return profile != null || cncHash != null;
  }

  /** Whether the CNC says that the cached profile is the current one. */
  boolean isVouchedFor() {
    return profile != null && profile.hash().equals(cncHash);
  }

  /** Whether there is nothing to count about this answer. */
  static boolean isConfirmedProfile(SpdLookup answer) {
    return answer.status() == SpdLookup.Status.FOUND && !answer.isStale();
  }

  SpdLookup describe(Lookups lookups) {
    SpdLookup.Status status =
        profile != null
            ? SpdLookup.Status.FOUND
            : knownAbsent ? SpdLookup.Status.NOT_FOUND : SpdLookup.Status.UNAVAILABLE;
    return lookups.of(status, profile, problem);
  }
}

package io.davit.spd;

import io.davit.core.internal.concurrent.Cancellable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;

/** All that is known about one name. */
final class Entry {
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

  /** Why the latest answer would not decode. Unlike the problem, it outlasts a rest. */
  @Nullable String undecodable;

  boolean requestFailed;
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
  @Nullable SpdLookup serve() {
    if (!used) {
      used = true;
    }
    SpdLookup now = answer;
    if (now != null && !now.isConfirmedProfile()) {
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

  SpdLookup describe() {
    SpdLookup.Status status =
        profile != null
            ? SpdLookup.Status.FOUND
            : knownAbsent ? SpdLookup.Status.NOT_FOUND : SpdLookup.Status.UNAVAILABLE;
    return new SpdLookup(status, profile, problem);
  }
}

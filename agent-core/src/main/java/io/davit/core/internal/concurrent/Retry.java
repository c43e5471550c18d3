package io.davit.core.internal.concurrent;

import com.google.common.collect.Comparators;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.text.Errors;
import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;

/**
 * The tries of one thing: its back-off, its timer, and its failure, which is logged once and kept
 * for health. At most one try is pending; a new one replaces it. Confined to the loop, except for
 * {@link #problem}.
 */
public final class Retry {
  private final EventLoop loop;
  private final Backoff backoff;
  private final FailureState failure;
  private @Nullable Cancellable pending;
  private @Nullable Long workingSince;

  /** The subject completes "... works again". Delays double from {@code first} to {@code max}. */
  public Retry(EventLoop loop, Logger log, String subject, Duration first, Duration max) {
    this.loop = loop;
    this.backoff = new Backoff(first, max);
    this.failure = new FailureState(log, subject);
  }

  /** Records "action: cause; next try in 4s", and returns the delay before {@code again} runs. */
  @CanIgnoreReturnValue
  public Duration failed(String action, Throwable cause, Runnable again) {
    return failed(action + ": " + Errors.describe(cause), again);
  }

  /** Records "problem; next try in 4s". */
  @CanIgnoreReturnValue
  public Duration failed(String problem, Runnable again) {
    return failed(problem, Duration.ZERO, again);
  }

  /** Waits at least as long as a server has asked for. */
  @CanIgnoreReturnValue
  public Duration failed(String problem, Duration atLeast, Runnable again) {
    Duration delay = later(atLeast, again);
    failure.fail(problem + "; next try in " + Errors.describe(delay));
    return delay;
  }

  /** Backs off in silence, for a failure that is ordinary or is reported elsewhere. */
  @CanIgnoreReturnValue
  public Duration later(Runnable again) {
    return later(Duration.ZERO, again);
  }

  @CanIgnoreReturnValue
  public Duration later(Duration atLeast, Runnable again) {
    cancel();
    long worked = workingSince == null ? 0 : loop.nanoTime() - workingSince;
    workingSince = null;
    Duration delay = Comparators.max(backoff.nextAfter(worked), atLeast);
    pending =
        loop.schedule(
            delay,
            () -> {
              pending = null;
              again.run();
            });
    return delay;
  }

  /** Ends the failure, drops the pending try, and starts the delays afresh. */
  public void succeeded() {
    established();
    reset();
  }

  /**
   * As {@link #succeeded}, for what can be lost again, such as a registration. The delays start
   * afresh only if it lasts for {@link Backoff#STABLE}, so that flapping slows down.
   */
  public void established() {
    cancel();
    workingSince = loop.nanoTime();
    failure.end();
  }

  /** Starts the delays afresh, as when the peer has been replaced. The failure stays. */
  public void reset() {
    loop.check();
    backoff.reset();
  }

  /** Drops the pending try. The failure stays. */
  public void cancel() {
    loop.check();
    if (pending != null) {
      pending.cancel();
      pending = null;
    }
  }

  /** Drops the pending try and the failure, without saying that the subject works again. */
  public void forget() {
    cancel();
    failure.forget();
  }

  public boolean isWaiting() {
    return pending != null;
  }

  public Optional<String> problem() {
    return failure.problem();
  }
}

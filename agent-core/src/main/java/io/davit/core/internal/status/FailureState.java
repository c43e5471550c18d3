package io.davit.core.internal.status;

import io.davit.core.internal.text.Errors;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;

/** A background failure: logged when it begins and ends, not at each retry, and kept for health. */
public final class FailureState {
  private final Logger log;
  private final String subject;
  private volatile @Nullable String problem;

  /** The subject completes "... works again". */
  public FailureState(Logger log, String subject) {
    this.log = log;
    this.subject = subject;
  }

  public void fail(String message) {
    fail(message, null);
  }

  /** The cause is for failures whose stack trace helps the reader, as those of users' code do. */
  public synchronized void fail(String message, @Nullable Throwable cause) {
    if (problem == null) {
      log.warn(message, cause == null ? null : Errors.printable(cause));
    } else {
      log.debug(message);
    }
    problem = message;
  }

  public void end() {
    if (problem != null) {
      problem = null;
      log.info("{} works again", subject);
    }
  }

  /** Ends it without saying that the subject works again, as when the subject has gone. */
  public void forget() {
    problem = null;
  }

  public Optional<String> problem() {
    return Optional.ofNullable(problem);
  }
}

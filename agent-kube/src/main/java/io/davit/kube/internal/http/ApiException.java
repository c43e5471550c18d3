package io.davit.kube.internal.http;

import io.davit.core.internal.text.Errors;
import java.time.Duration;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.MissingNode;

/** A failed request. Its message is one line that gives the action, the object and the cause. */
public final class ApiException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final int code;
  private final @Nullable Duration retryAfter;
  private final transient JsonNode status;

  public ApiException(String message, int code, @Nullable Duration retryAfter, JsonNode status) {
    super(message);
    this.code = code;
    this.retryAfter = retryAfter;
    this.status = status;
  }

  public ApiException(String message, int code, Throwable cause) {
    this(message, code, null, MissingNode.getInstance());
    initCause(cause);
  }

  /** Takes the failure out of whatever a future wrapped it in. Other failures get code 0. */
  public static ApiException of(Throwable failure) {
    Throwable cause = Errors.unwrap(failure);
    return cause instanceof ApiException api
        ? api
        : new ApiException(Errors.describe(cause), 0, cause);
  }

  /**
   * The HTTP status. It is 400 for a name that we refused to send, and 0 when no usable answer
   * came, in which case a write may or may not have happened.
   */
  public int code() {
    return code;
  }

  /** Whether the object, or its whole resource type, is absent. */
  public boolean isNotFound() {
    return code == 404;
  }

  /** Whether a precondition failed or the object already exists. */
  public boolean isConflict() {
    return code == 409;
  }

  /** Whether no answer came, or the server was busy or failing, so that a repeat may succeed. */
  public boolean isTransient() {
    return code == 0 || code == 429 || code >= 500;
  }

  /** How long the server asked us to wait, at most five minutes. */
  public Optional<Duration> retryAfter() {
    return Optional.ofNullable(retryAfter);
  }

  /** The longer of {@code delay} and {@link #retryAfter}. */
  public Duration atLeastRetryAfter(Duration delay) {
    return retryAfter != null && retryAfter.compareTo(delay) > 0 ? retryAfter : delay;
  }

  /** The server's Status object, with {@code reason} and {@code details}; missing if none came. */
  public JsonNode status() {
    return status;
  }
}

package io.davit.testkit;

/** Thrown by a hook to make a {@link FakeApiServer} answer with an error Status. */
public final class ApiRefusal extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final int code;
  private final int retryAfterSeconds;

  /** A refusal with this HTTP status. */
  public ApiRefusal(int code, String message) {
    this(code, message, 0);
  }

  /** A refusal that also carries a Retry-After header. */
  public ApiRefusal(int code, String message, int retryAfterSeconds) {
    super(message);
    this.code = code;
    this.retryAfterSeconds = retryAfterSeconds;
  }

  int code() {
    return code;
  }

  int retryAfterSeconds() {
    return retryAfterSeconds;
  }
}

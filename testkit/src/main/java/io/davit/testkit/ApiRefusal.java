package io.davit.testkit;

/** Thrown by a hook to make a {@link FakeApiServer} answer with an error Status. */
public final class ApiRefusal extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final int code;
  private final int retryAfterSeconds;
  private final boolean plainText;

  /** A refusal with this HTTP status. */
  public ApiRefusal(int code, String message) {
    this(code, message, 0);
  }

  /** A refusal that also carries a Retry-After header. */
  public ApiRefusal(int code, String message, int retryAfterSeconds) {
    this(code, message, retryAfterSeconds, false);
  }

  private ApiRefusal(int code, String message, int retryAfterSeconds, boolean plainText) {
    super(message);
    this.plainText = plainText;
    this.code = code;
    this.retryAfterSeconds = retryAfterSeconds;
  }

  /** A refusal without a Status, as from a proxy or for a resource that is not installed. */
  public static ApiRefusal plainText(int code, String text) {
    return new ApiRefusal(code, text, 0, true);
  }

  boolean isPlainText() {
    return plainText;
  }

  int code() {
    return code;
  }

  int retryAfterSeconds() {
    return retryAfterSeconds;
  }
}

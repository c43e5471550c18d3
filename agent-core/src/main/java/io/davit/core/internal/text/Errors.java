package io.davit.core.internal.text;

import io.grpc.StatusRuntimeException;
import java.nio.file.FileSystemException;
import java.time.Duration;
import java.util.HexFormat;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;

/** Turns failures and untrusted values into one line of text. */
public final class Errors {
  private static final int MAX_MESSAGE = 1000;
  private static final int MAX_VALUE = 260;

  private Errors() {}

  /** The failure behind the wrappers that futures add. */
  public static Throwable unwrap(Throwable error) {
    Throwable cause = error;
    while ((cause instanceof CompletionException || cause instanceof ExecutionException)
        && cause.getCause() != null) {
      cause = cause.getCause();
    }
    return cause;
  }

  public static String describe(Throwable error) {
    Throwable cause = unwrap(error);
    String message = cause.getMessage();
    if (cause instanceof StatusRuntimeException && cause.getCause() != null) {
      message += ": " + cause.getCause().getMessage();
    } else if (message == null || message.isBlank()) {
      message = cause.getClass().getSimpleName();
    } else if (cause instanceof Error
        || (cause instanceof FileSystemException file && file.getReason() == null)) {
      // The message of these is a bare path or class name.
      message = cause.getClass().getSimpleName() + ": " + message;
    }
    return oneLine(message, MAX_MESSAGE);
  }

  /** A period as people write it: 250ms, 4s, 5m. */
  public static String describe(Duration period) {
    long millis = period.toMillis();
    if (millis >= 120_000) {
      return period.toMinutes() + "m";
    }
    return millis >= 1000 ? period.toSeconds() + "s" : millis + "ms";
  }

  /** A value from outside in double quotes, shortened, with its control characters escaped. */
  public static String quote(String value) {
    return '"' + oneLine(value, MAX_VALUE) + '"';
  }

  /** A message from outside, shortened, with its control characters escaped. */
  public static String oneLine(String message) {
    return oneLine(message, MAX_MESSAGE);
  }

  private static String oneLine(String text, int limit) {
    StringBuilder line = new StringBuilder();
    text.codePoints()
        .limit(limit)
        .forEach(
            c -> {
              if (Character.isISOControl(c)) {
                line.append("\\x").append(HexFormat.of().toHexDigits((byte) c));
              } else {
                line.appendCodePoint(c);
              }
            });
    return text.codePointCount(0, text.length()) > limit ? line + "..." : line.toString();
  }
}

package io.davit.core.internal.text;

import io.grpc.StatusRuntimeException;
import java.nio.file.FileSystemException;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collections;
import java.util.HexFormat;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import org.jspecify.annotations.Nullable;

/** Turns failures and untrusted values into one line of text. */
public final class Errors {
  private static final int MAX_MESSAGE = 1000;
  private static final int MAX_VALUE = 260;
  private static final int MAX_CAUSES = 100;

  private Errors() {}

  /** The failure behind the wrappers that futures add. */
  public static Throwable unwrap(Throwable error) {
    Throwable cause = error;
    for (int depth = 0; depth < MAX_CAUSES && isWrapper(cause); depth++) {
      cause = Objects.requireNonNullElse(cause.getCause(), cause);
    }
    return cause;
  }

  /** Not a subclass, whose methods could do anything. */
  private static boolean isWrapper(Throwable error) {
    return error.getClass() == CompletionException.class
        || error.getClass() == ExecutionException.class;
  }

  /** One line about any failure, even one whose own methods throw. */
  public static String describe(Throwable error) {
    Throwable cause = unwrap(error);
    try {
      return oneLine(message(cause), MAX_MESSAGE);
    } catch (Throwable e) {
      return cause.getClass().getName() + ", whose message cannot be read";
    }
  }

  private static String message(Throwable error) {
    String message = error.getMessage();
    if (error instanceof StatusRuntimeException && error.getCause() != null) {
      return message + ": " + error.getCause().getMessage();
    }
    if (message == null || message.isBlank()) {
      return error.getClass().getSimpleName();
    }
    // The message of these is a bare path or class name.
    return error instanceof Error
            || (error instanceof FileSystemException file && file.getReason() == null)
        ? error.getClass().getSimpleName() + ": " + message
        : message;
  }

  /**
   * The failure itself or, if printing it would throw or never end, a plain one that stands for it.
   * Loggers, futures and the constructors of exceptions all print what they are given, so whatever
   * users' code threw passes through here first.
   */
  public static Throwable printable(Throwable error) {
    if (canPrint(error, Collections.newSetFromMap(new IdentityHashMap<>()))) {
      return error;
    }
    Throwable standIn = new IllegalStateException(describe(error));
    try {
      standIn.setStackTrace(error.getStackTrace());
      return standIn;
    } catch (Throwable e) {
      return standIn;
    }
  }

  private static boolean canPrint(@Nullable Throwable error, Set<Throwable> seen) {
    if (error == null || !seen.add(error)) {
      return true;
    }
    try {
      var _ = Arrays.asList(error.toString(), error.getMessage(), List.of(error.getStackTrace()));
      return seen.size() <= MAX_CAUSES
          && canPrint(error.getCause(), seen)
          && Arrays.stream(error.getSuppressed()).allMatch(other -> canPrint(other, seen));
    } catch (Throwable e) {
      return false;
    }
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
        .forEach(c -> {
          if (Character.isISOControl(c)) {
            line.append("\\x").append(HexFormat.of().toHexDigits((byte) c));
          } else {
            line.appendCodePoint(c);
          }
        });
    return text.codePointCount(0, text.length()) > limit ? line + "..." : line.toString();
  }
}

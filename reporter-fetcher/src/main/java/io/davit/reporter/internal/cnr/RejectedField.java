package io.davit.reporter.internal.cnr;

import io.davit.core.internal.text.Errors;

/**
 * Something a plugin reported that is not being published.
 *
 * @param fieldTag a known field or {@link #OTHER}, never a plugin's own text, as it tags a metric
 */
public record RejectedField(String plugin, String fieldTag, Reason reason, String message) {
  public static final String OTHER = "other";

  public enum Reason {
    UNKNOWN_KIND,
    UNKNOWN_FIELD,
    MALFORMED,
    TOO_LARGE,
    CONVERTER_FAILED,
    REJECTED
  }

  public RejectedField {
    message = Errors.oneLine(message);
  }
}

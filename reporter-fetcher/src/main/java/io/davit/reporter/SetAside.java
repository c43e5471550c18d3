package io.davit.reporter;

import io.davit.core.internal.text.Errors;

/**
 * Something a plugin reported that is not being published.
 *
 * @param fieldTag a known field or {@link #OTHER}, never a plugin's own text, as it tags a metric
 */
record SetAside(String plugin, String fieldTag, Reason reason, String message) {
  static final String OTHER = "other";

  enum Reason {
    UNKNOWN_KIND,
    UNKNOWN_FIELD,
    MALFORMED,
    TOO_LARGE,
    CONVERTER_FAILED,
    REJECTED
  }

  SetAside {
    message = Errors.oneLine(message);
  }
}

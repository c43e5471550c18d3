package io.davit.spd;

/** A profile could not be had, or cannot answer a query. The message says which and why. */
public final class SpdException extends RuntimeException {
  private static final long serialVersionUID = 1;

  SpdException(String message) {
    super(message);
  }

  SpdException(String message, Throwable cause) {
    super(message, cause);
  }
}

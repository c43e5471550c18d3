package io.davit.core;

import java.io.IOException;

/** A checkpoint is intact, but a newer program wrote it. Its file has been left untouched. */
public final class CheckpointTooNewException extends IOException {
  private static final long serialVersionUID = 1;

  CheckpointTooNewException(String message) {
    super(message);
  }
}

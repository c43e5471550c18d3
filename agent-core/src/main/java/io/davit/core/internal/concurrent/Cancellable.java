package io.davit.core.internal.concurrent;

/** A timer, watch or stream that can be ended. Cancelling twice is harmless. */
public interface Cancellable {
  Cancellable NONE = () -> {};

  void cancel();
}

package io.davit.core;

/** Thrown by {@link PodView} when the bytes that it has to read are not those of a pod. */
public final class MalformedPodException extends IllegalArgumentException {
  private static final long serialVersionUID = 1L;

  MalformedPodException(Exception cause) {
    super("not a core/v1 Pod in protobuf form: " + cause.getMessage(), cause);
  }
}

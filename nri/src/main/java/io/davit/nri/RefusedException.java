package io.davit.nri;

/**
 * A plugin's "no" to a pod, a container or a resize. The kubelet shows the message in an event of
 * the pod, and tries again later. It is an answer, so no stack trace is logged and the plugin stays
 * healthy.
 */
public final class RefusedException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** The reason is for the pod's owner to read. */
  public RefusedException(String reason) {
    super(reason, null, false, false);
  }
}

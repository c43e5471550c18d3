package io.davit.testkit;

/** A way for a {@link FakeKubelet} to misbehave, or to behave like another kubelet. */
public enum KubeletFault {
  /** Every registration is refused. On the watcher route, 1.34 does not try again. */
  REFUSE_REGISTRATION,
  /** {@code Register} calls are accepted and get no answer until the fault is cleared. */
  HANG_REGISTRATION,
  /** Device plugins are registered, but their device stream is never opened. */
  NEVER_LIST,
  /** Device streams stay open, but are not read until the fault is cleared. */
  STOP_READING,
  /** No DRA health stream is opened, as with the gate {@code ResourceHealthStatus} off. */
  NEVER_WATCH_HEALTH,
  /** Sockets in the plugin registry are registered or refused without being told. */
  NEVER_NOTIFY,
  /** A device plugin socket that is still connected is refused, also by 1.34. */
  REFUSE_DUPLICATES,
  /** Every call to the pod-resources service fails with {@code UNAVAILABLE}. */
  FAIL_POD_RESOURCES,
  /**
   * Every call to the pod-resources service is over the rate limit, as if others had used it up.
   */
  THROTTLE_POD_RESOURCES,
  /** The pod-resources service knows no pods, as just after a restart. */
  LIST_NO_PODS
}

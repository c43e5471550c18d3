package io.davit.skeleton;

/**
 * A {@link QrmPlugin}'s answer that a request cannot be met now, as when no CPU is free. Unlike any
 * other throw it is no failure of the plugin, so it leaves no stack trace and no mark in health. On
 * the wire it is the status {@code FAILED_PRECONDITION}.
 */
public final class AllocationRefusedException extends RuntimeException {
  private static final long serialVersionUID = 1;

  /** The pod's owner reads the reason in an event, as in "only 1 of 4 CPUs is free". */
  public AllocationRefusedException(String reason) {
    super(reason, null, false, false);
  }
}

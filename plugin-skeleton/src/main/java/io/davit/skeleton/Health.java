package io.davit.skeleton;

/** Whether a device may be given to a new container. */
public enum Health {
  /** Can be allocated. */
  HEALTHY,
  /** Cannot be allocated. A container that already has the device keeps running. */
  UNHEALTHY
}

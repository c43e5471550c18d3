package io.davit.deviceplugin;

/** Whether the kubelet may give a device to a new container. */
public enum Health {
  /** Counts towards the node's capacity and can be allocated. */
  HEALTHY,
  /** Counts towards capacity only. A container that already has the device keeps running. */
  UNHEALTHY
}

package io.davit.testkit;

/** The Kubernetes releases whose kubelets treat plugins differently. */
public enum KubeletVersion {
  /**
   * Knows a device plugin by its resource name alone. When any instance leaves, it disconnects the
   * newest and marks the devices unhealthy. A registration that fails in the plugin registry is
   * final. 1.35 and 1.36 treat device plugins alike.
   */
  V1_34,
  /**
   * Keeps an endpoint for each socket of a resource, and marks the devices unhealthy when the last
   * has gone. A registration that fails in the plugin registry is tried again.
   */
  V1_37
}

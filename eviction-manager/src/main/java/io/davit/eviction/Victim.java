package io.davit.eviction;

import io.davit.core.PodView;
import java.nio.file.Path;
import java.time.Duration;

/**
 * A pod that is to be ended, and the ways to end it. Each way acts on this very pod, never on a
 * successor of the same name, and throws an unchecked exception if it is refused.
 */
public interface Victim {
  /** The manager's own, latest copy. */
  PodView pod();

  /** The name of the plugin that chose the pod. */
  String plugin();

  String reason();

  /** What the plugin asked for, or else the pod's own termination grace period. */
  Duration gracePeriod();

  /** Creates a {@code policy/v1} Eviction, which the pod's disruption budget may refuse. */
  void evict();

  /** Deletes the pod, whatever its disruption budget says. */
  void delete();

  /**
   * Has the container runtime stop the running containers, and returns without waiting for them.
   * The pod stays, and its restart policy applies.
   *
   * @param runtimeSocket a CRI socket, such as {@code /run/containerd/containerd.sock}
   */
  void stopContainers(Path runtimeSocket);
}

package io.davit.core;

import java.util.List;
import java.util.Optional;

/**
 * The pods of this node, from the one watch that the components of an agent share. No method
 * blocks, and any thread may call any of them.
 */
public interface PodCache {
  /** Every pod that is bound to the node, as last heard. Empty until the first list has come. */
  List<PodView> snapshot();

  /** The pod that has this name now. */
  default Optional<PodView> get(String namespace, String name) {
    return snapshot().stream()
        .filter(pod -> pod.name().equals(name) && pod.namespace().equals(namespace))
        .findAny();
  }

  /**
   * True before the first list, and while the API server is out of reach. A pod that is missing
   * from a stale snapshot may still be running, so release nothing on its word.
   */
  boolean isStale();

  /**
   * Calls {@code listener} once the pods are known, and again after they or {@link #isStale} have
   * changed, until the plugin or component stops. Calls run on a worker and never overlap; changes
   * during a call lead to one more. A throw is logged and shows in health.
   */
  void listen(Runnable listener);
}

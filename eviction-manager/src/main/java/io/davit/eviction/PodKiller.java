package io.davit.eviction;

/**
 * Ends a pod that the manager has chosen. The default is {@code Victim::evict}; {@code
 * Victim::delete} and {@code victim -> victim.stopContainers(socket)} are Katalyst's other two.
 */
@FunctionalInterface
public interface PodKiller {
  /**
   * Begins to end the pod; the manager then waits for it to go. Up to ten calls run at a time, on
   * worker threads, and each may block for a minute. After a throw it is called again with
   * back-off, and it may be called again for a pod that it has already begun to end.
   */
  void kill(Victim victim) throws Exception;
}

package io.davit.eviction.internal.kill;

import io.davit.core.PodView;

/**
 * A pod that plugins may be offered, with what the manager needs to know of it. It is always read
 * from the manager's own copy.
 *
 * @param qos Katalyst's QoS level
 * @param priority the lowest long if the pod has none
 * @param wantsNotice whether the pod asks to be told of a soft eviction instead of undergoing it
 */
public record Candidate(
    PodView pod, String qos, long priority, long graceSeconds, boolean wantsNotice) {
  static Candidate of(PodView pod) {
    return new Candidate(
        pod,
        pod.qosLevel(),
        pod.hasPriority() ? pod.priority() : Long.MIN_VALUE,
        // The API server takes a negative period to mean one second.
        pod.terminationGracePeriodSeconds().stream().map(s -> s < 0 ? 1 : s).findAny().orElse(0),
        pod.annotation("katalyst.kubewharf.io/pod_soft_evict_notify")
            .filter(value -> value.strip().equals("true"))
            .isPresent());
  }

  public String uid() {
    return pod.uid();
  }

  boolean isReclaimed() {
    return qos.equals("reclaimed_cores");
  }

  /** Plugins see these pods, which count towards any pressure, but they are never evicted. */
  public boolean isSystem() {
    return qos.equals("system_cores");
  }
}

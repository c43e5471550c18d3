package io.davit.resource.internal.enforce;

import com.google.common.primitives.Ints;
import io.davit.node.Topology;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.resource.internal.admission.OciProperties;
import io.davit.resource.internal.admission.PodState.Grant;
import io.davit.resource.internal.admission.TrackedPod;
import io.davit.skeleton.CpuSet;
import java.util.HashMap;
import java.util.Map;

/**
 * Which CPUs belong to one pod alone, and so which are left for everybody else. A plugin reports a
 * shared pool that has shrunk only later, so pools are cut to size here. Confined to the loop.
 */
final class CpuLayout {
  private static final CpuSet NONE = CpuSet.of();

  private final Map<TrackedPod, CpuSet> owners = new HashMap<>();
  private CpuSet exclusive = NONE;
  private CpuSet cpus = NONE;
  private CpuSet nodes = NONE;
  private boolean inUse;

  /** Takes the machine as it is now, and returns whether its CPUs have changed. */
  boolean machine(Topology topology) {
    CpuSet before = cpus;
    cpus = CpuSet.of(Ints.toArray(topology.cpus()));
    nodes =
        CpuSet.of(
            topology.numaNodes().stream()
                .filter(node -> node.memory() > 0)
                .mapToInt(Topology.NumaNode::id)
                .toArray());
    return !cpus.equals(before);
  }

  /** Returns whether other pods' containers may have to move. */
  boolean update(TrackedPod pod) {
    boolean wasInUse = inUse;
    CpuSet own = NONE;
    for (Grant grant : pod.state().grants().values()) {
      Map<String, ResourceAllocationInfo> all = grant.allocation().getResourceAllocationMap();
      CpuSet set = OciProperties.cpus(all);
      inUse |= !set.isEmpty();
      if (!pod.isGone() && isExclusive(pod, grant, set)) {
        own = own.union(set);
      }
    }
    CpuSet before = own.isEmpty() ? owners.remove(pod) : owners.put(pod, own);
    if (own.equals(before == null ? NONE : before)) {
      return inUse != wasInUse;
    }
    exclusive = owners.values().stream().reduce(NONE, CpuSet::union);
    return true;
  }

  /** The protocol has no word for it. Katalyst calls its pools scalar too, but they are larger. */
  private static boolean isExclusive(TrackedPod pod, Grant grant, CpuSet set) {
    boolean scalar =
        grant.allocation().getResourceAllocationMap().values().stream()
            .anyMatch(info ->
                info.getIsScalarResource() && info.getOciPropertyName().equals(OciProperties.CPUS));
    return scalar && (set.size() == grant.requested() || hasLevel(pod, "dedicated_cores"));
  }

  /** The CPUs on which a container may run that was granted these. */
  CpuSet confine(TrackedPod pod, CpuSet granted) {
    // Katalyst runs reclaimed pods on the idle time of dedicated CPUs.
    if (isOwnedBy(pod, granted) || hasLevel(pod, "reclaimed_cores")) {
      return granted;
    }
    CpuSet rest = granted.minus(exclusive);
    if (!rest.isEmpty()) {
      return rest;
    }
    // A pool looks exclusive while it has the size of one member's request. The others stay in it.
    return owners.containsValue(granted) ? granted : shared();
  }

  boolean isOwner(TrackedPod pod) {
    return owners.containsKey(pod);
  }

  boolean isOwnedBy(TrackedPod pod, CpuSet set) {
    return set.minus(owners.getOrDefault(pod, NONE)).isEmpty();
  }

  /** The CPUs for a container without an allocation. A cpuset cannot be empty. */
  CpuSet shared() {
    CpuSet rest = cpus.minus(exclusive);
    return rest.isEmpty() ? cpus : rest;
  }

  /** Whether any plugin has granted CPUs. Until then, cpusets are somebody else's business. */
  boolean isInUse() {
    return inUse;
  }

  CpuSet allCpus() {
    return cpus;
  }

  CpuSet allMemoryNodes() {
    return nodes;
  }

  private static boolean hasLevel(TrackedPod pod, String level) {
    return pod.view().filter(view -> view.qosLevel().equals(level)).isPresent();
  }
}

package io.davit.resource;

import io.davit.core.PodView;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.resource.internal.enforce.CpusetApplier;
import java.nio.file.Path;
import java.util.Map;

/** Makes allocations take effect on running containers. */
@FunctionalInterface
public interface AllocationApplier {
  /**
   * Brings one container in line with its allocations.
   *
   * <p>The manager calls this when the container starts, when its pod or allocations change, and
   * twice a minute to undo drift, so it should be cheap when there is nothing to do. It may block,
   * for up to the call timeout. Calls for different pods may overlap. After a throw the allocation
   * stays, and the call is repeated at each reconcile. Since the container may just have exited, a
   * failure is counted and shown in health only once it has lasted 4 s, and not in a terminating
   * pod.
   *
   * @param containerId the runtime's ID, without a scheme such as {@code containerd://}
   * @param allocations by resource name, accompanying resources included
   */
  void apply(
      PodView pod,
      String containerName,
      String containerId,
      Map<String, ResourceAllocationInfo> allocations)
      throws Exception;

  /**
   * Frees a container from allocations that their plugin has lost and would not grant again, and
   * may have given to another. It is called as {@link #apply} is, and just before it, for as long
   * as the pod is refused.
   */
  default void withdraw(
      PodView pod,
      String containerName,
      String containerId,
      Map<String, ResourceAllocationInfo> allocations)
      throws Exception {}

  /**
   * Whether a container of a deleted pod is still there, as it is for a while after a forced
   * deletion. While this is true, for up to five minutes, the pod keeps its allocations. It is
   * called as {@link #apply} is, and a throw counts as true.
   */
  default boolean isRunning(PodView pod, String containerId) throws Exception {
    return false;
  }

  /**
   * The default applier, which writes {@code CpusetCpus} and {@code CpusetMems} to the container's
   * cgroup. It knows cgroup v1 and v2, and the cgroupfs and systemd layouts.
   *
   * @param mount where the node's {@code /sys/fs/cgroup} is mounted, writable
   */
  static AllocationApplier cpusets(Path mount) {
    return new CpusetApplier(mount);
  }
}

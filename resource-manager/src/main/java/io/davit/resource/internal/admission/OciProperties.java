package io.davit.resource.internal.admission;

import com.google.common.primitives.Longs;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.skeleton.CpuSet;
import java.util.Comparator;
import java.util.Map;

/** Reads the settings of a cgroup from a container's allocations, which are keyed by resource. */
public final class OciProperties {
  public static final String CPUS = "CpusetCpus";
  public static final String MEMS = "CpusetMems";
  public static final String MEMORY_LIMIT = "MemoryLimitInBytes";

  private OciProperties() {}

  /** Empty if no allocation sets it. */
  public static CpuSet cpus(Map<String, ResourceAllocationInfo> allocations) {
    return CpuSet.parse(value(allocations, CPUS, "cpu"));
  }

  /** Empty if no allocation sets it. */
  public static CpuSet mems(Map<String, ResourceAllocationInfo> allocations) {
    return CpuSet.parse(value(allocations, MEMS, "memory"));
  }

  /** 0 if no allocation sets it to a positive number of bytes. */
  public static long memoryLimit(Map<String, ResourceAllocationInfo> allocations) {
    Long bytes = Longs.tryParse(value(allocations, MEMORY_LIMIT, "memory").strip());
    return bytes == null ? 0 : Math.max(0, bytes);
  }

  /** If several resources set the property, its natural owner wins, and then the first by name. */
  private static String value(
      Map<String, ResourceAllocationInfo> allocations, String property, String owner) {
    return allocations.entrySet().stream()
        .filter(entry -> entry.getValue().getOciPropertyName().equals(property))
        .filter(entry -> !entry.getValue().getAllocationResult().isBlank())
        .min(Comparator.comparing(entry -> entry.getKey().equals(owner) ? "" : entry.getKey()))
        .map(entry -> entry.getValue().getAllocationResult())
        .orElse("");
  }
}

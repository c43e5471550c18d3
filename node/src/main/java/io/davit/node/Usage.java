package io.davit.node;

import java.time.Duration;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.OptionalLong;

/**
 * What the machine, a NUMA node, a pod or a container used at one moment. A value that the kernel
 * does not keep for the subject is absent, never zero. Memory is in bytes.
 *
 * @param cpuTime used since the subject started
 * @param cpuRate cores in use, averaged since this {@link Machine}'s earlier reading of the
 *     subject, and over half a second at least; absent until there is such a reading
 * @param cpuLimit cores: the quota of a pod or container, or the CPUs of the machine or NUMA node
 * @param throttling how the quota has held a pod or container back
 * @param memoryUsed anonymous memory and the page cache
 * @param workingSet {@code memoryUsed} less the inactive page cache, as the kubelet counts it
 * @param memoryLimit the limit of a pod or container, or the size of the machine or NUMA node
 * @param oomKills processes killed for lack of memory
 * @param cpuPressure for the machine and, on cgroup v2, for pods and containers; as are the other
 *     two
 */
public record Usage(
    Optional<Duration> cpuTime,
    OptionalDouble cpuRate,
    OptionalDouble cpuLimit,
    Optional<Throttling> throttling,
    OptionalLong memoryUsed,
    OptionalLong workingSet,
    OptionalLong memoryLimit,
    OptionalLong oomKills,
    Optional<Pressure> cpuPressure,
    Optional<Pressure> memoryPressure,
    Optional<Pressure> ioPressure) {

  /** The working set as a fraction of the limit, if there are both. */
  public OptionalDouble memoryShare() {
    return workingSet.isPresent() && memoryLimit.orElse(0) > 0
        ? OptionalDouble.of((double) workingSet.getAsLong() / memoryLimit.getAsLong())
        : OptionalDouble.empty();
  }

  /** The quota's periods so far, those in which it ran out, and the time spent waiting. */
  public record Throttling(long periods, long throttledPeriods, Duration time) {}

  /**
   * Pressure stall information (PSI).
   *
   * @param some while at least one task waited for the resource
   * @param full while all that were not idle did; older kernels lack it for the CPU
   */
  public record Pressure(Stall some, Optional<Stall> full) {}

  /** The percentage of the last 10, 60 and 300 seconds that was spent waiting, and the total. */
  public record Stall(double avg10, double avg60, double avg300, Duration total) {}
}

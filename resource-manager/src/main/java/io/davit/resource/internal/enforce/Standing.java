package io.davit.resource.internal.enforce;

import io.davit.skeleton.CpuSet;
import java.util.Optional;

/**
 * How far a container's allocation has taken effect.
 *
 * @param inForce whether it has an allocation, and all of it holds
 * @param cpus those to which the manager has confined it, with or without an allocation
 * @param note why it is not in force, if that is known
 */
public record Standing(boolean inForce, CpuSet cpus, Optional<String> note) {
  static final Standing UNALLOCATED = new Standing(false, CpuSet.of(), Optional.empty());
  static final Standing NOT_RUNNING =
      new Standing(false, CpuSet.of(), Optional.of("it is not running"));
}

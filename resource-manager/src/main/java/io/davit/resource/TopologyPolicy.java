package io.davit.resource;

import java.util.Arrays;
import java.util.Locale;

/** How the NUMA hints of a container's resources decide its placement, and whether it gets one. */
public enum TopologyPolicy {
  /** Asks for no hints, and admits every container. */
  NONE,
  /** Finds the best nodes common to all resources, and admits the container whatever they are. */
  BEST_EFFORT,
  /** Admits a container only on nodes that every resource prefers. */
  RESTRICTED,
  /** Admits a container only on one node that every resource prefers. */
  SINGLE_NUMA_NODE,
  /** Gives each resource its own nodes: equal for the aligned resources, nested for the rest. */
  NUMERIC;

  /**
   * The policy with Katalyst's name for it, such as {@code best-effort}.
   *
   * @throws IllegalArgumentException listing the names
   */
  public static TopologyPolicy parse(String name) {
    for (TopologyPolicy policy : values()) {
      if (policy.toString().equalsIgnoreCase(name.strip().replace('_', '-'))) {
        return policy;
      }
    }
    throw new IllegalArgumentException(
        "topology policy \"" + name + "\" is not one of " + Arrays.toString(values()));
  }

  /** Katalyst's name for the policy. */
  @Override
  public String toString() {
    return name().toLowerCase(Locale.ROOT).replace('_', '-');
  }
}

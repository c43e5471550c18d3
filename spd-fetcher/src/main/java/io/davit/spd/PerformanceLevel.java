package io.davit.spd;

/** How a workload is doing by its business indicators. Later constants are worse. */
public enum PerformanceLevel {
  /** The profile has no business indicators. */
  UNKNOWN,
  /** Below the lower bound. */
  PERFECT,
  /** Within the bounds, ends included. */
  GOOD,
  /** Above the upper bound. */
  POOR
}

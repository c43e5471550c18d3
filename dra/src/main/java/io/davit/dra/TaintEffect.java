package io.davit.dra;

/** What a device's taint does to the claims that do not tolerate it. */
public enum TaintEffect {
  /** Nothing: the taint only informs. */
  NONE("None"),
  /** They are not given the device. */
  NO_SCHEDULE("NoSchedule"),
  /** They are not given the device, and pods that have it are evicted. */
  NO_EXECUTE("NoExecute");

  final String wireName;

  TaintEffect(String wireName) {
    this.wireName = wireName;
  }
}

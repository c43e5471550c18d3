package io.davit.testkit;

import java.time.Duration;
import java.util.List;
import java.util.Locale;

/** The usage of a pod or container on a {@link FakeMachine}. It begins at zero, with no limits. */
public final class FakeCgroup {
  private final KernelTree tree;
  private final String path;
  private final boolean v2;
  private final Runnable onRemove;
  private Duration cpuTime = Duration.ZERO;
  private long periods;
  private long throttledPeriods;
  private Duration throttledTime = Duration.ZERO;

  FakeCgroup(KernelTree tree, String path, boolean v2, Runnable onRemove) {
    this.tree = tree;
    this.path = path;
    this.v2 = v2;
    this.onRemove = onRemove;
    write("memory.stat", v2 ? "inactive_file 0" : "total_inactive_file 0");
    tree.write("sys/fs/cgroup/" + (v2 ? "" : "memory/") + path + "/cgroup.procs", 1);
    workingSet(0).oomKills(0).writeCpu();
  }

  public FakeCgroup workingSet(long bytes) {
    return write(v2 ? "memory.current" : "memory.usage_in_bytes", bytes);
  }

  public FakeCgroup memoryLimit(long bytes) {
    return write(v2 ? "memory.max" : "memory.limit_in_bytes", bytes);
  }

  public FakeCgroup oomKills(long count) {
    return write(v2 ? "memory.events" : "memory.oom_control", "oom_kill " + count);
  }

  /** The CPU time used so far. A rate follows from two readings. */
  public FakeCgroup cpuTime(Duration time) {
    cpuTime = time;
    return writeCpu();
  }

  public FakeCgroup cpuLimit(double cores) {
    long quota = Math.round(cores * 100_000);
    return v2
        ? write("cpu.max", quota + " 100000")
        : write("cpu.cfs_period_us", 100_000).write("cpu.cfs_quota_us", quota);
  }

  public FakeCgroup throttling(long periods, long throttledPeriods, Duration time) {
    this.periods = periods;
    this.throttledPeriods = throttledPeriods;
    this.throttledTime = time;
    return writeCpu();
  }

  /**
   * The percentage of time spent waiting for {@code cpu}, {@code memory} or {@code io}; v2 only.
   */
  public FakeCgroup pressure(String resource, double percent) {
    String line =
        String.format(Locale.ROOT, " avg10=%1$.2f avg60=%1$.2f avg300=%1$.2f total=0", percent);
    return write(resource + ".pressure", "some" + line + "\nfull" + line);
  }

  /** Removes the cgroup, and those in it, as when a container or pod has ended. */
  public void remove() {
    for (String hierarchy : v2 ? List.of("") : List.of("memory/", "cpu/", "cpuacct/")) {
      tree.delete("sys/fs/cgroup/" + hierarchy + path);
    }
    onRemove.run();
  }

  private FakeCgroup writeCpu() {
    String counts = "nr_periods " + periods + "\nnr_throttled " + throttledPeriods + "\n";
    return v2
        ? write(
            "cpu.stat",
            "usage_usec "
                + cpuTime.toNanos() / 1000
                + "\n"
                + counts
                + "throttled_usec "
                + throttledTime.toNanos() / 1000)
        : write("cpuacct.usage", cpuTime.toNanos())
            .write("cpu.stat", counts + "throttled_time " + throttledTime.toNanos());
  }

  private FakeCgroup write(String file, Object content) {
    String hierarchy = v2 ? "" : file.substring(0, file.indexOf('.')) + "/";
    tree.write("sys/fs/cgroup/" + hierarchy + path + "/" + file, content);
    return this;
  }
}

package io.davit.node.internal;

import io.davit.node.Usage;
import io.davit.node.Usage.Pressure;
import io.davit.node.Usage.Throttling;
import io.davit.node.internal.CgroupIndex.Cgroup;
import java.io.File;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;

/** One reading of one cgroup's files, in either version. */
final class CgroupUsage {
  /** Version 1 shows "no limit" as the largest multiple of the page size. */
  private static final long UNLIMITED = 1L << 62;

  private final String mount;
  private final Cgroup cgroup;
  private final boolean v2;

  private CgroupUsage(String mount, Cgroup cgroup) {
    this.mount = mount;
    this.cgroup = cgroup;
    this.v2 = cgroup.unified;
  }

  /** Empty if the cgroup went away meanwhile. */
  static Optional<Usage> read(String mount, Cgroup cgroup, long now) throws IOException {
    try {
      Usage usage = new CgroupUsage(mount, cgroup).read(now);
      return cgroup.exists() ? Optional.of(usage) : Optional.empty();
    } catch (IOException e) {
      if (cgroup.exists()) {
        throw e;
      }
      return Optional.empty();
    }
  }

  private Usage read(long now) throws IOException {
    KernelFile cpuStat = find("cpu.stat");
    OptionalLong cpuNanos =
        !v2
            ? KernelFile.findNumber(file("cpuacct.usage"))
            : cpuStat == null
                ? OptionalLong.empty()
                : OptionalLong.of(1000 * cpuStat.required("usage_usec"));
    OptionalLong used =
        KernelFile.findNumber(file(v2 ? "memory.current" : "memory.usage_in_bytes"));
    KernelFile events = find(v2 ? "memory.events" : "memory.oom_control");
    return new Usage(
        cpuNanos.isPresent()
            ? Optional.of(Duration.ofNanos(cpuNanos.getAsLong()))
            : Optional.empty(),
        cpuNanos.isPresent() ? cgroup.rate.next(now, cpuNanos.getAsLong()) : OptionalDouble.empty(),
        cpuLimit(),
        throttling(cpuStat),
        used,
        workingSet(used),
        memoryLimit(),
        events == null ? OptionalLong.empty() : events.after("oom_kill"),
        pressure("cpu.pressure"),
        pressure("memory.pressure"),
        pressure("io.pressure"));
  }

  private OptionalDouble cpuLimit() throws IOException {
    KernelFile quota = find(v2 ? "cpu.max" : "cpu.cfs_quota_us");
    if (quota == null || quota.text().startsWith("max") || quota.text().equals("-1")) {
      return OptionalDouble.empty();
    }
    if (!v2) {
      OptionalLong period = KernelFile.findNumber(file("cpu.cfs_period_us"));
      return period.isEmpty()
          ? OptionalDouble.empty()
          : OptionalDouble.of((double) quota.number() / period.getAsLong());
    }
    List<String> words = KernelFile.words(quota.text());
    if (words.size() != 2) {
      throw quota.malformed("it should hold a quota and a period");
    }
    return OptionalDouble.of((double) quota.number(words.get(0)) / quota.number(words.get(1)));
  }

  private Optional<Throttling> throttling(@Nullable KernelFile stat) throws IOException {
    OptionalLong periods = stat == null ? OptionalLong.empty() : stat.after("nr_periods");
    if (stat == null || periods.isEmpty()) {
      return Optional.empty();
    }
    long nanos = v2 ? 1000 * stat.required("throttled_usec") : stat.required("throttled_time");
    return Optional.of(
        new Throttling(
            periods.getAsLong(), stat.required("nr_throttled"), Duration.ofNanos(nanos)));
  }

  private OptionalLong workingSet(OptionalLong used) throws IOException {
    KernelFile stat = find("memory.stat");
    if (stat == null || used.isEmpty()) {
      return OptionalLong.empty();
    }
    long inactive = stat.required(v2 ? "inactive_file" : "total_inactive_file");
    return OptionalLong.of(Math.max(0, used.getAsLong() - inactive));
  }

  private OptionalLong memoryLimit() throws IOException {
    KernelFile limit = find(v2 ? "memory.max" : "memory.limit_in_bytes");
    return limit == null || limit.text().equals("max") || limit.number() >= UNLIMITED
        ? OptionalLong.empty()
        : OptionalLong.of(limit.number());
  }

  private Optional<Pressure> pressure(String name) throws IOException {
    return v2 ? PressureFile.read(file(name)) : Optional.empty();
  }

  private @Nullable KernelFile find(String name) throws IOException {
    return KernelFile.find(file(name)).orElse(null);
  }

  /** On version 1, a file's name begins with that of its hierarchy. */
  private File file(String name) {
    String hierarchy = v2 ? "" : "/" + name.substring(0, name.indexOf('.'));
    return new File(mount + hierarchy + cgroup.path + "/" + name);
  }
}

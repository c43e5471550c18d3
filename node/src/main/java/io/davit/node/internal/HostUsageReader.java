package io.davit.node.internal;

import io.davit.node.Usage;
import io.davit.node.Usage.Pressure;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.OptionalLong;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.LongSupplier;

/**
 * Reads the usage of the machine and its NUMA nodes. The kubelet takes the same counters from the
 * root cgroup, which a container cannot see.
 */
public final class HostUsageReader {
  /** The unit of {@code /proc/stat}, whatever the kernel's own tick is. */
  private static final long TICK_NANOS = 10_000_000;

  /** The columns user, nice, system, irq and softirq. Guests' time is part of the first two. */
  private static final List<Integer> BUSY = List.of(1, 2, 3, 6, 7);

  private final Path sys;
  private final Path proc;
  private final LongSupplier ticker;
  private final CpuRate machineRate = new CpuRate();
  private final Map<Integer, CpuRate> numaRates = new ConcurrentHashMap<>();

  public HostUsageReader(Path sys, Path proc, LongSupplier ticker) {
    this.sys = sys;
    this.proc = proc;
    this.ticker = ticker;
  }

  public Usage machine() throws IOException {
    Map<String, Long> busy = busyNanos();
    long cpuTime = busy.getOrDefault("cpu", 0L);
    KernelFile meminfo = KernelFile.read(proc, "meminfo");
    KernelFile vmstat = KernelFile.find(proc, "vmstat").orElse(null);
    return new Usage(
        Optional.of(Duration.ofNanos(cpuTime)),
        machineRate.next(ticker.getAsLong(), cpuTime),
        OptionalDouble.of(busy.size() - 1),
        Optional.empty(),
        OptionalLong.of(used(meminfo)),
        workingSet(meminfo),
        OptionalLong.of(1024 * meminfo.required("MemTotal:")),
        vmstat == null ? OptionalLong.empty() : vmstat.after("oom_kill"),
        pressure("cpu"),
        pressure("memory"),
        pressure("io"));
  }

  public Map<Integer, Usage> numaNodes() throws IOException {
    Map<String, Long> busy = busyNanos();
    long now = ticker.getAsLong();
    Map<Integer, Usage> usage = new TreeMap<>();
    for (NumaFiles node : NumaFiles.all(sys, proc)) {
      long cpuTime = node.cpus().stream().mapToLong(id -> busy.getOrDefault("cpu" + id, 0L)).sum();
      boolean hasCpus = !node.cpus().isEmpty();
      CpuRate rate = numaRates.computeIfAbsent(node.id(), id -> new CpuRate());
      usage.put(
          node.id(),
          new Usage(
              hasCpus ? Optional.of(Duration.ofNanos(cpuTime)) : Optional.empty(),
              hasCpus ? rate.next(now, cpuTime) : OptionalDouble.empty(),
              hasCpus ? OptionalDouble.of(node.cpus().size()) : OptionalDouble.empty(),
              Optional.empty(),
              OptionalLong.of(used(node.meminfo())),
              workingSet(node.meminfo()),
              OptionalLong.of(1024 * node.meminfo().required("MemTotal:")),
              OptionalLong.empty(),
              Optional.empty(),
              Optional.empty(),
              Optional.empty()));
    }
    return Collections.unmodifiableMap(usage);
  }

  private Optional<Pressure> pressure(String resource) throws IOException {
    return PressureFile.read(proc.resolve("pressure/" + resource).toFile());
  }

  /** By the line's name: {@code cpu} for the sum, and {@code cpu0} and so on for those online. */
  private Map<String, Long> busyNanos() throws IOException {
    KernelFile stat = KernelFile.read(proc, "stat");
    Map<String, Long> busy = new HashMap<>();
    for (String line : stat.text().lines().takeWhile(text -> text.startsWith("cpu")).toList()) {
      List<String> words = KernelFile.words(line);
      if (words.size() < 8) {
        throw stat.malformed("the line of " + words.get(0) + " is cut short");
      }
      long ticks = 0;
      for (int column : BUSY) {
        ticks += stat.number(words.get(column));
      }
      busy.put(words.get(0), ticks * TICK_NANOS);
    }
    if (!busy.containsKey("cpu")) {
      throw stat.malformed("it does not begin with the line \"cpu\"");
    }
    return busy;
  }

  /** A NUMA node's file has the page cache in one line, and the machine's in three. */
  private static long used(KernelFile meminfo) throws IOException {
    OptionalLong whole = meminfo.after("FilePages:");
    long cache =
        whole.isPresent()
            ? whole.getAsLong()
            : meminfo.required("Cached:")
                + meminfo.required("Buffers:")
                + meminfo.required("SwapCached:");
    return 1024 * (meminfo.required("AnonPages:") + cache);
  }

  private static OptionalLong workingSet(KernelFile meminfo) throws IOException {
    return OptionalLong.of(Math.max(0, used(meminfo) - 1024 * meminfo.required("Inactive(file):")));
  }
}

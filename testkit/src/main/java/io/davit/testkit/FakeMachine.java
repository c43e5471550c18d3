package io.davit.testkit;

import static com.google.common.base.Preconditions.checkArgument;
import static java.util.stream.Collectors.joining;

import io.davit.core.PodView;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;

/**
 * The {@code sys}, {@code proc} and {@code dev} of a made-up machine, for {@code Machine.at}. Each
 * method writes its files at once, so a test can change usage while a plugin runs.
 *
 * <pre>{@code
 * FakeMachine fake = FakeMachine.in(dir).cpus(2, 4, 2).memory(16L << 30).workingSet(15L << 30);
 * fake.pod(pod).workingSet(2L << 30);
 * Machine machine = Machine.at(fake.root());
 * }</pre>
 *
 * <p>It begins with one socket of two cores with two threads, 8 GiB, and cgroup v2 under systemd.
 * Change it from one thread at a time.
 */
public final class FakeMachine {
  private final KernelTree tree;
  private final Map<String, FakeCgroup> cgroups = new HashMap<>();
  private int sockets = 1;
  private int cores = 2;
  private int threads = 2;
  private int caches = 1;
  private long memory = 8L << 30;
  private long workingSet;
  private Duration cpuTime = Duration.ZERO;
  private boolean unified = true;
  private int devices;

  private FakeMachine(Path root) {
    this.tree = new KernelTree(root);
  }

  /** Writes a machine into this directory, which is created if need be. */
  public static FakeMachine in(Path dir) {
    return new FakeMachine(dir.toAbsolutePath()).writeTopology();
  }

  public Path root() {
    return tree.root();
  }

  /**
   * Each socket is one NUMA node. CPUs are numbered as on x86: the first thread of every core, then
   * the second.
   */
  public FakeMachine cpus(int sockets, int coresPerSocket, int threadsPerCore) {
    checkArgument(
        sockets > 0 && coresPerSocket > 0 && threadsPerCore > 0, "each count must be positive");
    this.sockets = sockets;
    this.cores = coresPerSocket;
    this.threads = threadsPerCore;
    this.caches = 1;
    return writeTopology();
  }

  /** Splits each socket's cores among this many last-level caches. Call it after {@link #cpus}. */
  public FakeMachine cachesPerSocket(int caches) {
    checkArgument(caches > 0 && cores % caches == 0, "%s does not divide %s cores", caches, cores);
    this.caches = caches;
    return writeTopology();
  }

  /** The machine's bytes of memory. This and the usage are spread evenly over the NUMA nodes. */
  public FakeMachine memory(long bytes) {
    memory = bytes;
    return writeUsage();
  }

  /** The bytes that the machine uses, whatever its pods use. */
  public FakeMachine workingSet(long bytes) {
    workingSet = bytes;
    return writeUsage();
  }

  /** The CPU time that the machine has used so far. */
  public FakeMachine cpuTime(Duration time) {
    cpuTime = time;
    return writeUsage();
  }

  /** Has pods use cgroup v1 and the cgroupfs driver. Call it before adding one. */
  public FakeMachine cgroupV1() {
    checkArgument(cgroups.isEmpty(), "the machine already has pods");
    unified = false;
    tree.delete("sys/fs/cgroup");
    tree.write("sys/fs/cgroup/memory/release_agent", "");
    return this;
  }

  /** The cgroup of a pod, made at the first call. Its usage is set apart from its containers'. */
  public FakeCgroup pod(PodView pod) {
    return cgroup(podPath(pod));
  }

  /** The cgroup of a container that has an ID in the pod's status, made at the first call. */
  public FakeCgroup container(PodView pod, String name) {
    String id =
        pod.containerStatus(name)
            .orElseThrow(() -> new IllegalArgumentException(pod + " has no status of " + name))
            .runtimeId();
    pod(pod);
    return cgroup(podPath(pod) + "/" + (unified ? "cri-containerd-" + id + ".scope" : id));
  }

  /** Adds a PCI device, as in {@code pci("0000:3b:00.0", "10de", "2330")}, on no NUMA node. */
  public FakeDevice pci(String address, String vendor, String device) {
    String dir = "sys/devices/pci" + address.substring(0, address.lastIndexOf(':')) + "/" + address;
    tree.write(dir + "/vendor", "0x" + vendor);
    tree.write(dir + "/device", "0x" + device);
    tree.write(dir + "/class", "0x030200");
    tree.write(dir + "/numa_node", -1);
    return new FakeDevice(tree, "pci", address, dir, () -> ++devices);
  }

  /** Plugs in a USB device, as in {@code usb("1-2", "0403", "6001")}. */
  public FakeDevice usb(String port, String vendor, String product) {
    int bus = Integer.parseInt(port.substring(0, port.indexOf('-')));
    String dir = "sys/devices/platform/usb" + bus + "/" + port;
    int number = ++devices;
    tree.write(dir + "/idVendor", vendor);
    tree.write(dir + "/idProduct", product);
    tree.write(dir + "/busnum", bus);
    tree.write(dir + "/devnum", number);
    return new FakeDevice(tree, "usb", port, dir, () -> ++devices)
        .node(String.format(Locale.ROOT, "bus/usb/%03d/%03d", bus, number));
  }

  private FakeCgroup cgroup(String path) {
    return cgroups.computeIfAbsent(
        path,
        _ ->
            new FakeCgroup(
                tree,
                path,
                unified,
                () -> cgroups.keySet().removeIf(known -> (known + "/").startsWith(path + "/"))));
  }

  private String podPath(PodView pod) {
    return unified
        ? "kubepods.slice/kubepods-pod" + pod.kubeletUid().replace('-', '_') + ".slice"
        : "kubepods/pod" + pod.kubeletUid();
  }

  private FakeMachine writeTopology() {
    tree.delete("sys/devices/system");
    if (unified) {
      tree.write("sys/fs/cgroup/cgroup.controllers", "cpuset cpu memory");
    }
    for (int cpu = 0; cpu < sockets * cores * threads; cpu++) {
      int core = cpu % (sockets * cores);
      int perCache = cores / caches;
      String dir = "sys/devices/system/cpu/cpu" + cpu;
      tree.write(dir + "/topology/physical_package_id", core / cores);
      tree.write(dir + "/topology/core_id", core % cores);
      tree.write(dir + "/topology/thread_siblings_list", cpusOf(other -> other == core));
      tree.write(dir + "/cache/index3/level", 3);
      tree.write(dir + "/cache/index3/type", "Unified");
      tree.write(dir + "/cache/index3/id", core / perCache);
      tree.write(dir + "/cache/index3/size", "32768K");
      tree.write(
          dir + "/cache/index3/shared_cpu_list",
          cpusOf(other -> other / perCache == core / perCache));
    }
    for (int node : IntStream.range(0, sockets).toArray()) {
      String dir = "sys/devices/system/node/node" + node;
      tree.write(dir + "/cpulist", cpusOf(core -> core / cores == node));
      tree.write(
          dir + "/distance",
          IntStream.range(0, sockets)
              .mapToObj(to -> to == node ? "10" : "21")
              .collect(joining(" ")));
    }
    tree.write("sys/devices/system/cpu/online", cpusOf(core -> true));
    tree.write("sys/devices/system/node/online", "0-" + (sockets - 1));
    return writeUsage();
  }

  private String cpusOf(IntPredicate core) {
    return IntStream.range(0, sockets * cores * threads)
        .filter(cpu -> core.test(cpu % (sockets * cores)))
        .mapToObj(Integer::toString)
        .collect(joining(","));
  }

  private FakeMachine writeUsage() {
    tree.write("proc/meminfo", meminfo("", 1, "Buffers: 0 kB\nCached: 0 kB\nSwapCached: 0 kB"));
    for (int node = 0; node < sockets; node++) {
      String prefix = "Node " + node + " ";
      tree.write(
          "sys/devices/system/node/node" + node + "/meminfo",
          meminfo(prefix, sockets, prefix + "FilePages: 0 kB"));
    }
    int cpus = sockets * cores * threads;
    long ticks = cpuTime.toMillis() / 10;
    StringBuilder stat = new StringBuilder("cpu  " + ticks + " 0 0 0 0 0 0 0 0 0");
    for (int cpu = 0; cpu < cpus; cpu++) {
      stat.append("\ncpu" + cpu + " " + ticks / cpus + " 0 0 0 0 0 0 0 0 0");
    }
    tree.write("proc/stat", stat);
    return this;
  }

  private String meminfo(String prefix, int parts, String cache) {
    return "%1$sMemTotal: %2$s kB\n%1$sAnonPages: %3$s kB\n%1$sInactive(file): 0 kB\n%4$s"
        .formatted(prefix, memory / parts / 1024, workingSet / parts / 1024, cache);
  }
}

package io.davit.node;

import io.davit.core.PodView;
import io.davit.core.Scheduler;
import io.davit.core.internal.text.Checks;
import io.davit.node.internal.CgroupIndex;
import io.davit.node.internal.DeviceReader;
import io.davit.node.internal.HostUsageReader;
import io.davit.node.internal.PodUsageReader;
import io.davit.node.internal.TopologyReader;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.LongSupplier;

/**
 * Reads facts about a machine from its {@code /sys} and {@code /proc}.
 *
 * <pre>{@code
 * Machine machine = Machine.local();
 * OptionalDouble share = machine.usage().memoryShare();
 * Optional<Usage> usage = machine.usage(pod);
 * }</pre>
 *
 * <p>Each call reads the files anew, on the caller's thread, and returns an immutable snapshot. A
 * file that is malformed or cannot be read gives an {@link IOException} that names it. Keep one
 * instance: it remembers where cgroups are, and the earlier readings that rates need. It is safe
 * for any thread, and holds nothing open.
 */
public final class Machine {
  private final Path sys;
  private final Path proc;
  private final Path dev;
  private final Path cgroups;
  private final LongSupplier ticker;
  private final HostUsageReader host;
  private final PodUsageReader pods;

  private Machine(Path sys, Path proc, Path dev, Path cgroups, LongSupplier ticker) {
    this.sys = sys;
    this.proc = proc;
    this.dev = dev;
    this.cgroups = cgroups;
    this.ticker = ticker;
    this.host = new HostUsageReader(sys, proc, ticker);
    this.pods = new PodUsageReader(cgroups, ticker);
  }

  /**
   * The machine that this process runs on. A container sees only its own cgroup, so a pod mounts
   * the node's at {@code /host/sys/fs/cgroup}, which is used if it exists.
   */
  public static Machine local() {
    return at(Path.of("/")).withCgroups(CgroupIndex.standardMount());
  }

  /** The machine whose {@code sys}, {@code proc} and {@code dev} are in this directory. */
  public static Machine at(Path root) {
    Path dir = Checks.directory("root", root);
    return new Machine(
        dir.resolve("sys"),
        dir.resolve("proc"),
        dir.resolve("dev"),
        dir.resolve("sys/fs/cgroup"),
        System::nanoTime);
  }

  /** A copy that finds sysfs here. The cgroups stay where they were. */
  public Machine withSys(Path dir) {
    return new Machine(Checks.directory("sys", dir), proc, dev, cgroups, ticker);
  }

  /** A copy that finds procfs here. */
  public Machine withProc(Path dir) {
    return new Machine(sys, Checks.directory("proc", dir), dev, cgroups, ticker);
  }

  /** A copy that names device nodes under this directory. */
  public Machine withDev(Path dir) {
    return new Machine(sys, proc, Checks.directory("dev", dir), cgroups, ticker);
  }

  /** A copy that finds the node's {@code /sys/fs/cgroup} here. */
  public Machine withCgroups(Path dir) {
    return new Machine(sys, proc, dev, Checks.directory("cgroups", dir), ticker);
  }

  /** A copy whose rates follow this clock, for tests. */
  public Machine withClock(Scheduler clock) {
    return new Machine(sys, proc, dev, cgroups, clock::nanoTime);
  }

  /** The sockets, NUMA nodes, caches and cores. */
  public Topology topology() throws IOException {
    return TopologyReader.read(sys, proc);
  }

  /** What the whole machine uses. */
  public Usage usage() throws IOException {
    return host.machine();
  }

  /** What a pod uses. It is absent before the pod has a cgroup, and once the pod has ended. */
  public Optional<Usage> usage(PodView pod) throws IOException {
    return pods.pod(pod);
  }

  /** What a pod's container of any kind uses. It is absent unless that container runs. */
  public Optional<Usage> usage(PodView pod, String containerName) throws IOException {
    return pods.container(pod, containerName);
  }

  /** What each NUMA node uses, by ascending ID. */
  public Map<Integer, Usage> numaUsage() throws IOException {
    return host.numaNodes();
  }

  /** The PCI devices, by address. */
  public List<PciDevice> pciDevices() throws IOException {
    return new DeviceReader(sys, dev).pci();
  }

  /** The USB devices, by port. */
  public List<UsbDevice> usbDevices() throws IOException {
    return new DeviceReader(sys, dev).usb();
  }

  /** The device nodes, by their own paths. */
  public Map<Path, DeviceNode> deviceNodes() throws IOException {
    return new DeviceReader(sys, dev).nodes();
  }
}

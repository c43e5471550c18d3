package io.davit.node.internal;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * Where the kernel describes one NUMA node. One without NUMA describes only the machine, which then
 * stands for node 0.
 *
 * @param cpus the online ones
 * @param dir holds {@code hugepages}, and perhaps {@code distance}
 */
record NumaFiles(int id, List<Integer> cpus, KernelFile meminfo, Path dir) {
  static List<NumaFiles> all(Path sys, Path proc) throws IOException {
    List<Integer> online = KernelFile.read(sys, "devices/system/cpu/online").ids();
    Optional<KernelFile> ids = KernelFile.find(sys, "devices/system/node/online");
    if (ids.isEmpty()) {
      return List.of(
          new NumaFiles(0, online, KernelFile.read(proc, "meminfo"), sys.resolve("kernel/mm")));
    }
    List<NumaFiles> nodes = new ArrayList<>();
    for (int id : ids.get().ids()) {
      Path dir = sys.resolve("devices/system/node/node" + id);
      List<Integer> cpus = KernelFile.read(dir, "cpulist").idsAmong(online);
      nodes.add(new NumaFiles(id, cpus, KernelFile.read(dir, "meminfo"), dir));
    }
    return List.copyOf(nodes);
  }
}

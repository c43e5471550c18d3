package io.davit.e2e;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.davit.node.PciDevice;
import io.davit.node.Topology;
import io.davit.node.Topology.Cache;
import io.davit.node.Topology.NumaNode;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import org.junit.jupiter.api.Test;

/** The node module on cgroup v2 under systemd, with two NUMA nodes. */
class MachineVmIT extends UsageContract {
  @Test
  void theTopologyAgreesWithLscpu() throws IOException {
    Topology topology = machine.topology();
    List<String> expected = new ArrayList<>();
    // lscpu numbers cores and caches in the order in which it meets them.
    for (int core = 0; core < topology.cores().size(); core++) {
      Topology.Core found = topology.cores().get(core);
      for (int cpu : found.cpus()) {
        Cache cache =
            topology.caches().stream()
                .filter(own -> own.cpus().contains(cpu))
                .findFirst()
                .orElseThrow();
        expected.add(
            "%s,%s,%s,%s,%s"
                .formatted(
                    cpu, core, found.socket(), found.numaNode(), topology.caches().indexOf(cache)));
      }
    }
    assertThat(node.run("lscpu", "--parse=CPU,CORE,SOCKET,NODE,CACHE").lines())
        .filteredOn(line -> !line.startsWith("#"))
        .map(line -> line.replaceFirst("^((?:\\d+,){4}).*?(\\d+)$", "$1$2"))
        .containsExactlyInAnyOrderElementsOf(expected);
  }

  @Test
  void theNumaNodesAgreeWithNumactl() throws IOException {
    List<String> lines =
        node.run("numactl", "--hardware")
            .lines()
            .map(line -> line.strip().replaceAll(" +", " "))
            .toList();
    assertThat(machine.topology().numaNodes()).hasSize(2);
    for (NumaNode numa : machine.topology().numaNodes()) {
      assertThat(lines)
          .contains(
              "node " + numa.id() + " cpus: " + spaced(numa.cpus()),
              "node " + numa.id() + " size: " + (numa.memory() >> 20) + " MB",
              numa.id() + ": " + spaced(numa.distances().values()));
      assertThat(machine.numaUsage().get(numa.id()).memoryLimit()).hasValue(numa.memory());
    }
  }

  @Test
  void theDiskIsFoundOnItsPciDevice() throws IOException {
    assertThat(machine.pciDevices())
        .filteredOn(device -> device.deviceNodes().contains(Path.of("/dev/vda")))
        .map(PciDevice::vendor)
        .containsExactly("1af4");
  }

  private static String spaced(Collection<Integer> numbers) {
    return numbers.stream().map(String::valueOf).collect(joining(" "));
  }
}

package io.davit.node;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import io.davit.node.Topology.Cache;
import io.davit.node.Topology.Core;
import io.davit.node.Topology.HugePages;
import io.davit.node.Topology.NumaNode;
import io.davit.node.Topology.Socket;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TopologyTest extends WithMachine {
  private static final String CPU = "sys/devices/system/cpu/";
  private static final String NODE = "sys/devices/system/node/";

  @Test
  void groupsThreadsIntoCoresCachesNodesAndSockets() throws IOException {
    fake.cpus(2, 2, 2).cachesPerSocket(2).memory(4L << 30);
    Topology topology = machine.topology();
    assertThat(topology.sockets())
        .containsExactly(
            new Socket(0, List.of(0, 1, 4, 5), List.of(0)),
            new Socket(1, List.of(2, 3, 6, 7), List.of(1)));
    assertThat(topology.cores()).hasSize(4).endsWith(new Core(1, 1, 1, List.of(3, 7)));
    assertThat(topology.caches()).map(Cache::cpus).hasSize(4).startsWith(List.of(0, 4));
    assertThat(topology.caches().get(0).size()).hasValue(32L << 20);
    assertThat(topology.numaNode(1))
        .contains(new NumaNode(1, List.of(2, 3, 6, 7), 2L << 30, Map.of(0, 21, 1, 10), List.of()));
  }

  @Test
  void offlineCpusAppearNowhere() throws IOException {
    write(CPU + "online", "0,2-3\n");
    Topology topology = machine.topology();
    assertThat(topology.cores()).map(Core::cpus).containsExactly(List.of(0, 2), List.of(3));
    assertThat(
            List.of(
                topology.cpus(),
                topology.caches().get(0).cpus(),
                topology.numaNodes().get(0).cpus()))
        .containsOnly(List.of(0, 2, 3));
  }

  @Test
  void nodesMayBeSparseAndLackCpus() throws IOException {
    write(NODE + "online", "0,250\n");
    write(NODE + "node0/distance", "10 80\n");
    write(NODE + "node250/distance", "80 10\n");
    write(NODE + "node250/cpulist", "\n");
    write(NODE + "node250/meminfo", "\nNode 250 MemTotal:       1024 kB\n");
    for (String size : List.of("2048", "1048576")) {
      write(NODE + "node250/hugepages/hugepages-" + size + "kB/nr_hugepages", "4\n");
      write(NODE + "node250/hugepages/hugepages-" + size + "kB/free_hugepages", "3\n");
    }
    assertThat(machine.topology().numaNode(250))
        .contains(
            new NumaNode(
                250,
                List.of(),
                1 << 20,
                Map.of(0, 80, 250, 10),
                List.of(new HugePages(2 << 20, 4, 3), new HugePages(1 << 30, 4, 3))));
  }

  @Test
  void aKernelWithoutNumaHasOneNode() throws IOException {
    Files.delete(root.resolve(NODE + "online"));
    write(CPU + "cpu0/topology/physical_package_id", "-1\n");
    Topology topology = machine.topology();
    assertThat(topology.numaNodes())
        .containsExactly(new NumaNode(0, List.of(0, 1, 2, 3), 8L << 30, Map.of(0, 10), List.of()));
    assertThat(topology.sockets()).map(Socket::id).containsExactly(0);
  }

  @ParameterizedTest
  @CsvSource({
    "cpu/online, 3-1",
    "cpu/cpu0/topology/core_id, x",
    "cpu/cpu0/cache/index3/size, big",
    "node/node0/distance, 10 20",
    "node/node0/meminfo, Node 0 MemFree: 1 kB"
  })
  void aMalformedFileIsNamed(String name, String text) throws IOException {
    Path file = write("sys/devices/system/" + name, text);
    assertThatIOException()
        .isThrownBy(machine::topology)
        .withMessageStartingWith(file + " is malformed");
  }

  @Test
  void readsTheMachineThatItRunsOn() throws IOException {
    Topology topology = Machine.local().topology();
    assertThat(topology.cores()).flatMap(Core::cpus).hasSameElementsAs(topology.cpus());
    assertThat(Machine.local().usage().memoryShare().orElseThrow()).isBetween(0.0, 1.0);
  }
}

package io.davit.node;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;

/**
 * The CPUs and memory of a machine. CPUs that are offline appear nowhere. IDs are the kernel's, and
 * may have gaps. Sockets and NUMA nodes are in the order of their IDs; caches and cores, of their
 * first CPUs.
 *
 * @param cpus the IDs of the hardware threads, ascending
 * @param numaNodes at least one, also on a kernel without NUMA
 * @param caches the last-level caches; empty if the kernel lists none
 */
public record Topology(
    List<Integer> cpus,
    List<Socket> sockets,
    List<NumaNode> numaNodes,
    List<Cache> caches,
    List<Core> cores) {

  /** The NUMA node with this ID. */
  public Optional<NumaNode> numaNode(int id) {
    return numaNodes.stream().filter(node -> node.id() == id).findFirst();
  }

  /** A processor package, with the IDs of the NUMA nodes that its CPUs belong to. */
  public record Socket(int id, List<Integer> cpus, List<Integer> numaNodes) {}

  /**
   * A NUMA node.
   *
   * @param cpus empty for a node that has only memory, or only devices
   * @param memory in bytes, huge pages included
   * @param distances the relative cost of reaching each node, by its ID; 10 means local
   * @param hugePages by ascending page size
   */
  public record NumaNode(
      int id,
      List<Integer> cpus,
      long memory,
      Map<Integer, Integer> distances,
      List<HugePages> hugePages) {}

  /** The pool of huge pages of one size, which is in bytes. */
  public record HugePages(long pageSize, long total, long free) {}

  /** A last-level cache, with the CPUs that share it and its size in bytes. */
  public record Cache(OptionalInt id, int level, OptionalLong size, List<Integer> cpus) {}

  /** A physical core and its threads. Its ID need not be unique, even in its socket. */
  public record Core(int id, int socket, int numaNode, List<Integer> cpus) {}
}

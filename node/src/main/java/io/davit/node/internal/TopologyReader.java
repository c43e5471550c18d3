package io.davit.node.internal;

import com.google.common.collect.ImmutableSortedMap;
import io.davit.node.Topology;
import io.davit.node.Topology.Cache;
import io.davit.node.Topology.Core;
import io.davit.node.Topology.HugePages;
import io.davit.node.Topology.NumaNode;
import io.davit.node.Topology.Socket;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads a {@link Topology} from sysfs. */
public final class TopologyReader {
  private static final Pattern PAGE_SIZE = Pattern.compile("hugepages-(\\d{1,12})kB");

  private TopologyReader() {}

  public static Topology read(Path sys, Path proc) throws IOException {
    Path cpuDir = sys.resolve("devices/system/cpu");
    List<Integer> online = KernelFile.read(cpuDir, "online").ids();
    List<NumaFiles> files = NumaFiles.all(sys, proc);
    List<NumaNode> nodes = new ArrayList<>();
    Map<Integer, Integer> nodeOfCpu = new HashMap<>();
    for (NumaFiles node : files) {
      long memory = 1024 * node.meminfo().required("MemTotal:");
      nodes.add(
          new NumaNode(node.id(), node.cpus(), memory, distances(node, files), hugePages(node)));
      node.cpus().forEach(cpu -> nodeOfCpu.put(cpu, node.id()));
    }
    List<Core> cores = new ArrayList<>();
    List<Cache> caches = new ArrayList<>();
    Set<Integer> inCore = new HashSet<>();
    Set<Integer> inCache = new HashSet<>();
    for (int cpu : online) {
      Path dir = cpuDir.resolve("cpu" + cpu);
      if (!inCore.contains(cpu)) {
        Core core = core(dir, nodeOfCpu.getOrDefault(cpu, nodes.get(0).id()), online);
        cores.add(core);
        inCore.addAll(core.cpus());
      }
      if (!inCache.contains(cpu)) {
        Optional<Cache> cache = lastLevelCache(dir, online);
        cache.ifPresent(caches::add);
        cache.map(Cache::cpus).ifPresent(inCache::addAll);
      }
    }
    return new Topology(
        online, sockets(cores), List.copyOf(nodes), List.copyOf(caches), List.copyOf(cores));
  }

  private static Core core(Path cpu, int numaNode, List<Integer> online) throws IOException {
    Path dir = cpu.resolve("topology");
    // Firmware that describes no packages gives -1.
    int socket = (int) Math.max(0, KernelFile.read(dir, "physical_package_id").number());
    int id = (int) KernelFile.read(dir, "core_id").number();
    return new Core(
        id, socket, numaNode, KernelFile.read(dir, "thread_siblings_list").idsAmong(online));
  }

  private static List<Socket> sockets(List<Core> cores) {
    Map<Integer, List<Core>> bySocket = new TreeMap<>();
    cores.forEach(
        core -> bySocket.computeIfAbsent(core.socket(), id -> new ArrayList<>()).add(core));
    return bySocket.entrySet().stream()
        .map(own ->
            new Socket(
                own.getKey(),
                own.getValue().stream().flatMap(core -> core.cpus().stream()).sorted().toList(),
                own.getValue().stream().map(Core::numaNode).distinct().sorted().toList()))
        .toList();
  }

  private static Optional<Cache> lastLevelCache(Path cpu, List<Integer> online) throws IOException {
    Path last = null;
    int highest = 0;
    for (Path dir : KernelFile.list(cpu.resolve("cache"))) {
      int level = (int) KernelFile.findNumber(dir.resolve("level").toFile()).orElse(0);
      if (level > highest && !KernelFile.read(dir, "type").text().equals("Instruction")) {
        last = dir;
        highest = level;
      }
    }
    if (last == null) {
      return Optional.empty();
    }
    OptionalLong id = KernelFile.findNumber(last.resolve("id").toFile());
    KernelFile size = KernelFile.find(last, "size").orElse(null);
    return Optional.of(
        new Cache(
            id.isPresent() ? OptionalInt.of((int) id.getAsLong()) : OptionalInt.empty(),
            highest,
            size == null
                ? OptionalLong.empty()
                : OptionalLong.of(1024 * size.number(size.text().replaceFirst("K$", ""))),
            KernelFile.read(last, "shared_cpu_list").idsAmong(online)));
  }

  /** The file has one number for each online node, whatever their IDs. */
  private static Map<Integer, Integer> distances(NumaFiles node, List<NumaFiles> all)
      throws IOException {
    KernelFile file = KernelFile.find(node.dir(), "distance").orElse(null);
    if (file == null) {
      return Map.of(node.id(), 10);
    }
    List<String> words = KernelFile.words(file.text());
    if (words.size() != all.size()) {
      throw file.malformed(words.size() + " distances for " + all.size() + " nodes");
    }
    ImmutableSortedMap.Builder<Integer, Integer> distances = ImmutableSortedMap.naturalOrder();
    for (int i = 0; i < words.size(); i++) {
      distances.put(all.get(i).id(), (int) file.number(words.get(i)));
    }
    return distances.buildOrThrow();
  }

  private static List<HugePages> hugePages(NumaFiles node) throws IOException {
    List<HugePages> pools = new ArrayList<>();
    for (Path dir : KernelFile.list(node.dir().resolve("hugepages"))) {
      Matcher size = PAGE_SIZE.matcher(String.valueOf(dir.getFileName()));
      if (size.matches()) {
        pools.add(
            new HugePages(
                1024 * Long.parseLong(size.group(1)),
                KernelFile.read(dir, "nr_hugepages").number(),
                KernelFile.read(dir, "free_hugepages").number()));
      }
    }
    return pools.stream().sorted(Comparator.comparingLong(HugePages::pageSize)).toList();
  }
}

package io.davit.examples;

import io.davit.skeleton.CpuSet;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.davit.skeleton.QrmPlugin;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

/** Serves {@link CpuPinningPlugin}. */
@Command(
    description =
        "QRM plugin for cpu. A container that requests whole CPUs gets its own, and those with other CPU requests share the rest.")
final class CpuPinningCommand implements Callable<Integer> {
  @Mixin private final CommonOptions options = new CommonOptions();

  @Override
  public Integer call() throws IOException, InterruptedException {
    QrmPlugin plugin = new CpuPinningPlugin(cpusByNode(Path.of("/sys/devices/system")));
    options.applyTo(PluginRegistrationWrapper.builder(plugin)).build().runUntilShutdown();
    return 0;
  }

  /** The online CPUs of each NUMA node. A kernel without NUMA support has, in effect, one node. */
  static Map<Integer, CpuSet> cpusByNode(Path sys) throws IOException {
    CpuSet online = CpuSet.read(sys.resolve("cpu/online"));
    if (!Files.exists(sys.resolve("node"))) {
      return Map.of(0, online);
    }
    Map<Integer, CpuSet> nodes = new TreeMap<>();
    for (int node : CpuSet.read(sys.resolve("node/online")).stream().toArray()) {
      nodes.put(
          node, CpuSet.read(sys.resolve("node/node" + node + "/cpulist")).intersection(online));
    }
    return nodes;
  }
}

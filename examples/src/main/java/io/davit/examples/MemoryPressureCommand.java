package io.davit.examples;

import static com.google.common.base.Preconditions.checkArgument;

import io.davit.core.NodeAgent;
import io.davit.node.Machine;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.davit.spd.SpdFetcher;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(description = "While memory is short, evict reclaimed_cores pods, largest first.")
final class MemoryPressureCommand implements Callable<Integer> {
  @Mixin private CommonOptions common = new CommonOptions();

  @Option(
      names = "--threshold",
      paramLabel = "FRACTION",
      required = true,
      description = "The share of the node's memory that may be used, such as 0.9.")
  private double threshold;

  @Option(
      names = "--profiles",
      description = "Fetch service profiles, and spare pods whose service performs poorly.")
  private boolean profiles;

  @Override
  public Integer call() throws InterruptedException {
    checkArgument(
        threshold >= 0 && threshold <= 1,
        "--threshold %s must be from 0 to 1, as in 0.9 for 90 %",
        threshold);
    var plugin =
        PluginRegistrationWrapper.builder(new MemoryPressurePlugin(Machine.local(), threshold));
    if (profiles) {
      NodeAgent.Builder agent = common.applyTo(NodeAgent.builder());
      agent.add(SpdFetcher.builder().build()).add(plugin.build()).build().runUntilShutdown();
    } else {
      common.applyTo(plugin).build().runUntilShutdown();
    }
    return 0;
  }
}

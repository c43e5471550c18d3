package io.davit.examples;

import io.davit.node.Machine;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.davit.skeleton.QrmPlugin;
import java.io.IOException;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

/** Serves {@link CpuPinningPlugin}. */
@Command(
    description =
        "QRM plugin for cpu. A container that requests whole CPUs gets its own, and all others share the rest.")
final class CpuPinningCommand implements Callable<Integer> {
  @Mixin private final CommonOptions options = new CommonOptions();

  @Override
  public Integer call() throws IOException, InterruptedException {
    QrmPlugin plugin = new CpuPinningPlugin(CpuPinningLayout.of(Machine.local().topology()));
    options.applyTo(PluginRegistrationWrapper.builder(plugin)).build().runUntilShutdown();
    return 0;
  }
}

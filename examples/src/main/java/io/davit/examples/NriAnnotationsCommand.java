package io.davit.examples;

import io.davit.nri.NriPluginManager;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

/** Serves {@link NriAnnotationsPlugin}. */
@Command(
    description =
        "NRI plugin that gives a container the variables in its pod's annotations env.example.com/NAME. It dials nri.sock in the plugin directory, by default /var/run/nri.")
final class NriAnnotationsCommand implements Callable<Integer> {
  @Mixin private final CommonOptions options = new CommonOptions();

  @Override
  public Integer call() throws InterruptedException {
    NriPluginManager.Builder manager = NriPluginManager.builder().add(new NriAnnotationsPlugin());
    options.applyTo(manager).build().runUntilShutdown();
    return 0;
  }
}

package io.davit.examples;

import io.davit.dra.DraDriverManager;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    name = "dra-driver",
    description = "Runs the DRA driver dra.example.com, with four devices.")
final class DraDriverCommand implements Callable<Integer> {
  @Mixin private CommonOptions common = new CommonOptions();

  @Option(
      names = "--cdi-dir",
      paramLabel = "DIR",
      description = "Where the claims' CDI files go. Default: ${DEFAULT-VALUE}.")
  private Path cdiDir = Path.of("/var/run/cdi");

  @Override
  public Integer call() throws InterruptedException {
    DraDriverManager.Builder manager = DraDriverManager.builder().add(new ExampleDraDriver());
    common.applyTo(manager).cdiDir(cdiDir).build().runUntilShutdown();
    return 0;
  }
}

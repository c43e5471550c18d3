package io.davit.examples;

import com.google.common.base.Preconditions;
import io.davit.dra.DraDriverManager;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(name = "gpu-driver", description = "Runs the DRA driver gpu.example.com.")
final class GpuDriverCommand implements Callable<Integer> {
  @Mixin private CommonOptions common = new CommonOptions();

  @Option(names = "--gpus", paramLabel = "N", description = "How many GPUs. Default: 2.")
  private int gpus = 2;

  @Option(names = "--taint", paramLabel = "INDEX", description = "A GPU that is under repair.")
  private List<Integer> tainted = List.of();

  @Option(names = "--cdi-dir", paramLabel = "DIR", description = "Default: ${DEFAULT-VALUE}.")
  private Path cdiDir = Path.of("/var/run/cdi");

  @Override
  public Integer call() throws InterruptedException {
    Preconditions.checkArgument(gpus >= 0, "--gpus %s must be from 0 upwards", gpus);
    tainted.forEach(i -> Preconditions.checkArgument(i >= 0 && i < gpus, "there is no GPU %s", i));
    DraDriverManager.Builder manager = DraDriverManager.builder().add(new GpuDriver(gpus, tainted));
    common.applyTo(manager).cdiDir(cdiDir).build().runUntilShutdown();
    return 0;
  }
}

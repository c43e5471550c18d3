package io.davit.examples;

import static com.google.common.base.Preconditions.checkArgument;

import io.davit.deviceplugin.DevicePluginManager;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(description = "Offer the device nodes that match a pattern, as they come and go.")
final class HostDeviceCommand implements Callable<Integer> {
  /** About as many of the longest IDs as fit in one message to the kubelet. */
  private static final int MAX_COUNT = 50_000;

  @Mixin private CommonOptions common = new CommonOptions();

  @Option(
      names = "--resource",
      required = true,
      paramLabel = "NAME",
      description = "What pods request, as in example.com/serial.")
  private String resource = "";

  @Option(
      names = "--path",
      required = true,
      paramLabel = "GLOB",
      description = "Device nodes or links to them, as in '/dev/ttyUSB*'; repeatable.")
  private List<String> globs = new ArrayList<>();

  @Option(
      names = "--count",
      paramLabel = "N",
      description = "How many containers may share each node. Default: 1.")
  private int count = 1;

  @Override
  public Integer call() throws InterruptedException {
    manager().runUntilShutdown();
    return 0;
  }

  DevicePluginManager manager() {
    checkArgument(
        count >= 1 && count <= MAX_COUNT, "--count %s must be from 1 to %s", count, MAX_COUNT);
    return common
        .applyTo(DevicePluginManager.builder())
        .pollInterval(Duration.ofSeconds(1))
        .add(new HostDevices(resource.strip(), globs, count))
        .build();
  }
}

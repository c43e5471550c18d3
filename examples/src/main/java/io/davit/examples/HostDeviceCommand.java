package io.davit.examples;

import static com.google.common.base.Preconditions.checkArgument;
import static java.util.Objects.requireNonNull;

import io.davit.deviceplugin.DevicePluginManager;
import io.davit.deviceplugin.HostDevices;
import io.davit.deviceplugin.HostPath;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

@Command(
    description =
        "Offer the device nodes that match a pattern or a file's description, as they come and go.")
final class HostDeviceCommand implements Callable<Integer> {

  @Spec private @Nullable CommandSpec spec;

  @Mixin private CommonOptions common = new CommonOptions();

  @Option(
      names = "--resource",
      paramLabel = "NAME",
      description = "What pods request, as in example.com/serial.")
  private @Nullable String resource;

  @Option(
      names = "--path",
      paramLabel = "GLOB",
      description = "Device nodes or links to them, as in '/dev/ttyUSB*'; repeatable.")
  private List<String> globs = new ArrayList<>();

  @Option(
      names = "--count",
      paramLabel = "N",
      description = "How many containers may share each node. Default: 1.")
  private @Nullable Integer count;

  @Option(
      names = "--config",
      paramLabel = "FILE",
      description = "Instead, the resources in a YAML file of generic-device-plugin's format.")
  private @Nullable Path config;

  @Option(
      names = "--domain",
      paramLabel = "DOMAIN",
      description = "Of the resources in --config. Default: the file's, or devic.es.")
  private @Nullable String domain;

  @Override
  public Integer call() throws InterruptedException {
    manager().runUntilShutdown();
    return 0;
  }

  DevicePluginManager manager() {
    DevicePluginManager.Builder manager = common.applyTo(DevicePluginManager.builder());
    if (config != null) {
      checkArgument(
          resource == null && globs.isEmpty() && count == null,
          "--config takes the place of --resource, --path and --count");
      HostDeviceConfig file = new HostDeviceConfig(config);
      file.addResources(manager, domain);
      if (!requireNonNull(spec).commandLine().getParseResult().hasMatchedOption("--plugin-dir")) {
        file.pluginDir().ifPresent(manager::pluginDir);
      }
      return manager.build();
    }
    if (resource == null || globs.isEmpty() || domain != null) {
      throw new IllegalArgumentException("give either --resource and --path, or --config");
    }
    int shares = count == null ? 1 : count;
    checkArgument(shares >= 1, "--count %s must be from 1 upwards", shares);
    HostPath nodes = HostPath.node(globs.toArray(String[]::new));
    return manager.add(HostDevices.builder(resource.strip()).group(shares, nodes).build()).build();
  }
}

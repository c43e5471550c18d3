package io.davit.examples;

import io.davit.proto.reporter.ReportContent;
import io.davit.skeleton.NodeResource.Property;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.davit.skeleton.ReporterPlugin;
import io.davit.skeleton.Reports;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(description = "Report this machine's CPU and memory, and some labels, to a node agent.")
final class ReporterCommand implements Callable<Integer> {
  @Mixin private CommonOptions common = new CommonOptions();

  @Option(
      names = "--name",
      paramLabel = "NAME",
      description = "The plugin's name, unique on the node. Default: ${DEFAULT-VALUE}.")
  private String name = "machine-reporter";

  @Option(
      names = "--label",
      paramLabel = "KEY=VALUE",
      description = "A label for the CustomNodeResource; repeatable.")
  private Map<String, String> labels = new LinkedHashMap<>();

  @Override
  public Integer call() throws InterruptedException {
    Map<String, String> stripped = new TreeMap<>();
    labels.forEach((key, value) -> stripped.put(key.strip(), value.strip()));
    ReporterPlugin plugin =
        new MachineReporter(name.strip(), Path.of("/proc"), Reports.nodeResourceLabels(stripped));
    common.applyTo(PluginRegistrationWrapper.builder(plugin)).build().runUntilShutdown();
    return 0;
  }

  /** Reads {@code /proc}, because what the JVM says of CPU and memory is its container's limit. */
  record MachineReporter(String name, Path proc, ReportContent labels) implements ReporterPlugin {
    private static final Pattern CPU = Pattern.compile("(?m)^cpu\\d+ ");
    private static final Pattern MEMORY = Pattern.compile("MemTotal:\\s+(\\d+) kB");

    @Override
    public List<ReportContent> report() throws IOException {
      long cpus = CPU.matcher(Files.readString(proc.resolve("stat"))).results().count();
      Matcher memory = MEMORY.matcher(Files.readString(proc.resolve("meminfo")));
      if (!memory.find()) {
        throw new IOException(proc.resolve("meminfo") + " has no MemTotal");
      }
      return List.of(
          labels,
          Reports.nodeResourceProperties(
              List.of(
                  Property.ofQuantity("cpu", Long.toString(cpus)),
                  Property.ofQuantity("memory", memory.group(1) + "Ki"))));
    }
  }
}

package io.davit.examples;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.PrintWriter;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;
import picocli.CommandLine;
import picocli.CommandLine.ExitCode;
import picocli.CommandLine.Model.OptionSpec;

/**
 * Runs one command. The exit code is 2, with one line on standard error, for a wrong command,
 * option or setting, and 1 for any other failure.
 */
public final class Main {
  /** Names the class as text, so that a command loads none of the others. */
  record Entry(String name, String className, String summary) {}

  static final List<Entry> COMMANDS =
      List.of(
          new Entry("demo", "DemoCommand", "Run plugins against an embedded kubelet and agent"),
          new Entry("eni", "EniCommand", "Offer Cello's three network interface resources"),
          new Entry("host-device", "HostDeviceCommand", "Offer device nodes, following hot-plug"),
          new Entry("reporter", "ReporterCommand", "Report this machine's CPU, memory and labels"),
          new Entry("max-age-eviction", "MaxAgeEvictionCommand", "Evict pods past their age"),
          new Entry("memory-pressure", "MemoryPressureCommand", "Evict when memory runs short"),
          new Entry("cpu-pinning", "CpuPinningCommand", "Give containers CPUs of their own"),
          new Entry("dra-driver", "DraDriverCommand", "Run a DRA driver with four devices"),
          new Entry("gpu-driver", "GpuDriverCommand", "Run a DRA driver with made-up GPUs"),
          new Entry("nri-annotations", "NriAnnotationsCommand", "Set variables from annotations"),
          new Entry("agent", "AgentCommand", "Run a node agent that hosts plugins"),
          new Entry("spd", "SpdCommand", "Print a service profile's hash at each change"),
          new Entry("inspect", "InspectCommand", "Say what serves on a socket or in a directory"));

  private static final String PROGRAM = "davit-examples";

  private Main() {}

  public static void main(String[] args) throws ClassNotFoundException {
    Logging.routeJavaUtilLogging();
    // Picocli would load JDBC and more, for types that no option has.
    System.setProperty("picocli.converters.excludes", "java.sql.*,java.time.*");
    // Netty would warn where no network interface has a hardware address. runUntilShutdown() sees
    // to this too, but demo and inspect do not call it.
    System.getProperties()
        .putIfAbsent("io.grpc.netty.shaded.io.netty.machineId", "00:00:00:00:00:01");
    System.exit(
        run(
            args,
            new PrintWriter(System.out, true, UTF_8),
            new PrintWriter(System.err, true, UTF_8)));
  }

  static int run(String[] args, PrintWriter out, PrintWriter err) throws ClassNotFoundException {
    String name = args.length == 0 ? "" : args[0];
    if (name.equals("--help") || name.equals("-h")) {
      out.printf("Usage: %s COMMAND [--help] [OPTION]...%n%n", PROGRAM);
      COMMANDS.forEach(entry -> out.printf("  %-18s%s%n", entry.name(), entry.summary()));
      return ExitCode.OK;
    }
    for (Entry entry : COMMANDS) {
      if (entry.name().equals(name)) {
        Class<?> type = Class.forName(Main.class.getPackageName() + "." + entry.className());
        String[] options = Arrays.copyOfRange(args, 1, args.length);
        // A manifest easily leaves a space or a newline around a value.
        Arrays.setAll(options, i -> options[i].strip());
        return execute(type, name, options, out, err);
      }
    }
    String problem = args.length == 0 ? "missing command" : "unknown command '" + name + "'";
    List<String> names = COMMANDS.stream().map(Entry::name).toList();
    err.println(PROGRAM + ": " + Logging.oneLine(problem) + "; use one of " + names);
    return ExitCode.USAGE;
  }

  static int execute(Object command, String name, String[] args, PrintWriter out, PrintWriter err) {
    CommandLine line = new CommandLine(command).setCommandName(PROGRAM + " " + name);
    if (line.getCommandSpec().findOption("--help") == null) {
      line.getCommandSpec()
          .addOption(
              OptionSpec.builder("-h", "--help")
                  .usageHelp(true)
                  .description("Show this help.")
                  .build());
    }
    return line.setOut(out)
        .setErr(err)
        .setExpandAtFiles(false)
        .setParameterExceptionHandler((e, given) -> fail(line, e.getMessage(), ExitCode.USAGE))
        .setExecutionExceptionHandler((e, failed, parsed) -> {
          LoggerFactory.getLogger(Main.class).debug("{} failed", name, e);
          return e instanceof IllegalArgumentException
              ? fail(line, e.getMessage(), ExitCode.USAGE)
              : fail(line, describe(e), ExitCode.SOFTWARE);
        })
        .execute(args);
  }

  /** The library's own failures explain themselves; for others, the type says half of it. */
  private static String describe(Exception failure) {
    return failure instanceof IllegalStateException && failure.getMessage() != null
        ? failure.getMessage()
        : failure.toString();
  }

  private static int fail(CommandLine line, @Nullable String problem, int exitCode) {
    line.getErr().println(line.getCommandName() + ": " + Logging.oneLine(String.valueOf(problem)));
    return exitCode;
  }
}

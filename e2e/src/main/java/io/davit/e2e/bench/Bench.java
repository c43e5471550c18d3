package io.davit.e2e.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Stopwatch;
import com.google.common.base.Throwables;
import io.davit.e2e.bench.Session.Size;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Runs the chosen rows and prints the table. The exit code is 1 if a row could not be measured. */
@Command(
    name = "e2e/bench",
    sortOptions = false,
    description = {
      "Measures Davit against Go and prints a Markdown table. With --no-build as the first"
          + " argument, it uses what was last built.",
      "The row throttled needs root, as do dra and those after it, which start a real node."
    })
public final class Bench implements Callable<Integer> {
  private static final int RUNS = 3;
  private static final double QUICK_TIME_SCALE = 0.25;

  private final PrintStream table = new PrintStream(System.out, true, UTF_8);
  private final Path root = Path.of(System.getProperty("davit.root", "."));
  private final List<String> arguments;

  @Parameters(paramLabel = "ROW", description = "Default all: ${COMPLETION-CANDIDATES}.")
  private Set<Row> rows = EnumSet.allOf(Row.class);

  @Option(names = "--quick", description = "One run, a quarter of the time, the usual size.")
  private boolean quick;

  @Option(names = "--runs", paramLabel = "N", description = "Runs of each side; default 3.")
  private @Nullable Integer runs;

  @Option(names = "--time-scale", paramLabel = "X", description = "Multiplies every period.")
  private @Nullable Double timeScale;

  @Option(names = "--size", split = ",", description = "small, usual or large; default all.")
  private @Nullable Set<Size> size;

  @Option(names = "--jdk", paramLabel = "DIR", description = "Runs the Java side on this JDK.")
  private Path jdk = Path.of(System.getProperty("java.home"));

  @Option(names = "--options", paramLabel = "FILE", description = "Replaces examples/jvm.options.")
  private Path options = root.resolve("examples/jvm.options");

  @Option(names = "-J", paramLabel = "FLAG", description = "A further JVM flag, as in -J-Xmn4m.")
  private List<String> flags = new ArrayList<>();

  @Option(names = "--on-node", hidden = true)
  private boolean onNode;

  @Option(names = "--help", usageHelp = true, description = "Show this help.")
  boolean help;

  private Bench(List<String> arguments) {
    this.arguments = arguments;
  }

  public static void main(String[] args) {
    CommandLine line = new CommandLine(new Bench(List.of(args)));
    line.setCaseInsensitiveEnumValuesAllowed(true).setExpandAtFiles(false);
    System.exit(line.execute(args));
  }

  @Override
  public Integer call() throws IOException, InterruptedException {
    if ((runs != null && runs < 1) || (timeScale != null && timeScale <= 0)) {
      System.err.println("--runs and --time-scale must be above 0");
      return CommandLine.ExitCode.USAGE;
    }
    Programs programs =
        new Programs(root, jdk, Programs.join(List.of("@" + options), flags.toArray()));
    if (!onNode) {
      printHeader();
    }
    boolean complete = true;
    for (Row row : Row.values()) {
      if (rows.contains(row) && row.needsNode == onNode) {
        complete &= run(row, programs);
      }
    }
    if (!onNode && rows.stream().anyMatch(row -> row.needsNode)) {
      complete &= continueOnNode();
    }
    return complete ? CommandLine.ExitCode.OK : CommandLine.ExitCode.SOFTWARE;
  }

  private int runs() {
    return runs != null ? runs : quick ? 1 : RUNS;
  }

  private boolean run(Row row, Programs programs) throws InterruptedException {
    Set<Size> sizes = size != null ? size : quick ? Set.of(Size.USUAL) : Set.of(Size.values());
    double scale = timeScale != null ? timeScale : quick ? QUICK_TIME_SCALE : 1;
    Session session = new Session(programs, sizes, runs(), scale);
    Stopwatch stopwatch = Stopwatch.createStarted();
    try {
      row.measurement.run(session);
      session.figures().forEach(figure -> table.println(figure.markdown()));
      System.err.println(row + " took " + stopwatch.elapsed().toSeconds() + " s");
      return true;
    } catch (IOException | RuntimeException e) {
      table.println("| " + row + " | **not measured** |");
      System.err.print(row + " failed: " + Throwables.getStackTraceAsString(e));
      return false;
    }
  }

  /** The node's own programs are never idle, so it starts only after the other rows are done. */
  private boolean continueOnNode() throws IOException, InterruptedException {
    List<String> command = new ArrayList<>();
    command.add(root.resolve("e2e/node/with-node").toString());
    command.add(root.resolve("e2e/bench").toString());
    command.addAll(List.of("--no-build", "--on-node"));
    command.addAll(arguments);
    return new ProcessBuilder(command).inheritIO().start().waitFor() == 0;
  }

  private void printHeader() throws IOException {
    table.printf(
        "%s, %d CPUs. JDK %s with `%s`. Runs of each side: %d%s.%n%n%s%n",
        valueIn(Path.of("/proc/cpuinfo"), "model name"),
        Runtime.getRuntime().availableProcessors(),
        valueIn(jdk.resolve("release"), "JAVA_VERSION="),
        String.join(" ", Programs.join(List.of("@" + options.getFileName()), flags.toArray())),
        runs(),
        quick ? ", shortened" : "",
        Figure.HEADER);
  }

  private static String valueIn(Path file, String key) throws IOException {
    return Files.readAllLines(file).stream()
        .filter(line -> line.startsWith(key))
        .map(line -> line.substring(key.length()).replaceAll("[\":]", "").strip())
        .findFirst()
        .orElse("unknown");
  }
}

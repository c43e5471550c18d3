package io.davit.e2e.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Stopwatch;
import com.google.common.collect.Comparators;
import io.davit.e2e.bench.Session.Size;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.PrintStream;
import java.lang.ProcessBuilder.Redirect;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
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
  // No row may take more than one part in this many of the whole time.
  private static final int ROW_SHARE = 5;
  private static final Duration CLEARING_UP = Duration.ofSeconds(15);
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

  @Option(names = "--minutes", paramLabel = "N", description = "Time limit; default 12.")
  private int minutes = 12;

  @Option(names = "--jdk", paramLabel = "DIR", description = "Runs the Java side on this JDK.")
  private Path jdk = Path.of(System.getProperty("java.home"));

  @Option(names = "--options", paramLabel = "FILE", description = "Replaces examples/jvm.options.")
  private Path options = root.resolve("examples/jvm.options");

  @Option(names = "-J", paramLabel = "FLAG", description = "A further JVM flag, as in -J-Xmn4m.")
  private List<String> flags = new ArrayList<>();

  @Option(names = "--on-node", hidden = true)
  private boolean onNode;

  @Option(names = "--began", hidden = true)
  private Instant began = Instant.now();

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
    if ((runs != null && runs < 1) || (timeScale != null && timeScale <= 0) || minutes < 1) {
      System.err.println("--runs, --time-scale and --minutes must be above 0");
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
    Duration whole = Duration.ofMinutes(minutes);
    Duration left = Duration.between(Instant.now(), began.plus(whole).minus(CLEARING_UP));
    Stopwatch stopwatch = Stopwatch.createStarted();
    Outcome outcome =
        Outcome.of(
            row.toString(),
            row.measurement,
            new Session(programs, sizes, runs(), scale),
            Comparators.min(left, whole.dividedBy(ROW_SHARE)));
    outcome.lines().forEach(table::println);
    System.err.println(row + " took " + stopwatch.elapsed().toSeconds() + " s");
    return outcome.complete();
  }

  /** The node's own programs are never idle, so it starts only after the other rows are done. */
  private boolean continueOnNode() throws IOException, InterruptedException {
    List<String> command = new ArrayList<>();
    command.add(root.resolve("e2e/node/with-node").toString());
    command.add(root.resolve("e2e/bench").toString());
    command.addAll(List.of("--no-build", "--on-node", "--began", began.toString()));
    command.addAll(arguments);
    Process node = new ProcessBuilder(command).redirectError(Redirect.INHERIT).start();
    boolean reached = false;
    try (BufferedReader output = node.inputReader(UTF_8)) {
      for (String line = output.readLine(); line != null; line = output.readLine()) {
        reached |= line.startsWith("|");
        (line.startsWith("|") ? table : System.err).println(line);
      }
    }
    if (!reached) {
      table.println(Outcome.failure("rows on the node", "it did not start"));
    }
    return node.waitFor() == 0;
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

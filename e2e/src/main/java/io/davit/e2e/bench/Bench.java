package io.davit.e2e.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Stopwatch;
import com.google.common.collect.Comparators;
import com.google.common.collect.Multimap;
import com.google.common.collect.MultimapBuilder;
import com.google.common.collect.Multimaps;
import io.davit.e2e.bench.Row.Place;
import io.davit.e2e.bench.Row.Table;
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
import java.util.Collection;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Runs the chosen rows and prints the tables. The exit code is 1 if a row was not measured. */
@Command(
    name = "e2e/bench",
    sortOptions = false,
    description = {
      "Measures Davit against Go and prints Markdown tables. With --no-build as the first"
          + " argument, it uses what was last built.",
      "Rows that start a real node need root, and so does the row throttled."
    })
public final class Bench implements Callable<Integer> {
  // No row may take more than one part in this many of the whole time.
  private static final int ROW_SHARE = 3;
  private static final Duration CLEARING_UP = Duration.ofSeconds(15);
  private static final double QUICK_TIME_SCALE = 0.25;

  private final PrintStream out = new PrintStream(System.out, true, UTF_8);
  private final Path root = Path.of(System.getProperty("davit.root", "."));
  private final Multimap<Row, String> lines = MultimapBuilder.treeKeys().arrayListValues().build();
  private final List<String> arguments;

  @Parameters(paramLabel = "ROW", description = "Default all: ${COMPLETION-CANDIDATES}.")
  private Set<Row> rows = EnumSet.allOf(Row.class);

  @Option(names = "--quick", description = "One run, a quarter of the time, the usual size.")
  private boolean quick;

  @Option(names = "--runs", paramLabel = "N", description = "Runs of each side; default 1 to 3.")
  private @Nullable Integer runs;

  @Option(names = "--time-scale", paramLabel = "X", description = "Multiplies every period.")
  private @Nullable Double timeScale;

  @Option(names = "--size", split = ",", description = "small, usual or large; default usual.")
  private @Nullable Set<Size> size;

  @Option(names = "--minutes", paramLabel = "N", description = "Time limit; default 20.")
  private int minutes = 20;

  @Option(names = "--jdk", paramLabel = "DIR", description = "Runs the Java side on this JDK.")
  private Path jdk = Path.of(System.getProperty("java.home"));

  @Option(names = "-J", paramLabel = "FLAG", description = "A further JVM flag, as in -J-Xmn4m.")
  private List<String> flags = new ArrayList<>();

  @Option(names = "--on-node", hidden = true)
  private Set<Row> onNode = EnumSet.noneOf(Row.class);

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
    boolean complete = onNode.isEmpty() ? runAll() : runHere(onNode);
    if (onNode.isEmpty()) {
      printTables();
    }
    return complete ? CommandLine.ExitCode.OK : CommandLine.ExitCode.SOFTWARE;
  }

  private boolean runAll() throws IOException, InterruptedException {
    boolean complete = runHere(chosen(Place.NO_NODE));
    if (!chosen(Place.NODE).isEmpty()) {
      complete &= runOnNode(chosen(Place.NODE));
    }
    for (Row row : chosen(Place.OWN_NODE)) {
      complete &= runOnNode(List.of(row));
    }
    return complete;
  }

  private List<Row> chosen(Place place) {
    return rows.stream().filter(row -> row.place == place).sorted().toList();
  }

  private boolean runHere(Collection<Row> chosen) throws InterruptedException {
    Programs programs = new Programs(root, jdk, jvmOptions(root.resolve("examples/jvm.options")));
    double scale = timeScale != null ? timeScale : quick ? QUICK_TIME_SCALE : 1;
    Duration whole = Duration.ofMinutes(minutes);
    boolean complete = true;
    for (Row row : chosen) {
      Duration left = Duration.between(Instant.now(), began.plus(whole).minus(CLEARING_UP));
      Stopwatch stopwatch = Stopwatch.createStarted();
      Session session =
          new Session(
              programs,
              size != null ? size : quick ? Set.of(Size.USUAL) : row.defaultSizes(),
              runs != null ? runs : quick ? 1 : row.defaultRuns(),
              scale);
      Outcome outcome =
          Outcome.of(
              row.toString(),
              row.measurement,
              session,
              Comparators.min(left, whole.dividedBy(ROW_SHARE)));
      lines.putAll(row, outcome.lines());
      // A node's process hands its lines to the one that started it.
      outcome.lines().forEach(line -> (onNode.isEmpty() ? System.err : out).println(row + line));
      System.err.println(row + " took " + stopwatch.elapsed().toSeconds() + " s");
      complete &= outcome.complete();
    }
    return complete;
  }

  private boolean runOnNode(List<Row> chosen) throws IOException, InterruptedException {
    List<String> command = new ArrayList<>();
    command.add(root.resolve("e2e/node/with-node").toString());
    command.add(root.resolve("e2e/bench").toString());
    command.addAll(List.of("--no-build", "--began", began.toString()));
    chosen.forEach(row -> command.add("--on-node=" + row));
    command.addAll(arguments);
    Process node = new ProcessBuilder(command).redirectError(Redirect.INHERIT).start();
    try (BufferedReader output = node.inputReader(UTF_8)) {
      for (String line = output.readLine(); line != null; line = output.readLine()) {
        System.err.println(line);
        for (Row row : chosen) {
          if (line.startsWith(row + "|")) {
            lines.put(row, line.substring(line.indexOf('|')));
          }
        }
      }
    }
    chosen.stream()
        .filter(row -> !lines.containsKey(row))
        .forEach(row -> lines.put(row, Outcome.failure(row.toString(), "its node failed")));
    return node.waitFor() == 0;
  }

  private List<String> jvmOptions(Object file) {
    return Programs.join(List.of("@" + file), flags.toArray());
  }

  private void printTables() throws IOException {
    out.printf(
        "%s, %d CPUs. JDK %s with `%s`%s.%n",
        valueIn(Path.of("/proc/cpuinfo"), "model name"),
        Runtime.getRuntime().availableProcessors(),
        valueIn(jdk.resolve("release"), "JAVA_VERSION="),
        String.join(" ", jvmOptions("jvm.options")),
        quick ? ", shortened" : "");
    for (Table table : Table.values()) {
      Collection<String> own = Multimaps.filterKeys(lines, row -> row.table == table).values();
      if (!own.isEmpty()) {
        out.printf("%n### %s%n%n%s%n", table.title, Figure.HEADER);
        own.forEach(out::println);
      }
    }
  }

  private static String valueIn(Path file, String key) throws IOException {
    return Files.readAllLines(file).stream()
        .filter(line -> line.startsWith(key))
        .map(line -> line.substring(key.length()).replaceAll("[\":]", "").strip())
        .findFirst()
        .orElse("unknown");
  }
}

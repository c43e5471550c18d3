package io.davit.e2e.bench.subject;

import io.davit.reporter.ReporterManager;
import java.nio.file.Path;

/**
 * Hosts reporters, and prints {@code report MOMENT BYTES} from a listener. Argument: DIR, beside
 * which it keeps its state.
 */
public final class BenchReportHost {
  private BenchReportHost() {}

  public static void main(String[] args) throws Exception {
    Path dir = Path.of(args[0]);
    Lines.run(
        ReporterManager.builder()
            .pluginDir(dir)
            .stateDir(dir.resolveSibling("state"))
            .listener(
                (plugin, report) -> Lines.say("report", Lines.now(), report.getSerializedSize()))
            .build());
  }
}

package io.davit.examples;

import io.davit.testkit.Inspection;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

@Command(
    description = {
      "Say what serves on a socket or in a directory, whether it answers, and what it offers.",
      "The exit code is 1 if there is no socket, or one that does not answer."
    })
@SuppressWarnings("NullAway.Init") // picocli sets the fields
final class InspectCommand implements Callable<Integer> {
  @Spec private CommandSpec spec;

  @Parameters(paramLabel = "PATH", description = "A socket, or a directory to search.")
  private Path path;

  @Option(
      names = "--timeout-seconds",
      paramLabel = "N",
      description = "How long to wait for each answer. Default: ${DEFAULT-VALUE}.")
  private int timeoutSeconds = 10;

  @Override
  public Integer call() throws IOException {
    PrintWriter out = spec.commandLine().getOut();
    List<Inspection> found = Inspection.of(path, Duration.ofSeconds(timeoutSeconds));
    if (found.isEmpty()) {
      out.println(Logging.oneLine(path + ": no sockets"));
      return 1;
    }
    for (Inspection one : found) {
      out.println(Logging.oneLine(one.socket() + ": " + one.summary()));
      one.details().forEach(detail -> out.println("  " + detail));
    }
    return found.stream().allMatch(Inspection::answers) ? 0 : 1;
  }
}

package io.davit.examples;

import static com.google.common.base.Preconditions.checkArgument;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.davit.testkit.Inspection;
import java.io.IOException;
import java.io.PrintWriter;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

@Command(
    description = {
      "Say what serves on a socket or in a directory, whether it answers, and what it offers.",
      "Given an agent's HTTP endpoint, say why pods were evicted and where they were placed.",
      "The exit code is 1 if there is nothing to show, or something does not answer."
    })
@SuppressWarnings("NullAway.Init") // picocli sets the fields
final class InspectCommand implements Callable<Integer> {
  @Spec private CommandSpec spec;

  @Parameters(
      paramLabel = "PATH|URL",
      description =
          "A socket, a directory to search, or an endpoint such as http://127.0.0.1:8080.")
  private String target;

  @Option(
      names = "--pod",
      paramLabel = "NAMESPACE/NAME",
      description = "With a URL, show no other pod.")
  private @Nullable String pod;

  @Option(
      names = "--timeout-seconds",
      paramLabel = "N",
      description = "How long to wait for each answer. Default: ${DEFAULT-VALUE}.")
  private int timeoutSeconds = 10;

  @Override
  public Integer call() throws IOException, InterruptedException {
    PrintWriter out = spec.commandLine().getOut();
    if (target.matches("(?i)https?://.*")) {
      checkArgument(pod == null || pod.contains("/"), "give --pod as NAMESPACE/NAME");
      return showPages(URI.create(target), out) ? 0 : 1;
    }
    checkArgument(pod == null, "--pod needs the URL of an agent's HTTP endpoint");
    return showSockets(Path.of(target), out) ? 0 : 1;
  }

  private boolean showSockets(Path path, PrintWriter out) throws IOException {
    List<Inspection> found = Inspection.of(path, Duration.ofSeconds(timeoutSeconds));
    if (found.isEmpty()) {
      out.println(Logging.oneLine(path + ": no sockets"));
      return false;
    }
    for (Inspection one : found) {
      out.println(Logging.oneLine(one.socket() + ": " + one.summary()));
      one.details().forEach(detail -> out.println("  " + detail));
    }
    return found.stream().allMatch(Inspection::answers);
  }

  private boolean showPages(URI endpoint, PrintWriter out) throws InterruptedException {
    try (HttpClient http = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build()) {
      InspectPages pages = new InspectPages(out);
      Optional<JsonNode> evictions = read(http, endpoint.resolve("/evictions"));
      evictions.ifPresent(pages::evictions);
      Optional<JsonNode> allocations = read(http, endpoint.resolve("/allocations"));
      if (evictions.isEmpty() && allocations.isEmpty()) {
        out.println(endpoint + ": no eviction or resource manager, or not asked on loopback");
        return false;
      }
      if (evictions.isPresent() && allocations.isPresent()) {
        out.println();
      }
      allocations.ifPresent(pages::allocations);
      return true;
    }
  }

  /** Empty if the agent has no such page. */
  private Optional<JsonNode> read(HttpClient http, URI page) throws InterruptedException {
    String query = pod == null ? "" : "?pod=" + URLEncoder.encode(pod, UTF_8);
    HttpRequest request =
        HttpRequest.newBuilder(URI.create(page + query))
            .timeout(Duration.ofSeconds(timeoutSeconds))
            .build();
    try {
      HttpResponse<String> response = http.send(request, HttpResponse.BodyHandlers.ofString());
      return switch (response.statusCode()) {
        case 200 -> Optional.of(JsonMapper.shared().readTree(response.body()));
        case 404 -> Optional.empty();
        default ->
            throw new IllegalStateException(
                page + " answers " + response.statusCode() + ": " + response.body().strip());
      };
    } catch (IOException e) {
      throw new IllegalStateException("cannot read " + page + ": " + e, e);
    }
  }
}

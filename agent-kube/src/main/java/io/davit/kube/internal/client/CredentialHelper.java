package io.davit.kube.internal.client;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.davit.core.internal.text.Errors;
import io.davit.kube.internal.client.Kubeconfig.Section;
import java.io.IOException;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.time.format.DateTimeParseException;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/**
 * A kubeconfig's {@code exec} program, run as kubectl runs it: without a shell, with its standard
 * error passed through, and again only when its credential expires or is refused. For one thread.
 */
final class CredentialHelper {
  private static final int TIMEOUT_SECONDS = 60;

  /** After a run that brought nothing new, so that a stream of requests is no stream of runs. */
  private static final int PAUSE_SECONDS = 5;

  /** Each part is empty if the helper did not give it. The certificate and key are PEM. */
  record Credential(String token, String certificate, String key) {}

  private final Section exec;
  private final Section cluster;
  private @Nullable Credential credential;
  private String failure = "";
  private Instant expiry = Instant.MIN;
  private Instant notBefore = Instant.MIN;

  CredentialHelper(Section exec, Section cluster) {
    this.exec = exec;
    this.cluster = cluster;
  }

  /** Blocks while the helper runs. */
  Credential get() {
    Instant now = Instant.now();
    if (now.isAfter(expiry) && now.isAfter(notBefore)) {
      Credential before = credential;
      credential = null;
      try {
        credential = read(run());
      } catch (IOException | DateTimeParseException e) {
        failure = Errors.describe(e);
      }
      if (credential == null || credential.equals(before)) {
        notBefore = Instant.now().plusSeconds(PAUSE_SECONDS);
      }
    }
    if (credential == null) {
      throw new IllegalStateException(
          "the credential helper " + Errors.quote(exec.text("command")) + " failed: " + failure);
    }
    return credential;
  }

  /** What the last run gave, without another. */
  @Nullable Credential latest() {
    return credential;
  }

  /** Takes note of a 401. Requests that were under way together do not each cause a run. */
  void refused(@Nullable String authorization) {
    if (credential != null
        && (authorization == null || authorization.endsWith(credential.token()))) {
      expiry = Instant.MIN;
    }
  }

  private byte[] run() throws IOException {
    List<String> command = new ArrayList<>();
    String program = exec.text("command");
    command.add(program.contains("/") ? exec.file().resolveSibling(program).toString() : program);
    exec.list("args").forEach(arg -> command.add(arg.text()));
    ProcessBuilder builder = new ProcessBuilder(command);
    exec.list("env")
        .forEach(each -> builder.environment().put(each.text("name"), each.text("value")));
    builder.environment().put("KUBERNETES_EXEC_INFO", request());
    Process process = builder.redirectError(ProcessBuilder.Redirect.INHERIT).start();
    try {
      process.getOutputStream().close();
      if (!process.waitFor(TIMEOUT_SECONDS, SECONDS)) {
        throw new IOException("it did not end within " + TIMEOUT_SECONDS + " s");
      }
      if (process.exitValue() != 0) {
        throw new IOException("it ended with exit code " + process.exitValue());
      }
      return process.getInputStream().readAllBytes();
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new IOException("interrupted", e);
    } finally {
      process.destroyForcibly();
    }
  }

  private String request() {
    ObjectNode request = JsonMapper.shared().createObjectNode();
    request.put("apiVersion", exec.text("apiVersion")).put("kind", "ExecCredential");
    ObjectNode spec = request.putObject("spec").put("interactive", false);
    if (Boolean.parseBoolean(exec.text("provideClusterInfo"))) {
      spec.set("cluster", JsonMapper.shared().valueToTree(cluster.value()));
    }
    return request.toString();
  }

  @SuppressWarnings("UnusedException") // The cause would quote what may be a token.
  private Credential read(byte[] output) throws IOException {
    JsonNode status;
    try {
      status = JsonMapper.shared().readTree(output).path("status");
    } catch (JacksonException e) {
      throw new IOException("its standard output is not JSON");
    }
    Credential read =
        new Credential(
            status.path("token").asString(""),
            status.path("clientCertificateData").asString(""),
            status.path("clientKeyData").asString(""));
    if (read.token().isEmpty() && read.certificate().isEmpty()) {
      throw new IOException("it gave neither a token nor a certificate");
    }
    String until = status.path("expirationTimestamp").asString("");
    expiry = until.isEmpty() ? Instant.MAX : OffsetDateTime.parse(until).toInstant();
    return read;
  }
}

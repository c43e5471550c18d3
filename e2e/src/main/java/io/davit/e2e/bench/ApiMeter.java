package io.davit.e2e.bench;

import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicLong;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/**
 * Counts what one program costs the node's API server. The program gets an account of its own, by
 * which the audit log tells its requests, and a relay that counts its bytes, TLS included.
 */
final class ApiMeter implements AutoCloseable {
  private static final InetAddress SERVER = InetAddress.ofLiteral("198.51.100.1");

  private final ServerSocket relay = new ServerSocket(0, 0, SERVER);
  private final AtomicLong bytes = new AtomicLong();
  private final String account;
  private final Path kubeconfig;

  ApiMeter(Stage stage) throws IOException, InterruptedException {
    account = stage.name();
    Cluster.kubectl("create", "serviceaccount", account);
    Cluster.kubectl(
        "create",
        "clusterrolebinding",
        account,
        "--clusterrole=cluster-admin",
        "--serviceaccount=default:" + account);
    JsonNode config = JsonMapper.shared().readTree(Cluster.kubectl("config", "view", "-o", "json"));
    ((ObjectNode) config.at("/users/0/user"))
        .put("token", Cluster.kubectl("create", "token", account).strip());
    ((ObjectNode) config.at("/clusters/0/cluster"))
        .put("server", "https://" + SERVER.getHostAddress() + ":" + relay.getLocalPort());
    kubeconfig = Files.writeString(stage.dir().resolveSibling("kubeconfig"), config.toString());
    Thread.startVirtualThread(this::accept);
  }

  List<String> metered(List<String> command) {
    return Programs.join(List.of("env", "KUBECONFIG=" + kubeconfig), command.toArray());
  }

  /** In both directions, so far. */
  long bytes() {
    return bytes.get();
  }

  /** So far. The log has a watch twice, and nothing of what came while the server was away. */
  long requests() throws IOException {
    return audit().stream().map(event -> event.path("auditID")).distinct().count();
  }

  /** When the server had created an object of this resource for the program. */
  Optional<Instant> created(String resource) throws IOException {
    return audit().stream()
        .filter(event -> event.at("/objectRef/resource").asString("").equals(resource))
        .filter(event -> event.at("/responseStatus/code").asInt(0) == 201)
        .map(event -> Instant.parse(event.path("stageTimestamp").asString()))
        .findFirst();
  }

  private List<JsonNode> audit() throws IOException {
    String log = Files.readString(Cluster.auditLog());
    return log.substring(0, log.lastIndexOf('\n') + 1)
        .lines()
        .filter(line -> line.contains("\"username\":\"system:serviceaccount:default:" + account))
        .map(JsonMapper.shared()::readTree)
        .toList();
  }

  private void accept() {
    try {
      while (true) {
        Socket client = relay.accept();
        Thread.startVirtualThread(() -> serve(client));
      }
    } catch (IOException _) {
      // The meter is closed.
    }
  }

  private void serve(Socket client) {
    try (client;
        Socket server = new Socket(SERVER, 443)) {
      Thread.startVirtualThread(() -> copy(client, server));
      copy(server, client);
    } catch (IOException _) {
      // The server is away, as the client learns from the closed connection.
    }
  }

  private void copy(Socket from, Socket to) {
    byte[] buffer = new byte[1 << 16];
    try (to) {
      to.setTcpNoDelay(true);
      for (int count; (count = from.getInputStream().read(buffer)) >= 0; ) {
        bytes.addAndGet(count);
        to.getOutputStream().write(buffer, 0, count);
      }
    } catch (IOException _) {
      // One end has gone, and the other has been told.
    }
  }

  @Override
  public void close() throws IOException {
    relay.close();
  }
}

package io.davit.core.internal.status;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import io.davit.core.ComponentHealth;
import io.davit.core.PluginStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.Settings;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.text.Errors;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.composite.CompositeMeterRegistry;
import io.micrometer.prometheusmetrics.PrometheusConfig;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import java.io.IOException;
import java.io.StringWriter;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.function.Supplier;
import tools.jackson.core.JsonGenerator;
import tools.jackson.core.ObjectWriteContext;
import tools.jackson.core.json.JsonFactory;

/** The read-only HTTP endpoint: health, readiness, metrics and plugin status. */
public final class StatusServer implements AutoCloseable {
  private static final String TEXT = "text/plain; charset=utf-8";
  private static final int MAX_REQUESTS = 16;
  private static final Duration REQUEST_TIMEOUT = Duration.ofSeconds(10);

  private final ComponentRuntime runtime;
  private final HttpServer server;
  private final CallGuard requests;
  private final Supplier<ComponentHealth> health;
  private final Supplier<List<PluginStatus>> plugins;

  private record Reply(int code, String type, String body) {
    static Reply text(int code, String body) {
      return new Reply(code, TEXT, body);
    }
  }

  private StatusServer(
      ComponentRuntime runtime,
      HttpServer server,
      Supplier<ComponentHealth> health,
      Supplier<List<PluginStatus>> plugins) {
    this.runtime = runtime;
    this.server = server;
    this.health = health;
    this.plugins = plugins;
    // A client that stalls half way through a request holds a thread, so bound both.
    requests = new CallGuard(runtime, "the HTTP endpoint", REQUEST_TIMEOUT, MAX_REQUESTS);
  }

  @SuppressWarnings("FutureReturnValueIgnored") // the guard logs failures
  public static StatusServer open(
      ComponentRuntime runtime,
      Settings settings,
      Supplier<ComponentHealth> health,
      Supplier<List<PluginStatus>> plugins)
      throws IOException {
    InetSocketAddress address =
        new InetSocketAddress(
            settings.httpAddress != null ? settings.httpAddress : InetAddress.getLoopbackAddress(),
            settings.httpPort);
    HttpServer server;
    try {
      server = HttpServer.create(address, 0);
    } catch (IOException e) {
      throw new IOException("cannot serve HTTP on " + address + ": " + Errors.describe(e), e);
    }
    StatusServer status = new StatusServer(runtime, server, health, plugins);
    server.createContext("/", status::handle);
    server.setExecutor(request -> status.requests.run(request::run));
    server.start();
    return status;
  }

  public static MeterRegistry newRegistry() {
    return new PrometheusMeterRegistry(PrometheusConfig.DEFAULT);
  }

  public InetSocketAddress address() {
    return server.getAddress();
  }

  private void handle(HttpExchange exchange) throws IOException {
    try (exchange) {
      boolean head = exchange.getRequestMethod().equals("HEAD");
      Reply reply =
          head || exchange.getRequestMethod().equals("GET")
              ? reply(exchange.getRequestURI().getPath())
              : Reply.text(405, "only GET and HEAD are served\n");
      byte[] body = reply.body().getBytes(StandardCharsets.UTF_8);
      exchange.getResponseHeaders().set("Content-Type", reply.type());
      exchange.sendResponseHeaders(reply.code(), head ? -1 : body.length);
      if (!head) {
        exchange.getResponseBody().write(body);
      }
    }
  }

  private Reply reply(String path) {
    return switch (path.endsWith("/") ? path.substring(0, path.length() - 1) : path) {
      case "/healthz" -> probe(ComponentHealth::live);
      case "/readyz" -> probe(ComponentHealth::ready);
      case "/metrics" ->
          scrape(runtime.meterRegistry())
              .map(text -> new Reply(200, "text/plain; version=0.0.4; charset=utf-8", text))
              .orElseGet(() -> Reply.text(404, "the meter registry is not a Prometheus one\n"));
      case "/plugins" -> new Reply(200, "application/json", json(plugins.get()));
      default -> Reply.text(404, "try /healthz, /readyz, /metrics or /plugins\n");
    };
  }

  private Reply probe(Predicate<ComponentHealth> test) {
    ComponentHealth now = health.get();
    StringBuilder body = new StringBuilder(test.test(now) ? "ok\n" : "failing\n");
    now.problems().forEach(problem -> body.append(problem).append('\n'));
    return Reply.text(test.test(now) ? 200 : 503, body.toString());
  }

  private static Optional<String> scrape(MeterRegistry registry) {
    if (registry instanceof CompositeMeterRegistry composite) {
      return composite.getRegistries().stream().flatMap(part -> scrape(part).stream()).findFirst();
    }
    return registry instanceof PrometheusMeterRegistry prometheus
        ? Optional.of(prometheus.scrape())
        : Optional.empty();
  }

  private static String json(List<PluginStatus> statuses) {
    StringWriter text = new StringWriter();
    try (JsonGenerator json = new JsonFactory().createGenerator(ObjectWriteContext.empty(), text)) {
      json.writeStartArray();
      for (PluginStatus status : statuses) {
        json.writeStartObject();
        json.writeStringProperty("type", status.type());
        json.writeStringProperty("name", status.name());
        status.socket().ifPresent(socket -> json.writeStringProperty("socket", socket.toString()));
        json.writeBooleanProperty("registered", status.registered());
        json.writeArrayPropertyStart("problems");
        status.problems().forEach(json::writeString);
        json.writeEndArray();
        json.writeEndObject();
      }
      json.writeEndArray();
    }
    return text + "\n";
  }

  @Override
  public void close() {
    server.stop(0);
    requests.close();
  }
}

package io.davit.core.internal;

import io.davit.core.ComponentHealth;
import io.davit.core.PluginStatus;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.status.PrometheusText;
import io.davit.core.internal.status.Reply;
import io.davit.core.internal.status.StatusServer;
import java.io.IOException;
import java.io.StringWriter;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;
import java.util.function.Supplier;
import tools.jackson.core.JsonGenerator;
import tools.jackson.core.ObjectWriteContext;
import tools.jackson.core.json.JsonFactory;

/**
 * What the HTTP endpoint answers, and to whom. Any pod may be able to reach it, so only a client on
 * loopback gets anything that could name a pod, a profile or a plugin.
 */
public final class StatusEndpoint implements AutoCloseable {
  private static final Duration TIMEOUT = Duration.ofSeconds(10);
  private static final String PROMETHEUS = "text/plain; version=0.0.4; charset=utf-8";

  private final ComponentRuntime runtime;
  private final Supplier<ComponentHealth> health;
  private final Supplier<List<PluginStatus>> plugins;
  // Apart, so that a slow gauge or a crowd of scrapers keeps no probe waiting.
  private final CallGuard probes;
  private final CallGuard scrapes;
  private final StatusServer server;
  private final InetSocketAddress address;

  /** Blocks until it listens. */
  public StatusEndpoint(
      ComponentRuntime runtime,
      Settings settings,
      Supplier<ComponentHealth> health,
      Supplier<List<PluginStatus>> plugins)
      throws IOException {
    this.runtime = runtime;
    this.health = health;
    this.plugins = plugins;
    probes = new CallGuard(runtime.loop(), runtime.metrics(), "a health probe", TIMEOUT, 2);
    scrapes = new CallGuard(runtime.loop(), runtime.metrics(), "a scrape of metrics", TIMEOUT, 2);
    InetAddress host =
        Objects.requireNonNullElseGet(settings.httpAddress, InetAddress::getLoopbackAddress);
    server =
        new StatusServer(
            runtime.transport().tcpServer(),
            new InetSocketAddress(host, settings.httpPort),
            this::reply);
    address = server.address();
  }

  public InetSocketAddress address() {
    return address;
  }

  private CompletableFuture<Reply> reply(String path, Map<String, String> query, boolean detail) {
    return switch (path) {
      case "/healthz" -> probes.call(() -> probe(ComponentHealth::live, detail));
      case "/readyz" -> probes.call(() -> probe(ComponentHealth::ready, detail));
      case "/metrics" -> scrapes.call(() -> metrics(detail));
      default -> {
        if (!detail) {
          yield Reply.now(403, "only /healthz, /readyz and /metrics are served beyond loopback");
        }
        yield path.equals("/plugins")
            ? probes.call(() -> new Reply(200, Reply.JSON, PluginsJson.of(plugins.get())))
            : runtime.pages().render(path, query);
      }
    };
  }

  private Reply probe(Predicate<ComponentHealth> test, boolean detail) {
    ComponentHealth now = health.get();
    StringBuilder body = new StringBuilder(test.test(now) ? "ok" : "failing");
    if (detail) {
      now.problems().forEach(problem -> body.append('\n').append(problem));
    }
    return Reply.text(test.test(now) ? 200 : 503, body.toString());
  }

  private Reply metrics(boolean detail) {
    ComponentHealth now = health.get();
    // Not in the registry, which components with endpoints of their own may share.
    String verdicts = gauge("component_live", now.live()) + gauge("component_ready", now.ready());
    return PrometheusText.scrape(runtime.meterRegistry())
        .map(text -> detail ? text : PrometheusText.withoutNames(text))
        .map(text -> new Reply(200, PROMETHEUS, text + verdicts))
        .orElseGet(() -> Reply.text(404, "the meter registry is not a Prometheus one"));
  }

  private static String gauge(String name, boolean value) {
    return "# TYPE " + name + " gauge\n" + name + (value ? " 1\n" : " 0\n");
  }

  @Override
  public void close() {
    server.close();
    probes.close();
    scrapes.close();
  }

  /** A class of its own, so that Jackson is loaded only for this page. */
  private static final class PluginsJson {
    static String of(List<PluginStatus> statuses) {
      StringWriter text = new StringWriter();
      try (JsonGenerator json =
          new JsonFactory().createGenerator(ObjectWriteContext.empty(), text)) {
        json.writeStartArray();
        for (PluginStatus status : statuses) {
          json.writeStartObject();
          json.writeStringProperty("type", status.type());
          json.writeStringProperty("name", status.name());
          status.socket().ifPresent(path -> json.writeStringProperty("socket", path.toString()));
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
  }
}

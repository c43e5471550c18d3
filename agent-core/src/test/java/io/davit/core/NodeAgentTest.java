package io.davit.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.status.Metrics;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class NodeAgentTest {
  private final List<String> events = new CopyOnWriteArrayList<>();

  private static final class PartBuilder extends Component.Builder<PartBuilder> {
    @Override
    public Component build() {
      throw new UnsupportedOperationException();
    }
  }

  private class Part extends Component {
    volatile ComponentHealth health = ComponentHealth.OK;
    volatile ComponentRuntime runtime;

    Part(String name) {
      super(name, new PartBuilder());
    }

    @Override
    protected void onStart(AgentContext context) throws IOException {
      events.add("start " + name());
      runtime = ComponentRuntime.of(context);
      if (name().equals("bad")) {
        throw new IOException("no disk");
      }
    }

    @Override
    protected void onClose() {
      events.add("close " + name());
    }

    @Override
    protected ComponentHealth onHealth() {
      return health;
    }

    @Override
    protected List<PluginStatus> onPlugins() {
      return List.of(
          new PluginStatus("T", name(), Optional.empty(), false, List.of("a \"quote\"")));
    }
  }

  @Test
  void startsInOrderStopsInReverseAndSharesItsSettings() {
    Part a = new Part("a");
    NodeAgent agent =
        NodeAgent.builder()
            .add(a)
            .add(new Part("b"))
            .nodeName(" node-1\n")
            .pluginDir(Path.of(" /p/ \r\n"))
            .build();
    agent.start();
    agent.start();
    assertThat(a.runtime.nodeName()).isEqualTo("node-1");
    assertThat(a.runtime.pluginDirs()).containsExactly(Path.of("/p"));
    agent.close();
    agent.close();

    assertThat(events).containsExactly("start a", "start b", "close b", "close a");
    assertThatThrownBy(agent::start).hasMessageContaining("is closed");
  }

  @Test
  void aFailedStartClosesWhatHadStarted() {
    NodeAgent agent =
        NodeAgent.builder().add(new Part("a")).add(new Part("bad")).add(new Part("c")).build();
    assertThatThrownBy(agent::start).hasMessageContaining("cannot start bad: no disk");
    assertThat(events).containsExactly("start a", "start bad", "close bad", "close a");
  }

  @Test
  void servesCombinedHealthMetricsAndPluginsOnLoopback() throws Exception {
    Part a = new Part("a");
    try (NodeAgent agent = NodeAgent.builder().add(a).add(new Part("b")).httpPort(0).build()) {
      agent.start();
      assertThat(agent.httpAddress().orElseThrow().getAddress().isLoopbackAddress()).isTrue();
      assertThat(get(agent, "/readyz")).isEqualTo("200 ok\n");

      a.health = ComponentHealth.notReady("the kubelet is away");
      assertThat(get(agent, "/healthz")).startsWith("200 ok");
      assertThat(get(agent, "/readyz")).isEqualTo("503 failing\nthe kubelet is away\n");
      assertThatThrownBy(() -> agent.awaitReady(Duration.ZERO))
          .hasMessageContaining("the kubelet is away");
      a.health = ComponentHealth.broken("no socket");
      assertThat(get(agent, "/healthz")).startsWith("503");

      a.runtime.metrics().count("plugin_restart", "plugin", "x\"} 1\nevil");
      assertThat(get(agent, "/metrics"))
          .contains("plugin_restart_total{plugin=\"x\\\"} 1\\nevil\"} 1.0");
      assertThat(get(agent, "/plugins"))
          .contains(
              "{\"type\":\"T\",\"name\":\"b\",\"registered\":false,\"problems\":[\"a \\\"quote\\\"\"]}");
      assertThat(get(agent, "/other")).startsWith("404");
    }
  }

  @Test
  void boundsTagSetsAndRemovesGaugesAtClose() {
    SimpleMeterRegistry registry = new SimpleMeterRegistry();
    Part a = new Part("a");
    try (NodeAgent agent = NodeAgent.builder().add(a).meterRegistry(registry).build()) {
      agent.start();
      IntStream.range(0, Metrics.MAX_TAG_SETS + 5)
          .forEach(i -> a.runtime.metrics().count("seen", "name", "n" + i));
      a.runtime.metrics().gauge("level", 1);
      a.runtime.metrics().gauge("level", 2);
      assertThat(registry.get("seen").counters()).hasSize(Metrics.MAX_TAG_SETS + 1);
      assertThat(registry.get("seen").tag("name", "other").counter().count()).isEqualTo(5);
      assertThat(registry.get("level").gauge().value()).isEqualTo(2);
    }
    assertThat(registry.find("level").gauge()).isNull();
  }

  @Test
  void aFatalErrorEndsRunUntilShutdownWithAThrow() {
    Part part =
        new Part("a") {
          @Override
          protected void onStart(AgentContext context) {
            ComponentRuntime.of(context)
                .afterStart(() -> {
                  throw new OutOfMemoryError("simulated");
                });
          }
        };
    assertThatThrownBy(part::runUntilShutdown)
        .hasMessageContaining("fatal error")
        .hasCauseInstanceOf(OutOfMemoryError.class);
    assertThat(events).containsExactly("close a");
  }

  @Test
  void buildersNameTheSettingTheValueAndTheRule() {
    assertThatThrownBy(() -> NodeAgent.builder().httpPort(70000))
        .hasMessage("httpPort 70000 must be from 0 to 65535");
    assertThatThrownBy(() -> NodeAgent.builder().nodeName("../x"))
        .hasMessageStartingWith("nodeName \"../x\" must be");
    assertThatThrownBy(() -> NodeAgent.builder().pluginDir(Path.of("/" + "d".repeat(83))))
        .hasMessageContaining("has 84 bytes; the limit is 83");
    assertThatThrownBy(() -> NodeAgent.builder().stateDir(Path.of("~/s")))
        .hasMessage("stateDir \"~/s\" begins with ~, which only a shell expands");
    assertThatThrownBy(() -> NodeAgent.builder().build())
        .hasMessageContaining("at least one component");
  }

  private static String get(Component component, String path) throws IOException {
    InetSocketAddress address = component.httpAddress().orElseThrow();
    var request =
        (HttpURLConnection)
            URI.create("http://localhost:" + address.getPort() + path).toURL().openConnection();
    int code = request.getResponseCode();
    try (InputStream body = code < 400 ? request.getInputStream() : request.getErrorStream()) {
      return code + " " + new String(body.readAllBytes(), StandardCharsets.UTF_8);
    }
  }
}

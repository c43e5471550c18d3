package io.davit.examples.docs;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.davit.core.AgentContext;
import io.davit.core.Component;
import io.davit.core.NodeAgent;
import io.davit.core.PodCache;
import io.davit.kube.KubeClients;
import io.davit.kube.PodWatcher;
import io.davit.testkit.PodBuilder;
import io.davit.testkit.Sandbox;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

/** The components of docs/agent.md. */
@SuppressWarnings("FutureReturnValueIgnored") // the context reports a throw, and cancels the task
class OwnComponentTest {
  private static final Duration PATIENCE = Duration.ofMinutes(1);

  static final class FreeSpace extends Component {
    private final Path dir;
    private volatile long bytes;

    FreeSpace(Path dir) {
      super("free-space");
      this.dir = dir;
    }

    @Override
    protected void onStart(AgentContext context) {
      context.addTextPage("/free-space", _ -> bytes + " bytes\n");
      context.executor().execute(() -> measure(context));
    }

    private void measure(AgentContext context) {
      context.scheduler().schedule(Duration.ofSeconds(30), () -> measure(context));
      bytes = dir.toFile().getUsableSpace();
    }

    @Override
    protected void onClose() {}
  }

  private static final class PodCount extends Component {
    final AtomicInteger count = new AtomicInteger(-1);

    PodCount() {
      super("pod-count");
    }

    @Override
    protected void onStart(AgentContext context) {
      PodCache pods = context.pods();
      pods.listen(() -> {
        if (!pods.isStale()) {
          count.set(pods.snapshot().size());
        }
      });
    }

    @Override
    protected void onClose() {}
  }

  @Test
  void aComponentMeasuresOnScheduleAndServesItsPage() throws IOException {
    try (Sandbox sandbox = new Sandbox()) {
      Path dir = Files.createDirectory(sandbox.dir().resolve("scratch"));
      NodeAgent agent =
          sandbox.start(
              NodeAgent.builder()
                  .add(new FreeSpace(dir))
                  .scheduler(sandbox.clock())
                  .httpPort(0)
                  .build());
      await().atMost(PATIENCE).until(() -> page(agent).matches("[1-9]\\d* bytes\n"));

      Files.delete(dir);
      sandbox.clock().advance(Duration.ofSeconds(30));
      await().atMost(PATIENCE).untilAsserted(() -> assertThat(page(agent)).isEqualTo("0 bytes\n"));
    }
  }

  @Test
  void aComponentFollowsTheNodesPods() {
    try (Sandbox sandbox = new Sandbox()) {
      KubernetesClient client = sandbox.closeAfter(KubeClients.forUrl(sandbox.apiServer().url()));
      PodCount pods = new PodCount();
      sandbox.start(
          NodeAgent.builder()
              .nodeName("node-1")
              .add(pods)
              .add(PodWatcher.builder().client(client).build())
              .build());
      await().atMost(PATIENCE).until(() -> pods.count.get() == 0);

      sandbox.apiServer().put(PodBuilder.pod("web-0").nodeName("node-1").build());
      await().atMost(PATIENCE).until(() -> pods.count.get() == 1);
    }
  }

  private static String page(Component agent) throws IOException {
    int port = agent.httpAddress().orElseThrow().getPort();
    try (InputStream in =
        URI.create("http://localhost:" + port + "/free-space").toURL().openStream()) {
      return new String(in.readAllBytes(), UTF_8);
    }
  }
}

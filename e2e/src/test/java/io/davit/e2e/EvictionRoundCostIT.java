package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.davit.core.NodeAgent;
import io.davit.core.PodView;
import io.davit.eviction.EvictionManager;
import io.davit.kube.KubeClients;
import io.davit.skeleton.EvictionPlugin;
import io.davit.skeleton.Evictions;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.davit.testkit.FakeApiServer;
import io.davit.testkit.PodBuilder;
import io.davit.testkit.Sandbox;
import io.micrometer.core.instrument.DistributionSummary;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.jupiter.api.Test;

/** What rounds with 250 pods cost the host. */
class EvictionRoundCostIT {
  private static final int PODS = 250;
  private static final int PLUGINS = 10;
  private static final int ROUNDS = 20;

  private final Set<String> offers = ConcurrentHashMap.newKeySet();

  /** Prints the processor time of the host's own threads. */
  @Test
  void everyPluginGetsEveryPod() {
    try (Sandbox sandbox = new Sandbox()) {
      // About 9 kB a pod, most of which is managed fields in a real one.
      FakeApiServer server = nodeWithPods(sandbox, 830);
      Path dir = startPlugins(sandbox, PLUGINS);
      SimpleMeterRegistry meters = new SimpleMeterRegistry();
      sandbox.start(
          EvictionManager.builder()
              .client(sandbox.closeAfter(KubeClients.forUrl(server.url())))
              .nodeName(RealNode.NAME)
              .pluginDir(dir)
              .stateDir(sandbox.dir().resolve("state"))
              .noticeDir(sandbox.dir())
              .meterRegistry(meters)
              .roundInterval(Duration.ofMillis(400))
              .build());
      DistributionSummary cost = meters.summary("eviction_round_cost");

      for (String phase : List.of("cold", "warm")) {
        long rounds = cost.count();
        double micros = cost.totalAmount();
        long nanos = hostCpuNanos();
        await().atMost(Duration.ofMinutes(2)).until(() -> cost.count() >= rounds + ROUNDS);
        long done = cost.count() - rounds;
        System.out.printf(
            "%s: %.1f ms of the host's CPU in a round, %.1f ms from start to decision%n",
            phase,
            (hostCpuNanos() - nanos) / 1e6 / done,
            (cost.totalAmount() - micros) / 1e3 / done);
      }

      assertThat(offers).hasSize(PLUGINS).allMatch(offer -> offer.endsWith(" got " + PODS));
    }
  }

  /** One copy of the pods for each plugin would take 150 MB. */
  @Test
  void twentyPluginsGetLargePodsFromAnAgentWithLittleMemory() throws IOException {
    try (Sandbox sandbox = new Sandbox()) {
      FakeApiServer server = nodeWithPods(sandbox, 3000);
      Path dir = startPlugins(sandbox, 20);
      Path kubeconfig = Files.writeString(sandbox.dir().resolve("kubeconfig"), server.kubeconfig());
      Launch launch =
          Launch.example(
                  "agent",
                  "--eviction",
                  "--dry-run",
                  "--node-name=" + RealNode.NAME,
                  "--plugin-dir=" + dir,
                  "--state-dir=" + sandbox.dir().resolve("state"))
              .jvm("-Xmx64m", "-XX:MaxDirectMemorySize=48m")
              .kubeconfig(kubeconfig);
      try (Program agent = new Program(launch, sandbox.dir().resolve("agent"))) {
        for (int round = 0; round < 3; round++) {
          offers.clear();
          await().atMost(Duration.ofMinutes(2)).until(() -> offers.size() == 20);
        }

        assertThat(offers).allMatch(offer -> offer.endsWith(" got " + PODS));
        assertThat(agent.output()).doesNotContain("OutOf", "GetEvictPods failed");
      }
    }
  }

  private static FakeApiServer nodeWithPods(Sandbox sandbox, int noteBytes) {
    FakeApiServer server = sandbox.apiServer();
    server.put("nodes", "{\"metadata\": {\"name\": \"node-1\"}}");
    for (int i = 0; i < PODS; i++) {
      server.put(podWithTenNotes("pod-" + i, noteBytes));
    }
    return server;
  }

  private Path startPlugins(Sandbox sandbox, int count) {
    Path dir = sandbox.dir().resolve("plugins");
    NodeAgent.Builder plugins = NodeAgent.builder().pluginDir(dir);
    for (int i = 0; i < count; i++) {
      plugins.add(PluginRegistrationWrapper.builder(new Counter("plugin-" + i)).build());
    }
    sandbox.start(plugins.build());
    return dir;
  }

  private static PodView podWithTenNotes(String name, int noteBytes) {
    PodBuilder pod = PodBuilder.pod(name).nodeName(RealNode.NAME).priority(0);
    for (int i = 0; i < 10; i++) {
      pod.label("label-" + i, "value").annotation("example.com/note-" + i, "x".repeat(noteBytes));
    }
    return pod.build();
  }

  private static long hostCpuNanos() {
    return Thread.getAllStackTraces().keySet().stream()
        .filter(thread -> thread.getName().startsWith("davit-eviction-manager"))
        .mapToLong(
            thread -> ManagementFactory.getThreadMXBean().getThreadCpuTime(thread.threadId()))
        .sum();
  }

  private final class Counter implements EvictionPlugin {
    private final String name;

    Counter(String name) {
      this.name = name;
    }

    @Override
    public String name() {
      return name;
    }

    @Override
    public Evictions evictPods(List<PodView> pods) {
      offers.add(name + " got " + pods.size());
      return Evictions.none();
    }
  }
}

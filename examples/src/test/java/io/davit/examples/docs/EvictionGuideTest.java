package io.davit.examples.docs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.davit.core.NodeAgent;
import io.davit.core.PodView;
import io.davit.eviction.EvictionManager;
import io.davit.kube.KubeClients;
import io.davit.node.Machine;
import io.davit.node.Usage;
import io.davit.reporter.ReporterManager;
import io.davit.skeleton.Eviction;
import io.davit.skeleton.EvictionCondition;
import io.davit.skeleton.EvictionCondition.Effect;
import io.davit.skeleton.EvictionPlugin;
import io.davit.skeleton.Evictions;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.davit.skeleton.Threshold;
import io.davit.skeleton.TopPods;
import io.davit.skeleton.TopPodsRequest;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeApiServer;
import io.davit.testkit.FakeKatalyst;
import io.davit.testkit.FakeMachine;
import io.davit.testkit.PodBuilder;
import io.davit.testkit.Sandbox;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.OptionalLong;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** The code of docs/eviction-plugins.md and docs/eviction-manager.md. */
class EvictionGuideTest {
  static final class Quarantine implements EvictionPlugin {
    @Override
    public String name() {
      return "quarantine";
    }

    @Override
    public Evictions evictPods(List<PodView> activePods) {
      return Evictions.of(
          activePods.stream()
              .filter(pod -> pod.label("example.com/quarantined").isPresent())
              .map(pod -> Eviction.forced(pod, "it is quarantined"))
              .toList());
    }
  }

  record MemoryPressure(Machine machine) implements EvictionPlugin {
    @Override
    public String name() {
      return "memory-pressure";
    }

    @Override
    public Threshold thresholdMet(List<PodView> activePods) throws IOException {
      return Threshold.hardIfAbove("memory", machine.usage().memoryShare().orElseThrow(), 0.9)
          .withGracePeriod(Duration.ofSeconds(10))
          .withCondition(EvictionCondition.node("MemoryPressure", Effect.NO_SCHEDULE));
    }

    @Override
    public TopPods topEvictionPods(TopPodsRequest request) {
      return request.largest(
          pod -> machine.usage(pod).map(Usage::workingSet).orElse(OptionalLong.empty()));
    }
  }

  @Test
  @ExtendWith(DavitExtension.class)
  void aQuarantinedPodIsNamed(Sandbox sandbox, FakeKatalyst host) {
    Path dir = host.pluginDir();
    sandbox.start(PluginRegistrationWrapper.builder(new Quarantine()).pluginDir(dir).build());

    PodView sick = PodBuilder.pod("sick").label("example.com/quarantined", "yes").build();
    PodView well = PodBuilder.pod("well").build();
    assertThat(host.eviction("quarantine").evictPods(List.of(sick, well))).containsExactly(sick);
  }

  @Test
  @ExtendWith(DavitExtension.class)
  void anAgentRelievesMemoryPressure(Sandbox sandbox) {
    FakeApiServer server = sandbox.apiServer();
    server.put("nodes", "{\"metadata\": {\"name\": \"node-1\"}}");
    FakeMachine fake = FakeMachine.in(sandbox.dir().resolve("machine")).memory(8L << 30);
    PodView batch = PodBuilder.pod("batch").nodeName("node-1").build();
    PodView web = PodBuilder.pod("web").nodeName("node-1").build();
    server.put(batch);
    server.put(web);
    fake.pod(batch).workingSet(6L << 30);
    fake.pod(web).workingSet(1L << 30);
    fake.workingSet(7900L << 20);

    KubernetesClient client = sandbox.closeAfter(KubeClients.forUrl(server.url()));
    Machine machine = Machine.at(fake.root());
    Path noticeDir = sandbox.dir();
    EvictionManager evictions =
        EvictionManager.builder()
            .client(client)
            .add(new MemoryPressure(machine))
            .noticeDir(noticeDir)
            .build();
    ReporterManager reports =
        ReporterManager.builder().client(client).add(evictions.taintReporter()).build();
    NodeAgent.Builder agent = NodeAgent.builder().add(evictions).add(reports);
    agent.nodeName("node-1").scheduler(sandbox.clock());
    sandbox.start(agent.pluginDir(sandbox.dir()).stateDir(sandbox.dir().resolve("state")).build());

    await()
        .atMost(Duration.ofMinutes(1))
        .until(() -> {
          sandbox.clock().advance(Duration.ofMillis(500));
          return !server.requests("create", "pods").isEmpty();
        });
    assertThat(server.requests("create", "pods").getFirst().name()).isEqualTo("batch");
  }
}

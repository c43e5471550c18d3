package io.davit.examples.docs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.davit.core.NodeAgent;
import io.davit.core.PodCache;
import io.davit.core.PodView;
import io.davit.kube.KubeClients;
import io.davit.proto.reporter.ReportContent;
import io.davit.reporter.ReporterManager;
import io.davit.skeleton.PluginContext;
import io.davit.skeleton.ReporterPlugin;
import io.davit.skeleton.Reports;
import io.davit.spd.PerformanceLevel;
import io.davit.spd.ServiceProfileDescriptor;
import io.davit.spd.SpdException;
import io.davit.spd.SpdFetcher;
import io.davit.testkit.FakeApiServer;
import io.davit.testkit.PodBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ServiceProfilesTest {
  private static final String PROFILE =
      """
      {"metadata": {"namespace": "default", "name": "web"},
       "spec": {"businessIndicator": [
         {"name": "RPCLatency", "indicators": [{"indicatorLevel": "UpperBound", "value": 200}]}]},
       "status": {"businessStatus": [{"name": "RPCLatency", "current": 350}]}}
      """;

  static PerformanceLevel levelOf(PodView pod, SpdFetcher profiles) {
    try {
      return profiles
          .lookup(pod)
          .profile()
          .map(ServiceProfileDescriptor::performanceLevel)
          .orElse(PerformanceLevel.UNKNOWN);
    } catch (SpdException e) {
      return PerformanceLevel.UNKNOWN; // One pod's profile must not stop the work on the others.
    }
  }

  static final class SlowPods implements ReporterPlugin {
    private PodCache pods;
    private SpdFetcher profiles;

    @Override
    public String name() {
      return "slow-pods";
    }

    @Override
    public void start(PluginContext context) {
      profiles = context.find(SpdFetcher.class).orElseThrow();
      pods = context.pods();
      pods.listen(context::changed);
    }

    @Override
    public List<ReportContent> report() {
      if (pods.isStale()) {
        throw new IllegalStateException("the pods are not known"); // The last report stays.
      }
      long slow =
          pods.snapshot().stream()
              .filter(pod -> levelOf(pod, profiles) == PerformanceLevel.POOR)
              .count();
      return List.of(Reports.nodeResourceLabels(Map.of("example.com/slow-pods", "" + slow)));
    }
  }

  @Test
  void aReporterCountsSlowPodsWhateverTheOthersName(@TempDir Path dir) {
    try (FakeApiServer server = FakeApiServer.start();
        KubernetesClient client = KubeClients.forUrl(server.url())) {
      server.put("serviceprofiledescriptors", PROFILE);
      server.put(
          "serviceprofiledescriptors", PROFILE.replace("web", "new").replace("current", "x"));
      for (String profile : List.of("web", "new", "absent", "My_App")) {
        server.put(
            PodBuilder.pod("pod-" + server.list("pods").size())
                .nodeName("node-1")
                .annotation(SpdFetcher.POD_ANNOTATION, profile)
                .build());
      }
      try (NodeAgent agent =
          NodeAgent.builder()
              .nodeName("node-1")
              .pluginDir(dir.resolve("p"))
              .stateDir(dir.resolve("s"))
              .add(SpdFetcher.builder().client(client).build())
              .add(ReporterManager.builder().client(client).add(new SlowPods()).build())
              .build()) {
        agent.start();

        await()
            .atMost(Duration.ofMinutes(1))
            .untilAsserted(() ->
                assertThat(server.list("customnoderesources").toString())
                    .contains("slow-pods\":\"1"));
      }
    }
  }

  @Test
  void readsAPodsPerformanceLevel(@TempDir Path stateDir) {
    try (FakeApiServer server = FakeApiServer.start();
        KubernetesClient client = KubeClients.forUrl(server.url());
        SpdFetcher profiles =
            SpdFetcher.builder()
                .client(client)
                .nodeName("node-1")
                .stateDir(stateDir)
                .lookupTimeout(Duration.ofMinutes(1))
                .build()) {
      server.put("serviceprofiledescriptors", PROFILE);
      profiles.start();
      PodView pod = PodBuilder.pod("web-0").annotation(SpdFetcher.POD_ANNOTATION, "web").build();

      assertThat(levelOf(pod, profiles)).isEqualTo(PerformanceLevel.POOR);
    }
  }
}

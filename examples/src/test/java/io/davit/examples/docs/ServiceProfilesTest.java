package io.davit.examples.docs;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.PodView;
import io.davit.kube.KubeClients;
import io.davit.spd.PerformanceLevel;
import io.davit.spd.ServiceProfileDescriptor;
import io.davit.spd.SpdFetcher;
import io.davit.testkit.FakeApiServer;
import io.davit.testkit.PodBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.nio.file.Path;
import java.time.Duration;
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
    return profiles
        .lookup(pod)
        .profile()
        .map(ServiceProfileDescriptor::performanceLevel)
        .orElse(PerformanceLevel.UNKNOWN);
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

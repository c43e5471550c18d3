package io.davit.examples;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.davit.core.NodeAgent;
import io.davit.core.PodView;
import io.davit.eviction.EvictionManager;
import io.davit.kube.KubeClients;
import io.davit.node.Machine;
import io.davit.proto.eviction.ThresholdMetType;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.davit.spd.SpdFetcher;
import io.davit.testkit.ApiRequest;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.EvictionClient;
import io.davit.testkit.FakeApiServer;
import io.davit.testkit.FakeMachine;
import io.davit.testkit.PodBuilder;
import io.davit.testkit.Sandbox;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(DavitExtension.class)
class MemoryPressureTest {
  private static final long MIB = 1 << 20;

  private Sandbox sandbox;
  private FakeMachine machine;
  private MemoryPressurePlugin plugin;

  @BeforeEach
  void buildAMachine(Sandbox given) {
    sandbox = given;
    machine = FakeMachine.in(sandbox.dir().resolve("machine")).memory(1000 * MIB);
    plugin = new MemoryPressurePlugin(Machine.at(machine.root()), 0.9);
  }

  private static PodBuilder reclaimed(String name) {
    return PodBuilder.pod(name)
        .nodeName("node-1")
        .annotation("katalyst.kubewharf.io/qos_level", "reclaimed_cores");
  }

  private PodView using(long mebibytes, PodBuilder builder) {
    PodView pod = builder.build();
    machine.pod(pod).workingSet(mebibytes * MIB);
    return pod;
  }

  @Test
  void aboveTheThresholdItNamesReclaimedPodsLargestFirst() {
    sandbox.start(
        PluginRegistrationWrapper.builder(plugin)
            .pluginDir(sandbox.katalyst().pluginDir())
            .build());
    EvictionClient client = sandbox.katalyst().eviction("memory-pressure");
    List<PodView> pods =
        List.of(
            using(10, reclaimed("small")),
            using(500, PodBuilder.pod("shared")),
            reclaimed("pending").build(),
            using(200, reclaimed("large")));

    machine.workingSet(500 * MIB);
    assertThat(client.thresholdMet(pods).getMetType()).isEqualTo(ThresholdMetType.NOT_MET);
    assertThat(client.thresholdMet(pods).getObservedValue()).isEqualTo(0.5);
    machine.workingSet(950 * MIB);
    assertThat(client.thresholdMet(pods).getMetType()).isEqualTo(ThresholdMetType.HARD_MET);

    assertThat(client.topEvictionPods(pods, 1, "memory"))
        .map(PodView::name)
        .containsExactly("large");
    assertThat(client.topEvictionPods(pods, 9, "memory"))
        .map(PodView::name)
        .containsExactly("large", "small");
  }

  @Test
  void inAnAgentItSparesAPoorServiceAndNoBadProfileStopsIt() throws Exception {
    FakeApiServer server = sandbox.apiServer();
    server.put("nodes", "{\"metadata\": {\"name\": \"node-1\"}}");
    String profile =
        """
        {"metadata": {"namespace": "default", "name": "%s"},
         "spec": {"businessIndicator": [
           {"name": "latency", "indicators": [{"indicatorLevel": "UpperBound", "value": 10}]}]},
         "status": {"businessStatus": [%s]}}
        """;
    server.put(
        "serviceprofiledescriptors",
        profile.formatted("slow", "{\"name\": \"latency\", \"current\": 50}"));
    server.put("serviceprofiledescriptors", profile.formatted("unmeasured", ""));
    server.put(using(400, reclaimed("poor").annotation(SpdFetcher.POD_ANNOTATION, "slow")));
    server.put(using(300, reclaimed("odd").annotation(SpdFetcher.POD_ANNOTATION, "unmeasured")));
    server.put(using(200, reclaimed("misnamed").annotation(SpdFetcher.POD_ANNOTATION, "My_App")));
    server.put(using(100, reclaimed("plain")));
    machine.workingSet(950 * MIB);
    KubernetesClient client = sandbox.closeAfter(KubeClients.forUrl(server.url()));

    NodeAgent agent =
        sandbox.start(
            NodeAgent.builder()
                .nodeName("node-1")
                .pluginDir(sandbox.dir().resolve("plugins"))
                .stateDir(sandbox.dir().resolve("state"))
                .httpPort(0)
                .add(SpdFetcher.builder().client(client).build())
                .add(
                    EvictionManager.builder()
                        .client(client)
                        .add(plugin)
                        .noticeDir(sandbox.dir())
                        .roundInterval(Duration.ofMillis(200))
                        .build())
                .build());

    await().atMost(Duration.ofMinutes(1)).until(() -> server.list("pods").size() == 2);
    assertThat(server.requests("create", "pods"))
        .map(ApiRequest::name)
        .containsExactlyInAnyOrder("misnamed", "plain");
    String url = "http://127.0.0.1:" + agent.httpAddress().orElseThrow().getPort();
    await()
        .atMost(Duration.ofMinutes(1))
        .untilAsserted(() ->
            assertThat(Outcome.of("inspect", url, "--pod", "default/plain").out())
                .containsPattern("memory-pressure +hard met +memory +0.95 +0.9 ")
                .containsPattern("default/plain +evicted +memory-pressure")
                .doesNotContainPattern("default/misnamed +evicted"));
  }

  @Test
  void aPercentageIsRefused() throws Exception {
    Outcome outcome = Outcome.of("memory-pressure", "--threshold", "90");

    assertThat(outcome.exitCode()).isEqualTo(2);
    assertThat(outcome.err()).contains("must be from 0 to 1");
  }
}

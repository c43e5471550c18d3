package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import tools.jackson.databind.JsonNode;

/** The eviction manager against a real API server, kubelet and runtime. */
class EvictionIT {
  @RegisterExtension static final RealNode node = new RealNode();

  private static final String MAX_AGE = "example.com/max-age-seconds";
  private static final String PREFIX = "node.katalyst.kubewharf.io/";
  private static final String READ = "{apiGroups: [''], resources: [pods], verbs: [list, watch]}";

  /** The rights that the manual lists, and those of the reporter manager. */
  static final String[] RIGHTS = {
    READ,
    "{apiGroups: [''], resources: [pods/eviction, events], verbs: [create]}",
    "{apiGroups: [''], resources: [nodes], verbs: [list, watch, patch]}",
    "{apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}",
    "{apiGroups: [node.katalyst.kubewharf.io], resources: ['*'], verbs: ['*']}"
  };

  private static Path evictor;

  @BeforeAll
  static void prepare() {
    node.installKatalystCrds();
    evictor = node.account("evictor", RIGHTS);
  }

  @Test
  void anOverAgePodGoesWhileItsNeighboursAndProtectedPodsStay() {
    runPods(
        overAge("old"),
        overAge("critical")
            .edit(pod -> pod.withObject("/spec").put("priorityClassName", "system-node-critical")),
        overAge("system").annotation("katalyst.kubewharf.io/qos_level", "system_cores"),
        overAge("guarded").label("app", "guarded"),
        TestPod.named("young").annotation(MAX_AGE, "86400"),
        TestPod.named("plain"));
    node.apply(
        """
        {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "guarded"},
         "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}}}
        """);

    Program agent = startExamples(evictor, "--eviction");

    await()
        .untilAsserted(() -> assertThat(events("old")).contains("EvictCreated", "EvictSucceeded"));
    await().untilAsserted(() -> assertThat(events("guarded")).containsExactly("EvictFailed"));
    assertThat(agent.output()).contains("disruption budget");
    assertThat(node.get("events").findValuesAsString("reportingComponent"))
        .contains("davit-eviction-manager");
    assertThat(podsNotTerminating())
        .containsExactlyInAnyOrder("critical", "system", "guarded", "young", "plain");

    node.kubectl("delete", "pdb", "guarded");
    await().untilAsserted(() -> assertThat(events("guarded")).contains("EvictSucceeded"));
    assertThat(podsNotTerminating())
        .containsExactlyInAnyOrder("critical", "system", "young", "plain");
  }

  @Test
  void aDryRunEvictsNothing() {
    runPods(overAge("spared"));

    Program agent = startExamples(node.account("rehearser", READ), "--eviction", "--dry-run");

    agent.awaitOutput("dry run: max-age-eviction would evict default/spared");
    node.create(overAge("next-round"));
    agent.awaitOutput("would evict default/next-round");
    assertThat(podsNotTerminating()).containsExactlyInAnyOrder("spared", "next-round");
    assertThat(node.audit())
        .filteredOn(event -> event.isByAccount("rehearser"))
        .isNotEmpty()
        .allMatch(event -> List.of("list", "watch").contains(event.verb()));
  }

  @Test
  void conditionsTaintTheNodeAndItsResourceAndThenLapse() {
    node.kubectl("taint", "node", RealNode.NAME, "example.com/theirs:PreferNoSchedule");
    node.start(annotatedAgent().kubeconfig(evictor));

    node.create(TestPod.named("hog").annotation(AnnotatedEvictionAgent.PRESSURE, ""));

    await()
        .untilAsserted(() -> {
          assertThat(taintKeys("node")).containsExactly("example.com/theirs", PREFIX + "Low");
          assertThat(taintKeys("kcnr")).containsExactly(PREFIX + "Busy");
        });
    assertThat(node.get("node", RealNode.NAME).at("/spec/taints/1").has("timeAdded")).isTrue();

    node.kubectl("annotate", "pod", "hog", AnnotatedEvictionAgent.PRESSURE + "-");

    await()
        .untilAsserted(() -> {
          assertThat(taintKeys("node")).containsExactly("example.com/theirs");
          assertThat(taintKeys("kcnr")).isEmpty();
        });
  }

  @Test
  void otherKillersDeleteAPodOrStopItsContainers() {
    runPods(
        TestPod.named("deleted").annotation(AnnotatedEvictionAgent.KILL, "delete"),
        TestPod.named("stopped")
            .annotation(AnnotatedEvictionAgent.KILL, "stop")
            .edit(pod -> pod.withObject("/spec").put("restartPolicy", "Never")));

    node.start(annotatedAgent());

    await().untilAsserted(() -> assertThat(events("deleted")).contains("EvictSucceeded"));
    await().untilAsserted(() -> assertThat(events("stopped")).containsExactly("ContainerStopped"));
    node.awaitPhase("stopped", "Failed");
    assertThat(podsNotTerminating()).containsExactly("stopped");
  }

  @Test
  void theApiServerSparesAPodThatTookTheVictimsName() {
    runPods(TestPod.named("twin").annotation(AnnotatedEvictionAgent.KILL, "hold"));
    Program agent = node.start(annotatedAgent()).awaitOutput("holding default/twin");
    node.deletePod("twin");
    runPods(TestPod.named("twin"));

    agent.send("");

    agent.awaitOutput("cannot create pods/eviction default/twin: 409");
    assertThat(podsNotTerminating()).containsExactly("twin");
  }

  private static TestPod overAge(String name) {
    return TestPod.named(name).annotation(MAX_AGE, "1");
  }

  private static void runPods(TestPod... pods) {
    List.of(pods).forEach(node::create);
    List.of(pods).forEach(pod -> node.awaitPhase(pod.name(), "Running"));
  }

  private static Program startExamples(Path account, String... agentOptions) {
    String plugins = "--plugin-dir=" + node.dir().resolve("plugins");
    node.example("max-age-eviction", plugins);
    Launch agent = Launch.example("agent", agentOptions).kubeconfig(account);
    agent.command.addAll(List.of(plugins, "--state-dir=" + node.dir().resolve("state")));
    return node.start(agent);
  }

  private static Launch annotatedAgent() {
    return Launch.mainClass(AnnotatedEvictionAgent.class, node.dir().resolve("own").toString());
  }

  private static List<String> events(String pod) {
    return texts(
        node.get(
                "events",
                "--field-selector=source=davit-eviction-manager,involvedObject.name=" + pod)
            .path("items"),
        "/reason");
  }

  private static List<String> podsNotTerminating() {
    return node.get("pods")
        .path("items")
        .valueStream()
        .filter(pod -> pod.at("/metadata/deletionTimestamp").isMissingNode())
        .map(pod -> pod.at("/metadata/name").asString())
        .toList();
  }

  private static List<String> taintKeys(String kind) {
    return texts(node.get(kind, RealNode.NAME).at("/spec/taints"), "/key");
  }

  private static List<String> texts(JsonNode list, String pointer) {
    return list.valueStream().map(item -> item.at(pointer).asString()).toList();
  }
}

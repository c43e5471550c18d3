package io.davit.eviction;

import static io.davit.eviction.WirePlugin.condition;
import static io.davit.proto.eviction.ConditionType.CNR_CONDITION;
import static io.davit.proto.eviction.ConditionType.NODE_CONDITION;
import static io.davit.proto.eviction.ThresholdMetType.NOT_MET;
import static io.davit.proto.eviction.ThresholdMetType.SOFT_MET;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.CheckpointStore;
import io.davit.proto.eviction.Condition;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.davit.testkit.FakeApiServer;
import io.davit.testkit.FakeKatalyst;
import io.davit.testkit.ReporterClient;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

class ConditionTest extends Rig {
  private static final String PREFIX = "node.katalyst.kubewharf.io/";

  private final WirePlugin plugin = new WirePlugin("plugin");
  private final Path stateDir = sandbox.dir().resolve("state");

  private ReporterClient serveTaintReporter(String hostName) {
    FakeKatalyst host = sandbox.closeAfter(FakeKatalyst.start(sandbox.dir().resolve(hostName)));
    sandbox.start(
        PluginRegistrationWrapper.builder(manager.taintReporter())
            .pluginDir(host.pluginDir())
            .stateDir(stateDir)
            .build());
    return host.reporter("cnr-taint-reporter");
  }

  private void putNode(String... keys) {
    var node = JsonMapper.shared().createObjectNode();
    node.putObject("metadata").put("name", NODE);
    var taints = node.putObject("spec").putArray("taints");
    List.of(keys).forEach(key -> taints.addObject().put("key", key).put("effect", "NoSchedule"));
    server.put("nodes", node);
  }

  @Test
  void aConditionTaintsTheNodeAtOnceAndUntilAPeriodAfterItsLastSighting() {
    putNode("example.com/theirs");
    plugin.meets(SOFT_MET, "memory", 600);
    Condition low =
        condition(NODE_CONDITION, "Low", "NoSchedule", "NoExecute", "NoSchedule", "Nope");
    plugin.threshold = plugin.threshold.toBuilder().setCondition(low).build();
    builder.conditionPeriod(Duration.ofSeconds(3));
    start(plugin);
    List<String> tainted =
        List.of(
            "example.com/theirs:NoSchedule", PREFIX + "Low:NoExecute", PREFIX + "Low:NoSchedule");

    round();

    await().until(() -> taints().equals(tainted));
    assertThat(problems()).singleElement().asString().contains("the effect \"Nope\" is ignored");
    JsonNode node = server.get("nodes", "", NODE).orElseThrow();
    assertThat(node.at("/spec/taints/1").has("timeAdded")).isTrue();
    assertThat(node.at("/spec/taints/2").has("timeAdded")).isTrue();
    assertThat(node.has("status")).isFalse();

    plugin.threshold = plugin.threshold.toBuilder().setMetType(NOT_MET).build();
    round();
    round();
    round();
    assertThat(taints()).isEqualTo(tainted);
    roundsUntil(() -> taints().equals(List.of("example.com/theirs:NoSchedule")));
  }

  @Test
  void taintsFromBeforeARestartLastAPeriodSinceTheirPluginMayNotBeBackYet() {
    putNode("example.com/theirs", PREFIX + "Leftover");
    builder.conditionPeriod(Duration.ofSeconds(30));
    start(plugin.says(condition(NODE_CONDITION, "Low", "NoSchedule")));

    round();
    await().until(() -> taints().contains(PREFIX + "Low:NoSchedule"));
    assertThat(taints()).contains(PREFIX + "Leftover:NoSchedule");

    roundsUntil(() -> !taints().contains(PREFIX + "Leftover:NoSchedule"));
    assertThat(taints())
        .containsExactly("example.com/theirs:NoSchedule", PREFIX + "Low:NoSchedule");
  }

  @Test
  void aPluginDoesNotLiftTheTaintOfAnotherByNamingTheSameCondition() {
    start(
        plugin.says(condition(NODE_CONDITION, "Low", "NoSchedule")),
        new WirePlugin("second").says(condition(NODE_CONDITION, "Low", "PreferNoSchedule")));

    roundsUntil(() -> !taints().isEmpty());

    assertThat(taints())
        .containsExactly(PREFIX + "Low:NoSchedule", PREFIX + "Low:PreferNoSchedule");
  }

  @Test
  void taintsThatAreAlreadyRightAndConditionsThatAreNotMetCauseNoWrite() {
    putNode(PREFIX + "Low");
    Condition unmet =
        condition(NODE_CONDITION, "Other", "NoSchedule").toBuilder().clearMetCondition().build();
    start(
        plugin.says(condition(NODE_CONDITION, "Low", "NoSchedule")),
        new WirePlugin("calm").says(unmet));

    round();
    round();

    assertThat(server.requests("patch", "nodes")).isEmpty();
  }

  @Test
  void aTaintAddedByAnotherWriterMeanwhileSurvives() {
    FakeApiServer.Fault held = server.hold(request -> request.is("patch", "nodes"));
    start(plugin.says(condition(NODE_CONDITION, "Low", "NoSchedule")));
    round();
    await().until(() -> server.requests("patch", "nodes").size() == 1);

    putNode("example.com/theirs");
    held.close();

    roundsUntil(() -> taints().size() == 2);
    assertThat(taints())
        .containsExactly("example.com/theirs:NoSchedule", PREFIX + "Low:NoSchedule");
  }

  @Test
  void aForbiddenPatchShowsInHealthAndIsTriedAgain() {
    FakeApiServer.Fault forbidden = server.refuse(request -> request.is("patch", "nodes"), 403);
    start(plugin.says(condition(NODE_CONDITION, "Low", "NoSchedule")));
    round();
    await().until(() -> problems().toString().contains("permission \"patch\" on \"nodes\""));

    forbidden.close();

    roundsUntil(() -> taints().size() == 1 && problems().isEmpty());
  }

  @Test
  void aMissingNodeIsNamed() {
    server.delete("nodes", "", NODE);
    start();

    round();

    assertThat(problems()).containsExactly("there is no Node named node-1; check nodeName");
  }

  @Test
  void aConditionOfTheCustomNodeResourceIsReportedAsItsTaint() throws Exception {
    plugin.says(condition(CNR_CONDITION, "Busy", "reclaimed_cores/NoSchedule", "NoExecute"));
    builder.conditionPeriod(Duration.ofSeconds(1));
    start(plugin);
    ReporterClient reporter = serveTaintReporter("host");
    assertThat(reporter.field("Taints")).contains("[]");

    round();

    assertThat(JsonMapper.shared().readTree(reporter.field("Taints").orElseThrow()))
        .isEqualTo(
            JsonMapper.shared()
                .readTree(
                    """
                    [{"key": "node.katalyst.kubewharf.io/Busy", "effect": "NoSchedule",
                      "qosLevel": "reclaimed_cores"}]
                    """));
    assertThat(taints()).isEmpty();

    plugin.says(Condition.getDefaultInstance());
    round();
    round();
    assertThat(reporter.field("Taints")).contains("[]");
  }

  @Test
  void taintsOfTheCustomNodeResourceLastAPeriodAfterARestartToo() {
    builder.conditionPeriod(Duration.ofSeconds(2));
    start(plugin.says(condition(CNR_CONDITION, "Busy", "reclaimed_cores/NoSchedule")));
    ReporterClient before = serveTaintReporter("before");
    round();
    String busy = before.field("Taints").orElseThrow();

    restart();
    ReporterClient after = serveTaintReporter("after");

    assertThat(after.field("Taints")).contains(busy);
    round();
    round();
    assertThat(after.field("Taints")).contains(busy);
    round();
    assertThat(after.field("Taints")).contains("[]");
  }

  @Test
  void savedTaintsAreReadAsTheFirstReleaseWroteThemButNotInADryRun() throws IOException {
    CheckpointStore.open(stateDir)
        .write("eviction-taints", 1, (PREFIX + "Busy NoExecute\n").getBytes(UTF_8));
    start();
    assertThat(serveTaintReporter("real").field("Taints").orElseThrow())
        .contains(PREFIX + "Busy", "NoExecute");

    builder.dryRun(true);
    restart();
    assertThat(serveTaintReporter("dry").field("Taints")).isEmpty();
  }

  @Test
  void aTaintThatCannotBeSavedIsStillReported() throws IOException {
    Files.createFile(stateDir);
    start(plugin.says(condition(CNR_CONDITION, "Busy", "reclaimed_cores/NoSchedule")));
    ReporterClient reporter = serveTaintReporter("host");

    round();

    assertThat(reporter.field("Taints").orElseThrow()).contains(PREFIX + "Busy");
  }

  @Test
  void noTaintLapsesWhileThePluginsCannotBeAsked() {
    builder.conditionPeriod(Duration.ofSeconds(1));
    start(plugin.says(condition(CNR_CONDITION, "Busy", "reclaimed_cores/NoSchedule")));
    ReporterClient reporter = serveTaintReporter("host");
    round();
    server.refuse(request -> !request.isWrite(), 503);
    server.expireWatches();
    await().until(() -> !manager.health().ready());

    round();
    round();

    assertThat(reporter.field("Taints").orElseThrow()).contains(PREFIX + "Busy");
  }
}

package io.davit.e2e;

import static io.davit.proto.reporter.FieldType.Metadata;
import static io.davit.skeleton.NodeResource.QosLevel.RECLAIMED_CORES;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.davit.proto.reporter.ReportContent;
import io.davit.reporter.ReporterManager;
import io.davit.skeleton.NodeResource.Allocation;
import io.davit.skeleton.NodeResource.Condition;
import io.davit.skeleton.NodeResource.GroupUsage;
import io.davit.skeleton.NodeResource.Owner;
import io.davit.skeleton.NodeResource.Property;
import io.davit.skeleton.NodeResource.ResourcePackage;
import io.davit.skeleton.NodeResource.ResourcePool;
import io.davit.skeleton.NodeResource.Resources;
import io.davit.skeleton.NodeResource.Sibling;
import io.davit.skeleton.NodeResource.Taint;
import io.davit.skeleton.NodeResource.TopologyPolicy;
import io.davit.skeleton.NodeResource.Usage;
import io.davit.skeleton.NodeResource.Zone;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.davit.skeleton.ReporterPlugin;
import io.davit.skeleton.Reports;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

class ReporterIT {
  @RegisterExtension static final RealNode node = new RealNode();

  private static Path account;

  @TempDir Path dir;

  record Fixed(String name, List<ReportContent> report) implements ReporterPlugin {}

  @BeforeAll
  static void installDefinitions() {
    node.installKatalystCrds();
    account =
        node.account(
            "reporter-agent",
            "{apiGroups: [node.katalyst.kubewharf.io], resources: [customnoderesources], verbs: [get, list, watch, create, patch]}",
            "{apiGroups: [node.katalyst.kubewharf.io], resources: [customnoderesources/status], verbs: [patch]}");
  }

  @BeforeEach
  void deleteTheObject() {
    node.kubectl("delete", "kcnr", "--all");
  }

  @Test
  void twoReportersStayMergedThroughKillsAndAnOutage() {
    Program agent = agent();
    Program first = reporter("first", "a=1");
    Program second = reporter("second", "b=1");
    awaitLabels("{'a':'1','b':'1'}");
    assertThat(cnr().at("/spec/nodeResourceProperties").findValuesAsString("propertyName"))
        .containsExactly("cpu", "memory", "cpu", "memory");
    node.kubectl("label", "kcnr", RealNode.NAME, "theirs=1");

    // A killed plugin's fields stay, which the other plugin's next write would show.
    first.kill();
    second.kill();
    second = reporter("second", "c=1");
    awaitLabels("{'a':'1','c':'1','theirs':'1'}");

    // The new agent has a from its checkpoint, and knows that c is its own to remove.
    agent.kill();
    second.kill();
    second = reporter("second", "d=1");
    agent = agent();
    awaitLabels("{'a':'1','d':'1','theirs':'1'}");

    node.nodectl("stop", "apiserver");
    reporter("first", "a=2");
    agent.awaitOutput("next try in");
    node.nodectl("start", "apiserver");
    awaitLabels("{'a':'2','d':'1','theirs':'1'}");

    node.kubectl("delete", "kcnr", RealNode.NAME);
    awaitLabels("{'a':'2','d':'1'}");
    assertThat(cnr().at("/spec/nodeResourceProperties")).hasSize(4);
    assertThat(second.terminate()).isIn(0, 143);
    assertThat(agent.terminate()).isIn(0, 143);
    assertThat(agent.stderr()).doesNotContain("ERROR");
  }

  @Test
  @AlsoOn134
  void everyTypedFieldIsStoredAsReportedAndWithdrawnAfterTheGracePeriod() {
    List<ReportContent> everything = everyField();
    try (ReporterManager manager = manager().gracePeriod(Duration.ofMillis(500)).build()) {
      manager.start();
      try (PluginRegistrationWrapper plugin =
          PluginRegistrationWrapper.builder(new Fixed("all", everything)).pluginDir(dir).build()) {
        plugin.start();
        await().untilAsserted(() -> assertThat(cnr().at("/status/conditions")).isNotEmpty());
        JsonNode stored = cnr();
        for (ReportContent each : everything) {
          String name = each.getField(0).getFieldName();
          JsonNode value =
              stored.findValue(Character.toLowerCase(name.charAt(0)) + name.substring(1));
          assertThat((Object) value)
              .as(name)
              .isEqualTo(json(each.getField(0).getValue().toStringUtf8()));
        }
      }
      await().untilAsserted(() -> assertThat(cnr().at("/status/conditions")).isEmpty());
      JsonNode stored = cnr();
      assertThat(stored.path("spec")).isEmpty();
      assertThat(stored.path("status").propertyNames()).isSubsetOf("topologyPolicy");
      assertThat(stored.path("metadata").propertyNames())
          .doesNotContain("labels", "annotations", "finalizers", "ownerReferences");
    }
  }

  @Test
  void whatTheApiServerRejectsIsSetAsideAndARestartWritesNothing() {
    ReporterManager.Builder builder =
        manager()
            .add(new Fixed("good", List.of(Reports.nodeResourceLabels(Map.of("good", "1")))))
            .add(
                new Fixed(
                    "bad",
                    List.of(
                        Reports.field(Reports.NODE_RESOURCE, Metadata, "Labels", "{\"a\":\"b c\"}"),
                        Reports.nodeResourceFinalizers(List.of("not a name")),
                        Reports.topologyPolicy(TopologyPolicy.NONE))));
    for (int run = 0; run < 2; run++) {
      Instant began = Instant.now();
      try (ReporterManager manager = builder.build()) {
        manager.start();
        await()
            .untilAsserted(() ->
                assertThat(manager.plugins().toString())
                    .contains("Metadata.Labels is set aside: the API server refuses it")
                    .contains("Metadata.Finalizers is set aside: the API server refuses it"));
        awaitLabels("{'good':'1'}");
        assertThat(cnr().at("/status/topologyPolicy").asString()).isEqualTo("None");
      }
      assertThat(
              node.audit().stream()
                  .filter(event -> event.resource().startsWith("customnoderesources"))
                  .filter(event -> event.isWrite() && event.received().isAfter(began))
                  .anyMatch(event -> event.code() < 300 && !event.uri().contains("dryRun")))
          .as("wrote in run %s", run)
          .isEqualTo(run == 0);
    }
  }

  private static List<ReportContent> everyField() {
    Instant time = Instant.parse("2026-03-04T05:06:07Z");
    Map<String, String> cpu = Map.of("cpu", "500m");
    Map<String, String> attributes = Map.of("a", "é\"<");
    Resources resources =
        new Resources(
            cpu,
            cpu,
            List.of(new ResourcePackage("p", cpu, attributes)),
            List.of(new ResourcePool("q", cpu, cpu, attributes)));
    Zone zone =
        Zone.of("Socket", "0")
            .withResources(resources)
            .withAttributes(attributes)
            .withAllocations(List.of(new Allocation("ns/p/u", cpu)))
            .withSiblings(List.of(new Sibling("Socket", "1", attributes)))
            .withChildren(List.of(Zone.of("Numa", "0")));
    Usage usage = new Usage(cpu, Map.of(0, cpu));
    String uid = node.get("node", RealNode.NAME).at("/metadata/uid").asString();
    return List.of(
        Reports.nodeResourceLabels(Map.of("a", "1")),
        Reports.nodeResourceAnnotations(attributes),
        Reports.nodeResourceFinalizers(List.of("example.com/f")),
        Reports.nodeResourceOwners(List.of(new Owner("v1", "Node", RealNode.NAME, uid))),
        Reports.nodeResourceProperties(List.of(new Property("p", List.of("v"), "1Gi"))),
        Reports.nodeResourceTaints(
            List.of(new Taint("k", "v", "NoSchedule", RECLAIMED_CORES, time))),
        Reports.nodeResources(resources),
        Reports.topologyZones(List.of(zone)),
        Reports.topologyPolicy(TopologyPolicy.NUMERIC_POD_LEVEL),
        Reports.conditions(List.of(new Condition("A", "True", "r", "m", time))),
        Reports.nodeMetrics(
            time, usage, List.of(new GroupUsage(RECLAIMED_CORES, List.of("ns/p"), usage))));
  }

  private ReporterManager.Builder manager() {
    return ReporterManager.builder().publish(true).pluginDir(dir).stateDir(dir.resolve("state"));
  }

  private Program agent() {
    return node.start(
        Launch.example("agent", "--plugin-dir", dir.toString(), "--state-dir", dir + "/state")
            .kubeconfig(account));
  }

  private Program reporter(String name, String label) {
    return node.example(
        "reporter", "--plugin-dir", dir.toString(), "--name", name, "--label", label);
  }

  private static JsonNode cnr() {
    return node.get("kcnr", RealNode.NAME);
  }

  private static JsonNode json(String text) {
    return JsonMapper.shared().readTree(text);
  }

  private static void awaitLabels(String quoted) {
    Object labels = json(quoted.replace('\'', '"'));
    await()
        .untilAsserted(() -> assertThat((Object) cnr().at("/metadata/labels")).isEqualTo(labels));
  }
}

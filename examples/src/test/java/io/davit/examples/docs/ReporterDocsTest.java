package io.davit.examples.docs;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.davit.core.NodeAgent;
import io.davit.kube.KubeClients;
import io.davit.proto.reporter.FieldType;
import io.davit.proto.reporter.GroupVersionKind;
import io.davit.proto.reporter.ReportContent;
import io.davit.proto.reporter.ReportField;
import io.davit.reporter.ReporterManager;
import io.davit.skeleton.NodeResource.Property;
import io.davit.skeleton.NodeResource.Resources;
import io.davit.skeleton.NodeResource.Zone;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.davit.skeleton.ReporterPlugin;
import io.davit.skeleton.Reports;
import io.davit.testkit.FakeApiServer;
import io.davit.testkit.FakeKatalyst;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The code in reporter-plugins.md and agent.md. */
class ReporterDocsTest {
  @TempDir Path dir;

  static final class KernelReporter implements ReporterPlugin {
    @Override
    public String name() {
      return "kernel-reporter";
    }

    @Override
    public List<ReportContent> report() throws IOException {
      String release = Files.readString(Path.of("/proc/sys/kernel/osrelease")).strip();
      return List.of(Reports.nodeResourceProperties(List.of(Property.ofValues("kernel", release))));
    }

    public static void main(String[] args) throws InterruptedException {
      PluginRegistrationWrapper.builder(new KernelReporter()).build().runUntilShutdown();
    }
  }

  static final class Agent {
    private Agent() {}

    public static void main(String[] args) throws InterruptedException {
      ReporterManager reporters =
          ReporterManager.builder()
              .publish(true) // Write this node's CustomNodeResource.
              .add(new KernelReporter()) // Runs in this process, beside those on sockets.
              .build();
      NodeAgent.builder().add(reporters).httpPort(9090).build().runUntilShutdown();
    }
  }

  record Fixed(String name, List<ReportContent> report) implements ReporterPlugin {}

  @Test
  void aPluginIsTestedAgainstTheFakeHost() {
    try (FakeKatalyst host = FakeKatalyst.start(dir);
        var plugin =
            PluginRegistrationWrapper.builder(new KernelReporter()).pluginDir(dir).build()) {
      plugin.start();
      String json = host.reporter("kernel-reporter").field("NodeResourceProperties").orElseThrow();
      assertThat(json).contains("\"propertyName\":\"kernel\"");
    }
  }

  @Test
  void anAgentListensConvertsAndPublishes() {
    Resources gpus = Resources.of(Map.of("example.com/gpu", "3"), Map.of("example.com/gpu", "4"));
    Zone numa = Zone.of("Numa", "0").withResources(gpus);
    ReportContent zones =
        Reports.topologyZones(List.of(Zone.of("Socket", "0").withChildren(List.of(numa))));

    Set<String> seen = ConcurrentHashMap.newKeySet();
    GroupVersionKind rack =
        GroupVersionKind.newBuilder()
            .setGroup("example.com")
            .setVersion("v1")
            .setKind("Rack")
            .build();
    ReporterManager.Builder builder =
        ReporterManager.builder()
            .listener((plugin, report) -> seen.add(plugin))
            .converter(
                rack,
                fields -> {
                  ReportField row = fields.get(0);
                  return Reports.nodeResourceLabels(Map.of("row", row.getValue().toStringUtf8()));
                });

    builder.add(new Fixed("rack", List.of(zones, Reports.field(rack, FieldType.Spec, "Row", "7"))));
    try (FakeApiServer server = FakeApiServer.start();
        KubernetesClient client = KubeClients.forUrl(server.url());
        ReporterManager manager =
            builder.client(client).nodeName("n").pluginDir(dir).stateDir(dir).build()) {
      manager.start();
      await()
          .atMost(Duration.ofMinutes(1))
          .untilAsserted(() -> {
            assertThat(manager.nodeResource().orElse(""))
                .contains("\"row\":\"7\"", "\"example.com/gpu\":\"4\"");
            assertThat(seen).containsExactly("rack");
          });
    }
  }
}

package io.davit.e2e.bench;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.e2e.bench.Programs.Kind;
import io.davit.proto.deviceplugin.DevicePluginGrpc;
import io.davit.proto.dra.DRAPluginGrpc;
import io.davit.proto.drahealth.DRAResourceHealthGrpc;
import io.davit.proto.eviction.EvictionPluginGrpc;
import io.davit.proto.qrm.ResourcePluginGrpc;
import io.davit.proto.registration.RegistrationGrpc;
import io.davit.proto.reporter.ReporterPluginGrpc;
import io.grpc.MethodDescriptor;
import io.grpc.ServiceDescriptor;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/**
 * A Go host calls every RPC of each Java plugin, dialling as Katalyst does, and must get what the
 * plugin's Go twin answers.
 */
class GoHostIT {
  private static final ServiceDescriptor REGISTRATION = RegistrationGrpc.getServiceDescriptor();
  private static final Programs PROGRAMS =
      Programs.recommended(
          Path.of("..").toAbsolutePath(), Path.of(System.getProperty("java.home")));

  private interface Transcript {
    Map<String, JsonNode> of(Side side, Stage stage) throws Exception;
  }

  @Test
  void devicePluginRegistersAndAnswersAsGoDoes() throws Exception {
    Map<String, JsonNode> answers =
        sameOnBothSides(
            (side, stage) -> {
              Peer host = stage.goHost("register");
              Peer plugin = stage.start(PROGRAMS.devicePlugin(side, stage.dir(), 8));
              assertThat(host.await("registered").text())
                  .isEqualTo("DevicePlugin example.com/bench");
              assertThat(host.await("list").words()).endsWith("8", "0");
              plugin.send("change", 10_000, 0);
              assertThat(host.await("list").words()).endsWith("10000", "1");
              return callAll(host, 2);
            },
            DevicePluginGrpc.getServiceDescriptor());

    assertThat(answers.get("Allocate").findValuesAsString("host_path"))
        .containsExactly("/dev/bench/dev-1", "/dev/bench/dev-2");
    assertThat(answers.get("GetPreferredAllocation").toString()).contains("[\"dev-3\",\"dev-4\"]");
  }

  @Test
  void evictionPluginHandsPodsBackWholeFromARequestOverFourMebibytes() throws Exception {
    // Katalyst's skeleton takes no more than 4 MiB, so the Go twin gets fewer bystanders.
    Map<String, JsonNode> answers =
        sameOnBothSides(
            (side, stage) -> watched(Kind.EVICTION, side == Side.JAVA ? 700 : 250).of(side, stage),
            REGISTRATION,
            EvictionPluginGrpc.getServiceDescriptor());

    assertThat(answers.get("GetEvictPods").path("evict_pods")).hasSize(1);
    JsonNode pod = answers.get("GetEvictPods").at("/evict_pods/0/pod");
    assertThat(pod.at("/metadata/name").asString()).isEqualTo("pod-0");
    assertThat(pod.at("/metadata/managedFields")).isNotEmpty();
    assertThat(answers.get("GetTopEvictionPods").at("/target_pods/0/metadata/name").asString())
        .isEqualTo("pod-1");
  }

  @Test
  void reporterStreamsTheJsonThatKatalystsTypesGive() throws Exception {
    Map<String, JsonNode> answers =
        sameOnBothSides(
            (side, stage) -> {
              Peer host = stage.katalystHost("watch");
              Peer plugin = stage.start(PROGRAMS.plugin(side, Kind.REPORTER, stage.dir()));
              host.await("registered");
              host.await("report");
              plugin.send("change", 256, 100);
              assertThat(host.await("report").number(1)).isGreaterThan(250_000);
              return callAll(host, 1);
            },
            REGISTRATION,
            ReporterPluginGrpc.getServiceDescriptor());

    assertThat(answers.get("GetReportContent").at("/content/0/field/0/fieldName").asString())
        .isEqualTo("NodeResourceProperties");
  }

  @Test
  void qrmPluginAnswersAsGoDoes() throws Exception {
    Map<String, JsonNode> answers =
        sameOnBothSides(
            watched(Kind.QRM, 12), REGISTRATION, ResourcePluginGrpc.getServiceDescriptor());

    assertThat(answers.get("GetResourcesAllocation").findValuesAsString("allocation_result"))
        .containsExactly("0");
    assertThat(answers.get("GetTopologyHints").at("/resource_hints/cpu/hints")).hasSize(3);
  }

  @Test
  void qrmPluginRegistersByTheLegacyCall() throws Exception {
    try (Stage stage = new Stage(PROGRAMS)) {
      Peer host = stage.katalystHost("register");
      stage.start(Programs.join(PROGRAMS.plugin(Side.JAVA, Kind.QRM, stage.dir()), "legacy"));

      assertThat(host.await("registered").text()).isEqualTo("ResourcePlugin cpu");
      assertThat(host.call("Allocate", 2).text()).contains("CpusetCpus");
    }
  }

  @Test
  void draDriverAnswersAsGoDoes() throws Exception {
    String claim;
    try (Cluster cluster = new Cluster(PROGRAMS)) {
      claim = cluster.allocatedClaim();
    }
    Map<String, JsonNode> answers =
        sameOnBothSides(
            (side, stage) -> {
              Map<String, JsonNode> all = watched(Kind.DRA, claim).of(side, stage);
              ObjectNode health = (ObjectNode) all.get("NodeWatchResources").at("/devices/0");
              assertThat(health.remove("last_updated_time").asLong()).isPositive();
              return all;
            },
            REGISTRATION,
            DRAPluginGrpc.getServiceDescriptor(),
            DRAResourceHealthGrpc.getServiceDescriptor());

    assertThat(answers.get("NodePrepareResources").findValuesAsString("device_name"))
        .containsExactly("dev-0");
  }

  /** The Go plugin shows that the host really sends each form. */
  @ParameterizedTest
  @CsvSource({
    "path, /.*/bench-eviction.sock",
    "encoded, %2F.*%2Fbench-eviction.sock",
    "localhost, localhost",
    "empty, ''"
  })
  void serverAcceptsEveryAuthority(String form, String sent) throws Exception {
    try (Stage stage = new Stage(PROGRAMS)) {
      Peer host = stage.katalystHost("-authority", form, "watch");
      Peer witness = stage.start(PROGRAMS.go("go-plugin", "-trace", "eviction", stage.dir()));
      assertThat(witness.await("served").text()).matches("GetInfo \\[" + sent + "]");
      host.await("registered");

      stage.start(PROGRAMS.plugin(Side.JAVA, Kind.REPORTER, stage.dir()));

      assertThat(host.await("registered").text()).isEqualTo("ReporterPlugin bench-reporter");
      assertThat(host.await("report").number(1)).isPositive();
    }
  }

  /** A Go plugin with grpc-go's default policy shows that these pings can end a connection. */
  @Test
  void connectionsOutlastPingsEveryTenSecondsWithAndWithoutAStream() throws Exception {
    try (Stage java = new Stage(PROGRAMS);
        Stage go = new Stage(PROGRAMS)) {
      // The host has two connections: one for registration, now idle, and one with a quiet stream.
      Peer host = java.katalystHost("-ping", "watch");
      java.start(PROGRAMS.plugin(Side.JAVA, Kind.REPORTER, java.dir()));
      Peer control = go.katalystHost("-ping", "watch");
      go.start(PROGRAMS.plugin(Side.GO, Kind.REPORTER, go.dir()));

      control.await("closed");
      for (int pings = 0; pings < 2 * 4; pings++) {
        host.await("ping");
      }

      assertThat(callAll(host, 1)).hasSize(4);
      assertThat(host.drain("closed")).isEmpty();
    }
  }

  private static Transcript watched(Kind kind, Object argument) {
    return (side, stage) -> {
      Peer host = kind == Kind.DRA ? stage.goHost("watch") : stage.katalystHost("watch");
      stage.start(PROGRAMS.plugin(side, kind, stage.dir()));
      host.await("registered");
      return callAll(host, argument);
    };
  }

  private static Map<String, JsonNode> sameOnBothSides(
      Transcript transcript, ServiceDescriptor... services) throws Exception {
    List<String> methods =
        Stream.of(services)
            .flatMap(service -> service.getMethods().stream())
            .map(MethodDescriptor::getBareMethodName)
            // Katalyst's own host never calls these.
            .filter(name -> !name.contains("AssociatedDevice"))
            .toList();
    try (Stage java = new Stage(PROGRAMS);
        Stage go = new Stage(PROGRAMS)) {
      Map<String, JsonNode> answers = transcript.of(Side.JAVA, java);
      assertThat(answers)
          .containsOnlyKeys(methods)
          .containsExactlyEntriesOf(transcript.of(Side.GO, go));
      return answers;
    }
  }

  private static Map<String, JsonNode> callAll(Peer host, Object argument) throws Exception {
    Map<String, JsonNode> answers = new LinkedHashMap<>();
    for (String method : host.methods()) {
      String answer = host.call(method, argument).text();
      answers.put(method, JsonMapper.shared().readTree(answer.substring(answer.indexOf(' '))));
    }
    return answers;
  }
}

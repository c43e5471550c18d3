package io.davit.examples;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.NodeAgent;
import io.davit.deviceplugin.Device;
import io.davit.deviceplugin.DevicePlugin;
import io.davit.deviceplugin.DevicePluginManager;
import io.davit.proto.reporter.ReportContent;
import io.davit.skeleton.Health;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.davit.skeleton.ReporterPlugin;
import io.davit.skeleton.Reports;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeKubelet;
import io.davit.testkit.Sandbox;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import tools.jackson.databind.json.JsonMapper;

@ExtendWith(DavitExtension.class)
class InspectCommandTest {
  private record Devices(String resourceName, List<Device> devices) implements DevicePlugin {}

  private record Reporter(String name, List<ReportContent> report) implements ReporterPlugin {}

  @Test
  void showsARegisteredDevicePluginAndLeavesItRegistered(Sandbox sandbox, FakeKubelet kubelet)
      throws Exception {
    List<Device> devices = List.of(Device.of("a"), Device.of("b", Health.UNHEALTHY));
    sandbox.start(
        DevicePluginManager.builder()
            .add(new Devices("example.com/thing", devices))
            .pluginDir(kubelet.devicePluginDir())
            .scheduler(sandbox.clock())
            .build());
    kubelet.awaitAllocatable("example.com/thing", 1);

    Outcome outcome = Outcome.of("inspect", kubelet.devicePluginDir() + "/");

    assertThat(outcome.out()).contains(": DevicePlugin", "devices: 2", "a Healthy", "b Unhealthy");
    assertThat(outcome.exitCode()).isZero();
    assertThat(kubelet.admit("pod", "example.com/thing", 1).deviceIds()).containsExactly("a");
    assertThat(kubelet.registrations()).hasSize(1);
  }

  @Test
  void showsWhatAReporterReports(Sandbox sandbox) throws Exception {
    var report = List.of(Reports.nodeResourceLabels(Map.of("rack", "r1")));
    sandbox.start(
        PluginRegistrationWrapper.builder(new Reporter("racks", report))
            .pluginDir(sandbox.katalyst().pluginDir())
            .build());
    assertThat(sandbox.katalyst().reporter("racks").field("Labels")).isPresent();

    assertThat(Outcome.of("inspect", sandbox.dir().toString()).out())
        .contains("ReporterPlugin racks [v1alpha1]", "Labels {\"rack\":\"r1\"}");
  }

  private static String urlOf(NodeAgent agent) {
    return "http://127.0.0.1:" + agent.httpAddress().orElseThrow().getPort();
  }

  @Test
  void showsAllocationsAsATable() {
    StringWriter out = new StringWriter();
    String page =
        """
        {"policy": "restricted", "enforcing": "nri", "standingBy": false, "pods": [
          {"namespace": "shop", "name": "db", "containers": [
            {"name": "main", "inForce": true, "cpus": "2-3", "resources": [
              {"resource": "cpu", "plugin": "cpu", "requested": 2.0,
               "hints": [{"nodes": "0", "preferred": true}, {"nodes": "0-1", "preferred": false}],
               "choice": {"nodes": "0", "preferred": true},
               "grant": [{"resource": "cpu", "property": "CpusetCpus", "value": "2-3"}]}]},
            {"name": "log", "inForce": false, "note": "100%\\nidle", "resources": []}]}]}
        """;

    new InspectPages(new PrintWriter(out)).allocations(JsonMapper.shared().readTree(page));

    assertThat(out.toString())
        .isEqualTo(
            """
            Resource manager: acting, policy restricted, enforcing through nri

            Containers:
            POD      CONTAINER  RESOURCE  REQUESTED  HINTS               CHOICE         GRANT           CPUS  IN-FORCE  NOTE
            shop/db  main       cpu       2          0 (preferred); 0-1  0 (preferred)  CpusetCpus=2-3  2-3   yes       -
            shop/db  log        -         -          -                   -              -               -     no        100%\\x0aidle
            """);
  }

  @Test
  void anEndpointWithNoManagerOrNoListenerIsExitCodeOne(Sandbox sandbox) throws Exception {
    NodeAgent agent =
        sandbox.start(
            NodeAgent.builder()
                .pluginDir(sandbox.dir())
                .add(PluginRegistrationWrapper.builder(new Reporter("racks", List.of())).build())
                .httpPort(0)
                .build());
    String url = urlOf(agent);

    Outcome bare = Outcome.of("inspect", url + "/");
    assertThat(bare.exitCode()).isOne();
    assertThat(bare.out()).contains("no eviction or resource manager");

    agent.close();
    Outcome gone = Outcome.of("inspect", url);
    assertThat(gone.exitCode()).isOne();
    assertThat(gone.err()).contains("cannot read " + url + "/evictions");
  }

  @Test
  void noSocketOrAStaleOneIsExitCodeOne(Sandbox sandbox) throws Exception {
    String dir = sandbox.dir().toString();
    assertThat(Outcome.of("inspect", dir)).isEqualTo(new Outcome(1, dir + ": no sockets\n", ""));

    sandbox.kubelet().stop();

    String socket = sandbox.kubelet().podResourcesSocket().toString();
    assertThat(Outcome.of("inspect", socket))
        .isEqualTo(new Outcome(1, socket + ": stale: no process listens\n", ""));
  }
}

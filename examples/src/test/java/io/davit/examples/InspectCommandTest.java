package io.davit.examples;

import static org.assertj.core.api.Assertions.assertThat;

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
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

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

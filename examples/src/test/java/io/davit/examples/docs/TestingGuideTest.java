package io.davit.examples.docs;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.deviceplugin.Device;
import io.davit.deviceplugin.DevicePlugin;
import io.davit.deviceplugin.DevicePluginManager;
import io.davit.dra.DraDriverManager;
import io.davit.examples.ExampleDraDriver;
import io.davit.kube.KubeClients;
import io.davit.proto.dra.Claim;
import io.davit.proto.reporter.ReportContent;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.davit.skeleton.ReporterPlugin;
import io.davit.skeleton.Reports;
import io.davit.testkit.Admission;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeApiServer;
import io.davit.testkit.FakeKatalyst;
import io.davit.testkit.FakeKubelet;
import io.davit.testkit.Sandbox;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** The excerpts in docs/testing.md. */
class TestingGuideTest {
  @Test
  @ExtendWith(DavitExtension.class)
  void aPodGetsTheDeviceAfterAKubeletRestart(Sandbox sandbox, FakeKubelet kubelet) {
    Path dir = kubelet.devicePluginDir();
    sandbox.start(DevicePluginManager.builder().add(new NullPlugin()).pluginDir(dir).build());
    kubelet.awaitAllocatable("example.com/null", 1);

    kubelet.restart();
    kubelet.awaitAllocatable("example.com/null", 1);

    Admission admission = kubelet.admit("pod-1", "example.com/null", 1);
    assertThat(admission.response().getDevices(0).getHostPath()).isEqualTo("/dev/null");
  }

  @Test
  @ExtendWith(DavitExtension.class)
  void theHostGetsTheLabel(Sandbox sandbox, FakeKatalyst host) {
    Path dir = host.pluginDir();
    sandbox.start(PluginRegistrationWrapper.builder(new RackReporter()).pluginDir(dir).build());

    assertThat(host.reporter("rack-reporter").field("Labels")).hasValue("{\"rack\":\"r1\"}");
  }

  @Test
  @ExtendWith(DavitExtension.class)
  void aClaimIsPrepared(Sandbox sandbox, FakeKubelet kubelet, FakeApiServer api) {
    Claim claim = api.putClaim("third", "dra.example.com", "node-1", "dev-2");
    sandbox.start(
        DraDriverManager.builder()
            .add(new ExampleDraDriver())
            .client(sandbox.closeAfter(KubeClients.forUrl(api.url())))
            .nodeName("node-1")
            .pluginDir(kubelet.pluginRegistryDir())
            .stateDir(sandbox.dir().resolve("state"))
            .cdiDir(sandbox.dir().resolve("cdi"))
            .build());
    kubelet.awaitDraDriver("dra.example.com");

    var devices = kubelet.prepare("pod-1", "dra.example.com", claim).get(claim.getUid());
    assertThat(devices.get(0).getDeviceName()).isEqualTo("dev-2");
  }

  private static final class NullPlugin implements DevicePlugin {
    @Override
    public String resourceName() {
      return "example.com/null";
    }

    @Override
    public List<Device> devices() {
      return List.of(Device.of("null").withNode(Path.of("/dev/null")));
    }
  }

  private static final class RackReporter implements ReporterPlugin {
    @Override
    public String name() {
      return "rack-reporter";
    }

    @Override
    public List<ReportContent> report() {
      return List.of(Reports.nodeResourceLabels(Map.of("rack", "r1")));
    }
  }
}

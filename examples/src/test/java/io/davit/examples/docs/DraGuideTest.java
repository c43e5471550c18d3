package io.davit.examples.docs;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.dra.DeviceStatus;
import io.davit.dra.DraClaim;
import io.davit.dra.DraDevice;
import io.davit.dra.DraDriver;
import io.davit.dra.DraDriverManager;
import io.davit.dra.HeldClaim;
import io.davit.dra.Preparation;
import io.davit.kube.KubeClients;
import io.davit.proto.dra.Claim;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.DraClaimBuilder;
import io.davit.testkit.FakeApiServer;
import io.davit.testkit.FakeKubelet;
import io.davit.testkit.Sandbox;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(DavitExtension.class)
class DraGuideTest {
  private static final class NicDriver implements DraDriver {
    @Override
    public String name() {
      return "nic.example.com";
    }

    @Override
    public List<DraDevice> devices() {
      return List.of(DraDevice.of("nic-0"));
    }

    @Override
    public Preparation prepare(DraClaim claim) {
      DeviceStatus status =
          DeviceStatus.none()
              .withCondition("Ready", true, "LinkUp", "")
              .withNetwork("net1", "02:00:00:00:00:01", "192.0.2.5/24");
      return Preparation.none().withStatus(claim.devices().getFirst(), status).withMetadataFiles();
    }

    @Override
    public void unprepare(HeldClaim claim) {}
  }

  @Test
  void theClaimShowsTheAddress(Sandbox sandbox, FakeKubelet kubelet, FakeApiServer api) {
    Claim claim =
        DraClaimBuilder.of("net", "nic.example.com", "node-1").device("nic", "nic-0").putInto(api);
    sandbox.start(
        DraDriverManager.builder()
            .add(new NicDriver())
            .client(sandbox.closeAfter(KubeClients.forUrl(api.url())))
            .nodeName("node-1")
            .pluginDir(kubelet.pluginRegistryDir())
            .stateDir(sandbox.dir().resolve("state"))
            .cdiDir(sandbox.dir().resolve("cdi"))
            .build());
    kubelet.awaitDraDriver("nic.example.com");

    kubelet.prepare("pod-1", "nic.example.com", claim);

    var status = api.get("resourceclaims", "default", "net").orElseThrow().at("/status/devices/0");
    assertThat(status.at("/networkData/ips/0").asString()).isEqualTo("192.0.2.5/24");
  }
}

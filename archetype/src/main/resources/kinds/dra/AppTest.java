import static org.junit.jupiter.api.Assertions.assertEquals;

import io.davit.kube.KubeClients;
import io.davit.proto.dra.Claim;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeApiServer;
import io.davit.testkit.FakeKubelet;
import io.davit.testkit.Sandbox;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(DavitExtension.class)
class AppTest {
  @Test
  void aClaimIsPrepared(Sandbox sandbox, FakeKubelet kubelet, FakeApiServer api) {
    Claim claim = api.putClaim("second", "dra.example.com", "node-1", "dev-1");
    sandbox.start(
        App.builder()
            .client(sandbox.closeAfter(KubeClients.forUrl(api.url())))
            .nodeName("node-1")
            .pluginDir(kubelet.pluginRegistryDir())
            .stateDir(sandbox.dir().resolve("state"))
            .cdiDir(sandbox.dir().resolve("cdi"))
            .build());
    kubelet.awaitDraDriver("dra.example.com");

    var devices = kubelet.prepare("pod-1", "dra.example.com", claim).get(claim.getUid());
    assertEquals("dev-1", devices.get(0).getDeviceName());
  }
}
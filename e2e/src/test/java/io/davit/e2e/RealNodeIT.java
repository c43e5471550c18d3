package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import tools.jackson.databind.JsonNode;

/** The node and the harness themselves, so that their faults are not taken for the library's. */
class RealNodeIT {
  @RegisterExtension static final RealNode node = new RealNode();

  @Test
  @AlsoOn134
  void theNodeRunsTheVersionsThatWereAskedFor() {
    JsonNode info = node.get("node", RealNode.NAME).at("/status/nodeInfo");

    assertThat(info.path("kubeletVersion").asString())
        .isEqualTo(RealNode.is134() ? "v1.34.3" : "v1.37.2");
    assertThat(info.path("containerRuntimeVersion").asString())
        .startsWith(RealNode.is134() ? "containerd://1." : "containerd://2.4.2");
  }

  @Test
  void aPodOutlivesRestartsOfEachPartOfTheNode() {
    node.runPod(
        TestPod.named("survivor")
            .podNetwork()
            .command("sh", "-c", "echo started >/mark; sleep 86400")
            .initContainer("first")
            .sidecar("beside"));

    node.nodectl("restart", "apiserver");
    node.nodectl("restart", "containerd");
    node.nodectl("restart", "kubelet");

    await().untilAsserted(() -> assertThat(node.exec("survivor", "cat /mark")).contains("started"));
    assertThat(node.get("pod", "survivor").at("/status/containerStatuses/0/restartCount").asInt())
        .isZero();
  }

  @Test
  void anAccountHasOnlyItsRightsAndIsAudited() {
    node.installKatalystCrds();
    Path reader = node.account("reader", "{apiGroups: [''], resources: [pods], verbs: [list]}");

    node.start(Launch.of("kubectl", "get", "pods").kubeconfig(reader)).awaitSuccess();
    node.start(Launch.of("kubectl", "get", "kcnr").kubeconfig(reader)).awaitOutput("Forbidden");

    await()
        .untilAsserted(() ->
            assertThat(node.audit())
                .filteredOn(event -> event.isByAccount("reader"))
                .extracting(event -> event.resource() + " " + event.code())
                .containsExactly("pods 200", "customnoderesources 403"));
  }

  @Test
  void programsTakeInputAndSignals() {
    Program cat = node.start(Launch.of("cat"));
    String status = "/proc/" + cat.pid() + "/status";

    cat.suspend();
    await().untilAsserted(() -> assertThat(node.run("cat", status)).contains("(stopped)"));
    cat.send("hello");
    cat.resume();

    assertThat(cat.awaitOutput("hello").terminate()).isEqualTo(143);
  }
}

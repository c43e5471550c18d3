package io.davit.deviceplugin;

import static io.davit.deviceplugin.TestPlugin.RESOURCE;
import static io.davit.deviceplugin.TestPlugin.eventually;
import static io.davit.deviceplugin.TestPlugin.managerFor;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatNoException;

import io.davit.proto.podresources.PodResources;
import io.davit.skeleton.DeviceHolder;
import io.davit.skeleton.PodResourcesClient;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeKubelet;
import io.davit.testkit.KubeletFault;
import io.davit.testkit.Sandbox;
import io.grpc.Status;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** The client belongs to the skeleton, and is tested here because its answers need devices. */
@ExtendWith(DavitExtension.class)
class PodResourcesClientTest {
  private FakeKubelet kubelet;
  private PodResourcesClient client;

  @BeforeEach
  void setUp(Sandbox sandbox) {
    kubelet = sandbox.kubelet();
    client = sandbox.closeAfter(PodResourcesClient.open(kubelet.podResourcesSocket()));
  }

  @Test
  void saysWhoHoldsADevice(Sandbox sandbox) throws IOException {
    List<Device> devices = List.of(Device.of("a").withNumaNodes(0, 1), Device.of("b"));
    sandbox.start(managerFor(kubelet).add(new TestPlugin(RESOURCE, devices)).build());
    kubelet.awaitAllocatable(RESOURCE, 2);
    kubelet.admit("pod", RESOURCE, 1);

    assertThat(client.holderOf(RESOURCE, "a")).contains(new DeviceHolder("default", "pod", "main"));
    assertThat(client.holderOf(RESOURCE, "b")).isEmpty();
    assertThat(client.holderOf("example.com/other", "a")).isEmpty();
    assertThat(client.list()).map(PodResources::getName).containsExactly("pod");
    assertThat(client.get("default", "pod")).contains(client.list().get(0));
    assertThat(client.get("default", "absent")).isEmpty();
    assertThat(client.allocatable().getDevicesList())
        .flatMap(entry -> entry.getDeviceIdsList())
        .containsOnly("a", "b");
  }

  @Test
  void anOutageIsAnErrorWithAHintAndEndsWithTheRestart() throws IOException {
    assertThat(client.list()).isEmpty();
    kubelet.stop();
    assertThatIOException()
        .isThrownBy(() -> client.get("default", "pod"))
        .withMessageContainingAll(
            kubelet.podResourcesSocket().toString(), "mount its pod-resources directory");
    kubelet.start();
    assertThat(client.list()).isEmpty();
    kubelet.restart();
    assertThat(client.list()).isEmpty();
  }

  @Test
  void concurrentCallersAllGetThroughTheRateLimit() {
    kubelet.inject(KubeletFault.THROTTLE_POD_RESOURCES);
    AtomicInteger answers = new AtomicInteger();
    for (int i = 0; i < 15; i++) {
      new Thread(() ->
          assertThatNoException()
              .isThrownBy(() -> {
                client.list();
                answers.incrementAndGet();
              }))
          .start();
    }
    eventually().until(() -> kubelet.podResourcesCalls().contains(Status.Code.RESOURCE_EXHAUSTED));
    kubelet.clear(KubeletFault.THROTTLE_POD_RESOURCES);
    eventually().until(() -> answers.get() == 15);
  }

  @Test
  void aClosedClientRefusesCalls() {
    client.close();
    assertThatIllegalStateException().isThrownBy(client::list).withMessageContaining("closed");
  }
}

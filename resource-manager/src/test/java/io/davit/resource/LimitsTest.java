package io.davit.resource;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.davit.core.internal.ComponentRuntime;
import io.davit.proto.qrm.RegisterRequest;
import io.davit.proto.qrm.RegistrationGrpc;
import io.davit.proto.qrm.RemovePodResponse;
import io.davit.proto.qrm.ResourceAllocation;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.resource.internal.admission.PluginClient;
import io.davit.skeleton.QrmResponses;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.ResourcePluginStub;
import io.davit.testkit.Sandbox;
import io.grpc.ManagedChannel;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(DavitExtension.class)
class LimitsTest {
  @Test
  void theLegacyCallTakesAThousandPlugins(Sandbox sandbox) throws IOException {
    Node node = new Node(sandbox);
    Path socket = sandbox.dir().resolve("legacy/kubelet.sock");
    node.start(node.builder().legacySocket(socket));
    sandbox.closeAfter(new ResourcePluginStub(socket.resolveSibling("old.sock"), "cpu")).start();
    ManagedChannel channel =
        sandbox.closeAfter(ComponentRuntime.standalone("client")).transport().dial(socket);
    sandbox.<AutoCloseable>closeAfter(channel::shutdownNow);
    var host = RegistrationGrpc.newBlockingStub(channel);
    var request = RegisterRequest.newBuilder().setVersion("v1alpha1").setEndpoint("old.sock");

    for (int i = 0; i < 1000; i++) {
      host.register(request.setResourceName("r" + i).build());
    }

    assertThatThrownBy(() -> host.register(request.setResourceName("more").build()))
        .hasMessageContaining("the limit is 1000 plugins");
    assertThat(node.manager.endpoints()).hasSize(1000);
  }

  @Test
  void departedPodsPastAHundredAreReleasedInALaterRound(Sandbox sandbox) throws IOException {
    Map<String, Map<String, ResourceAllocationInfo>> held = new ConcurrentHashMap<>();
    IntStream.range(0, 101).forEach(i -> held.put("gone-" + i, Map.of("main", Node.info("1"))));
    Node node = new Node(sandbox);
    node.start();
    Node.register(
        node.stub("cpu", "1")
            .options(Node.RECONCILED)
            .onResourcesAllocation(request -> QrmResponses.allocations("cpu", Map.copyOf(held)))
            .onRemovePod(request -> {
              held.remove(request.getPodUid());
              return RemovePodResponse.getDefaultInstance();
            }));

    node.reconcileUntil(() -> assertThat(held).isEmpty());
  }

  @Test
  void aContainersAllocationHasAtMost64KiB() {
    PluginClient.check(allocationOf(64 << 10));
    assertThatThrownBy(() -> PluginClient.check(allocationOf((64 << 10) + 1)))
        .hasMessageContaining("65537 bytes is over the limit of 65536");
  }

  private static ResourceAllocation allocationOf(int bytes) {
    // Three tags, each with a length of three bytes, and the key.
    var info = ResourceAllocationInfo.newBuilder().setAllocationResult("x".repeat(bytes - 15));
    return ResourceAllocation.newBuilder().putResourceAllocation("r", info.build()).build();
  }
}

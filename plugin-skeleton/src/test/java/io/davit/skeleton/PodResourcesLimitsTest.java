package io.davit.skeleton;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.grpc.UnixServer;
import io.davit.proto.podresources.ListPodResourcesResponse;
import io.davit.proto.podresources.PodResources;
import io.davit.proto.podresources.PodResourcesListerGrpc;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.Sandbox;
import io.grpc.ServerServiceDefinition;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(DavitExtension.class)
class PodResourcesLimitsTest {
  private volatile ListPodResourcesResponse answer = ListPodResourcesResponse.getDefaultInstance();
  private PodResourcesClient client;

  @BeforeEach
  void serve(Sandbox sandbox) throws IOException {
    Path socket = sandbox.dir().resolve("kubelet.sock");
    var service =
        ServerServiceDefinition.builder(PodResourcesListerGrpc.SERVICE_NAME)
            .addMethod(PodResourcesListerGrpc.getListMethod(), Rpc.direct(request -> answer))
            .build();
    ComponentRuntime runtime = sandbox.closeAfter(ComponentRuntime.standalone("kubelet"));
    sandbox.closeAfter(UnixServer.open(runtime.transport(), socket, List.of(service)));
    client = sandbox.closeAfter(PodResourcesClient.open(socket));
  }

  @Test
  void anAnswerHasAtMost16MiB() throws IOException {
    answer = ofBytes(16 << 20);
    assertThat(client.list()).hasSize(1);

    answer = ofBytes((16 << 20) + 1);
    assertThatThrownBy(client::list).hasMessageContaining("exceeds maximum size 16777216");
  }

  @Test
  void aCallThatWouldWaitMoreThanFiveSecondsForItsTurnIsRefused() {
    // An interrupted call takes its turn, of 20 ms, and does not wait for it.
    String refusal = "";
    for (int calls = 0; calls < 100_000 && !refusal.contains("too many"); calls++) {
      Thread.currentThread().interrupt();
      try {
        var _ = client.list();
      } catch (IOException | RuntimeException e) {
        refusal = String.valueOf(e.getMessage());
      } finally {
        Thread.interrupted();
      }
    }

    assertThat(refusal).contains("too many calls are waiting");
  }

  private static ListPodResourcesResponse ofBytes(int size) {
    // Two tags, and two lengths of four bytes.
    var pod = PodResources.newBuilder().setName("n".repeat(size - 10));
    var response = ListPodResourcesResponse.newBuilder().addPodResources(pod).build();
    assertThat(response.getSerializedSize()).isEqualTo(size);
    return response;
  }
}

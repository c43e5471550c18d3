package io.davit.testkit;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.davit.proto.qrm.AssociatedDeviceAllocation;
import io.davit.proto.qrm.AssociatedDeviceAllocationResponse;
import io.davit.proto.qrm.AssociatedDeviceHintsResponse;
import io.davit.proto.qrm.AssociatedDeviceRequest;
import io.davit.proto.qrm.Empty;
import io.davit.proto.qrm.GetResourcesAllocationRequest;
import io.davit.proto.qrm.GetTopologyAwareAllocatableResourcesRequest;
import io.davit.proto.qrm.GetTopologyAwareResourcesRequest;
import io.davit.proto.qrm.PreStartContainerRequest;
import io.davit.proto.qrm.RemovePodRequest;
import io.davit.proto.qrm.ResourcePluginOptions;
import io.davit.proto.qrm.ResourceRequest;
import io.davit.proto.qrm.UpdateAllocatableAssociatedDevicesRequest;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(DavitExtension.class)
class ResourcePluginStubTest {
  private Path dir;
  private ResourcePluginStub stub;

  @BeforeEach
  void create(Sandbox sandbox) {
    dir = sandbox.dir();
    stub = sandbox.closeAfter(new ResourcePluginStub(dir.resolve("cpu.sock"), "cpu"));
  }

  @Test
  void answersEmptilyUntilToldOtherwiseAndRecordsRequests(Sandbox sandbox) throws IOException {
    stub.options(ResourcePluginOptions.newBuilder().setPreStartRequired(true).build()).start();
    var qrm = sandbox.closeAfter(FakeKatalyst.start(dir)).qrm("cpu");
    assertThat(stub.awaitRegistrationStatus().getPluginRegistered()).isTrue();
    assertThat(qrm.getResourcePluginOptions(Empty.getDefaultInstance()).getPreStartRequired())
        .isTrue();
    ResourceRequest request = QrmRequestBuilder.request("cpu", 2).hint(1).build();
    assertThat(
            List.of(
                qrm.allocate(request),
                qrm.getTopologyHints(request),
                qrm.removePod(RemovePodRequest.getDefaultInstance()),
                qrm.preStartContainer(PreStartContainerRequest.getDefaultInstance()),
                qrm.getResourcesAllocation(GetResourcesAllocationRequest.getDefaultInstance()),
                qrm.getTopologyAwareResources(
                    GetTopologyAwareResourcesRequest.getDefaultInstance()),
                qrm.getTopologyAwareAllocatableResources(
                    GetTopologyAwareAllocatableResourcesRequest.getDefaultInstance())))
        .allMatch(answer -> answer.getSerializedSize() == 0);
    assertThat(stub.requests(ResourceRequest.class)).containsExactly(request, request);

    stub.onAllocate(asked -> {
      throw new IOException("no room on node " + asked.getHint().getNodes(0));
    });
    assertThatThrownBy(() -> qrm.allocate(request)).hasMessageContaining("no room on node 1");
  }

  @Test
  void answersTheAssociatedDeviceCalls(Sandbox sandbox) throws IOException {
    var chosen =
        AssociatedDeviceAllocationResponse.newBuilder()
            .setAllocationResult(
                AssociatedDeviceAllocation.newBuilder().addAllocatedDevices("gpu1"))
            .build();
    var hints = AssociatedDeviceHintsResponse.newBuilder().setDeviceName("example.com/gpu").build();
    stub.onAllocateAssociatedDevice(request -> chosen)
        .onAssociatedDeviceTopologyHints(request -> hints)
        .onUpdateAllocatableAssociatedDevices(request -> {
          throw new IOException("no " + request.getDeviceName());
        })
        .start();
    var qrm = sandbox.closeAfter(FakeKatalyst.start(dir)).qrm("cpu");
    var update =
        UpdateAllocatableAssociatedDevicesRequest.newBuilder().setDeviceName("nic").build();

    assertThat(qrm.allocateAssociatedDevice(AssociatedDeviceRequest.getDefaultInstance()))
        .isEqualTo(chosen);
    assertThat(qrm.getAssociatedDeviceTopologyHints(AssociatedDeviceRequest.getDefaultInstance()))
        .isEqualTo(hints);
    assertThatThrownBy(() -> qrm.updateAllocatableAssociatedDevices(update))
        .hasMessageContaining("no nic");
  }

  @Test
  void theHostKeepsADeadlineThatTheTestSets(Sandbox sandbox) throws IOException {
    stub.start();
    var qrm = sandbox.closeAfter(FakeKatalyst.start(dir)).qrm("cpu");

    assertThatThrownBy(() ->
            qrm.withDeadlineAfter(Duration.ofSeconds(-1))
                .allocate(ResourceRequest.getDefaultInstance()))
        .hasMessageStartingWith("DEADLINE_EXCEEDED");
  }

  @Test
  void hearsWhyItWasRefused(Sandbox sandbox) throws IOException {
    sandbox.closeAfter(FakeKatalyst.start(dir));
    stub.endpoint(dir.resolve("../elsewhere.sock").toString()).start();
    assertThat(stub.awaitRegistrationStatus().getError()).contains("is outside " + dir);
  }

  @Test
  void startsAndStopsAnyNumberOfTimes() throws IOException {
    stub.stop();
    for (int i = 0; i < 2; i++) {
      stub.start().start();
      assertThat(dir.resolve("cpu.sock")).exists();
      stub.stop();
      stub.stop();
      assertThat(dir).isEmptyDirectory();
    }
  }

  @Test
  void aFailedStartLeavesNothingRunning() throws IOException {
    Files.createFile(dir.resolve("cpu.sock"));
    assertThatThrownBy(stub::start).hasMessageContaining("another kind of file");
    assertThat(dir.toFile().list()).containsExactly("cpu.sock");
  }

  @Test
  void skipsRegisterWhereItIsDeprecatedAndFailsWithoutAHost() throws IOException {
    Path host = dir.resolve("kubelet.sock");
    Files.createFile(dir.resolve("DEPRECATION"));
    assertThat(stub.register(host)).isFalse();
    assertThatThrownBy(() -> stub.register(host, "cpu", null)).hasMessageContaining("UNAVAILABLE");
  }
}

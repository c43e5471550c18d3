package io.davit.skeleton;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.davit.proto.qrm.AssociatedDeviceAllocationResponse;
import io.davit.proto.qrm.AssociatedDeviceHintsResponse;
import io.davit.proto.qrm.AssociatedDeviceRequest;
import io.davit.proto.qrm.ContainerType;
import io.davit.proto.qrm.Empty;
import io.davit.proto.qrm.GetResourcesAllocationRequest;
import io.davit.proto.qrm.GetResourcesAllocationResponse;
import io.davit.proto.qrm.GetTopologyAwareAllocatableResourcesRequest;
import io.davit.proto.qrm.GetTopologyAwareAllocatableResourcesResponse;
import io.davit.proto.qrm.GetTopologyAwareResourcesRequest;
import io.davit.proto.qrm.GetTopologyAwareResourcesResponse;
import io.davit.proto.qrm.ListOfTopologyHints;
import io.davit.proto.qrm.PodResourceAllocationResponse;
import io.davit.proto.qrm.PodResourceHintsResponse;
import io.davit.proto.qrm.PodResourceRequest;
import io.davit.proto.qrm.PreStartContainerRequest;
import io.davit.proto.qrm.RemovePodRequest;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.proto.qrm.ResourceAllocationResponse;
import io.davit.proto.qrm.ResourceHintsResponse;
import io.davit.proto.qrm.ResourcePluginGrpc.ResourcePluginBlockingStub;
import io.davit.proto.qrm.ResourcePluginOptions;
import io.davit.proto.qrm.ResourceRequest;
import io.davit.proto.qrm.UpdateAllocatableAssociatedDevicesRequest;
import io.davit.skeleton.internal.service.QrmHints;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeKatalyst;
import io.davit.testkit.QrmRequestBuilder;
import io.davit.testkit.Sandbox;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.lang.reflect.Proxy;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(DavitExtension.class)
class QrmPluginTest {
  private static final ResourceRequest REQUEST =
      QrmRequestBuilder.request("memory", 1024)
          .pod("web")
          .container("log", ContainerType.SIDECAR)
          .build();
  private static final PodResourceRequest POD_REQUEST =
      PodResourceRequest.newBuilder().setPodUid("web").setResourceName("memory").build();

  private static class Minimal implements QrmPlugin {
    @Override
    public String resourceName() {
      return "memory";
    }

    @Override
    public ResourceAllocationResponse allocate(ResourceRequest request) {
      return QrmResponses.allocation(request, QrmResponses.memoryNodes(CpuSet.of(1), 1024));
    }
  }

  private static final class Full extends Minimal {
    final List<String> calls = new CopyOnWriteArrayList<>();

    @Override
    public ResourceHintsResponse topologyHints(ResourceRequest request) {
      return QrmResponses.hints(request, List.of());
    }

    @Override
    public void removePod(String podUid) throws IOException {
      throw new IOException("cannot free " + podUid);
    }

    @Override
    public GetResourcesAllocationResponse resourcesAllocation() {
      return QrmResponses.allocations("memory", Map.of("web", Map.of()));
    }

    @Override
    public GetTopologyAwareResourcesResponse topologyAwareResources(
        GetTopologyAwareResourcesRequest request) {
      calls.add("held " + request.getPodUid());
      return GetTopologyAwareResourcesResponse.getDefaultInstance();
    }

    @Override
    public GetTopologyAwareAllocatableResourcesResponse allocatableResources() {
      calls.add("allocatable");
      return GetTopologyAwareAllocatableResourcesResponse.getDefaultInstance();
    }

    @Override
    public void preStartContainer(PreStartContainerRequest request) {
      calls.add("start " + request.getContainerName());
    }

    @Override
    public PodResourceHintsResponse podTopologyHints(PodResourceRequest request) {
      return PodResourceHintsResponse.newBuilder().putLabels("from", "hints").build();
    }

    @Override
    public PodResourceAllocationResponse allocateForPod(PodResourceRequest request) {
      return PodResourceAllocationResponse.newBuilder().putLabels("from", "allocate").build();
    }
  }

  @Test
  void aMinimalPluginAdvertisesNothingAndFakesNoAllocation(Sandbox sandbox) {
    ResourcePluginBlockingStub qrm = serve(sandbox, new Minimal());
    assertThat(qrm.getResourcePluginOptions(Empty.getDefaultInstance()))
        .isEqualTo(ResourcePluginOptions.getDefaultInstance());
    assertThat(qrm.getTopologyHints(REQUEST).getResourceHintsMap()).isEmpty();
    assertThatThrownBy(() -> qrm.allocateForPod(POD_REQUEST)).hasMessageContaining("UNIMPLEMENTED");

    ResourceAllocationResponse answer = qrm.allocate(REQUEST);
    assertThat(List.of(answer.getPodUid(), answer.getContainerName(), answer.getResourceName()))
        .containsExactly("web", "log", "memory");
    ResourceAllocationInfo info =
        answer.getAllocationResult().getResourceAllocationOrThrow("memory");
    assertThat(info.getOciPropertyName() + "=" + info.getAllocationResult())
        .isEqualTo("CpusetMems=1");
  }

  @Test
  void aFullPluginAdvertisesAndAnswersEveryCall(Sandbox sandbox) {
    Full plugin = new Full();
    ResourcePluginBlockingStub qrm = serve(sandbox, plugin);
    assertThat(qrm.getResourcePluginOptions(Empty.getDefaultInstance()).getAllFields()).hasSize(3);
    assertThat(qrm.getTopologyHints(REQUEST))
        .isEqualTo(
            ResourceHintsResponse.newBuilder()
                .setPodUid("web")
                .setPodNamespace("default")
                .setPodName("web")
                .setContainerName("log")
                .setContainerType(ContainerType.SIDECAR)
                .setResourceName("memory")
                .setNativeQosClass("Guaranteed")
                .putResourceHints("memory", ListOfTopologyHints.getDefaultInstance())
                .build());
    assertThatThrownBy(() -> qrm.removePod(RemovePodRequest.newBuilder().setPodUid("web").build()))
        .hasMessageContaining("cannot free web");
    assertThat(
            qrm.getResourcesAllocation(GetResourcesAllocationRequest.getDefaultInstance())
                .getPodResourcesMap())
        .containsOnlyKeys("web");
    PodResourceHintsResponse hints = qrm.getPodTopologyHints(POD_REQUEST);
    assertThat(hints.getResourceName() + " " + hints.getLabelsMap())
        .isEqualTo("memory {from=hints}");
    PodResourceAllocationResponse whole = qrm.allocateForPod(POD_REQUEST);
    assertThat(whole.getPodUid() + " " + whole.getLabelsMap()).isEqualTo("web {from=allocate}");

    qrm.getTopologyAwareResources(
        GetTopologyAwareResourcesRequest.newBuilder().setPodUid("web").build());
    qrm.getTopologyAwareAllocatableResources(
        GetTopologyAwareAllocatableResourcesRequest.getDefaultInstance());
    qrm.preStartContainer(PreStartContainerRequest.newBuilder().setContainerName("log").build());
    assertThat(plugin.calls).containsExactly("held web", "allocatable", "start log");
  }

  @Test
  void aRefusalHasItsOwnStatusAndLeavesNoMark(Sandbox sandbox) {
    QrmPlugin full =
        new Minimal() {
          @Override
          public ResourceAllocationResponse allocate(ResourceRequest request) {
            throw new AllocationRefusedException("no room");
          }
        };
    SimpleMeterRegistry meters = new SimpleMeterRegistry();
    FakeKatalyst host = sandbox.closeAfter(FakeKatalyst.start(sandbox.dir()));
    var wrapper = PluginRegistrationWrapper.builder(full).pluginDir(sandbox.dir());
    sandbox.start(wrapper.meterRegistry(meters).build());

    assertThatThrownBy(() -> host.qrm("memory").allocate(REQUEST))
        .hasMessage("FAILED_PRECONDITION: no room");
    assertThat(meters.find("plugin_call_failed").meters()).isEmpty();
  }

  @Test
  void nowhereAndNoPreferenceStayApartOnTheWire() {
    var nowhere = QrmResponses.hints(REQUEST, List.of());
    var nil = new byte[] {0x52, 5, 0x0a, 3, 'c', 'p', 'u'};
    var nilOfPod = new byte[] {0x3a, 5, 0x0a, 3, 'c', 'p', 'u'};

    // Go reads an entry as nil unless it ends with a value, here of no bytes.
    assertThat(nowhere.toByteArray()).endsWith(0x12, 0);
    assertThat(QrmHints.OF_CONTAINER.parseResponse(nowhere.toByteString().newInput()))
        .isEqualTo(nowhere);
    assertThat(QrmHints.OF_CONTAINER.parseResponse(new ByteArrayInputStream(nil)))
        .isEqualTo(QrmResponses.noPreference());
    assertThat(QrmHints.OF_POD.parseResponse(new ByteArrayInputStream(nilOfPod)))
        .isEqualTo(PodResourceHintsResponse.getDefaultInstance());
  }

  @Test
  void aPluginBehindAProxyAdvertisesWhatThePluginDoes(Sandbox sandbox) {
    Minimal plugin = new Minimal();
    Object proxy =
        Proxy.newProxyInstance(
            getClass().getClassLoader(),
            new Class<?>[] {QrmPlugin.class},
            (self, method, arguments) -> method.invoke(plugin, arguments));

    assertThat(
            serve(sandbox, (QrmPlugin) proxy).getResourcePluginOptions(Empty.getDefaultInstance()))
        .isEqualTo(ResourcePluginOptions.getDefaultInstance());
  }

  @Test
  void answersTheCallsOfAssociatedDevices(Sandbox sandbox) {
    List<String> updated = new CopyOnWriteArrayList<>();
    QrmPlugin gpus =
        new Minimal() {
          @Override
          public List<String> associatedDevices() {
            return List.of("example.com/gpu");
          }

          @Override
          public void updateAllocatableAssociatedDevices(
              UpdateAllocatableAssociatedDevicesRequest request) {
            updated.add(request.getDeviceName());
          }

          @Override
          public AssociatedDeviceAllocationResponse allocateAssociatedDevice(
              AssociatedDeviceRequest request) {
            var answer = AssociatedDeviceAllocationResponse.newBuilder();
            answer.getAllocationResultBuilder().addAllocatedDevices("gpu-1");
            return answer.build();
          }
        };
    ResourcePluginBlockingStub qrm = serve(sandbox, gpus);
    var request =
        AssociatedDeviceRequest.newBuilder()
            .setResourceRequest(REQUEST)
            .setDeviceName("example.com/gpu")
            .build();

    assertThat(qrm.getResourcePluginOptions(Empty.getDefaultInstance()).getAssociatedDevicesList())
        .containsExactly("example.com/gpu");
    qrm.updateAllocatableAssociatedDevices(
        UpdateAllocatableAssociatedDevicesRequest.newBuilder().setDeviceName("gpu").build());
    assertThat(updated).containsExactly("gpu");
    AssociatedDeviceHintsResponse hints = qrm.getAssociatedDeviceTopologyHints(request);
    assertThat(hints.getPodUid() + " " + hints.getDeviceName()).isEqualTo("web example.com/gpu");
    assertThat(hints.hasDeviceHints()).isFalse();
    assertThat(
            qrm.allocateAssociatedDevice(request).getAllocationResult().getAllocatedDevicesList())
        .containsExactly("gpu-1");
  }

  private static ResourcePluginBlockingStub serve(Sandbox sandbox, QrmPlugin plugin) {
    FakeKatalyst host = sandbox.closeAfter(FakeKatalyst.start(sandbox.dir()));
    sandbox.start(PluginRegistrationWrapper.builder(plugin).pluginDir(sandbox.dir()).build());
    return host.qrm("memory");
  }
}

package io.davit.resource;

import static io.davit.resource.Node.ALIGNED;
import static io.davit.resource.Node.RECONCILED;
import static io.davit.resource.Node.answer;
import static io.davit.resource.Node.await;
import static io.davit.resource.Node.pod;
import static io.davit.resource.Node.register;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.davit.core.PluginStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.proto.qrm.AllocatableTopologyAwareResource;
import io.davit.proto.qrm.GetTopologyAwareAllocatableResourcesResponse;
import io.davit.proto.qrm.GetTopologyAwareResourcesResponse;
import io.davit.proto.qrm.PodResourceAllocationResponse;
import io.davit.proto.qrm.PodResourceHintsResponse;
import io.davit.proto.qrm.PodResourceRequest;
import io.davit.proto.qrm.PreStartContainerRequest;
import io.davit.proto.qrm.RegisterRequest;
import io.davit.proto.qrm.RegistrationGrpc;
import io.davit.proto.qrm.ResourceAllocationResponse;
import io.davit.proto.qrm.ResourcePluginOptions;
import io.davit.proto.qrm.ResourceRequest;
import io.davit.skeleton.PluginContext;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.davit.skeleton.QrmPlugin;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.ResourcePluginStub;
import io.davit.testkit.Sandbox;
import io.grpc.ManagedChannel;
import io.grpc.Status;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(DavitExtension.class)
class RegistrationTest {
  private Node node;
  private ResourcePluginStub cpu;

  @BeforeEach
  void create(Sandbox sandbox) throws IOException {
    node = new Node(sandbox);
    cpu = node.stub("cpu", "1");
  }

  private static class Pinner implements QrmPlugin {
    @Override
    public String resourceName() {
      return "cpu";
    }

    @Override
    public ResourceAllocationResponse allocate(ResourceRequest request) {
      return answer(request, request.hasHint() ? "3" : "unaligned");
    }

    @Override
    public PodResourceHintsResponse podTopologyHints(PodResourceRequest request) {
      return PodResourceHintsResponse.getDefaultInstance();
    }

    @Override
    public PodResourceAllocationResponse allocateForPod(PodResourceRequest request) {
      return PodResourceAllocationResponse.getDefaultInstance();
    }
  }

  @Test
  void hostsAPluginInProcess() throws Exception {
    node.start(node.builder().add(new Pinner()));
    node.put(pod("a", "cpu"));
    node.awaitApplied("a", Map.of("cpu", "3"));
    assertThat(node.manager.plugins())
        .containsExactly(
            new PluginStatus("ResourcePlugin", "cpu", Optional.empty(), true, List.of()));
    ResourceEndpoint endpoint = node.manager.endpoints().get(0);
    PodResourceRequest request = PodResourceRequest.newBuilder().setPodUid("a").build();
    assertThat(endpoint.podTopologyHints(request).get().getPodUid()).isEqualTo("a");
    assertThat(endpoint.allocateForPod(request).get().getPodUid()).isEqualTo("a");
    assertThatThrownBy(() -> node.builder().add(new Pinner()).add(new Pinner()))
        .hasMessage("plugin cpu was added twice");
  }

  @Test
  void aPluginInProcessThatCannotStartDoesNotTakeTheHostOutOfService() {
    QrmPlugin broken =
        new Pinner() {
          @Override
          public void start(PluginContext context) throws IOException {
            throw new IOException("no topology");
          }
        };
    node.manager = node.sandbox.start(node.builder().add(broken).build());
    node.awaitProblem("no topology");
    await().until(() -> node.manager.health().ready());
  }

  @Test
  void passesQueriesToThePluginAndNamesItInFailures() throws Exception {
    var allocatable =
        GetTopologyAwareAllocatableResourcesResponse.newBuilder()
            .putAllocatableResources("cpu", AllocatableTopologyAwareResource.getDefaultInstance())
            .build();
    node.start();
    register(
        cpu.onAllocatableResources(request -> allocatable)
            .onTopologyAwareResources(request ->
                GetTopologyAwareResourcesResponse.newBuilder()
                    .setPodName(request.getPodUid() + request.getContainerName())
                    .build())
            .onPreStartContainer(request -> {
              throw Status.NOT_FOUND.asRuntimeException();
            }));
    ResourceEndpoint endpoint = node.manager.endpoint("cpu").orElseThrow();
    assertThat(endpoint.allocatableResources().get()).isEqualTo(allocatable);
    assertThat(endpoint.topologyAwareResources("a", "b").get().getPodName()).isEqualTo("ab");
    assertThatThrownBy(
            endpoint.preStartContainer(PreStartContainerRequest.getDefaultInstance())::get)
        .hasMessageContaining("PreStartContainer of plugin cpu failed: NOT_FOUND");
    assertThat(
            node.meters
                .counter(
                    "qrm_plugin_call_failed",
                    "plugin",
                    "cpu",
                    "method",
                    "PreStartContainer",
                    "code",
                    "NotFound")
                .count())
        .isEqualTo(1);
  }

  @Test
  void startsWithoutTouchingOtherFilesAndRestoresItsOwnSocket() throws IOException {
    cpu.start();
    Path foreign = Files.createFile(node.pluginDir.resolve("kubelet_qrm_checkpoint"));
    node.start();
    assertThat(cpu.awaitRegistrationStatus().getPluginRegistered()).isTrue();
    Path socket = node.pluginDir.resolve("kubelet.sock");
    Files.delete(socket);
    await().until(() -> Files.exists(socket));
    node.manager.close();
    assertThat(node.pluginDir.toFile().list()).containsOnly("cpu.sock", foreign.toFile().getName());
  }

  @Test
  void worksBesideAnotherOwnerOfTheLegacySocketAndTakesOverFromIt() throws IOException {
    Path socket = node.sandbox.dir().resolve("legacy/kubelet.sock");
    ResourcePluginStub squatter =
        node.sandbox.closeAfter(new ResourcePluginStub(socket, "x")).start();
    node.start(node.builder().legacySocket(socket));
    assertThat(node.problems()).contains("a running process holds it");
    squatter.stop();
    node.reconcileUntil(() -> assertThat(socket).exists());
  }

  @Test
  void aPluginThatHangsInItsOptionsIsRefusedAndToldWhy() throws IOException {
    node.start(node.builder().callTimeout(Duration.ofMillis(100)));
    cpu.onOptions(request -> new LinkedBlockingQueue<ResourcePluginOptions>().take()).start();
    assertThat(cpu.awaitRegistrationStatus().getError())
        .contains("GetResourcePluginOptions failed: DEADLINE_EXCEEDED");
    assertThat(node.manager.endpoints()).isEmpty();
  }

  @Test
  void legacyRegisterTakesItsOptionsFromTheRequestAndMayBeRepeated() throws IOException {
    Path socket = startWithLegacySocket();
    ResourcePluginStub legacy =
        legacyStub()
            .options(ALIGNED)
            .onOptions(request -> RECONCILED)
            .onAllocate(request -> answer(request, "5"));
    assertThat(legacy.register(socket)).isTrue();
    assertThat(legacy.register(socket)).isTrue();
    assertThat(node.manager.endpoint("cpu").orElseThrow().options()).isEqualTo(ALIGNED);
    await().untilAsserted(() -> assertThat(node.manager.plugins()).hasSize(1));
    node.put(pod("a", "cpu"));
    node.awaitApplied("a", Map.of("cpu", "5"));
    legacy.stop();
    await().until(() -> node.manager.endpoints().isEmpty());
  }

  @Test
  void legacyRegisterChecksItsRequestAndNeedsNoOptions() throws IOException {
    Path socket = startWithLegacySocket();
    legacyStub();
    Path outside = node.sandbox.dir().resolve("outside.sock");
    node.sandbox.closeAfter(new ResourcePluginStub(outside, "cpu")).start();
    Files.createSymbolicLink(socket.resolveSibling("link.sock"), outside);
    ManagedChannel channel =
        node.sandbox.closeAfter(ComponentRuntime.standalone("client")).transport().dial(socket);
    node.sandbox.<AutoCloseable>closeAfter(channel::shutdownNow);
    var host = RegistrationGrpc.newBlockingStub(channel);
    RegisterRequest good =
        RegisterRequest.newBuilder()
            .setVersion("v1alpha1")
            .setEndpoint("old.sock")
            .setResourceName("cpu")
            .build();

    for (String endpoint :
        List.of(
            "../outside.sock",
            outside.toString(),
            "link.sock",
            "..",
            "",
            "absent.sock",
            "kubelet.sock")) {
      assertThatThrownBy(() -> host.register(good.toBuilder().setEndpoint(endpoint).build()))
          .hasMessageContaining("refused the plugin \"cpu\": its endpoint \"" + endpoint + "\"");
    }
    assertThatThrownBy(() -> host.register(good.toBuilder().setVersion("v1").build()))
        .hasMessageContaining("it speaks \"v1\"");
    assertThatThrownBy(() -> host.register(good.toBuilder().setResourceName("a b").build()))
        .hasMessageContaining("resource name \"a b\" must be");
    assertThat(node.manager.endpoints()).isEmpty();

    host.register(good);
    assertThat(node.manager.endpoint("cpu").orElseThrow().options())
        .isEqualTo(ResourcePluginOptions.getDefaultInstance());
  }

  @Test
  void aRealPluginRegistersByTheLegacyCallAndAgainAfterTheHostRestarts() {
    node.sandbox.start(
        PluginRegistrationWrapper.builder(new Pinner())
            .legacyRegistration(true)
            .pluginDir(node.pluginDir)
            .build());
    for (String name : List.of("a", "b")) {
      node.start();
      node.put(pod(name, "cpu"));
      node.awaitApplied(name, Map.of("cpu", "3"));
      node.manager.close();
    }
  }

  private Path startWithLegacySocket() {
    Path socket = node.sandbox.dir().resolve("legacy/kubelet.sock");
    node.start(node.builder().legacySocket(socket));
    return socket;
  }

  private ResourcePluginStub legacyStub() throws IOException {
    return node.sandbox
        .closeAfter(new ResourcePluginStub(node.sandbox.dir().resolve("legacy/old.sock"), "cpu"))
        .start();
  }
}

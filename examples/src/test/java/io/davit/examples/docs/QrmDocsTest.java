package io.davit.examples.docs;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.google.common.primitives.Longs;
import io.davit.core.Checkpoint;
import io.davit.core.CheckpointStore;
import io.davit.kube.KubeClients;
import io.davit.proto.qrm.ResourceAllocationResponse;
import io.davit.proto.qrm.ResourceRequest;
import io.davit.resource.AllocationApplier;
import io.davit.resource.ResourceManager;
import io.davit.resource.TopologyPolicy;
import io.davit.skeleton.CpuSet;
import io.davit.skeleton.PluginRegistrationWrapper;
import io.davit.skeleton.QrmPlugin;
import io.davit.skeleton.QrmResponses;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeApiServer;
import io.davit.testkit.FakeKatalyst;
import io.davit.testkit.PodBuilder;
import io.davit.testkit.QrmRequestBuilder;
import io.davit.testkit.Sandbox;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** The code in docs/qrm-plugins.md and docs/checkpoints.md. */
@ExtendWith(DavitExtension.class)
class QrmDocsTest {
  /** Keeps each container's memory on NUMA node 0. */
  static final class NodeZeroMemory implements QrmPlugin {
    @Override
    public String resourceName() {
      return "memory";
    }

    @Override
    public ResourceAllocationResponse allocate(ResourceRequest request) {
      long bytes = (long) request.getResourceRequestsOrThrow("memory");
      return QrmResponses.allocation(request, QrmResponses.memoryNodes(CpuSet.of(0), bytes));
    }
  }

  @Test
  void memoryComesFromNodeZero(Sandbox sandbox, FakeKatalyst host) {
    Path dir = host.pluginDir();
    sandbox.start(PluginRegistrationWrapper.builder(new NodeZeroMemory()).pluginDir(dir).build());

    var answer = host.qrm("memory").allocate(QrmRequestBuilder.request("memory", 4096).build());
    var memory = answer.getAllocationResult().getResourceAllocationOrThrow("memory");
    assertThat(memory.getAllocationResult()).isEqualTo("0");
  }

  @Test
  void aManagerHostsIt(Sandbox sandbox) {
    FakeApiServer api = sandbox.closeAfter(FakeApiServer.start());
    ResourceManager.Builder builder =
        ResourceManager.builder()
            .topologyPolicy(TopologyPolicy.SINGLE_NUMA_NODE)
            .add(new NodeZeroMemory());
    ResourceManager manager =
        sandbox.start(
            builder
                .client(sandbox.closeAfter(KubeClients.forUrl(api.url())))
                .nri(false)
                .nodeName("n")
                .numaNodes(CpuSet.of(0))
                .nri(false)
                .pluginDir(sandbox.dir().resolve("plugins"))
                .stateDir(sandbox.dir().resolve("state"))
                .containerLogDir(sandbox.dir().resolve("logs"))
                .applier(AllocationApplier.cpusets(sandbox.dir().resolve("cgroup")))
                .build());
    api.put(
        PodBuilder.pod("web")
            .uid("u")
            .nodeName("n")
            .container("app", Map.of("memory", "1Ki"))
            .build());
    await().atMost(Duration.ofMinutes(1)).until(() -> manager.allocations("u").containsKey("app"));
    assertThat(manager.allocations("u").get("app").get("memory").getAllocatedQuantity())
        .isEqualTo(1024);
  }

  @Test
  void aCheckpointIsWrittenReadAndUpdated(Sandbox sandbox) throws IOException {
    Path dir = sandbox.dir();
    CheckpointStore store = CheckpointStore.open(dir);
    store.write("leases/eth1", 1, "10.0.0.7".getBytes(UTF_8));
    Optional<String> lease =
        store
            .read("leases/eth1", 1)
            .filter(Checkpoint::sameBoot)
            .map(saved -> new String(saved.payload(), UTF_8));
    assertThat(lease).contains("10.0.0.7");

    store.update(
        "starts",
        1,
        saved -> {
          long starts = saved.map(Checkpoint::payload).map(Longs::fromByteArray).orElse(0L);
          return Optional.of(Longs.toByteArray(starts + 1));
        });
    assertThat(store.read("starts", 1).orElseThrow().payload()).isEqualTo(Longs.toByteArray(1));
  }
}

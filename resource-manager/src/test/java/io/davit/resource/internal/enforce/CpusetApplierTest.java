package io.davit.resource.internal.enforce;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import io.davit.core.PodView;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.resource.AllocationApplier;
import io.davit.testkit.PodBuilder;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CpusetApplierTest {
  private static final Map<String, ResourceAllocationInfo> BOTH =
      Map.of("cpu", info("CpusetCpus", "2, 3"), "memory", info("CpusetMems", "1"));

  @TempDir Path mount;
  private final PodBuilder pod = PodBuilder.pod("p").uid("a-b").qosClass("Guaranteed");

  @ParameterizedTest
  @CsvSource({
    "Guaranteed, kubepods/poda-b/c1",
    "Burstable, kubepods/burstable/poda-b/c1",
    "BestEffort, kubepods/besteffort/poda-b/crio-c1",
    "Guaranteed, kubepods.slice/kubepods-poda_b.slice/cri-containerd-c1.scope",
    "Burstable, kubepods.slice/kubepods-burstable.slice/kubepods-burstable-poda_b.slice/crio-c1.scope",
    "Guaranteed, kubepods.slice/kubepods-poda_b.slice/docker-c1.scope",
    "Guaranteed, kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-poda_b.slice/cri-containerd-c1.scope",
    "Burstable, own-root/kubepods/burstable/poda-b/c1",
    "Guaranteed, own.slice/own-kubepods.slice/own-kubepods-poda_b.slice/cri-containerd-c1.scope",
    "Burstable, k8s.io/c1"
  })
  void findsTheContainerOnBothCgroupVersions(String qos, String path) throws Exception {
    for (String hierarchy : new String[] {"", "cpuset/"}) {
      Path cgroup = cgroup(hierarchy + path);
      apply(pod.qosClass(qos).build(), "c1", BOTH);
      assertThat(cgroup.resolve("cpuset.cpus")).hasContent("2-3");
      assertThat(cgroup.resolve("cpuset.mems")).hasContent("1");
    }
  }

  @ParameterizedTest
  @CsvSource({"cpuset/k8s.io, cpuset.cpus", "k8s.io, cpuset.cpus.effective"})
  void withdrawingGivesAContainerAllThatItsParentHas(String parent, String file) throws Exception {
    Path cgroup = cgroup(parent + "/c1");
    Files.writeString(cgroup.resolveSibling(file), "0-15\n");
    apply(pod.build(), "c1", BOTH);
    AllocationApplier.cpusets(mount)
        .withdraw(pod.build(), "main", "c1", Map.of("cpu", BOTH.get("cpu")));
    assertThat(cgroup.resolve("cpuset.cpus")).hasContent("0-15");
    assertThat(cgroup.resolve("cpuset.mems")).hasContent("1");
  }

  @Test
  void aStaticPodsCgroupGoesByTheKubeletsUid() throws Exception {
    Path cgroup = cgroup("kubepods/podf00d/c1");
    apply(pod.annotation("kubernetes.io/config.mirror", "f00d").build(), "c1", BOTH);
    assertThat(cgroup.resolve("cpuset.cpus")).hasContent("2-3");
  }

  @Test
  void leavesEqualEmptyAndUnknownPropertiesAlone() throws Exception {
    Path cgroup = cgroup("k8s.io/c1");
    apply(
        pod.build(),
        "c1",
        Map.of(
            "cpu", info("CpusetCpus", "0-7"),
            "a-stranger", info("CpusetCpus", "5"),
            "memory", info("CpusetMems", ""),
            "other", info("MemoryLimitInBytes", "1G")));
    assertThat(cgroup.resolve("cpuset.cpus")).content().isEqualTo("0-3,4-7");
    assertThat(cgroup.resolve("cpuset.mems")).content().isEqualTo("0");
  }

  @Test
  void restoresTheCpusIfTheMemoryNodesCannotBeSet() throws Exception {
    Path cgroup = cgroup("k8s.io/c1");
    Files.delete(cgroup.resolve("cpuset.mems"));
    assertThatIOException()
        .isThrownBy(() -> apply(pod.build(), "c1", BOTH))
        .withMessageContaining("cannot write 1 to " + cgroup.resolve("cpuset.mems"));
    assertThat(cgroup.resolve("cpuset.cpus")).hasContent("0-7");
  }

  @Test
  void findsAContainerWhoseRuntimeHasAnotherDriverThanTheKubelet() throws Exception {
    String id = "0f".repeat(32);
    cgroup("kubepods.slice/kubepods-poda_b.slice");
    Path cgroup =
        cgroup("system.slice/containerd.service/kubepods-poda_b.slice:cri-containerd:" + id);
    apply(pod.build(), id, BOTH);
    assertThat(cgroup.resolve("cpuset.cpus")).hasContent("2-3");
  }

  @Test
  void restoresAnInheritedSetByNamingItSinceOlderKernelsRefuseTheEmptyOne() throws Exception {
    Path cgroup = cgroup("k8s.io/c1");
    Files.writeString(cgroup.resolve("cpuset.cpus"), "\n");
    Files.writeString(cgroup.resolveSibling("cpuset.cpus.effective"), "0-15\n");
    Files.delete(cgroup.resolve("cpuset.mems"));
    assertThatIOException().isThrownBy(() -> apply(pod.build(), "c1", BOTH));
    assertThat(cgroup.resolve("cpuset.cpus")).hasContent("0-15");
  }

  @Test
  void saysWhenThereIsNoCgroupAndNeverLeavesTheContainersOwn() throws Exception {
    Path parent = cgroup("k8s.io");
    assertThatIOException()
        .isThrownBy(() -> apply(pod.build(), "c1", BOTH))
        .withMessageContaining("found no cgroup of container c1 under " + mount);
    for (String id : new String[] {"", ".", "../k8s.io"}) {
      assertThatIOException()
          .isThrownBy(() -> apply(pod.build(), id, BOTH))
          .withMessageContaining("cannot be part of a cgroup path");
    }
    assertThat(parent.resolve("cpuset.mems")).hasContent("0");
  }

  private void apply(PodView pod, String id, Map<String, ResourceAllocationInfo> allocations)
      throws Exception {
    AllocationApplier.cpusets(mount).apply(pod, "main", id, allocations);
  }

  private Path cgroup(String path) throws IOException {
    Path dir = Files.createDirectories(mount.resolve(path));
    Files.writeString(dir.resolve("cpuset.cpus"), "0-3,4-7");
    Files.writeString(dir.resolve("cpuset.mems"), "0");
    return dir;
  }

  private static ResourceAllocationInfo info(String property, String result) {
    return ResourceAllocationInfo.newBuilder()
        .setOciPropertyName(property)
        .setAllocationResult(result)
        .build();
  }
}

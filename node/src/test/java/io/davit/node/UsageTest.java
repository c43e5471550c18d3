package io.davit.node;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import io.davit.core.PodView;
import io.davit.core.PodView.ContainerState;
import io.davit.node.Usage.Pressure;
import io.davit.node.Usage.Stall;
import io.davit.node.Usage.Throttling;
import io.davit.node.internal.CgroupIndex;
import io.davit.testkit.FakeCgroup;
import io.davit.testkit.PodBuilder;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class UsageTest extends WithMachine {
  private static final String ID = "ab".repeat(32);
  private static final String CGROUPS = "sys/fs/cgroup/";

  private final PodBuilder builder =
      PodBuilder.pod("p")
          .uid("a-b")
          .container("main", Map.of())
          .containerStatus("main", "containerd://" + ID, ContainerState.RUNNING);
  private final PodView pod = builder.build();

  @Test
  void theMachinesWorkingSetIsTheKubelets() throws IOException {
    write(
        "proc/meminfo",
        """
        MemTotal:           1000 kB
        Buffers:              10 kB
        SwapCached:            1 kB
        Cached:              300 kB
        Inactive(file):      211 kB
        AnonPages:           400 kB
        """);
    write("proc/vmstat", "pgfault 9\noom_kill 3\n");
    write("proc/pressure/cpu", "some avg10=1.50 avg60=0.25 avg300=0.00 total=2000\n");
    Usage usage = machine.usage();
    assertThat(usage.memoryUsed()).hasValue(711 * 1024);
    assertThat(usage.memoryShare()).hasValue(0.5);
    assertThat(usage.oomKills()).hasValue(3);
    assertThat(usage.cpuPressure())
        .contains(new Pressure(new Stall(1.5, 0.25, 0, Duration.ofMillis(2)), Optional.empty()));
    assertThat(usage.ioPressure()).isEmpty();
  }

  @Test
  void ratesNeedAnEarlierReadingAndIgnoreOneThatIsTooClose() throws IOException {
    fake.cpus(2, 1, 2).workingSet(2L << 30);
    assertThat(machine.usage().cpuRate()).isEmpty();
    assertThat(machine.numaUsage().get(1).cpuRate()).isEmpty();
    clock.advance(Duration.ofSeconds(2));
    fake.cpuTime(Duration.ofSeconds(6));
    assertThat(machine.usage().cpuRate()).hasValue(3);
    assertThat(machine.usage().cpuRate()).hasValue(3);
    assertThat(machine.usage().cpuLimit()).hasValue(4);
    assertThat(machine.numaUsage().get(1).cpuRate()).hasValue(1.5);
    assertThat(machine.numaUsage().get(1).workingSet()).hasValue(1L << 30);
    clock.advance(Duration.ofSeconds(2));
    fake.cpuTime(Duration.ZERO);
    assertThat(machine.usage().cpuRate()).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void readsAContainerOnBothVersionsUntilItHasGone(boolean v2) throws IOException {
    FakeCgroup cgroup = (v2 ? fake : fake.cgroupV1()).container(pod, "main");
    Usage unlimited = machine.usage(pod, "main").orElseThrow();
    assertThat(unlimited.cpuLimit()).isEmpty();
    assertThat(unlimited.memoryLimit()).isEmpty();

    cgroup.workingSet(100).memoryLimit(400).oomKills(2).cpuLimit(1.5).pressure("memory", 12.5);
    cgroup.cpuTime(Duration.ofSeconds(1)).throttling(10, 4, Duration.ofMillis(7));
    fake.pod(pod).workingSet(120);
    clock.advance(Duration.ofSeconds(4));
    Usage usage = machine.usage(pod, "main").orElseThrow();
    assertThat(usage.memoryShare()).hasValue(0.25);
    assertThat(usage.oomKills()).hasValue(2);
    assertThat(usage.cpuLimit()).hasValue(1.5);
    assertThat(usage.cpuRate()).hasValue(0.25);
    assertThat(usage.throttling()).contains(new Throttling(10, 4, Duration.ofMillis(7)));
    assertThat(usage.memoryPressure().map(psi -> psi.some().avg10()))
        .isEqualTo(v2 ? Optional.of(12.5) : Optional.empty());
    assertThat(machine.usage(pod).orElseThrow().workingSet()).hasValue(120);

    cgroup.remove();
    assertThat(machine.usage(pod, "main")).isEmpty();
    assertThat(machine.usage(pod)).isPresent();
    fake.pod(pod).remove();
    assertThat(machine.usage(pod)).isEmpty();
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "kubepods/burstable/poda-b/ID",
        "any/root/kubepods/poda-b/crio-ID",
        "own.slice/own-kubepods.slice/own-kubepods-besteffort.slice/own-kubepods-besteffort-poda_b.slice/crio-ID.scope",
        "kubepods.slice/kubepods-poda_b.slice/docker-ID.scope",
        "system.slice/containerd.service/kubepods-poda_b.slice:cri-containerd:ID",
        "k8s.io/ID"
      })
  void findsAContainerInAnyLayout(String path) throws IOException {
    assertThat(machine.usage(pod, "main")).isEmpty();
    String dir = CGROUPS + path.replace("ID", ID);
    write(dir + "/memory.current", "500\n");
    write(dir + "/memory.max", "max\n");
    write(dir + "/cpu.max", "max 100000\n");
    write(dir + "/memory.stat", "anon 1\nactive_file 7\ninactive_file 200\n");
    Usage usage = machine.usage(pod, "main").orElseThrow();
    assertThat(usage.workingSet()).hasValue(300);
    assertThat(usage.memoryLimit()).isEmpty();
    assertThat(usage.cpuTime()).isEmpty();
    assertThat(usage.oomKills()).isEmpty();
  }

  @Test
  void aPodWhoseContainersAreElsewhereUsesTheirSum() throws IOException {
    fake.pod(pod).workingSet(0);
    PodView two =
        builder
            .sidecar("side", Map.of())
            .containerStatus("side", "containerd://c2", ContainerState.RUNNING)
            .build();
    for (String id : new String[] {ID, "c2"}) {
      write(CGROUPS + "k8s.io/" + id + "/memory.current", "50");
      write(CGROUPS + "k8s.io/" + id + "/memory.stat", "inactive_file 10");
    }
    assertThat(machine.usage(two).orElseThrow().workingSet()).hasValue(80);
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"user.slice/u/kubepods/poda-b/ID", "kubepods/podother/c/kubepods/poda-b/ID"})
  void nobodyCanPassACgroupOffAsAnotherPods(String path) throws IOException {
    write(CGROUPS + path.replace("ID", ID) + "/memory.current", "1");
    assertThat(machine.usage(pod)).isEmpty();
    assertThat(machine.usage(pod, "main")).isEmpty();
  }

  @Test
  void aContainersOwnViewOfTheCgroupsIsAnErrorAndNotAnEmptyNode() throws IOException {
    write(CGROUPS + "cgroup.type", "domain\n");
    assertThatIOException()
        .isThrownBy(() -> machine.usage(pod))
        .withMessageContaining("mount the node's /sys/fs/cgroup at /host/sys/fs/cgroup");
  }

  @Test
  void tellsWhetherAPodHasProcesses() throws IOException {
    CgroupIndex index = new CgroupIndex(root.resolve(CGROUPS), "memory");
    write(CGROUPS + "kubepods/poda-b/cgroup.procs", "");
    Path procs = write(CGROUPS + "kubepods/poda-b/c/inner/cgroup.procs", "7\n");
    assertThat(index.podUids()).containsExactly("a-b");
    assertThat(index.hasProcesses("a-b")).isTrue();
    Files.writeString(procs, "");
    assertThat(index.hasProcesses("a-b")).isFalse();
    assertThat(index.hasProcesses("other")).isFalse();
  }

  @ParameterizedTest
  @CsvSource({
    "memory.current, 12k",
    "memory.stat, anon 1",
    "cpu.stat, usage_usec",
    "cpu.max, 5",
    "io.pressure, some avg10=x avg60=0 avg300=0 total=0",
    "io.pressure, some avg10=1"
  })
  void aMalformedFileIsNamed(String name, String text) throws IOException {
    fake.pod(pod);
    Path file = write(CGROUPS + "kubepods.slice/kubepods-poda_b.slice/" + name, text);
    assertThatIOException()
        .isThrownBy(() -> machine.usage(pod))
        .withMessageStartingWith(file + " is malformed");
  }
}

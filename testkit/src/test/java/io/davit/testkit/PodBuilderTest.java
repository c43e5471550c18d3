package io.davit.testkit;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.davit.core.PodView;
import io.davit.core.PodView.Container;
import io.davit.core.PodView.ContainerState;
import io.davit.core.PodView.ContainerStatus;
import io.davit.core.Quantity;
import java.time.Instant;
import java.util.Map;
import org.junit.jupiter.api.Test;

class PodBuilderTest {
  @Test
  void viewReadsBackWhatWasBuilt() {
    Instant time = Instant.parse("2026-03-01T10:00:00Z");
    PodView pod =
        PodBuilder.pod("web")
            .namespace("shop")
            .uid("u1")
            .resourceVersion("7")
            .creationTime(time)
            .startTime(time.plusSeconds(1))
            .deletionTime(time.plusSeconds(2))
            .label("app", "web")
            .annotation("note", "naïve")
            .owner("DaemonSet", "webs")
            .nodeName("node-1")
            .priority(-5)
            .priorityClassName("low")
            .terminationGracePeriodSeconds(0)
            .container("app", Map.of("cpu", "500m"), Map.of("cpu", "2"))
            .initContainer("setup", Map.of())
            .sidecar("proxy", Map.of("memory", "1Gi"))
            .containerStatus("app", "containerd://a", ContainerState.RUNNING)
            .containerStatus("setup", "containerd://s", ContainerState.TERMINATED)
            .containerStatus("proxy", "", ContainerState.WAITING)
            .phase("Pending")
            .qosClass("Burstable")
            .build();

    assertThat(pod).hasToString("shop/web");
    assertThat(pod.uid()).isEqualTo("u1");
    assertThat(pod.resourceVersion()).isEqualTo("7");
    assertThat(pod.creationTime()).contains(time);
    assertThat(pod.startTime()).contains(time.plusSeconds(1));
    assertThat(pod.deletionTime()).contains(time.plusSeconds(2));
    assertThat(pod.labels()).isEqualTo(Map.of("app", "web"));
    assertThat(pod.annotation("note")).contains("naïve");
    assertThat(pod.ownerReferences().get(0).kind()).isEqualTo("DaemonSet");
    assertThat(pod.nodeName()).isEqualTo("node-1");
    assertThat(pod.priority()).isEqualTo(-5);
    assertThat(pod.priorityClassName()).isEqualTo("low");
    assertThat(pod.terminationGracePeriodSeconds()).hasValue(0);
    assertThat(pod.containers().get(0).requests()).containsEntry("cpu", Quantity.parse("0.5"));
    assertThat(pod.containers().get(0).limits()).containsEntry("cpu", Quantity.parse("2"));
    assertThat(pod.initContainers()).map(Container::restartPolicy).containsExactly("", "Always");
    assertThat(pod.containerStatuses())
        .containsExactly(
            new ContainerStatus("app", "containerd://a", ContainerState.RUNNING, true, 0));
    assertThat(pod.initContainerStatuses())
        .map(ContainerStatus::state)
        .containsExactly(ContainerState.TERMINATED, ContainerState.WAITING);
    assertThat(pod.phase()).isEqualTo("Pending");
    assertThat(pod.qosClass()).isEqualTo("Burstable");
  }

  @Test
  void aChangedBuilderGivesTheSamePodInItsNewState() {
    PodBuilder builder = PodBuilder.pod("web").label("v", "1").container("app", Map.of());
    PodView before = builder.build();
    PodView after = builder.label("v", "2").phase("Failed").build();

    assertThat(after.uid())
        .isEqualTo(before.uid())
        .isNotEqualTo(PodBuilder.pod("db").build().uid());
    assertThat(after.containers()).hasSize(1);
    assertThat(before.label("v")).contains("1");
    assertThat(after.label("v")).contains("2");
    assertThat(before.phase()).isEqualTo("Running");
    assertThat(after.phase()).isEqualTo("Failed");
  }

  @Test
  void aStaticPodKeepsTheKubeletsUidAndAnOrdinaryOneItsOwn() {
    assertThat(PodBuilder.pod("etcd").uid("m1").mirrorOf("k").build().kubeletUid()).isEqualTo("k");
    assertThat(PodBuilder.pod("web").uid("u1").build().kubeletUid()).isEqualTo("u1");
  }

  @Test
  void readsQosLevelFinishedPhaseAndContainersOfEveryKind() {
    PodBuilder builder =
        PodBuilder.pod("web")
            .initContainer("setup", Map.of())
            .sidecar("proxy", Map.of())
            .ephemeralContainer("debug")
            .containerStatus("debug", "cri-o://4f2a", ContainerState.RUNNING);
    PodView pod = builder.build();

    assertThat(pod.qosLevel()).isEqualTo("shared_cores");
    assertThat(pod.isFinished()).isFalse();
    assertThat(pod.sidecars()).map(Container::name).containsExactly("proxy");
    assertThat(pod.ephemeralContainers()).map(Container::name).containsExactly("debug");
    assertThat(pod.ephemeralContainerStatuses()).hasSize(1);
    assertThat(pod.containerStatus("debug").orElseThrow().runtimeId()).isEqualTo("4f2a");
    assertThat(pod.containerStatus("setup")).isEmpty();
    assertThat(builder.qosLevel(" system_cores\n").build().qosLevel()).isEqualTo("system_cores");
    assertThat(builder.phase("Succeeded").build().isFinished()).isTrue();
  }

  @Test
  void effectiveRequestsAreThePeakOfWhatWasGrantedPlusOverhead() {
    PodBuilder builder =
        PodBuilder.pod("web")
            .sidecar("proxy", Map.of("cpu", "1", "memory", "1Gi"))
            .initContainer("setup", Map.of("cpu", "4"))
            .container("app", Map.of("cpu", "64", "memory", "2Gi"))
            .granted("app", Map.of("cpu", "2", "memory", "2Gi"))
            .overhead(Map.of("cpu", "250m"));

    assertThat(builder.build().effectiveRequests())
        .isEqualTo(Map.of("cpu", Quantity.parse("5250m"), "memory", Quantity.parse("3Gi")));

    PodView whole =
        builder
            .podResources(Map.of("cpu", "16"))
            .grantedToPod(Map.of("cpu", "8250m", "memory", "3Gi"))
            .build();
    assertThat(whole.podRequests()).isEqualTo(Map.of("cpu", Quantity.parse("16")));
    assertThat(whole.grantedPodRequests()).isEqualTo(Map.of("cpu", Quantity.parse("8")));
    assertThat(whole.effectiveRequests())
        .isEqualTo(Map.of("cpu", Quantity.parse("8250m"), "memory", Quantity.parse("3Gi")));
  }

  @Test
  void refusesAnAmountThatIsNoQuantity() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> PodBuilder.pod("web").container("app", Map.of("memory", "1GB")))
        .withMessageContaining("\"1GB\" is not a quantity");
  }
}

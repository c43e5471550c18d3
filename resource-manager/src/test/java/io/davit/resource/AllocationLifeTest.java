package io.davit.resource;

import static io.davit.resource.Node.RECONCILED;
import static io.davit.resource.Node.answer;
import static io.davit.resource.Node.asked;
import static io.davit.resource.Node.await;
import static io.davit.resource.Node.info;
import static io.davit.resource.Node.pod;
import static io.davit.resource.Node.register;
import static io.davit.resource.Node.removed;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.davit.core.Checkpoint;
import io.davit.core.CheckpointStore;
import io.davit.core.PodView.ContainerState;
import io.davit.proto.qrm.GetResourcesAllocationRequest;
import io.davit.proto.qrm.GetResourcesAllocationResponse;
import io.davit.proto.qrm.RemovePodRequest;
import io.davit.proto.qrm.RemovePodResponse;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.proto.qrm.ResourceAllocationResponse;
import io.davit.skeleton.QrmResponses;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.PodBuilder;
import io.davit.testkit.ResourcePluginStub;
import io.davit.testkit.Sandbox;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What happens to an allocation after admission: reconciling, restarts and release. */
@ExtendWith(DavitExtension.class)
class AllocationLifeTest {
  private Node node;
  private ResourcePluginStub cpu;

  @BeforeEach
  void create(Sandbox sandbox) throws IOException {
    node = new Node(sandbox);
    cpu = node.stub("cpu", "1");
  }

  private void admitA() throws IOException {
    node.start();
    register(cpu);
    node.put(pod("a", "cpu"));
    node.awaitApplied("a", Map.of("cpu", "1"));
  }

  @Test
  void reconcileTakesOverChangesAndAllocatesAgainForWhatIsMissing() throws IOException {
    reports(Map.of("a", "1"));
    admitA();
    reports(Map.of("a", "2-3"));
    node.reconcileUntil(() -> assertThat(node.applied).containsEntry("a", Map.of("cpu", "2-3")));
    assertThat(asked(cpu)).hasSize(1);
    cpu.onAllocate(request -> answer(request, "4"));
    reports(Map.of());
    node.reconcileUntil(() -> assertThat(node.applied).containsEntry("a", Map.of("cpu", "4")));
  }

  @Test
  void aReportThatOnceChangedNothingCountsAgainAfterAChange() throws IOException {
    reports(Map.of("a", "1"));
    admitA();
    node.reconcileUntil(
        () -> assertThat(cpu.requests(GetResourcesAllocationRequest.class)).hasSizeGreaterThan(3));
    for (String cpus : new String[] {"2", "1"}) {
      reports(Map.of("a", cpus));
      node.reconcileUntil(() -> assertThat(node.applied).containsEntry("a", Map.of("cpu", cpus)));
    }
  }

  @Test
  void reconcileIgnoresMalformedAndUnofferedPodsAndReleasesDepartedOnes() throws IOException {
    reports(Map.of("a", "1"));
    node.put(pod("daemon", "cpu").owner("DaemonSet", "d"));
    admitA();
    reports(Map.of("a", "x"));
    node.reconcileUntil(() ->
        assertThat(node.problems())
            .contains("plugin cpu reports for pod default/a: malformed cpuset"));
    reports(Map.of("a", "1", "daemon", "2"));
    node.reconcileUntil(
        () -> assertThat(node.problems()).contains("pod default/daemon, which it was not offered"));
    reports(Map.of("a", "1", "daemon", "2", "departed", "3"));
    node.reconcileUntil(() -> assertThat(removed(cpu)).containsOnly("departed"));
    assertThat(node.applied).isEqualTo(Map.of("a", Map.of("cpu", "1")));
    assertThat(asked(cpu)).hasSize(1);
  }

  @Test
  void anAnswerFromBeforeAnAdmissionDoesNotUndoIt() throws IOException {
    CountDownLatch admitted = new CountDownLatch(1);
    cpu.options(RECONCILED)
        .onResourcesAllocation(request -> {
          reports(Map.of("a", "2"));
          admitted.await();
          return GetResourcesAllocationResponse.getDefaultInstance();
        });
    node.put(pod("a", "cpu"));
    admitA();
    admitted.countDown();
    node.reconcileUntil(() -> assertThat(node.applied).containsEntry("a", Map.of("cpu", "2")));
    assertThat(asked(cpu)).hasSize(1);
  }

  @Test
  void removePodGoesToEveryPluginAndIsRepeatedOnlyWhereItFailed() throws IOException {
    node.start();
    ResourcePluginStub gpu = node.stub("gpu", "").onRemovePod(AllocationLifeTest::busy);
    ResourcePluginStub bystander = node.stub("nic", "").onRemovePod(AllocationLifeTest::busy);
    register(cpu, gpu, bystander);
    node.put(pod("a", "cpu", "gpu"));
    node.awaitApplied("a", Map.of("cpu", "1", "gpu", ""));
    node.put(pod("a", "cpu", "gpu").phase("Succeeded"));
    node.awaitProblem("pod default/a: RemovePod of plugin gpu failed");
    gpu.onRemovePod(request -> RemovePodResponse.getDefaultInstance());
    node.reconcileUntil(() -> assertThat(node.checkpoints()).isEmpty());
    assertThat(removed(cpu)).containsExactly("a");
    await().untilAsserted(() -> assertThat(removed(bystander)).containsExactly("a"));
    assertThat(removed(gpu)).hasSizeGreaterThan(1);
  }

  @ParameterizedTest
  @CsvSource({"true", "false"})
  void aForceDeletedPodKeepsItsAllocationUntilItsContainerGoesOrTimeIsUp(boolean goes)
      throws IOException {
    Duration reconcile = Duration.ofMillis(10);
    node.start(node.builder().reconcileInterval(reconcile));
    register(cpu);
    node.put(pod("a", "cpu"));
    node.awaitApplied("a", Map.of("cpu", "1"));
    node.lingering.add("a");
    node.delete("a");
    await().until(() -> node.lingerChecks.get() == 1);
    node.put(pod("b", "cpu"));
    node.awaitApplied("b", Map.of("cpu", "1"));
    assertThat(removed(cpu)).isEmpty();
    if (goes) {
      node.lingering.clear();
    } else {
      node.advance(Duration.ofMinutes(5));
    }
    // These steps are too short to add up to the five minutes.
    await()
        .untilAsserted(() -> {
          node.sandbox.clock().advance(reconcile);
          assertThat(removed(cpu)).containsExactly("a");
        });
  }

  @Test
  void aStoppedPluginIsOwedItsRemovePodAlsoOnceItIsNoLongerListed() throws IOException {
    admitA();
    node.put(pod("b", "cpu"));
    node.awaitApplied("b", Map.of("cpu", "1"));
    stopCpu();
    node.delete("a");
    await().until(() -> node.lingerChecks.get() == 1);
    register(cpu);
    await()
        .untilAsserted(() -> assertThat(node.checkpoints()).containsExactly("resource-manager/b"));
    assertThat(removed(cpu)).contains("a");

    stopCpu();
    node.delete("b");
    await().until(() -> node.lingerChecks.get() == 2);
    node.advance(Duration.ofDays(1));
    await().until(() -> node.manager.plugins().isEmpty());
    assertThat(node.checkpoints()).containsExactly("resource-manager/b");
  }

  @Test
  void aPluginThatWasAwayForHoursStillHearsOfThePodsThatLeft() throws IOException {
    admitA();
    stopCpu();
    node.delete("a");
    await().until(() -> node.lingerChecks.get() == 1);
    node.advance(Duration.ofHours(3));
    register(cpu);
    node.reconcileUntil(() -> assertThat(removed(cpu)).containsExactly("a"));
  }

  @Test
  void aLivePodKeepsItsAllocationHoweverLongItsPluginIsAway() throws IOException {
    admitA();
    stopCpu();
    node.advance(Duration.ofDays(1));
    await().until(() -> node.manager.plugins().isEmpty());
    node.put(pod("a", "cpu").containerStatus("main", "x://a2", ContainerState.RUNNING));
    node.reconcileUntil(() -> assertThat(node.applied).containsEntry("a2", Map.of("cpu", "1")));
    register(cpu);
    node.delete("a");
    node.reconcileUntil(() -> assertThat(removed(cpu)).containsExactly("a"));
    assertThat(asked(cpu)).containsExactly("a");
  }

  @Test
  void aRefusedPodIsReleasedAgainAtItsEndSinceALateAllocateMayHaveOutlastedTheRollback()
      throws IOException {
    node.start();
    register(cpu.onAllocate(request -> answer(request, "malformed")));
    node.put(pod("a", "cpu"));
    await().until(() -> removed(cpu).contains("a") && node.checkpoints().isEmpty());
    node.delete("a");
    await().untilAsserted(() -> assertThat(removed(cpu)).containsExactly("a", "a"));
  }

  @Test
  void aReportOfOneResourceLeavesThoseThatAccompanyIt() throws IOException {
    reports(Map.of("a", "1"));
    cpu.onAllocate(request -> {
      var answer = answer(request, "1").toBuilder();
      answer.getAllocationResultBuilder().putResourceAllocation("memory", info("0"));
      return answer.build();
    });
    node.start();
    register(cpu);
    node.put(pod("a", "cpu"));
    node.awaitApplied("a", Map.of("cpu", "1", "memory", "0"));
    reports(Map.of("a", "2"));
    node.reconcileUntil(() -> assertThat(node.applied.get("a")).containsEntry("cpu", "2"));
    assertThat(node.applied.get("a")).containsEntry("memory", "0");
  }

  @Test
  void aRunningInitContainerIsMovedLikeAnyOther() throws IOException {
    reports(Map.of("a", "1"));
    node.start();
    register(cpu);
    node.put(PodBuilder.pod("a").uid("a").nodeName("n").initContainer("main", Map.of("cpu", "1")));
    await().until(() -> !node.manager.allocations("a").isEmpty());
    reports(Map.of("a", "2"));
    node.reconcileUntil(
        () -> assertThat(node.manager.allocations("a").get("main")).containsValue(info("2")));
  }

  @Test
  void aContainerIsTakenOffWhatItsPluginLostAndWillNotGrantAgain() throws IOException {
    reports(Map.of("a", "1"));
    admitA();
    cpu.onAllocate(request -> answer(request, "malformed"));
    reports(Map.of());
    node.reconcileUntil(() -> assertThat(node.applied).containsEntry("a", Map.of()));
    cpu.onAllocate(request -> answer(request, "2"));
    node.reconcileUntil(() -> assertThat(node.applied).containsEntry("a", Map.of("cpu", "2")));
  }

  @Test
  void aWithdrawalOutlastsARestartAndEndsWithThePod() throws IOException {
    reports(Map.of("a", "1"));
    admitA();
    cpu.onAllocate(request -> new LinkedBlockingQueue<ResourceAllocationResponse>().take());
    reports(Map.of());
    node.reconcileUntil(() -> assertThat(asked(cpu)).hasSizeGreaterThan(1));
    node.manager.close();

    cpu.onAllocate(request -> answer(request, "malformed"));
    node.start();
    node.reconcileUntil(() -> assertThat(node.applied).containsEntry("a", Map.of()));

    node.delete("a");
    node.reconcileUntil(() -> assertThat(node.checkpoints()).isEmpty());
  }

  @Test
  void aSecondManagerStandsByUntilTheFirstStopsAndThenGoesOnFromItsCheckpoints()
      throws IOException {
    reports(Map.of("a", "1", "b", "1"));
    admitA();
    ResourceManager first = node.manager;
    node.start();
    assertThat(node.problems()).contains("standing by");
    await().until(() -> node.manager.endpoint("cpu").isPresent());
    node.put(pod("b", "cpu"));
    node.awaitApplied("b", Map.of("cpu", "1"));
    node.reconcileUntil(
        () -> assertThat(cpu.requests(GetResourcesAllocationRequest.class)).hasSizeGreaterThan(4));
    assertThat(node.manager.allocations("b")).isEmpty();

    first.close();
    node.reconcileUntil(() -> assertThat(node.manager.allocations("b")).isNotEmpty());
    assertThat(node.problems()).doesNotContain("standing by");
    assertThat(asked(cpu)).containsExactly("a", "b");
  }

  @Test
  void aRestartedManagerAppliesFromItsCheckpointAndReleasesWhatLeftMeanwhile() throws IOException {
    admitA();
    node.put(pod("b", "cpu"));
    node.awaitApplied("b", Map.of("cpu", "1"));
    node.manager.close();
    cpu.stop();
    node.delete("b");
    node.applied.clear();
    node.start();
    node.awaitApplied("a", Map.of("cpu", "1"));
    register(cpu);
    await().untilAsserted(() -> assertThat(removed(cpu)).containsExactly("b"));
    assertThat(asked(cpu)).containsExactly("a", "b");
  }

  @Test
  void aPodDeletedWhileNoManagerRanKeepsItsAllocationWhileItsProcessesRun() throws IOException {
    String uid = "0b1e5c0e-7a55-4c3e-9d1a-3f6c2b8e4d70";
    admitA();
    node.put(pod("b", "cpu").uid(uid));
    node.awaitApplied("b", Map.of("cpu", "1"));
    node.manager.close();
    node.delete("a");
    node.delete("b");
    Path cgroups = node.sandbox.dir().resolve("cgroup");
    Path procs =
        Files.createDirectories(cgroups.resolve("kubepods/pod" + uid + "/b"))
            .resolve("cgroup.procs");
    Files.writeString(cgroups.resolve("cgroup.controllers"), "cpuset\n");
    Files.writeString(procs, "42\n");

    node.start(node.builder().applier(AllocationApplier.cpusets(cgroups)));
    await().until(() -> !node.checkpoints().contains("resource-manager/a"));
    assertThat(removed(cpu)).containsExactly("a");
    Files.writeString(procs, "");
    node.reconcileUntil(() -> assertThat(removed(cpu)).containsExactly("a", uid));
  }

  @Test
  void releasesNothingBeforeItKnowsThePods() throws IOException {
    reports(Map.of("a", "1", "unknown", "2"));
    admitA();
    node.manager.close();
    node.api.stop();
    int before = cpu.requests(GetResourcesAllocationRequest.class).size();
    node.manager = node.sandbox.start(node.builder().build());
    await().until(() -> node.manager.endpoint("cpu").isPresent());
    node.reconcileUntil(() ->
        assertThat(cpu.requests(GetResourcesAllocationRequest.class))
            .hasSizeGreaterThan(before + 3));
    assertThat(removed(cpu)).isEmpty();
    assertThat(node.manager.health().ready()).isFalse();
    assertThat(node.manager.allocations("a")).isNotEmpty();
  }

  @Test
  void anAllocateCutOffByARestartIsStillReleased() throws IOException {
    node.start();
    register(
        cpu.onAllocate(request -> new LinkedBlockingQueue<ResourceAllocationResponse>().take()));
    node.put(pod("a", "cpu"));
    await().until(() -> asked(cpu).contains("a"));
    node.manager.close();
    node.delete("a");
    node.start();
    await().untilAsserted(() -> assertThat(removed(cpu)).containsExactly("a"));
  }

  @Test
  void afterARebootAllocateReallyRuns() throws IOException {
    admitA();
    node.manager.close();
    CheckpointStore.open(node.stateDir)
        .withBootId("earlier")
        .update("resource-manager/a", 1, saved -> saved.map(Checkpoint::payload));
    cpu.onAllocate(request -> answer(request, "2"));
    node.start();
    node.awaitApplied("a", Map.of("cpu", "2"));
    assertThat(removed(cpu)).containsExactly("a");
  }

  @Test
  void anUnreadableCheckpointIsCountedAndANewerOneStopsTheStart() throws IOException {
    CheckpointStore store = CheckpointStore.open(node.stateDir);
    store.write("resource-manager/a", 1, new byte[] {9});
    admitA();
    assertThat(node.meters.counter("checkpoint_damaged").count()).isEqualTo(1);
    node.manager.close();
    store.write("resource-manager/a", 2, new byte[0]);
    assertThatThrownBy(node::start).hasMessageContaining("format version 2");
  }

  @Test
  void whatCannotBeCheckpointedIsNeitherAppliedNorForgotten() throws IOException {
    node.start();
    Path away = node.sandbox.dir().resolve("away");
    register(
        cpu.onAllocate(request -> {
          Files.move(node.stateDir, away);
          Files.createFile(node.stateDir);
          return answer(request, "1");
        }));
    node.put(pod("a", "cpu"));
    node.awaitProblem(
        "cannot allocate for pod default/a: cannot lock checkpoint", "cannot release or update");
    assertThat(removed(cpu)).containsExactly("a");
    assertThat(node.manager.allocations("a")).isEmpty();
    assertThat(node.applied).isEmpty();
    assertThat(node.meters.counter("qrm_checkpoint_write_failed").count()).isPositive();

    cpu.onAllocate(request -> answer(request, "2"));
    Files.delete(node.stateDir);
    Files.move(away, node.stateDir);
    node.reconcileUntil(() -> assertThat(node.applied).containsEntry("a", Map.of("cpu", "2")));
    node.manager.close();
    node.start();
    assertThat(node.manager.allocations("a").get("main")).containsEntry("cpu", info("2"));
  }

  private void stopCpu() {
    cpu.stop();
    await().until(() -> node.manager.endpoint("cpu").isEmpty());
  }

  private void reports(Map<String, String> cpusByPod) {
    Map<String, Map<String, ResourceAllocationInfo>> held = new HashMap<>();
    cpusByPod.forEach((pod, cpus) -> held.put(pod, Map.of("main", info(cpus))));
    cpu.options(RECONCILED).onResourcesAllocation(request -> QrmResponses.allocations("cpu", held));
  }

  private static RemovePodResponse busy(RemovePodRequest request) throws IOException {
    throw new IOException("busy with " + request.getPodUid());
  }
}

package io.davit.resource;

import static io.davit.resource.Node.asked;
import static io.davit.resource.Node.await;
import static io.davit.resource.Node.pod;
import static io.davit.resource.Node.register;
import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.PodView.ContainerState;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.PodBuilder;
import io.davit.testkit.ResourcePluginStub;
import io.davit.testkit.Sandbox;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** When the applier is called, and which of its failures are reported. */
@ExtendWith(DavitExtension.class)
class ApplyingTest {
  private Node node;
  private ResourcePluginStub cpu;

  @BeforeEach
  void create(Sandbox sandbox) throws IOException {
    node = new Node(sandbox);
    cpu = node.stub("cpu", "1");
  }

  @Test
  void appliesAsSoonAsALogLinkTellsOfAStartOrARestart() throws IOException {
    node.start();
    register(cpu);
    PodBuilder pod = pod("a", "cpu").containerStatus("main", "", ContainerState.WAITING);
    node.put(pod);
    await().until(() -> !node.manager.allocations("a").isEmpty());
    Files.createFile(node.logDir.resolve("not-a-link.log"));
    for (int restarts = 0; restarts < 2; restarts++) {
      String id = Integer.toString(restarts).repeat(64);
      Files.createSymbolicLink(
          node.logDir.resolve("a_default_main-" + id + ".log"),
          Path.of("../pods/default_a_a/main/" + restarts + ".log"));
      node.awaitApplied(id, Map.of("cpu", "1"));
      node.put(pod.containerStatus("main", "containerd://" + id, ContainerState.RUNNING));
    }
    assertThat(node.applied).hasSize(2);
  }

  @Test
  void aFailedApplyIsReportedAndRepeatedAndDriftIsUndone() throws IOException {
    node.applierBroken = true;
    node.start();
    register(cpu);
    node.put(pod("a", "cpu"));
    node.reconcileUntil(() ->
        assertThat(node.problems())
            .contains("cannot apply the allocations of pod default/a: container main: read-only"));
    node.applierBroken = false;
    node.reconcileUntil(() -> assertThat(node.problems()).doesNotContain("cannot apply"));
    node.awaitApplied("a", Map.of("cpu", "1"));
    node.applied.clear();
    node.reconcileUntil(() -> assertThat(node.applied).containsKey("a"));
    assertThat(asked(cpu)).hasSize(1);
  }

  @Test
  void aContainerThatExitedBeforeItsStatusSaysSoIsNoFailure() throws IOException {
    node.applierBroken = true;
    node.start();
    register(cpu);
    node.put(pod("a", "cpu"));
    await().until(() -> node.applierFailures.get() > 0);

    node.applierBroken = false;
    node.put(pod("a", "cpu").containerStatus("main", "x://a2", ContainerState.RUNNING));
    await().until(() -> !node.applied.isEmpty());

    assertThat(node.meters.counter("qrm_apply_failed").count()).isZero();
  }

  @Test
  void aTerminatingPodsContainersMayBeGoneForLong() throws IOException {
    node.applierBroken = true;
    node.start();
    register(cpu);
    node.put(pod("a", "cpu").deletionTime(node.sandbox.clock().now()));

    node.reconcileUntil(() -> assertThat(node.applierFailures.get()).isGreaterThan(3));

    assertThat(node.meters.counter("qrm_apply_failed").count()).isZero();
  }
}

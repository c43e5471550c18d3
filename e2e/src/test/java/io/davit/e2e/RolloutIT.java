package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The DaemonSet controller replaces a device plugin's pod while other pods keep arriving. */
class RolloutIT {
  @RegisterExtension static final RealNode node = new RealNode();

  private static final String RESOURCE = "vke.volcengine.com/eni-ip";

  @Test
  void threeRollingUpdatesLoseNoPodAndMarkNoDeviceUnhealthy() throws IOException {
    ExampleImage.importInto(node);
    try (Release plugin = Release.manifest(node, "device-plugin")) {
      plugin.awaitReady();
      node.awaitAllocatable(RESOURCE, 8);

      CompletableFuture<Void> updates =
          CompletableFuture.runAsync(plugin::roll).thenRun(plugin::roll).thenRun(plugin::roll);
      int arrived = 0;
      while (!updates.isDone()) {
        // Bound, so that the kubelet must decide at once, and a pod that it refuses has failed.
        String name = "arrival-" + ++arrived;
        node.create(
            TestPod.named(name)
                .limit(RESOURCE, 1)
                .command("true")
                .boundTo(RealNode.NAME)
                .edit(pod -> pod.withObject("/spec").put("restartPolicy", "Never")));
        if (arrived > 3) {
          node.awaitPhase("arrival-" + (arrived - 3), "Succeeded");
        }
      }
      updates.join();

      for (int i = 1; i <= arrived; i++) {
        node.awaitPhase("arrival-" + i, "Succeeded");
      }
      System.out.println(arrived + " pods arrived during the updates");
      assertThat(arrived).isGreaterThan(3);
      assertThat(Files.readAllLines(node.dir().resolve("kubelet.log")))
          .filteredOn(line -> line.contains("Mark all resources Unhealthy"))
          .isEmpty();
    }
    assertThat(node.dir().resolve("kubelet.log"))
        .as("the kubelet's words for a plugin that has really gone")
        .content()
        .contains("Mark all resources Unhealthy");
  }
}

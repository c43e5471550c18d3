package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.testkit.FakeApiServer;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class TrainingIT {
  @Test
  void anAgentsCacheIsTrainedWithoutTouchingTheBuildersCluster(@TempDir Path dir) throws Exception {
    try (FakeApiServer cluster = FakeApiServer.start()) {
      ProcessBuilder build =
          new ProcessBuilder(
                  "../deploy/build-runtime",
                  dir + "/runtime",
                  "../examples/target/davit-examples.jar",
                  "agent",
                  "--eviction",
                  "--plugin-dir=" + dir + "/sockets",
                  "--state-dir=" + dir + "/state")
              .redirectErrorStream(true);
      Path kubeconfig = Files.writeString(dir.resolve("kubeconfig"), cluster.kubeconfig());
      build.environment().put("KUBECONFIG", kubeconfig.toString());

      Process process = build.start();
      String output = process.inputReader().readAllAsString();

      assertThat(process.waitFor()).as(output).isZero();
      assertThat(cluster.requests()).isEmpty();
      assertThat(dir.resolve("runtime/app.aot")).isNotEmptyFile();
    }
  }
}

package io.davit.kube.internal;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.internal.ComponentRuntime;
import io.davit.kube.internal.http.Resource;
import io.davit.testkit.FakeApiServer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/** An agent's memory and start go by the classes that it loads. */
class LoadedClassesTest {
  static final class Agent {
    public static void main(String[] args) {
      try (ComponentRuntime runtime = ComponentRuntime.standalone("agent")) {
        KubeApi api = KubeApi.of(runtime, null).withTimeout(Duration.ofMinutes(1));
        ObjectNode node = JsonNodeFactory.instance.objectNode();
        node.putObject("metadata").put("name", "n");
        api.create(Resource.NODES, node).join();
        System.out.println("listed " + api.list(Resource.NODES, "", "").join().size());
      }
    }

    private Agent() {}
  }

  @Test
  void readingAndWritingLoadsNoMapperAndNoModel(@TempDir Path dir) throws Exception {
    try (FakeApiServer server = FakeApiServer.start()) {
      Path kubeconfig =
          Files.writeString(dir.resolve("kubeconfig"), "# YAML\n" + server.kubeconfig());
      Process process =
          new ProcessBuilder(
                  System.getProperty("java.home") + "/bin/java",
                  "-XX:TieredStopAtLevel=1",
                  "-Xlog:class+load:file=" + dir.resolve("classes"),
                  "-Dkubeconfig=" + kubeconfig,
                  "-cp",
                  System.getProperty("java.class.path"),
                  Agent.class.getName())
              .redirectErrorStream(true)
              .start();
      try {
        assertThat(process.inputReader().readAllLines()).contains("listed 1");
      } finally {
        process.destroyForcibly();
      }
    }
    assertThat(Files.readAllLines(dir.resolve("classes")))
        .anyMatch(line -> line.contains(".JsonTrees "))
        .noneMatch(line -> line.matches(".*\\.(ObjectMapper|KubernetesClientImpl|ObjectMeta) .*"));
  }
}

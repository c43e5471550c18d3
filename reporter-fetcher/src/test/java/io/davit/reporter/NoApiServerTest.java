package io.davit.reporter;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.proto.reporter.FieldType;
import io.davit.proto.reporter.ReportContent;
import io.davit.skeleton.ReporterPlugin;
import io.davit.skeleton.Reports;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.awaitility.Awaitility;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class NoApiServerTest {
  record Malformed(String name) implements ReporterPlugin {
    @Override
    public List<ReportContent> report() {
      return List.of(Reports.field(Reports.NODE_RESOURCE, FieldType.Status, "Resources", "7"));
    }

    public static void main(String[] args) {
      Path dir = Path.of(args[0]);
      try (ReporterManager manager =
          ReporterManager.builder().pluginDir(dir).stateDir(dir).add(new Malformed("p")).build()) {
        manager.start();
        Awaitility.await()
            .forever()
            .until(() -> manager.plugins().toString().contains("Status.Resources is set aside"));
        System.out.println("ready: " + manager.health().ready() + ", " + manager.nodeResource());
      }
    }
  }

  @Test
  void checksReportsAndLoadsNoKubernetesClient(@TempDir Path dir) throws Exception {
    Path output = dir.resolve("output");
    Process process =
        new ProcessBuilder(
                System.getProperty("java.home") + "/bin/java",
                "-XX:TieredStopAtLevel=1",
                "-verbose:class",
                "-cp",
                System.getProperty("java.class.path"),
                Malformed.class.getName(),
                dir.resolve("a").toString())
            .redirectErrorStream(true)
            .redirectOutput(output.toFile())
            .start();
    try {
      assertThat(process.waitFor()).isZero();
    } finally {
      process.destroyForcibly();
    }
    List<String> lines = Files.readAllLines(output);
    assertThat(lines).filteredOn(line -> line.contains("ready: true, Optional.empty")).hasSize(1);
    assertThat(lines)
        .filteredOn(line -> line.contains(" io.davit.reporter.ReporterManager "))
        .hasSize(1);
    assertThat(lines).filteredOn(line -> line.contains(" io.fabric8.")).isEmpty();
  }
}

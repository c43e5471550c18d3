package io.davit.examples;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import io.davit.examples.ReporterCommand.MachineReporter;
import io.davit.skeleton.NodeResource.Property;
import io.davit.skeleton.Reports;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ReporterCommandTest {
  @TempDir Path dir;

  @Test
  void reportsTheMachinesCpusAndMemory() throws IOException {
    Files.writeString(dir.resolve("stat"), "cpu  9 9\ncpu0 1 1\ncpu1 1 1\ncpu10 1 1\nintr 5\n");
    Files.writeString(dir.resolve("meminfo"), "MemTotal:       16384 kB\nMemFree: 1 kB\n");
    MachineReporter reporter =
        new MachineReporter("r", dir, Reports.nodeResourceLabels(Map.of("a", "1")));
    assertThat(reporter.report())
        .containsExactly(
            reporter.labels(),
            Reports.nodeResourceProperties(
                List.of(
                    Property.ofQuantity("cpu", "3"), Property.ofQuantity("memory", "16384Ki"))));
    Files.writeString(dir.resolve("meminfo"), "");
    assertThatIOException().isThrownBy(reporter::report).withMessageContaining("no MemTotal");
  }

  @Test
  void aBadLabelIsAUsageError() throws ClassNotFoundException {
    Outcome outcome = Outcome.of("reporter", "--plugin-dir", dir.toString(), "--label", "rack=r 7");
    assertThat(outcome.exitCode()).isEqualTo(2);
    assertThat(outcome.err()).hasLineCount(1).contains("\"r 7\" of label rack");
  }
}

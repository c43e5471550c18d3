package io.davit.examples;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Path;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class AgentCommandTest {
  @ParameterizedTest
  @CsvSource({
    "--qrm=strict, --eviction, \"strict\" is not one of",
    "--qrm=none, --dry-run, --qrm has no dry run",
    "--qrm=none, --qrm-alias=cpu, \"cpu\" must read FROM=TO",
    "--qrm=none, --qrm-alias=a b=cpu, resourceAlias \"a b\" must be",
    "--eviction, --qrm-alias=a=cpu, --qrm-alias needs --qrm"
  })
  void aWrongChoiceOfOptionsIsAUsageError(
      String first, String second, String message, @TempDir Path dir)
      throws ClassNotFoundException {
    Outcome outcome =
        Outcome.of("agent", "--plugin-dir=" + dir, "--state-dir=" + dir, first, second);
    assertThat(outcome.exitCode()).isEqualTo(2);
    assertThat(outcome.err()).hasLineCount(1).contains(message);
  }
}

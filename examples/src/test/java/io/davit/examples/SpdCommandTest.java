package io.davit.examples;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.PrintWriter;
import java.io.StringWriter;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SpdCommandTest {
  @ParameterizedTest
  @CsvSource({
    "web, 15, is not NAMESPACE/NAME",
    "a/b/c, 15, is not NAMESPACE/NAME",
    "default/.., 15, profile name \"..\"",
    "default/web, 0, --ttl-seconds 0 must be at least 1"
  })
  void aWrongArgumentIsOneLineAndExitCode2(String profile, String ttl, String message)
      throws ClassNotFoundException {
    StringWriter output = new StringWriter();
    PrintWriter writer = new PrintWriter(output, true);

    int code = Main.run(new String[] {"spd", profile, "--ttl-seconds", ttl}, writer, writer);

    assertThat(code).isEqualTo(2);
    assertThat(output.toString()).hasLineCount(1).contains(message);
  }
}

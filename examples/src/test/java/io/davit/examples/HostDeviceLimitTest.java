package io.davit.examples;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class HostDeviceLimitTest {
  @Test
  void moreThan50000SharesAreRefused(@TempDir Path dir) throws ClassNotFoundException {
    StringWriter err = new StringWriter();
    String[] args = {
      "host-device", "--resource=a.b/c", "--path=/dev/null", "--count=50001", "--plugin-dir=" + dir
    };

    assertThat(Main.run(args, new PrintWriter(new StringWriter()), new PrintWriter(err, true)))
        .isEqualTo(2);
    assertThat(err.toString()).hasLineCount(1).contains("50001", "50000");
  }
}

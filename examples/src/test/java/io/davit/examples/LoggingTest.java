package io.davit.examples;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.util.logging.Logger;
import org.junit.jupiter.api.Test;
import org.slf4j.LoggerFactory;

class LoggingTest {
  @Test
  void grpcsLogsGoToStandardErrorOnce() {
    Logging.routeJavaUtilLogging();

    assertThat(standardErrorOf(() -> Logger.getLogger("io.grpc.Sample").warning("from gRPC")))
        .containsOnlyOnce("from gRPC")
        .containsPattern("(?m)^\\d{4}-\\S+Z WARN Sample: from gRPC$");
  }

  @Test
  void textFromOutsideCannotPoseAsALine() {
    String forged = "x\n2030-01-01T00:00:00Z ERROR forged\033[2J";

    String log =
        standardErrorOf(
            () -> LoggerFactory.getLogger("Sample").warn("{}", forged, new IOException(forged)));

    assertThat(log).contains("x\\x0a2030", "java.io.IOException").doesNotContain("\033", "\n2030");
  }

  private static String standardErrorOf(Runnable action) {
    PrintStream real = System.err;
    ByteArrayOutputStream captured = new ByteArrayOutputStream();
    System.setErr(new PrintStream(captured, true, UTF_8));
    try {
      action.run();
    } finally {
      System.setErr(real);
    }
    return captured.toString(UTF_8);
  }
}

package io.davit.examples;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.testkit.DavitExtension;
import io.davit.testkit.Sandbox;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

@ExtendWith(DavitExtension.class)
class MainTest {
  private Path dir;

  @BeforeEach
  void setUp(Sandbox sandbox) {
    dir = sandbox.dir();
  }

  static List<String> commands() {
    return Main.COMMANDS.stream().map(Main.Entry::name).toList();
  }

  /** Each command that has the common options, with what it needs to be valid. */
  static List<String> servers() {
    return List.of(
        "eni --shared 1",
        "host-device --resource example.com/null --path /dev/null",
        "reporter",
        "max-age-eviction",
        "cpu-pinning",
        "memory-pressure --threshold 0.9",
        "dra-driver",
        "gpu-driver",
        "nri-annotations",
        "agent",
        "spd default/web");
  }

  @Test
  void helpListsEveryCommand() throws Exception {
    Outcome help = Outcome.of("--help");

    assertThat(help.exitCode()).isZero();
    assertThat(help.out()).contains(commands());
  }

  @Test
  void aMissingOrUnknownCommandNamesTheChoices() throws Exception {
    assertUsageError(Outcome.of(), "missing command");
    assertUsageError(Outcome.of("en\ni"), "unknown command 'en\\x0ai'; use one of [demo, eni,");
  }

  @ParameterizedTest
  @MethodSource("commands")
  void everyCommandHasHelp(String command) throws Exception {
    Outcome help = Outcome.of(command, "--help");

    assertThat(help.exitCode()).isZero();
    assertThat(help.out()).startsWith("Usage: davit-examples " + command);
    assertThat(help.err()).isEmpty();
  }

  @ParameterizedTest
  @MethodSource("commands")
  void everyCommandRefusesAnUnknownOption(String command) throws Exception {
    assertUsageError(Outcome.of(command, "--no-such-option"), "davit-examples " + command + ": ");
  }

  @ParameterizedTest
  @MethodSource("servers")
  void everyServerRefusesAWrongCommonOption(String line) throws Exception {
    assertUsageError(run(line + " --http-port many"), "'many' is not an int");
    assertUsageError(run(line + " --http-port 70000"), "70000 must be from 0 to 65535");
    assertUsageError(run(line + " --http-address 127.0.0.1"), "--http-address needs --http-port");
    assertUsageError(run(line + " --node-name No_Such"), "No_Such");
    assertUsageError(run(line + " --plugin-dir " + dir + "/" + "x".repeat(100)), "the limit is");
  }

  @ParameterizedTest
  @CsvSource({
    "eni --shared few, few",
    "host-device --resource fuse --path /dev/null, fuse",
    "host-device --path /dev/null, --resource",
    "reporter --label nothing, nothing",
    "agent --qrm sideways, sideways",
    "spd no-slash, no-slash",
  })
  void aWrongValueIsNamed(String line, String named) throws Exception {
    assertUsageError(run(line), named);
  }

  @Test
  void whiteSpaceAroundAValueIsDropped() throws Exception {
    assertUsageError(run("eni --shared \t90000\n"), "--shared 90000 must be from");
  }

  @Test
  void anArgumentThatStartsWithAnAtSignIsNotAFileOfOptions() throws Exception {
    Path file = Files.writeString(dir.resolve("options"), "--help");

    assertUsageError(Outcome.of("inspect", "@" + file), "does not exist");
  }

  @Test
  void aFailureToStartIsOneLineAndExitCodeOne() throws Exception {
    try (ServerSocket taken = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      Outcome outcome = run("reporter --http-port " + taken.getLocalPort());

      assertThat(outcome.exitCode()).isEqualTo(1);
      assertThat(outcome.err())
          .hasLineCount(1)
          .startsWith("davit-examples reporter: cannot start")
          .contains(Integer.toString(taken.getLocalPort()));
    }
  }

  /** Keeps to the sandbox, should a command start after all. */
  private Outcome run(String line) throws ClassNotFoundException {
    return Outcome.of(
        Stream.concat(
                Stream.of(line.split(" ", -1)),
                Stream.of("--plugin-dir=" + dir, "--state-dir=" + dir))
            .toArray(String[]::new));
  }

  private static void assertUsageError(Outcome outcome, String text) {
    assertThat(outcome.err()).hasLineCount(1).contains(text);
    assertThat(outcome.out()).isEmpty();
    assertThat(outcome.exitCode()).isEqualTo(2);
  }
}

package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The rules that hold for every command, seen from outside the packaged jar. */
class CommandLineIT {
  @RegisterExtension static final RealNode node = new RealNode();

  private static final String KATALYST_DIR = "/var/lib/katalyst/plugin-socks";
  private static final List<String> SERVERS =
      List.of(
          "agent --eviction --qrm none",
          "eni --shared 2",
          "host-device --resource example.com/null --path /dev/null",
          "reporter",
          "max-age-eviction",
          "cpu-pinning",
          "dra-driver",
          "nri-annotations",
          "spd default/web");

  @BeforeAll
  static void installCrds() {
    node.installKatalystCrds();
  }

  @Test
  void theDemoPassesWithoutAWarning() {
    Program demo = node.start(Launch.example("demo"));

    assertThat(demo.awaitSuccess()).endsWith("All checks passed.\n");
    assertQuiet(demo);
  }

  @Test
  void everyCommandGetsReadyQuietlyAndStopsCleanlyOnSigterm() {
    List<Program> programs = SERVERS.stream().map(CommandLineIT::startReady).toList();

    assertThat(node.start(Launch.example("inspect", "/var/lib/kubelet")).awaitSuccess())
        .contains(
            "vke.volcengine.com/eni-ip-1 Healthy",
            "DRAPlugin dra.example.com",
            "where plugins register",
            "the kubelet's pod-resources service");
    assertThat(node.example("inspect", KATALYST_DIR).awaitSuccess())
        .contains(
            "ReporterPlugin", "EvictionPlugin", "ResourcePlugin cpu", "allocatable resources");

    programs.forEach(CommandLineIT::assertQuiet);
    assertThat(programs).extracting(Program::terminate).containsOnly(143);
    assertThat(programs).noneMatch(program -> program.stderr().contains(" ERROR "));
    assertThat(node.run("find", "/var/lib/kubelet", KATALYST_DIR, "-type", "s").lines())
        .allMatch(
            socket -> socket.endsWith("/kubelet.sock") || socket.endsWith("/pods-api.sock"),
            "is the kubelet's own");
  }

  @Test
  void aWrongOptionIsOneLineAndExitCodeTwo() {
    Program eni = node.example("eni", "--shared", "few");

    assertThat(eni.awaitExit()).isEqualTo(2);
    assertThat(eni.output()).hasLineCount(1).startsWith("davit-examples eni: ");
  }

  @Test
  void aCommandLoadsNoOtherCommandNorAnXmlParserNorAKubernetesClient() throws IOException {
    Path loaded = node.dir().resolve("classes");
    Program eni =
        node.start(Launch.example("eni", "--branch", "3").jvm("-Xlog:class+load:file=" + loaded));
    node.awaitAllocatable("vke.volcengine.com/branch-eni", 3);
    eni.terminate();

    assertThat(Files.readAllLines(loaded))
        .filteredOn(line ->
            line.matches(
                ".* (io\\.davit\\.examples\\.\\w+Command|io\\.fabric8\\S+|org\\.xml\\S+) .*"))
        .singleElement()
        .asString()
        .contains("EniCommand");
  }

  private static Program startReady(String line) {
    int port = 9100 + SERVERS.indexOf(line);
    Path state = node.dir().resolve("state-" + port);
    List<String> words =
        List.of((line + " --http-port " + port + " --state-dir " + state).split(" ", -1));
    String[] args = words.stream().skip(1).toArray(String[]::new);
    Program program = node.start(Launch.example(words.getFirst(), args));
    await(line + " is ready")
        .failFast(() -> assertThat(program.isAlive()).as(program::output).isTrue())
        .untilAsserted(
            () -> node.run("busybox", "wget", "-qO-", "http://127.0.0.1:" + port + "/readyz"));
    return program;
  }

  /** Also rules out the JVM's own warnings, which have another shape than our log lines. */
  private static void assertQuiet(Program program) {
    assertThat(program.stderr().lines()).allMatch(line -> line.matches("\\S+Z INFO .*"));
  }
}

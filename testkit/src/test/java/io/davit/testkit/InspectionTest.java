package io.davit.testkit;

import static io.davit.testkit.contract.ScriptedPlugin.device;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.davit.core.internal.ComponentRuntime;
import io.davit.testkit.contract.ScriptedPlugin;
import java.io.IOException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.ServerSocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(DavitExtension.class)
class InspectionTest {
  private static final Duration PATIENT = Duration.ofMinutes(1);

  private Sandbox sandbox;
  private ComponentRuntime runtime;

  @BeforeEach
  void setUp(Sandbox given) {
    sandbox = given;
    runtime = sandbox.closeAfter(ComponentRuntime.standalone("test"));
  }

  @Test
  void listsTheFirstDevicesAsPlainText() throws IOException {
    ScriptedPlugin plugin = serve("DevicePlugin", "a/b\n", ".p.sock");
    plugin.devices = IntStream.range(0, 25).mapToObj(i -> device("\033" + i, "Healthy")).toList();

    Inspection found = Inspection.of(plugin.socket(), PATIENT).get(0);

    assertThat(found.answers()).isTrue();
    assertThat(found.summary()).isEqualTo("DevicePlugin a/b\\x0a [v1]");
    assertThat(found.details())
        .hasSize(23)
        .startsWith(
            "hosts ignore this socket, since its name starts with a dot",
            "devices: 25",
            "  \\x1b0 Healthy")
        .endsWith("  and 5 more");
    assertThat(plugin.calls).containsExactly("GetInfo", "GetDevicePluginOptions", "ListAndWatch");
  }

  @Test
  void knowsTheKubeletsOwnSocketsAndRegistersNothing(FakeKubelet kubelet) throws IOException {
    assertThat(Inspection.of(kubelet.rootDir(), PATIENT))
        .extracting(Inspection::summary)
        .containsExactly(
            "a gRPC server; by its name, where plugins register",
            "the kubelet's pod-resources service");
    assertThat(kubelet.registrations()).isEmpty();
  }

  @Test
  void tellsAStaleSocketFromAMissingServiceOrEndpoint() throws IOException {
    serve("DevicePlugin", "a/b", "1-stale").kill();
    serve("ReporterPlugin", "liar", "2-liar");
    ScriptedPlugin lost = serve("DevicePlugin", "a/b", "3-lost");
    lost.info = lost.info.toBuilder().setEndpoint(sandbox.dir() + "/absent").build();

    assertThat(Inspection.of(sandbox.dir(), PATIENT))
        .noneMatch(Inspection::answers)
        .extracting(Inspection::summary)
        .satisfiesExactly(
            stale -> assertThat(stale).isEqualTo("stale: no process listens"),
            liar -> assertThat(liar).endsWith("UNIMPLEMENTED: it lacks that service"),
            absent -> assertThat(absent).startsWith("DevicePlugin a/b [v1]; fails: UNAVAILABLE"));
    assertThat(sandbox.dir().resolve("1-stale")).exists();
  }

  @Test
  void givesUpOnASilentSocket() throws IOException {
    Path socket = sandbox.dir().resolve("silent");
    sandbox
        .closeAfter(ServerSocketChannel.open(StandardProtocolFamily.UNIX))
        .bind(UnixDomainSocketAddress.of(socket));

    assertThat(Inspection.of(socket, Duration.ofMillis(50)))
        .extracting(Inspection::summary)
        .containsExactly("no answer within 50ms");
  }

  @Test
  void looksFourLevelsDown() throws IOException {
    Path near = serve("EvictionPlugin", "near", "1/2/3/4").socket();
    serve("EvictionPlugin", "far", "1/2/3/deeper/5");

    assertThat(Inspection.of(sandbox.dir(), PATIENT)).map(Inspection::socket).containsExactly(near);
  }

  @Test
  void aClosedDirectoryHidesNothingElse() throws IOException {
    Path closed = Files.createDirectory(sandbox.dir().resolve("closed"));
    Path socket = serve("EvictionPlugin", "open", "open").socket();
    Files.setPosixFilePermissions(closed, Set.of());
    sandbox.closeAfter(() -> Files.delete(closed));

    // Root can read it all the same.
    assertThat(Inspection.of(sandbox.dir(), PATIENT))
        .map(Inspection::socket)
        .isEqualTo(Files.isReadable(closed) ? List.of(socket) : List.of(closed, socket));
  }

  @Test
  void refusesOtherPaths() throws IOException {
    Path file = Files.createFile(sandbox.dir().resolve("file"));

    assertThatThrownBy(() -> Inspection.of(file, PATIENT))
        .hasMessageEndingWith("is not a socket or a directory");
    assertThatThrownBy(() -> Inspection.of(file.resolveSibling("absent"), PATIENT))
        .hasMessageEndingWith("does not exist");
  }

  private ScriptedPlugin serve(String type, String name, String file) throws IOException {
    return sandbox
        .closeAfter(new ScriptedPlugin(runtime, type, name, "v1"))
        .serve(sandbox.dir().resolve(file));
  }
}

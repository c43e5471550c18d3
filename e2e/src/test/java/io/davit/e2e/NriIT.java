package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import com.google.common.base.Splitter;
import io.davit.nri.Adjustment;
import io.davit.skeleton.CdiDirectory;
import io.davit.skeleton.CdiEdits;
import io.davit.skeleton.CdiSpec;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import tools.jackson.databind.JsonNode;

/** NRI plugins under containerd, and under the runtime's side of an older NRI release. */
class NriIT extends NriContract {
  @RegisterExtension static final RealNode node = new RealNode();

  /** So that only a plugin that hangs is late, however busy the machine. */
  @BeforeAll
  static void givePluginsMoreTime() throws IOException {
    Files.writeString(
        node.dir().resolve("containerd.d/nri.toml"),
        """
        version = 2
        [plugins."io.containerd.nri.v1.nri"]
          plugin_registration_timeout = "30s"
          plugin_request_timeout = "8s"
        """);
    node.nodectl("restart", "containerd");
  }

  @Test
  void aContainersFirstCommandSeesEveryKindOfAdjustment() throws IOException {
    Path shared = Files.createDirectory(node.dir().resolve("shared"));
    Files.writeString(shared.resolve("file"), "from the host\n");
    CdiSpec cdi =
        CdiSpec.builder("example.com/gpu").device("a", CdiEdits.none().withEnv("CDI", "a")).build();
    CdiDirectory.of(Path.of("/var/run/cdi")).write(cdi, "nri");
    plugin.adjuster =
        (_, _) ->
            Adjustment.empty()
                .withEnv("OWN", "replaced")
                .withEnv("LONG", "x".repeat(100_000))
                .withAnnotation("example.com/mark", "set")
                .withMount(shared, Path.of("/ro"))
                .withWritableMount(shared, Path.of("/rw"))
                .withNode(Path.of("/dev/zero"), Path.of("/dev/gpu0"))
                .withCdiDevice(cdi.qualifiedName("a"))
                .withResources(cpu(1).withCpuLimit(0.5).withMemoryLimit(64 << 20));
    String script =
        """
        grep Cpus_allowed_list /proc/self/status | cut -f2
        echo $OWN ${#LONG} $CDI
        cat /ro/file
        touch /ro/new 2>/dev/null || touch /rw/written
        head -c 3 /dev/gpu0 | wc -c
        cd /sys/fs/cgroup
        cat memory/memory.limit_in_bytes memory.max 2>/dev/null
        cat cpu/cpu.cfs_quota_us cpu.max 2>/dev/null | cut -d' ' -f1
        echo end
        exec sleep 86400
        """;

    node.runPod(
        TestPod.named("adjusted")
            .command("sh", "-c", script)
            .editContainer(
                c -> c.withArray("env").addObject().put("name", "OWN").put("value", "x")));

    assertThat(await().until(() -> node.logs("adjusted", "main"), log -> log.contains("end")))
        .isEqualTo("1\nreplaced 100000 a\nfrom the host\n3\n67108864\n50000\nend\n");
    assertThat(shared.resolve("written")).exists();
    assertThat(plugin.containers.get("adjusted").getAnnotationsMap())
        .containsEntry("example.com/mark", "set");
  }

  @Test
  void ofTwoInstancesOfTheExampleOneActsAndTheOtherTakesOver() {
    Program old = node.example("nri-annotations").awaitOutput("is connected to containerd");
    Program fresh = node.example("nri-annotations").awaitOutput("stands by");
    node.runPod(TestPod.named("first").annotation("env.example.com/GREETING", "grüß dich"));
    assertThat(env("first")).contains("GREETING=grüß dich");

    old.kill();
    fresh.awaitOutput("is connected to containerd");

    node.runPod(TestPod.named("second").annotation("env.example.com/GREETING", "again"));
    assertThat(env("second")).contains("GREETING=again");
  }

  @Test
  void anOlderRuntimeSynchronisesInChunksAndSendsStateChanges() throws Exception {
    Path socket = node.dir().resolve("older/nri.sock");
    Program runtime =
        node.start(Launch.go("go-nri-runtime", socket.toString(), "2m", "500", "10000"));
    try (NriRecorder older = new NriRecorder(20)) {
      older.adjuster = (pod, _) -> Adjustment.empty().withEnv("POD", pod.getName());
      older.wanted =
          IntStream.range(0, 500)
              .boxed()
              .collect(Collectors.toMap("%064d"::formatted, _ -> cpu(0)));
      older.connect(socket);
      runtime.send("pod web");
      runtime.awaitOutput("pod POD=web");
      older.update("one", cpu(1));

      await().until(() -> runtime.stdout().matches("(?s).*synchronised \\d+ 1\n"));
      assertThat(runtime.stdout()).containsPattern("synchronised \\d+ 500\n");
      assertThat(runtime.stdout()).as("a call that can deadlock it").doesNotContain("updated");
      assertThat(older.synchronisations).map(List::size).containsExactly(500);
      assertThat(older.eventsOf("web"))
          .map(event -> event.replace(" UNKNOWN", ""))
          .containsExactly(
              "runPodSandbox",
              "createContainer",
              "postCreateContainer",
              "startContainer",
              "postStartContainer",
              "updateContainer",
              "postUpdateContainer",
              "stopContainer",
              "stopPodSandbox",
              "removeContainer",
              "removePodSandbox");
    }
  }

  @Override
  Path socket() {
    return NriRecorder.SOCKET;
  }

  @Override
  String run(String pod) {
    node.create(TestPod.named(pod).limit("cpu", "500m"));
    JsonNode state =
        await()
            .until(
                () -> node.get("pod", pod).at("/status/containerStatuses/0/state"),
                now -> now.has("running") || now.path("waiting").has("message"));
    return state.at("/waiting/message").asString("");
  }

  @Override
  void resize(String pod, int millicpus) {

    node.kubectl(
        "patch",
        "pod",
        pod,
        "--subresource=resize",
        "-p",
        """
        spec: {containers: [{name: main, resources: {limits: {cpu: %1$dm}, requests: {cpu: %1$dm}}}]}
        """
            .formatted(millicpus));
  }

  @Override
  void delete(String pod) {
    node.deletePod(pod);
  }

  @Override
  void restartRuntime() {
    node.nodectl("restart", "containerd");
  }

  @Override
  List<String> env(String pod) {
    return Splitter.on('\0').splitToList(ofProcess(pod, "environ"));
  }

  @Override
  String cpus(String pod) {
    return ofProcess(pod, "status").replaceAll("(?s).*Cpus_allowed_list:\\s*(\\S+).*", "$1");
  }

  private String ofProcess(String pod, String file) {
    try {
      return Files.readString(Path.of("/proc/" + plugin.containers.get(pod).getPid(), file));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}

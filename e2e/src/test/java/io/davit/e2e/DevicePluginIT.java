package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.davit.core.internal.grpc.Sockets;
import io.davit.deviceplugin.Device;
import io.davit.deviceplugin.DevicePlugin;
import io.davit.deviceplugin.DevicePluginManager;
import io.davit.skeleton.DeviceHolder;
import io.davit.skeleton.PodResourcesClient;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Device plugins on the real kubelet. */
class DevicePluginIT {
  @RegisterExtension static final RealNode node = new RealNode();

  private static final String ENI = "vke.volcengine.com/eni-ip";
  private static final Path DIR = RealNode.KUBELET_DIR.resolve("device-plugins");
  private static final AtomicInteger pods = new AtomicInteger();
  private static final PodResourcesClient kubelet = PodResourcesClient.open();

  @AfterAll
  static void disconnect() {
    kubelet.close();
  }

  /** Prints each release. */
  static final class Releasing implements DevicePlugin {
    static final String RESOURCE = "example.com/card";

    @Override
    public String resourceName() {
      return RESOURCE;
    }

    @Override
    public List<Device> devices() {
      return Device.of("card").shares(2);
    }

    @Override
    public void released(DeviceHolder holder, List<String> deviceIds) {
      System.out.println("released " + holder + " " + deviceIds);
    }

    public static void main(String[] args) throws InterruptedException {
      DevicePluginManager.builder()
          .stateDir(Path.of(args[0]))
          .pollInterval(Duration.ofMillis(500))
          .add(new Releasing())
          .build()
          .runUntilShutdown();
    }
  }

  private static Program eni(int count) {
    return node.example("eni", "--shared", Integer.toString(count));
  }

  /** Asks the kubelet itself, since the Node object lags behind it. */
  private static void awaitHealthy(String resource, int count) {
    await().ignoreExceptions().until(() -> healthy(resource) == count);
  }

  private static int healthy(String resource) {
    try {
      return kubelet.allocatable().getDevicesList().stream()
          .filter(entry -> entry.getResourceName().equals(resource))
          .mapToInt(entry -> entry.getDeviceIdsCount())
          .sum();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static void awaitRegistrations(Program plugin, int count) {
    await()
        .until(() ->
            plugin.stderr().lines().filter(line -> line.contains(": registered ")).count()
                >= count);
  }

  private static String runPodWith(String resource, int offered) throws IOException {
    awaitHealthy(resource, offered);
    node.awaitAllocatable(resource, offered);
    String name = "pod-" + pods.incrementAndGet();
    node.runPod(TestPod.named(name).limit(resource, 1));
    assertThat(
            kubelet
                .get("default", name)
                .orElseThrow()
                .getContainers(0)
                .getDevices(0)
                .getResourceName())
        .isEqualTo(resource);
    return name;
  }

  /** The kubelet rewrites its checkpoint when a list arrives. */
  private static long millisFromSocketToList() throws IOException {
    Instant bound = Files.getLastModifiedTime(DIR.resolve("kubelet.sock")).toInstant();
    Instant listed =
        Files.getLastModifiedTime(DIR.resolve("kubelet_internal_checkpoint")).toInstant();
    return Duration.between(bound, listed).toMillis();
  }

  private static String containerId(String pod) {
    String id = node.get("pod", pod).at("/status/containerStatuses/0/containerID").asString();
    return id.substring(id.lastIndexOf('/') + 1);
  }

  private static void killContainer(String id) {
    node.run("ctr", "-n", "k8s.io", "task", "kill", "--signal=KILL", id);
  }

  @Test
  void aContainerKeepsItsStickWhenTwoSwapTheirNumbers() throws IOException {
    Path dev = Files.createDirectories(node.dir().resolve("dev/by-id")).getParent();
    String name = "Ger$(printf '\\303\\244')t"; // with an ä, whatever this JVM's locale
    // Reading the first gives zeros, and the second nothing.
    String plug =
        "cd %s; rm -f tty*; mknod %s c 1 5; mknod %s c 1 3; ln -sfn ../%2$s by-id/" + name;
    node.run("sh", "-ec", plug.formatted(dev, "tty0", "tty1"));
    node.start(
        Launch.example("host-device", "--resource=example.com/stick", "--path=" + dev + "/by-id/*")
            .env("LC_ALL", "C"));
    String pod = runPodWith("example.com/stick", 1);
    String read = "head -c 3 " + dev + "/by-id/" + name + " | wc -c";
    assertThat(node.exec(pod, read)).isEqualToIgnoringWhitespace("3");

    node.run("sh", "-ec", plug.formatted(dev, "tty1", "tty0"));
    killContainer(containerId(pod));
    await()
        .until(
            () -> node.get("pod", pod).at("/status/containerStatuses/0"),
            now -> now.path("restartCount").asInt() > 0 && now.path("ready").asBoolean());

    assertThat(node.exec(pod, read)).isEqualToIgnoringWhitespace("3");
  }

  @Test
  @AlsoOn134
  void aPodGetsADeviceAfterTheSocketIsDeletedAndAfterAGoPluginHasComeAndGone() throws IOException {
    String resource = "example.com/bench";
    Program plugin = node.example("host-device", "--resource=" + resource, "--path=/dev/null");
    awaitHealthy(resource, 1);
    node.run("sh", "-c", "rm " + DIR + "/*bench*");
    awaitRegistrations(plugin, 2);
    awaitHealthy(resource, 1);

    Program other = node.start(Launch.go("go-device-plugin", DIR.toString(), "3"));
    awaitHealthy(resource, 3);
    other.kill();

    runPodWith(resource, 1);
  }

  @Test
  void threeRollingUpdatesNeverMarkADeviceUnhealthy() throws IOException {
    Program old = eni(8);
    awaitRegistrations(old, 1);
    awaitHealthy(ENI, 8);
    AtomicBoolean done = new AtomicBoolean();
    CompletableFuture<Boolean> gap =
        CompletableFuture.supplyAsync(() -> {
          while (!done.get()) {
            if (healthy(ENI) != 8) {
              return true;
            }
          }
          return false;
        });
    try {
      for (int i = 0; i < 3; i++) {
        Program next = eni(8);
        awaitRegistrations(next, 1);
        TestPod pod = TestPod.named("rolling-" + i).boundTo(RealNode.NAME).limit(ENI, 1);
        node.create(pod);
        old.terminate();
        awaitRegistrations(next, 2);
        node.awaitPhase(pod.name(), "Running");
        old = next;
      }
    } finally {
      done.set(true);
    }
    assertThat(gap.join()).as("a gap").isFalse();
  }

  @Test
  void aForceDeletedPodIsReleasedOnlyOnceItsProcessHasEnded() throws IOException {
    Program plugin =
        node.start(Launch.mainClass(Releasing.class, node.dir().resolve("forced").toString()));
    awaitHealthy(Releasing.RESOURCE, 2);
    node.awaitAllocatable(Releasing.RESOURCE, 2);
    node.runPod(
        TestPod.named("stubborn")
            .limit(Releasing.RESOURCE, 1)
            .command("sh", "-c", "trap 'echo term' TERM; echo ready; while :; do sleep 1; done")
            .edit(pod -> pod.withObject("/spec").put("terminationGracePeriodSeconds", 120)));
    String container = containerId("stubborn");

    // Only a kubelet that has begun to wait out the grace period keeps to it after a forced delete.
    await().until(() -> node.kubectl("logs", "stubborn").contains("ready"));
    node.kubectl("delete", "pod", "stubborn", "--wait=false");
    await().until(() -> node.kubectl("logs", "stubborn").contains("term"));
    node.kubectl("delete", "pod", "stubborn", "--force", "--grace-period=0");
    await().until(() -> kubelet.list().stream().noneMatch(pod -> pod.getName().equals("stubborn")));
    await().during(Duration.ofSeconds(2)).until(() -> !plugin.stdout().contains("released"));

    killContainer(container);
    plugin.awaitOutput("released default/stubborn/main");
  }

  @Test
  void aPodFindsItsHostDevice() throws IOException {
    Path device = node.dir().resolve("widget0");
    node.example(
            "host-device",
            "--resource",
            "example.com/widget",
            "--path",
            node.dir() + "/widget*",
            "--count",
            "2")
        .awaitOutput(": registered ");
    node.run("mknod", device.toString(), "c", "1", "5");
    String pod = runPodWith("example.com/widget", 2);
    assertThat(node.exec(pod, "test -c " + device + " && head -c 3 " + device + " | wc -c"))
        .isEqualToIgnoringWhitespace("3");
  }

  @Test
  @AlsoOn134
  void aPodGetsADeviceAfterKubeletRestarts() throws IOException {
    node.nodectl("stop", "kubelet");
    Program plugin = eni(8);
    Instant launched = Instant.now();
    await()
        .until(() ->
            Stream.of(DIR.toFile().listFiles())
                .anyMatch(file ->
                    file.getName().contains("eni")
                        && file.lastModified() > launched.toEpochMilli()));
    node.nodectl("start", "kubelet");
    runPodWith(ENI, 8);

    List<Long> millis = new ArrayList<>();
    for (int i = 0; i < Integer.getInteger("davit.restarts", 3); i++) {
      node.nodectl("restart", "kubelet");
      awaitHealthy(ENI, 8);
      millis.add(millisFromSocketToList());
    }
    System.out.println("From a new kubelet.sock to the first list, in ms: " + millis);
    runPodWith(ENI, 8);

    // Each of these kubelets is killed as soon as it has made its socket.
    for (int i = 0; i < 5; i++) {
      var before = Sockets.identify(DIR.resolve("kubelet.sock"));
      node.nodectl("restart", "kubelet");
      await()
          .pollInterval(Duration.ofMillis(1))
          .until(() -> !Sockets.identify(DIR.resolve("kubelet.sock")).equals(before));
    }
    runPodWith(ENI, 8);
    plugin.terminate();
    assertThat(DIR).isDirectoryNotContaining("glob:**eni*");
  }

  @Test
  void aPodGetsADeviceAfterThePluginIsKilledAndRestarted() throws IOException {
    Program killed = eni(8);
    awaitHealthy(ENI, 8);
    killed.kill();
    awaitHealthy(ENI, 0);
    // A plugin takes the loss of this key to mean that the kubelet has forgotten its resource.
    assertThat(DIR.resolve("kubelet_internal_checkpoint")).content().contains('"' + ENI + "\":");
    eni(8);
    runPodWith(ENI, 8);
    assertThat(DIR.toFile().list()).filteredOn(name -> name.contains("eni")).hasSize(1);
  }

  @Test
  @AlsoOn134
  void aPodGetsADeviceFromTheSurvivorOfTwoInstances() throws IOException {
    Program survivor = eni(8);
    awaitRegistrations(survivor, 1);
    int registrations = 1;
    for (boolean olderLeaves : List.of(true, false)) {
      for (boolean killed : List.of(false, true)) {
        Program newer = eni(8);
        awaitRegistrations(newer, 1);
        Program leaver = olderLeaves ? survivor : newer;
        survivor = olderLeaves ? newer : survivor;
        registrations = olderLeaves ? 2 : registrations + 1;
        if (killed) {
          leaver.kill();
        } else {
          leaver.terminate();
        }
        awaitRegistrations(survivor, registrations);
        runPodWith(ENI, 8);
      }
    }
  }

  @Test
  void deletingAPodReleasesItsDeviceAndRestartsDoNot() throws IOException {
    Launch launch = Launch.mainClass(Releasing.class, node.dir().resolve("state").toString());
    Program plugin = node.start(launch);
    String first = runPodWith(Releasing.RESOURCE, 2);
    String second = runPodWith(Releasing.RESOURCE, 2);
    String id =
        kubelet.get("default", first).orElseThrow().getContainers(0).getDevices(0).getDeviceIds(0);
    assertThat(kubelet.holderOf(Releasing.RESOURCE, id))
        .contains(new DeviceHolder("default", first, "main"));
    assertThat(kubelet.get("default", "absent")).isEmpty();

    // Without the API server, the new kubelet lists no pods although both still run.
    node.nodectl("stop", "apiserver");
    node.nodectl("restart", "kubelet");
    awaitHealthy(Releasing.RESOURCE, 2);
    assertThat(kubelet.list()).isEmpty();
    node.nodectl("start", "apiserver");
    await().ignoreExceptions().until(() -> kubelet.holderOf(Releasing.RESOURCE, id).isPresent());
    assertThat(plugin.stdout()).doesNotContain("released");
    node.deletePod(first);
    plugin.awaitOutput("released default/" + first + "/main [" + id + "]");
    plugin.kill();
    assertThat(plugin.stdout()).containsOnlyOnce("released default/");

    node.deletePod(second);
    node.start(launch).awaitOutput("released default/" + second + "/main");
  }
}

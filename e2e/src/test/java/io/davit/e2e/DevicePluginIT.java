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
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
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
    await()
        .ignoreExceptions()
        .until(
            () ->
                kubelet.allocatable().getDevicesList().stream()
                        .filter(entry -> entry.getResourceName().equals(resource))
                        .mapToInt(entry -> entry.getDeviceIdsCount())
                        .sum()
                    == count);
  }

  private static void awaitRegistrations(Program plugin, int count) {
    await()
        .until(
            () ->
                plugin.stderr().lines().filter(line -> line.contains("registered ")).count()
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
        .awaitOutput("registered ");
    node.run("mknod", device.toString(), "c", "1", "5");
    String pod = runPodWith("example.com/widget", 2);
    assertThat(node.exec(pod, "test -c " + device + " && head -c 3 " + device + " | wc -c"))
        .isEqualToIgnoringWhitespace("3");
  }

  @Test
  void aPodGetsADeviceAfterKubeletRestarts() throws IOException {
    node.nodectl("stop", "kubelet");
    Program plugin = eni(8);
    Instant launched = Instant.now();
    await()
        .until(
            () ->
                Stream.of(DIR.toFile().listFiles())
                    .anyMatch(
                        file ->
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

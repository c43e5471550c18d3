package io.davit.examples.docs;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.deviceplugin.Allocation;
import io.davit.deviceplugin.AllocationPolicy;
import io.davit.deviceplugin.Device;
import io.davit.deviceplugin.DevicePlugin;
import io.davit.deviceplugin.DevicePluginManager;
import io.davit.deviceplugin.EniPlugin;
import io.davit.deviceplugin.HostDevices;
import io.davit.deviceplugin.HostPath;
import io.davit.skeleton.CdiDirectory;
import io.davit.skeleton.CdiEdits;
import io.davit.skeleton.CdiSpec;
import io.davit.skeleton.DeviceHolder;
import io.davit.skeleton.Health;
import io.davit.skeleton.PluginContext;
import io.davit.skeleton.PodResourcesClient;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeKubelet;
import io.davit.testkit.Sandbox;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** The snippets of docs/device-plugins.md and docs/host-devices.md. */
@ExtendWith(DavitExtension.class)
class DevicePluginGuideTest {
  private static final String CARDS = "example.com/card";

  private static class Cards implements DevicePlugin {
    @Override
    public String resourceName() {
      return CARDS;
    }

    @Override
    public List<Device> devices() throws IOException {
      return List.of(
          Device.of("card0", Health.HEALTHY)
              .withNumaNodes(1)
              .withNode(Path.of("/dev/dri/card0"))
              .withMount(Path.of("/opt/vendor/lib"), Path.of("/usr/local/vendor"))
              .withEnv("VISIBLE_CARDS", "0"));
    }
  }

  private static void serve(Sandbox sandbox, DevicePlugin plugin) {
    Path dir = sandbox.kubelet().devicePluginDir();
    sandbox.start(
        DevicePluginManager.builder().pluginDir(dir).stateDir(sandbox.dir()).add(plugin).build());
    sandbox.kubelet().awaitAllocatable(CARDS, 1);
  }

  @Test
  void aHookAddsToWhatDevicesDeclare(Sandbox sandbox, FakeKubelet kubelet) throws IOException {
    serve(
        sandbox,
        new Cards() {
          @Override
          public Allocation allocate(List<Device> devices) {
            return Allocation.of(devices).withEnv("CARD_COUNT", Integer.toString(devices.size()));
          }
        });
    assertThat(kubelet.admit("pod", CARDS, 1).response().getEnvsMap())
        .isEqualTo(Map.of("VISIBLE_CARDS", "0", "CARD_COUNT", "1"));

    Path socket = kubelet.podResourcesSocket();
    try (PodResourcesClient client = PodResourcesClient.open(socket)) {
      Optional<DeviceHolder> holder = client.holderOf("example.com/card", "card0");
      assertThat(holder).map(DeviceHolder::pod).contains("pod");
    }
  }

  @Test
  void aPluginChoosesABuiltInPolicy(Sandbox sandbox, FakeKubelet kubelet) {
    DevicePlugin packing =
        new Cards() {
          @Override
          public List<Device> devices() {
            return Stream.of("a", "b").flatMap(id -> Device.of(id).shares(2).stream()).toList();
          }

          @Override
          public List<Device> preferredAllocation(
              List<Device> available, List<Device> required, int size) {
            return AllocationPolicy.PACKED.choose(available, required, size);
          }
        };
    Path dir = kubelet.devicePluginDir();
    sandbox.start(DevicePluginManager.builder().pluginDir(dir).add(packing).build());
    kubelet.awaitAllocatable(CARDS, 4);

    assertThat(kubelet.admit("pod", CARDS, 2).deviceIds()).containsExactlyInAnyOrder("a-0", "a-1");
  }

  @Test
  void hostDevicesAreDescribed(Sandbox sandbox, FakeKubelet kubelet) {
    HostDevices sticks =
        HostDevices.builder("example.com/serial")
            .group(HostPath.node("/dev/serial/by-id/*").at(Path.of("/dev/modem")))
            .build();
    HostDevices microphones =
        HostDevices.builder("example.com/capture")
            .group(4, HostPath.node("/dev/snd/controlC*"), HostPath.node("/dev/snd/pcmC*D0c"))
            .build();
    DevicePluginManager.Builder manager = DevicePluginManager.builder();
    manager.add(sticks).add(microphones);

    sandbox.start(manager.pluginDir(kubelet.devicePluginDir()).build());

    kubelet.awaitResource("example.com/serial", resource -> resource.lists() > 0);
    kubelet.awaitResource("example.com/capture", resource -> resource.lists() > 0);
  }

  @Test
  void aCdiDeviceIsWrittenBeforeItIsOffered(Sandbox sandbox, FakeKubelet kubelet) {
    CdiDirectory cdi = CdiDirectory.of(sandbox.dir().resolve("cdi"));
    serve(
        sandbox,
        new Cards() {
          private final CdiSpec spec =
              CdiSpec.builder("example.com/card")
                  .device("card0", CdiEdits.none().withNode(Path.of("/dev/dri/card0")))
                  .build();

          @Override
          public void start(PluginContext context) throws IOException {
            cdi.write(spec);
          }

          @Override
          public List<Device> devices() {
            return List.of(Device.of("card0").withCdiDevice(spec.qualifiedName("card0")));
          }
        });
    assertThat(cdi.file(CARDS)).content().contains("/dev/dri/card0");
    assertThat(kubelet.admit("pod", CARDS, 1).response().getCdiDevices(0).getName())
        .isEqualTo("example.com/card=card0");
  }

  @Test
  void anEniCountFollowsAnUpdate(Sandbox sandbox, FakeKubelet kubelet) {
    AtomicInteger addresses = new AtomicInteger(8);
    DevicePluginManager manager =
        sandbox.start(DevicePluginManager.builder().pluginDir(kubelet.devicePluginDir()).build());

    EniPlugin shared = EniPlugin.shared(addresses::get);
    manager.add(shared);
    shared.update(12);

    kubelet.awaitAllocatable("vke.volcengine.com/eni-ip", 12);
  }
}

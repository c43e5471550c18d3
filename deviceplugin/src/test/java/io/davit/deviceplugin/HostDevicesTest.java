package io.davit.deviceplugin;

import static io.davit.deviceplugin.HostPath.mount;
import static io.davit.deviceplugin.HostPath.node;
import static io.davit.deviceplugin.HostPath.usb;
import static io.davit.deviceplugin.TestPlugin.RESOURCE;
import static io.davit.deviceplugin.TestPlugin.managerFor;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.davit.node.Machine;
import io.davit.proto.deviceplugin.DeviceSpec;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeDevice;
import io.davit.testkit.FakeKubelet;
import io.davit.testkit.FakeMachine;
import io.davit.testkit.Sandbox;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(DavitExtension.class)
class HostDevicesTest {
  private Sandbox sandbox;
  private FakeKubelet kubelet;
  private FakeMachine machine;
  private Path dev;

  @BeforeEach
  void setUp(Sandbox sandbox) throws IOException {
    this.sandbox = sandbox;
    kubelet = sandbox.kubelet();
    machine = FakeMachine.in(sandbox.dir().toRealPath().resolve("m"));
    dev = Files.createDirectories(machine.root().resolve("dev"));
  }

  private HostDevices.Builder describe() {
    return HostDevices.builder(RESOURCE).machine(Machine.at(machine.root()));
  }

  /** With no poll, only a file event can bring a change. */
  private void serve(HostDevices.Builder description) {
    sandbox.start(
        managerFor(kubelet).pollInterval(Duration.ofDays(1)).add(description.build()).build());
  }

  private FakeDevice card(int slot) {
    return machine.pci("0000:0" + slot + ":00.0", "1234", "5678");
  }

  private Path link(String name, String target) throws IOException {
    Path link = dev.resolve(name);
    Files.createDirectories(link.getParent());
    Files.deleteIfExists(link);
    return Files.createSymbolicLink(link, dev.resolve(target));
  }

  private Allocation nodes(String... names) {
    Allocation allocation = Allocation.empty();
    for (String name : names) {
      allocation = allocation.withNode(dev.resolve(name));
    }
    return allocation;
  }

  private static List<Allocation> allocations(HostDevices.Builder description) throws IOException {
    return description.build().devices().stream().map(Device::allocation).toList();
  }

  @Test
  void aContainerKeepsItsStickWhenTwoSwapTheirNumbers() throws IOException {
    card(1).node("ttyUSB0").node("ttyUSB1");
    Path zigbee = link("serial/by-id/zigbee", "ttyUSB0");
    serve(describe().group(node(dev + "/serial/by-id/*")));
    kubelet.awaitAllocatable(RESOURCE, 1);
    DeviceSpec first = kubelet.admit("first", RESOURCE, 1).response().getDevices(0);

    link("serial/by-id/zigbee", "ttyUSB1");
    Path zwave = link("serial/by-id/zwave", "ttyUSB0");
    kubelet.awaitAllocatable(RESOURCE, 2);

    assertThat(first.getHostPath()).isEqualTo(zigbee.toString());
    assertThat(kubelet.admit("second", RESOURCE, 1).response().getDevices(0).getHostPath())
        .isEqualTo(zwave.toString());
  }

  @Test
  void aNodeIsOneDeviceThatReachesTheContainerUnderEveryPath() throws IOException {
    card(1).node("ttyUSB0");
    Path byId = link("serial/by-id/stick", "ttyUSB0");
    Path byPath = link("serial/by-path/port", "ttyUSB0");
    link("serial/by-id/dangling", "nothing");
    Files.createFile(dev.resolve("ttyRegular"));

    assertThat(
            describe()
                .group(node(dev + "/tty*"))
                .group(node(dev + "/serial/*/*"))
                .build()
                .devices())
        .containsExactly(
            Device.of(Device.idFor(byId.toString()) + "-0")
                .withNode(byId, dev.resolve("ttyUSB0"), "rw")
                .withNode(byId)
                .withNode(byId, byPath, "rw"));
  }

  @Test
  void aNodeKeepsItsIdWhileLinksComeAndGo() throws IOException {
    card(1).node("ttyUSB0");
    Path b = link("links/b", "ttyUSB0");
    HostDevices plugin = describe().group(node(dev + "/links/*")).build();
    String id = plugin.devices().get(0).id();

    Path a = link("links/a", "ttyUSB0");
    assertThat(plugin.devices()).map(Device::id).containsExactly(id);

    Files.delete(b);
    assertThat(plugin.devices()).containsExactly(Device.of(id).withNode(a));
  }

  @Test
  void aNameBeyondAsciiArrivesWholeInAnyLocale() throws IOException {
    card(1).node("ttyUSB0").node("ttyUSB1");
    Path dir = Files.createDirectory(dev.resolve("by-id"));
    Files.createSymbolicLink(
        Path.of(URI.create(dir.toUri() + "Ger%C3%A4t")), dev.resolve("ttyUSB0"));
    Files.createSymbolicLink(Path.of(URI.create(dir.toUri() + "Latin%E4")), dev.resolve("ttyUSB1"));

    serve(describe().group(node(dir + "/*")));

    kubelet.awaitAllocatable(RESOURCE, 1);
    DeviceSpec node = kubelet.admit("pod", RESOURCE, 1).response().getDevices(0);
    assertThat(List.of(node.getHostPath(), node.getContainerPath())).containsOnly(dir + "/Gerät");
  }

  @Test
  void followsHotPlugInDirectoriesThatComeAndGo() throws IOException {
    serve(describe().group(2, node(dev + "/serial/by-id/*")));
    kubelet.awaitAllocatable(RESOURCE, 0);

    for (int i = 0; i < 2; i++) {
      Path link = link("serial/by-id/stick", "/dev/null");
      kubelet.awaitAllocatable(RESOURCE, 2);
      Files.delete(link);
      Files.delete(link.getParent());
      kubelet.awaitAllocatable(RESOURCE, 0);
    }
  }

  @Test
  void pairsTheNodesOfOneCardAndKnowsItsNumaNode() throws IOException {
    card(1).node("dri/card0");
    card(2).numaNode(1).node("dri/card1").node("dri/renderD128");

    List<Device> devices =
        describe().group(node(dev + "/dri/card*"), node(dev + "/dri/renderD*")).build().devices();

    assertThat(devices)
        .map(Device::allocation)
        .containsExactly(nodes("dri/card1", "dri/renderD128"));
    assertThat(devices.get(0).numaNodes()).containsExactly(1);
  }

  @Test
  void pairsUnrelatedNodesByNumberOrElseInOrder() throws IOException {
    card(1).node("controlC0").node("controlC1");
    card(2).node("pcmC1D0c");
    card(3).node("video4").node("video6");
    HostPath control = node(dev + "/controlC*");

    assertThat(allocations(describe().group(control, node(dev + "/pcm*"))))
        .containsExactly(nodes("controlC1", "pcmC1D0c"));
    assertThat(allocations(describe().group(control, node(dev + "/video*"))))
        .containsExactly(nodes("controlC0", "video4"), nodes("controlC1", "video6"));
    assertThat(allocations(describe().group(control, node(dev + "/pcm*").usedUpTo(5))))
        .containsExactly(nodes("controlC0", "pcmC1D0c"), nodes("controlC1", "pcmC1D0c"));
    assertThat(allocations(describe().group(control, node(dev + "/absent")))).isEmpty();
  }

  @Test
  void anOptionalMemberComesAndGoesUnderOneId() throws IOException {
    card(1).node("video0");
    FakeDevice second = card(2).node("video1");
    HostDevices plugin =
        describe().group(node(dev + "/video*"), node(dev + "/media*").optional()).build();
    List<String> ids = plugin.devices().stream().map(Device::id).toList();

    second.node("media0");

    assertThat(plugin.devices())
        .containsExactly(
            Device.of(ids.get(0)).withAllocation(nodes("video0")),
            Device.of(ids.get(1)).withAllocation(nodes("video1", "media0")));
  }

  @Test
  void placesNodesAndMountsInTheContainer() throws IOException {
    card(1).node("video0").node("video1");
    Path lib = Files.createDirectory(dev.resolve("lib"));
    HostPath cameras = node(dev + "/video*").in(Path.of("/cameras")).permissions("r");

    assertThat(allocations(describe().group(cameras, mount(lib.toString()).at(Path.of("/opt")))))
        .hasSize(2)
        .endsWith(
            Allocation.empty()
                .withNode(dev.resolve("video1"), Path.of("/cameras/video1"), "r")
                .withMount(lib, Path.of("/opt")));
  }

  @Test
  void findsUsbDevicesAndNeverRestartsAContainerOnAnOldNode() {
    machine.usb("1-1", "1a86", "7523").serial("other");
    serve(describe().group(usb("0x1A86", "7523", "A1")));
    kubelet.awaitAllocatable(RESOURCE, 0);
    FakeDevice stick = machine.usb("1-2", "1a86", "7523").serial("A1");
    machine.usb("1-3", "0403", "6001");
    kubelet.awaitAllocatable(RESOURCE, 1);

    assertThat(kubelet.admit("pod", RESOURCE, 1).response().getDevices(0).getHostPath())
        .isEqualTo(dev + "/bus/usb/001/003");
    kubelet.startContainer("pod");

    stick.unplug();
    kubelet.awaitAllocatable(RESOURCE, 0);
    assertThatThrownBy(() -> kubelet.startContainer("pod")).hasMessageContaining("is not offered");
  }

  @Test
  void packsOnRequest() {
    card(1).node("video0").node("video1");
    serve(describe().group(2, node(dev + "/video*")).policy(AllocationPolicy.PACKED));
    kubelet.awaitAllocatable(RESOURCE, 4);

    assertThat(kubelet.admit("pod", RESOURCE, 2).response().getDevicesList()).hasSize(1);
  }
}

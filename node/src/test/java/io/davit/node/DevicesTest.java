package io.davit.node;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import io.davit.testkit.FakeDevice;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;
import org.junit.jupiter.api.Test;

class DevicesTest extends WithMachine {
  private static final String GPU = "sys/devices/pci0000:3b/0000:3b:00.0";

  @Test
  void describesAPciDevice() throws IOException {
    fake.pci("0000:3b:00.0", "10de", "2330").driver("nouveau").numaNode(1).node("dri/card0");
    fake.pci("0000:00:1f.0", "8086", "0001").node("other");
    Path card = root.resolve("dev/dri/card0");
    assertThat(machine.pciDevices())
        .hasSize(2)
        .endsWith(
            new PciDevice(
                "0000:3b:00.0",
                "10de",
                "2330",
                "030200",
                Optional.empty(),
                Optional.of("nouveau"),
                OptionalInt.of(1),
                Optional.of("pci0000:3b"),
                List.of(card)));
    assertThat(machine.deviceNodes())
        .hasSize(2)
        .containsEntry(
            card, new DeviceNode(card, Optional.of(root.resolve(GPU)), OptionalInt.of(1)));
  }

  @Test
  void aDeviceBoundToVfioHasItsGroupsNode() throws IOException {
    fake.pci("0000:3b:00.0", "10de", "2330").driver("vfio-pci");
    Files.createSymbolicLink(
        root.resolve(GPU + "/iommu_group"), Path.of("../../../kernel/iommu_groups/17"));
    assertThat(machine.withDev(Path.of("/dev")).pciDevices().get(0).deviceNodes())
        .containsExactly(Path.of("/dev/vfio/17"));
  }

  @Test
  void followsAUsbDeviceUntilItIsUnplugged() throws IOException {
    FakeDevice stick =
        fake.usb("1-2", "0403", "6001").serial("Zäh 1").driver("ftdi_sio").node("ttyUSB0");
    assertThat(machine.usbDevices())
        .containsExactly(
            new UsbDevice(
                "1-2",
                "0403",
                "6001",
                Optional.of("Zäh 1"),
                List.of("ftdi_sio"),
                OptionalInt.empty(),
                Optional.empty(),
                root.resolve("dev/bus/usb/001/001"),
                List.of(root.resolve("dev/ttyUSB0"))));
    stick.unplug();
    assertThat(machine.usbDevices()).isEmpty();
  }

  @Test
  void aHubOwnsNoNodeOfTheDevicesBehindItAndTheControllerGivesTheirPlace() throws IOException {
    fake.pci("0000:3b:00.0", "8086", "a36d").numaNode(1);
    for (String path : List.of("usb1/1-2", "usb1/1-2/1-2.3")) {
      for (String file : List.of("idVendor", "idProduct", "busnum", "devnum")) {
        write(GPU + "/" + path + "/" + file, "1");
      }
      link("sys/bus/usb/devices/" + Path.of(path).getFileName(), GPU + "/" + path);
    }
    String tty = GPU + "/usb1/1-2/1-2.3/1-2.3:1.0/tty/ttyACM0";
    write(tty + "/uevent", "MAJOR=166\nMINOR=0\nDEVNAME=ttyACM0\n");
    link("sys/dev/char/166:0", tty);
    link("sys/bus/usb/devices/1-2.3:1.0", GPU + "/usb1/1-2/1-2.3/1-2.3:1.0");
    assertThat(machine.usbDevices())
        .allMatch(device -> device.numaNode().equals(OptionalInt.of(1)))
        .allMatch(device -> device.pcieRoot().equals(Optional.of("pci0000:3b")))
        .map(UsbDevice::deviceNodes)
        .containsExactly(List.of(), List.of(root.resolve("dev/ttyACM0")));
  }

  @Test
  void aMalformedIdIsNamed() throws IOException {
    fake.pci("0000:3b:00.0", "nvidia", "2330");
    assertThatIOException()
        .isThrownBy(machine::pciDevices)
        .withMessageStartingWith(root.resolve(GPU + "/vendor") + " is malformed");
  }

  private void link(String name, String target) throws IOException {
    Files.createDirectories(root.resolve(name).getParent());
    Files.createSymbolicLink(root.resolve(name), root.resolve(target));
  }
}

package io.davit.node.internal;

import io.davit.core.internal.text.Errors;
import io.davit.node.DeviceNode;
import io.davit.node.PciDevice;
import io.davit.node.UsbDevice;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.NotLinkException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads PCI and USB devices from sysfs. One that is unplugged meanwhile is left out. */
public final class DeviceReader {
  private static final Pattern ID = Pattern.compile("(?:0x)?([0-9a-f]+)");
  private static final Pattern ROOT_COMPLEX = Pattern.compile("pci[0-9a-f]{4,}:[0-9a-f]{2}");
  private static final Pattern DEVICE_NAME = Pattern.compile("(?m)^DEVNAME=(.+)$");

  private final Path sys;
  private final Path dev;

  private interface Describer<T> {
    T describe(Path dir, List<Path> nodes) throws IOException;
  }

  public DeviceReader(Path sys, Path dev) {
    this.sys = sys;
    this.dev = dev;
  }

  public List<PciDevice> pci() throws IOException {
    return devices("pci", this::pciDevice);
  }

  public List<UsbDevice> usb() throws IOException {
    return devices("usb", this::usbDevice);
  }

  public Map<Path, DeviceNode> nodes() throws IOException {
    Map<Path, DeviceNode> nodes = new HashMap<>();
    for (Path dir : nodeDirs()) {
      Path path = nodePath(dir).orElse(null);
      if (path != null) {
        Optional<Path> hardware = target(dir.resolve("device"));
        nodes.put(path, new DeviceNode(path, hardware, numaNode(dir)));
      }
    }
    return Map.copyOf(nodes);
  }

  private List<Path> nodeDirs() throws IOException {
    List<Path> dirs = new ArrayList<>();
    for (String kind : List.of("char", "block")) {
      for (Path link : KernelFile.list(sys.resolve("dev/" + kind))) {
        target(link).ifPresent(dirs::add);
      }
    }
    return dirs;
  }

  private Optional<Path> nodePath(Path dir) throws IOException {
    Matcher name = DEVICE_NAME.matcher(text(dir, "uevent").orElse(""));
    return name.find() ? Optional.of(dev.resolve(name.group(1))) : Optional.empty();
  }

  private PciDevice pciDevice(Path dir, List<Path> nodes) throws IOException {
    Optional<String> driver = target(dir.resolve("driver")).map(DeviceReader::name);
    Set<Path> all = new TreeSet<>(nodes);
    if (driver.orElse("").contains("vfio")) {
      target(dir.resolve("iommu_group"))
          .ifPresent(group -> all.add(dev.resolve("vfio/" + name(group))));
    }
    // Only root may read it.
    boolean hasSerial = Files.isReadable(dir.resolve("serial_number"));
    return new PciDevice(
        name(dir),
        id(dir, "vendor"),
        id(dir, "device"),
        id(dir, "class"),
        hasSerial ? text(dir, "serial_number") : Optional.empty(),
        driver,
        numaNode(dir),
        pcieRoot(dir),
        List.copyOf(all));
  }

  private UsbDevice usbDevice(Path dir, List<Path> nodes) throws IOException {
    long bus = KernelFile.read(dir, "busnum").number();
    long number = KernelFile.read(dir, "devnum").number();
    Path busNode = dev.resolve(String.format(Locale.ROOT, "bus/usb/%03d/%03d", bus, number));
    Set<String> drivers = new TreeSet<>();
    for (Path child : KernelFile.list(dir)) {
      if (isUsbInterface(child)) {
        target(child.resolve("driver")).map(DeviceReader::name).ifPresent(drivers::add);
      }
    }
    return new UsbDevice(
        name(dir),
        id(dir, "idVendor"),
        id(dir, "idProduct"),
        text(dir, "serial"),
        List.copyOf(drivers),
        numaNode(dir),
        pcieRoot(dir),
        busNode,
        nodes.stream().filter(node -> !node.equals(busNode)).sorted().toList());
  }

  /** A device node belongs to the nearest device of the bus above it, so not to a bridge or hub. */
  private <T> List<T> devices(String bus, Describer<T> describer) throws IOException {
    Map<Path, List<Path>> nodesByDevice = new LinkedHashMap<>();
    for (Path link : KernelFile.list(sys.resolve("bus/" + bus + "/devices"))) {
      if (!(bus.equals("usb") && isUsbInterface(link))) {
        target(link).ifPresent(dir -> nodesByDevice.put(dir, new ArrayList<>()));
      }
    }
    for (Path dir : nodesByDevice.isEmpty() ? List.<Path>of() : nodeDirs()) {
      for (Path above = dir; above != null; above = above.getParent()) {
        List<Path> nodes = nodesByDevice.get(above);
        if (nodes != null) {
          nodePath(dir).ifPresent(nodes::add);
          break;
        }
      }
    }
    List<T> devices = new ArrayList<>();
    for (Map.Entry<Path, List<Path>> device : nodesByDevice.entrySet()) {
      try {
        devices.add(describer.describe(device.getKey(), device.getValue()));
      } catch (NoSuchFileException unplugged) {
        // Its files go before its directory does.
      }
    }
    return List.copyOf(devices);
  }

  private OptionalInt numaNode(Path device) throws IOException {
    for (Path dir = device; dir != null && dir.startsWith(sys); dir = dir.getParent()) {
      File file = dir.resolve("numa_node").toFile();
      // Most directories lack it, and a failed open costs an exception.
      OptionalLong id = file.exists() ? KernelFile.findNumber(file) : OptionalLong.empty();
      if (id.isPresent()) {
        return id.getAsLong() < 0 ? OptionalInt.empty() : OptionalInt.of((int) id.getAsLong());
      }
    }
    return OptionalInt.empty();
  }

  private Optional<String> pcieRoot(Path device) {
    for (Path part : sys.relativize(device)) {
      if (ROOT_COMPLEX.matcher(part.toString()).matches()) {
        return Optional.of(part.toString());
      }
    }
    return Optional.empty();
  }

  private static boolean isUsbInterface(Path path) {
    return name(path).contains(":");
  }

  private static String id(Path dir, String name) throws IOException {
    KernelFile file = KernelFile.read(dir, name);
    Matcher id = ID.matcher(file.text());
    if (!id.matches()) {
      throw file.malformed(Errors.quote(file.text()) + " is not a hexadecimal ID");
    }
    return id.group(1);
  }

  private static Optional<String> text(Path dir, String name) throws IOException {
    return KernelFile.find(dir, name).map(KernelFile::text).filter(text -> !text.isEmpty());
  }

  private static Optional<Path> target(Path link) throws IOException {
    try {
      return Optional.of(link.resolveSibling(Files.readSymbolicLink(link)).normalize());
    } catch (NoSuchFileException | NotLinkException absent) {
      return Optional.empty();
    }
  }

  private static String name(Path path) {
    return String.valueOf(path.getFileName());
  }
}

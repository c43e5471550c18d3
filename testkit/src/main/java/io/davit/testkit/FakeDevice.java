package io.davit.testkit;

import java.util.ArrayList;
import java.util.List;
import java.util.function.IntSupplier;

/** A PCI or USB device of a {@link FakeMachine}. */
public final class FakeDevice {
  private final KernelTree tree;
  private final boolean usb;
  private final String name;
  private final String dir;
  private final IntSupplier minors;
  private final List<String> files = new ArrayList<>();

  FakeDevice(KernelTree tree, String bus, String name, String dir, IntSupplier minors) {
    this.tree = tree;
    this.usb = bus.equals("usb");
    this.name = name;
    this.dir = dir;
    this.minors = minors;
    link("sys/bus/" + bus + "/devices/" + name, dir);
  }

  public FakeDevice serial(String serial) {
    tree.write(dir + (usb ? "/serial" : "/serial_number"), serial);
    return this;
  }

  public FakeDevice driver(String driver) {
    tree.link(dir + (usb ? "/" + name + ":1.0" : "") + "/driver", "sys/bus/drivers/" + driver);
    return this;
  }

  public FakeDevice numaNode(int id) {
    tree.write(dir + "/numa_node", id);
    return this;
  }

  /** Gives it a node under {@code dev}, such as {@code ttyUSB0}. That is a regular file. */
  public FakeDevice node(String path) {
    int minor = minors.getAsInt();
    tree.write(
        dir + "/nodes/" + minor + "/uevent", "MAJOR=240\nMINOR=" + minor + "\nDEVNAME=" + path);
    tree.link(dir + "/nodes/" + minor + "/device", dir);
    link("sys/dev/char/240:" + minor, dir + "/nodes/" + minor);
    tree.write("dev/" + path, "");
    files.add("dev/" + path);
    return this;
  }

  /** Removes the device and its nodes. */
  public void unplug() {
    files.forEach(tree::delete);
    files.clear();
    tree.delete(dir);
  }

  private void link(String link, String target) {
    tree.link(link, target);
    files.add(link);
  }
}

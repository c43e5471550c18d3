package io.davit.deviceplugin.internal.host;

import io.davit.deviceplugin.Allocation;
import io.davit.node.UsbDevice;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** The settings of a {@code HostPath}. They change only while it makes a copy of itself. */
public final class Member {
  /** An empty serial number stands for any. */
  public record Usb(String vendor, String product, String serial) {
    boolean matches(UsbDevice device) {
      return vendor.equals(device.vendor())
          && product.equals(device.product())
          && (serial.isEmpty() || serial.equals(device.serial().orElse("")));
    }
  }

  public List<Glob> globs = List.of();
  public @Nullable Usb usb;
  public boolean mount;
  public boolean writable;
  public String permissions = "rw";
  public @Nullable Path target;
  public boolean targetIsDirectory;
  public boolean optional;
  public boolean all;
  public int uses = 1;

  public Member copy() {
    Member copy = new Member();
    copy.globs = globs;
    copy.usb = usb;
    copy.mount = mount;
    copy.writable = writable;
    copy.permissions = permissions;
    copy.target = target;
    copy.targetIsDirectory = targetIsDirectory;
    copy.optional = optional;
    copy.all = all;
    copy.uses = uses;
    return copy;
  }

  public boolean isLiteral() {
    return globs.size() == 1 && globs.getFirst().isLiteral();
  }

  /** Gives the container one match, under every path that led to it. */
  Allocation grant(Allocation before, Match match) {
    Allocation after = before;
    for (Path path : match.paths()) {
      Path inside =
          target == null ? path : targetIsDirectory ? target.resolve(path.getFileName()) : target;
      if (!mount) {
        after = after.withNode(match.hostPath(), inside, permissions);
      } else {
        after = writable ? after.withWritableMount(path, inside) : after.withMount(path, inside);
      }
    }
    return after;
  }

  /** Part of the IDs of devices that no one match names. */
  @Override
  public String toString() {
    return usb != null
        ? "usb-" + usb.vendor() + ":" + usb.product()
        : globs.stream().map(glob -> glob.pattern().toString()).collect(Collectors.joining(","));
  }
}

package io.davit.deviceplugin;

import static com.google.common.base.Preconditions.checkArgument;

import com.google.common.base.Strings;
import io.davit.core.internal.text.Errors;
import io.davit.deviceplugin.internal.host.Glob;
import io.davit.deviceplugin.internal.host.Member;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Locale;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * One member of a group of {@link HostDevices}: what to look for on the host, and how a container
 * gets it. By default each device has one match, at the path that matched. Immutable.
 */
public final class HostPath {
  private static final Pattern USB_ID = Pattern.compile("(?:0x)?([0-9a-f]{1,4})");

  private final Member member;

  private HostPath(Member member) {
    this.member = member;
  }

  /**
   * Device nodes, or links to them, to read and write. A node that several paths lead to is one
   * match, named after the most stable of them, so prefer a pattern in a {@code by-id} directory.
   *
   * @param globs absolute paths with {@code *}, {@code ?} and {@code [...]} in any part. One with
   *     no wildcard may be a directory, which stands for all the nodes in it.
   */
  public static HostPath node(String... globs) {
    checkArgument(globs.length > 0, "give at least one path");
    Member member = new Member();
    member.globs = Arrays.stream(globs).map(Glob::parse).toList();
    return new HostPath(member);
  }

  /** Files or directories, mounted read-only. With no wildcard, it goes with every device. */
  public static HostPath mount(String glob) {
    return node(glob)
        .with(copy -> {
          copy.mount = true;
          copy.all = copy.isLiteral();
        });
  }

  /** The raw nodes, under {@code /dev/bus/usb}, of USB devices with IDs as {@code lsusb} prints. */
  public static HostPath usb(String vendor, String product) {
    return usb(vendor, product, "");
  }

  /** As {@link #usb(String, String)}, with this serial number unless it is empty. */
  public static HostPath usb(String vendor, String product, String serial) {
    Member member = new Member();
    member.usb = new Member.Usb(usbId("vendor", vendor), usbId("product", product), serial.strip());
    return new HostPath(member);
  }

  private static String usbId(String what, String text) {
    Matcher id = USB_ID.matcher(text.strip().toLowerCase(Locale.ROOT));
    checkArgument(
        id.matches(),
        "USB %s %s must be up to four hexadecimal digits, as in 1a86",
        what,
        Errors.quote(text));
    return Strings.padStart(id.group(1), 4, '0');
  }

  /** Puts the match at this path in the container. */
  public HostPath at(Path containerPath) {
    return placed(containerPath, false);
  }

  /** Puts the match, under its own file name, in this directory of the container. */
  public HostPath in(Path containerDirectory) {
    return placed(containerDirectory, true);
  }

  private HostPath placed(Path target, boolean directory) {
    checkArgument(target.isAbsolute(), "container path \"%s\" must be absolute", target);
    return with(copy -> {
      copy.target = target;
      copy.targetIsDirectory = directory;
    });
  }

  /** A node's permissions: one or more of {@code r}, {@code w} and {@code m} (mknod). */
  public HostPath permissions(String permissions) {
    checkArgument(!member.mount, "%s is a mount, which has no permissions", member);
    String checked = Allocation.checkPermissions(permissions, member);
    return with(copy -> copy.permissions = checked);
  }

  /** Lets the container change a mount. */
  public HostPath writable() {
    checkArgument(member.mount, "%s is a node, which has permissions instead", member);
    return with(copy -> copy.writable = true);
  }

  /** A device is offered also without this member. It needs at least one of its members. */
  public HostPath optional() {
    return with(copy -> copy.optional = true);
  }

  /** Every device of the group gets all of this member's matches. */
  public HostPath all() {
    return with(copy -> copy.all = true);
  }

  /** Lets each match be part of this many devices, when other members have more matches. */
  public HostPath usedUpTo(int devices) {
    checkArgument(devices > 0, "the limit of %s is %s; it must be 1 or more", member, devices);
    return with(copy -> {
      copy.all = false;
      copy.uses = devices;
    });
  }

  private HostPath with(Consumer<Member> change) {
    Member copy = member.copy();
    change.accept(copy);
    return new HostPath(copy);
  }

  Member member() {
    return member.copy();
  }
}

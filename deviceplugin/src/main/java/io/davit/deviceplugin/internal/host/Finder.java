package io.davit.deviceplugin.internal.host;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.internal.text.Errors;
import io.davit.node.DeviceNode;
import io.davit.node.Machine;
import io.davit.node.UsbDevice;
import io.davit.skeleton.internal.PathText;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Set;
import java.util.TreeSet;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Finds what members match on the machine. It reads sysfs only after a change. Not thread-safe. */
final class Finder {
  private static final Logger log = LoggerFactory.getLogger(Finder.class);
  private static final int TYPE_BITS = 0xf000;
  private static final Set<Integer> CHARACTER_OR_BLOCK = Set.of(0x2000, 0x6000);

  private final Machine machine;
  private final List<Member> members;
  private final StableNames names = new StableNames();
  private Set<Path> watched = Set.of();
  private Set<Path> garbled = Set.of();
  private Set<Object> nodeFiles = Set.of();
  private Map<Path, DeviceNode> facts = Map.of();
  private Set<Path> busNodes = Set.of();
  private List<UsbDevice> usb = List.of();

  Finder(Machine machine, List<Member> members) {
    this.machine = machine;
    this.members = members;
  }

  /** The directories in which a change could alter the latest result. */
  Set<Path> watched() {
    return watched;
  }

  Map<Member, List<Match>> find() throws IOException {
    watched = new HashSet<>();
    Set<Path> skipped = new HashSet<>();
    Set<Object> files = new HashSet<>();
    Map<Path, Set<Path>> pathsByNode = new HashMap<>();
    Map<Member, Map<Path, List<Path>>> found = new HashMap<>();
    for (Member member : members) {
      Set<Path> paths = new TreeSet<>();
      for (Glob glob : member.globs) {
        glob.expand(paths, watched);
      }
      Map<Path, List<Path>> byNode = new LinkedHashMap<>();
      for (Path path : paths) {
        try {
          if (follow(path) && isText(path, skipped)) {
            // Several links may lead to one node, which must not be handed out twice.
            Path node = member.mount ? path : path.toRealPath();
            files.add(Files.readAttributes(node, BasicFileAttributes.class).fileKey());
            byNode.computeIfAbsent(node, _ -> new ArrayList<>()).add(path);
            pathsByNode.computeIfAbsent(node, _ -> new HashSet<>()).add(path);
          }
        } catch (NoSuchFileException e) {
          log.trace("{} has just been unplugged", path);
        }
      }
      found.put(member, byNode);
    }
    garbled = skipped;
    names.update(pathsByNode);
    if (!files.equals(nodeFiles)) {
      facts = machine.deviceNodes();
      nodeFiles = files;
    }
    if (members.stream().anyMatch(member -> member.usb != null)) {
      readUsb();
    }
    Map<Member, List<Match>> matches = new HashMap<>();
    for (Map.Entry<Member, Map<Path, List<Path>>> entry : found.entrySet()) {
      Member member = entry.getKey();
      matches.put(
          member, member.usb != null ? usbMatches(member.usb) : matches(member, entry.getValue()));
    }
    return matches;
  }

  /** Whether the path leads anywhere. A link's target may come and go while the link stays. */
  private boolean follow(Path path) throws IOException {
    if (Files.isSymbolicLink(path)) {
      Optional.ofNullable(path.resolveSibling(Files.readSymbolicLink(path)).normalize().getParent())
          .ifPresent(watched::add);
    }
    return Files.exists(path);
  }

  private boolean isText(Path path, Set<Path> skipped) {
    try {
      return !PathText.of(path).isEmpty();
    } catch (IllegalArgumentException e) {
      if (skipped.add(path) && !garbled.contains(path)) {
        log.warn("not offering a device: {}", Errors.describe(e));
      }
      return false;
    }
  }

  private List<Match> matches(Member member, Map<Path, List<Path>> pathsByNode) throws IOException {
    List<Match> matches = new ArrayList<>();
    for (Map.Entry<Path, List<Path>> entry : pathsByNode.entrySet()) {
      Path node = entry.getKey();
      Optional<DeviceNode> known = Optional.ofNullable(facts.get(node));
      // The runtime takes a directory for all the nodes in it.
      if (member.mount
          || known.isPresent()
          || isNode(node)
          || (member.isLiteral() && Files.isDirectory(node))) {
        matches.add(
            new Match(
                PathText.of(names.name(node)),
                names.hostPath(node),
                entry.getValue(),
                known.flatMap(DeviceNode::hardware),
                known.map(DeviceNode::numaNode).orElse(OptionalInt.empty())));
      }
    }
    return matches;
  }

  private static boolean isNode(Path path) throws IOException {
    try {
      return CHARACTER_OR_BLOCK.contains((int) Files.getAttribute(path, "unix:mode") & TYPE_BITS);
    } catch (NoSuchFileException _) {
      return false;
    }
  }

  /** Each bus has a root hub, so the known devices show where the nodes of new ones will be. */
  private void readUsb() throws IOException {
    Set<Path> present = listBuses();
    if (present.isEmpty() || !present.equals(busNodes)) {
      usb = machine.usbDevices();
      busNodes = present;
      listBuses();
    }
  }

  @CanIgnoreReturnValue
  private Set<Path> listBuses() throws IOException {
    Set<Path> nodes = new HashSet<>();
    if (!usb.isEmpty()) {
      new Glob(usb.getFirst().busNode().resolveSibling("../*/*").normalize())
          .expand(nodes, watched);
    }
    return nodes;
  }

  /**
   * The raw node's number changes at each plugging, and a container needs it at that very path. The
   * kubelet would replay an old one, which may by then be another device's, so it is in the name.
   */
  private List<Match> usbMatches(Member.Usb wanted) {
    List<Match> matches = new ArrayList<>();
    for (UsbDevice device : usb) {
      Path node = device.busNode();
      if (wanted.matches(device) && Files.exists(node)) {
        String name =
            "usb-%s:%s-%s@%s"
                .formatted(
                    device.vendor(),
                    device.product(),
                    device.serial().orElse(device.port()),
                    node.subpath(node.getNameCount() - 2, node.getNameCount()));
        matches.add(new Match(name, node, List.of(node), Optional.empty(), device.numaNode()));
      }
    }
    return matches;
  }
}

package io.davit.examples;

import static com.google.common.base.Preconditions.checkArgument;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.Hashing;
import io.davit.deviceplugin.Device;
import io.davit.deviceplugin.DevicePlugin;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.NotDirectoryException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.SortedSet;
import java.util.TreeSet;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The device nodes that match some patterns. A container finds each at the path that matched. */
final class HostDevices implements DevicePlugin {
  private static final Logger log = LoggerFactory.getLogger(HostDevices.class);
  private static final Pattern WILDCARD = Pattern.compile("[*?\\[{\\\\]");

  /** Leaves room for the number of a share in an ID's 63 characters. */
  private static final Pattern FIT_FOR_ID = Pattern.compile("\\p{Print}{1,57}");

  private static final int TYPE_BITS = 0xf000;
  private static final Set<Integer> CHARACTER_OR_BLOCK = Set.of(0x2000, 0x6000);

  private final String resourceName;
  private final List<Path> globs;
  private final int shares;
  private @Nullable List<Device> nodes;
  private List<Device> devices = List.of();

  HostDevices(String resourceName, List<String> globs, int shares) {
    this.resourceName = resourceName;
    this.globs = globs.stream().map(HostDevices::parse).toList();
    this.shares = shares;
  }

  private static Path parse(String text) {
    Path glob = Path.of(text.strip()).normalize();
    checkArgument(glob.isAbsolute(), "--path \"%s\" must be absolute", text);
    checkArgument(!text.contains("**"), "--path \"%s\" has **; use one * for each directory", text);
    try {
      glob.forEach(part -> glob.getFileSystem().getPathMatcher("glob:" + part));
    } catch (PatternSyntaxException e) {
      throw new IllegalArgumentException("--path \"" + text + "\": " + e.getDescription(), e);
    }
    return glob;
  }

  @Override
  public String resourceName() {
    return resourceName;
  }

  @Override
  public synchronized List<Device> devices() throws IOException {
    SortedSet<Path> matches = new TreeSet<>();
    for (Path glob : globs) {
      expand(Path.of("/"), glob, 0, matches);
    }
    List<Device> found = new ArrayList<>();
    Set<Path> seen = new HashSet<>();
    for (Path match : matches) {
      // Several links may lead to one node, which must not be handed out twice.
      Path node = deviceNode(match);
      if (node != null && seen.add(node)) {
        found.add(Device.of(id(node)).withNode(node, match, "rw"));
      }
    }
    if (!found.equals(nodes)) {
      log.info("{}: {} character or block devices match {}", resourceName, found.size(), globs);
      nodes = found;
      devices = found.stream().flatMap(node -> node.shares(shares).stream()).toList();
    }
    return devices;
  }

  private static void expand(Path dir, Path glob, int depth, Set<Path> matches) throws IOException {
    if (depth == glob.getNameCount()) {
      matches.add(dir);
      return;
    }
    String part = glob.getName(depth).toString();
    if (!WILDCARD.matcher(part).find()) {
      expand(dir.resolve(part), glob, depth + 1, matches);
      return;
    }
    try (DirectoryStream<Path> entries = Files.newDirectoryStream(dir, part)) {
      for (Path entry : entries) {
        expand(entry, glob, depth + 1, matches);
      }
    } catch (NoSuchFileException | NotDirectoryException e) {
      log.trace("nothing is plugged in under {}", dir);
    }
  }

  private static @Nullable Path deviceNode(Path path) throws IOException {
    try {
      return Files.exists(path)
              && CHARACTER_OR_BLOCK.contains(
                  (int) Files.getAttribute(path, "unix:mode") & TYPE_BITS)
          ? path.toRealPath()
          : null;
    } catch (NoSuchFileException unpluggedMeanwhile) {
      return null;
    }
  }

  /** It names the node and not a link, so a held node stays held while links come and go. */
  static String id(Path node) {
    String name = node.toString();
    return FIT_FOR_ID.matcher(name).matches()
        ? name
        : Hashing.sha256().hashString(name, UTF_8).toString().substring(0, 32);
  }
}

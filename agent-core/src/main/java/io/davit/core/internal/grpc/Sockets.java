package io.davit.core.internal.grpc;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import java.io.IOException;
import java.net.ConnectException;
import java.net.StandardProtocolFamily;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.BasicFileAttributes;
import java.nio.file.attribute.FileTime;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;

/** Socket files: their limits, their identity, and whether anybody is behind them. */
public final class Sockets {
  /** The JDK's limit on a socket's path, one below Go's. */
  public static final int MAX_PATH_BYTES = 106;

  /** What a directory must leave for a slash and the shortest name that we generate. */
  private static final int MIN_ROOM = 23;

  private Sockets() {}

  /**
   * One socket file. A re-created one may reuse the inode number, so the time of binding counts
   * too.
   */
  public record Identity(Object inode, Instant boundAt) {}

  public static int length(Path path) {
    return path.toString().getBytes(StandardCharsets.UTF_8).length;
  }

  public static void checkLength(Path socket) {
    if (length(socket) > MAX_PATH_BYTES) {
      throw new IllegalArgumentException(
          "socket path %s has %d bytes; the limit is %d"
              .formatted(socket, length(socket), MAX_PATH_BYTES));
    }
  }

  public static void checkRoom(Path dir) {
    if (length(dir) + MIN_ROOM > MAX_PATH_BYTES) {
      throw new IllegalArgumentException(
          "pluginDir %s has %d bytes; the limit is %d, since a socket's path may have only %d"
              .formatted(dir, length(dir), MAX_PATH_BYTES - MIN_ROOM, MAX_PATH_BYTES));
    }
  }

  /** The socket at this path, following links; empty if there is none or another kind of file. */
  public static Optional<Identity> identify(Path path) {
    try {
      Map<String, Object> stat = Files.readAttributes(path, "unix:mode,fileKey,lastModifiedTime");
      return stat.get("mode") instanceof Integer mode
              && (mode & 0xf000) == 0xc000
              && stat.get("lastModifiedTime") instanceof FileTime time
          ? Optional.of(new Identity(Objects.requireNonNull(stat.get("fileKey")), time.toInstant()))
          : Optional.empty();
    } catch (IOException e) {
      return Optional.empty();
    }
  }

  /**
   * Whether this is a socket on which nobody listens. A stopped process, a full backlog or a lack
   * of permission does not count: only the kernel's refusal proves that the owner has gone.
   */
  public static boolean isDead(Path socket) {
    try (SocketChannel probe = SocketChannel.open(StandardProtocolFamily.UNIX)) {
      probe.configureBlocking(false);
      probe.connect(UnixDomainSocketAddress.of(socket));
      return false;
    } catch (IOException e) {
      return e instanceof ConnectException && identify(socket).isPresent();
    }
  }

  /** Removes the socket if its owner has gone, and says whether it did. */
  @CanIgnoreReturnValue
  public static boolean removeIfDead(Path socket) throws IOException {
    Optional<Identity> probed = identify(socket);
    return isDead(socket) && probed.equals(identify(socket)) && Files.deleteIfExists(socket);
  }

  /** Creates a directory and its parents, as 0755. */
  public static void createDirectory(Path dir) throws IOException {
    if (!Files.isDirectory(dir)) {
      Files.createDirectories(
          dir, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwxr-xr-x")));
    }
  }

  /** Creates the directories, and drops each that is an earlier one by device and inode. */
  public static List<Path> distinctDirectories(List<Path> dirs) {
    Map<Object, Path> distinct = new LinkedHashMap<>();
    for (Path dir : dirs) {
      try {
        createDirectory(dir);
        distinct.putIfAbsent(Files.readAttributes(dir, BasicFileAttributes.class).fileKey(), dir);
      } catch (IOException e) {
        distinct.put(dir, dir); // whoever uses it reports the failure, and tries again
      }
    }
    return List.copyOf(distinct.values());
  }
}

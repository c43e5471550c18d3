package io.davit.skeleton.internal.route;

import com.google.common.hash.Hashing;
import io.davit.core.internal.grpc.Sockets;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import java.util.regex.Pattern;

/**
 * The socket files of one plugin in one directory: {@code <name>.sock}, and {@code
 * <name>~<random>.sock} for an instance that needs one of its own. A name that is too long or unfit
 * for a file is shortened repeatably, with a hash that keeps it distinct.
 */
final class SocketNames {
  private static final String SUFFIX = ".sock";
  private static final int RANDOM_CHARS = "~123456".length();
  private static final int HASH_CHARS = "-12345678".length();

  private static final Pattern FOREIGN =
      Pattern.compile("(?!\\.|kubelet\\.sock$|.*~[0-9a-f]{6}\\.sock$).*");

  private final Path dir;
  private final Path plain;
  private final String freshPrefix;
  private final Pattern unique;

  /** The kind is the protocol's word for it. One object may serve several kinds under one name. */
  SocketNames(Path dir, String name, String kind) {
    this.dir = dir;
    int room = Sockets.MAX_PATH_BYTES - Sockets.length(dir) - 1 - SUFFIX.length();
    plain = dir.resolve(stem(name, room) + SUFFIX);
    String stem = stem(name, room - RANDOM_CHARS);
    // The digit differs between the kinds that share a directory.
    freshPrefix = stem + "~" + HexFormat.of().toLowHexDigit(kind.hashCode());
    unique = Pattern.compile(Pattern.quote(stem) + "~[0-9a-f]{6}\\.sock");
  }

  private static String stem(String name, int room) {
    // A leading dot would hide the socket from hosts, and kubelet.sock is the host's own.
    String safe = name.replaceAll("^\\.|[^A-Za-z0-9._-]", "_");
    if (safe.equals(name) && safe.length() <= room && !name.equals("kubelet")) {
      return name;
    }
    String hash = Hashing.murmur3_32_fixed().hashString(name, StandardCharsets.UTF_8).toString();
    return safe.substring(0, Math.max(0, Math.min(safe.length(), room - HASH_CHARS))) + "-" + hash;
  }

  Path plain() {
    return plain;
  }

  Path fresh() {
    String random = HexFormat.of().toHexDigits(ThreadLocalRandom.current().nextInt(), 5);
    return dir.resolve(freshPrefix + random + SUFFIX);
  }

  /** Whether one of the {@link #existing} sockets may be of this kind, and so take its place. */
  boolean isRival(Path socket) {
    return socket.equals(plain) || socket.toFile().getName().startsWith(freshPrefix);
  }

  /** The sockets of every instance of this plugin, live or dead. */
  Map<Path, Sockets.Identity> existing() throws IOException {
    return sockets(file -> file.equals(plain) || unique.matcher(file.toFile().getName()).matches());
  }

  /** The sockets of programs that are not built on this library, whose names tell nothing. */
  Map<Path, Sockets.Identity> foreign() throws IOException {
    return sockets(file -> FOREIGN.matcher(file.toFile().getName()).matches());
  }

  private Map<Path, Sockets.Identity> sockets(DirectoryStream.Filter<Path> filter)
      throws IOException {
    Map<Path, Sockets.Identity> sockets = new HashMap<>();
    try (DirectoryStream<Path> files = Files.newDirectoryStream(dir, filter)) {
      files.forEach(
          file -> Sockets.identify(file).ifPresent(identity -> sockets.put(file, identity)));
    }
    return sockets;
  }
}

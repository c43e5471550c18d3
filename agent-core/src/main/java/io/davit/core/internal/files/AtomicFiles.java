package io.davit.core.internal.files;

import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;

/** Replaces files so that a reader, a kill or a power cut sees the old content or the new. */
public final class AtomicFiles {
  /** The ordinary instance. */
  public static final AtomicFiles SYSTEM = new AtomicFiles(step -> {});

  private static final long LEFTOVER_AGE_MILLIS = Duration.ofMinutes(1).toMillis();

  /** What a change consists of. */
  public enum Step {
    WRITE,
    SYNC_FILE,
    RENAME,
    DELETE,
    SYNC_DIRECTORY
  }

  /** Told of each step just before it is taken; a throw stands for that step failing. */
  public interface Probe {
    void before(Step step) throws IOException;
  }

  private final Probe probe;

  public AtomicFiles(Probe probe) {
    this.probe = probe;
  }

  /**
   * Writes {@code target}, whose directory must exist, and returns once it is on disk.
   *
   * @param mode as in {@code rw-r--r--}; the umask does not apply
   */
  public void write(Path target, byte[] content, String mode) throws IOException {
    Set<PosixFilePermission> permissions = PosixFilePermissions.fromString(mode);
    // The suffix keeps readers that scan the directory, such as CDI's, away from partial content.
    Path temp =
        target.resolveSibling(
            ".davit-" + Long.toHexString(ThreadLocalRandom.current().nextLong()) + ".tmp");
    try {
      try (FileChannel file =
          FileChannel.open(
              temp, Set.of(CREATE_NEW, WRITE), PosixFilePermissions.asFileAttribute(permissions))) {
        Files.setPosixFilePermissions(temp, permissions);
        probe.before(Step.WRITE);
        for (ByteBuffer rest = ByteBuffer.wrap(content); rest.hasRemaining(); ) {
          file.write(rest);
        }
        probe.before(Step.SYNC_FILE);
        file.force(true);
      }
      probe.before(Step.RENAME);
      Files.move(temp, target, StandardCopyOption.ATOMIC_MOVE);
    } finally {
      Files.deleteIfExists(temp);
    }
    syncParent(target);
  }

  /** Deletes {@code target} durably, and says whether it existed. */
  public boolean delete(Path target) throws IOException {
    probe.before(Step.DELETE);
    boolean existed = Files.deleteIfExists(target);
    if (existed) {
      syncParent(target);
    }
    return existed;
  }

  /** Creates {@code dir} and its missing parents durably, with {@code mode} less the umask. */
  public void createDirectories(Path dir, String mode) throws IOException {
    Path parent = dir.toAbsolutePath().getParent();
    if (parent != null && !Files.isDirectory(dir)) {
      createDirectories(parent, "rwxr-xr-x");
      Files.createDirectories(
          dir, PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString(mode)));
      syncParent(dir);
    }
  }

  /** Deletes the temporary files of killed writers, sparing those that may be in use. */
  public void removeLeftovers(Path dir) throws IOException {
    long cutoff = System.currentTimeMillis() - LEFTOVER_AGE_MILLIS;
    try (DirectoryStream<Path> temps = Files.newDirectoryStream(dir, ".davit-*.tmp")) {
      for (Path temp : temps) {
        if (temp.toFile().lastModified() < cutoff) {
          Files.deleteIfExists(temp);
        }
      }
    }
  }

  private void syncParent(Path entry) throws IOException {
    probe.before(Step.SYNC_DIRECTORY);
    try (FileChannel dir = FileChannel.open(entry.toAbsolutePath().getParent(), READ)) {
      dir.force(true);
    }
  }
}

package io.davit.core;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import com.google.common.base.Utf8;
import com.google.common.hash.Hashing;
import io.davit.core.CheckpointFile.DamagedException;
import io.davit.core.internal.files.AtomicFiles;
import io.davit.core.internal.files.RangeLock;
import io.davit.core.internal.text.Errors;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.AccessDeniedException;
import java.nio.file.DirectoryStream;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.BasicFileAttributes;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Named byte strings that survive a kill, a restart and a power cut.
 *
 * <pre>{@code
 * CheckpointStore store = CheckpointStore.open(dir);
 * store.write("allocations", 1, bytes);
 * Optional<Checkpoint> saved = store.read("allocations", 1);
 * }</pre>
 *
 * <p>Any text is a safe name. The {@code version} arguments are the caller's own format version: a
 * checkpoint with a higher one is neither read nor overwritten. A damaged file is set aside,
 * reported, and from then on absent. A checkpoint takes at most 16 MiB, name included.
 *
 * <p>Threads, store instances and processes may share a directory. Every method blocks on the disk,
 * and waits up to a minute for the lock of its name. The store keeps nothing open between calls.
 */
public final class CheckpointStore {
  private static final Logger log = LoggerFactory.getLogger(CheckpointStore.class);

  private static final String PREFIX = "davit-";
  private static final String SUFFIX = ".ckpt";
  private static final String DAMAGED = ".damaged";
  private static final String FILE_MODE = "rw-------";
  private static final String DIR_MODE = "rwx------";
  private static final int READABLE_CHARS = 80;
  private static final int DAMAGED_FILES_KEPT = 16;

  /** Work done under the lock of a name. */
  @FunctionalInterface
  public interface Action<T extends @Nullable Object, E extends Exception> {
    T run() throws IOException, E;
  }

  /** Computes the next payload from the current checkpoint; an empty result deletes it. */
  @FunctionalInterface
  public interface Update {
    Optional<byte[]> apply(Optional<Checkpoint> current) throws IOException;
  }

  private final Path dir;
  private final Consumer<String> onDamaged;
  private final String bootId;
  private final AtomicFiles files;
  private final Duration lockTimeout;

  CheckpointStore(
      Path dir,
      Consumer<String> onDamaged,
      String bootId,
      AtomicFiles files,
      Duration lockTimeout) {
    this.dir = dir;
    this.onDamaged = onDamaged;
    this.bootId = bootId;
    this.files = files;
    this.lockTimeout = lockTimeout;
  }

  /** Opens the store in {@code dir}, creating the directory if need be. */
  public static CheckpointStore open(Path dir) throws IOException {
    return open(dir, name -> {});
  }

  /**
   * Opens the store in {@code dir}, creating the directory if need be.
   *
   * @param onDamaged given the name of each checkpoint that is set aside (the file's name, if
   *     {@link #names} came upon it), on the thread that found it; what it throws is logged
   */
  public static CheckpointStore open(Path dir, Consumer<String> onDamaged) throws IOException {
    try {
      AtomicFiles.SYSTEM.createDirectories(dir, DIR_MODE);
      AtomicFiles.SYSTEM.removeLeftovers(dir);
      String bootId = Files.readString(Path.of("/proc/sys/kernel/random/boot_id")).strip();
      return new CheckpointStore(
          dir.toRealPath(), onDamaged, bootId, AtomicFiles.SYSTEM, Duration.ofMinutes(1));
    } catch (IOException e) {
      throw cannotOpen(dir, e);
    }
  }

  static IOException cannotOpen(Path dir, IOException cause) {
    String why = Errors.describe(cause);
    if (cause instanceof AccessDeniedException) {
      why =
          "user %s cannot write there; run as root, or set stateDir"
              .formatted(System.getProperty("user.name"));
    } else if (cause instanceof FileAlreadyExistsException exists) {
      why = exists.getFile() + " is not a directory";
    }
    return new IOException("cannot keep checkpoints in " + dir + ": " + why, cause);
  }

  /** The same store as it would be seen during another boot, for testing what a reboot does. */
  public CheckpointStore withBootId(String bootId) {
    return new CheckpointStore(dir, onDamaged, bootId, files, lockTimeout);
  }

  /** The same store, waiting this long for the lock of a name instead of a minute. */
  public CheckpointStore withLockTimeout(Duration timeout) {
    return new CheckpointStore(dir, onDamaged, bootId, files, timeout);
  }

  /**
   * Returns the checkpoint, or nothing if it is absent or was damaged.
   *
   * @param version the newest format that the caller understands
   * @throws CheckpointTooNewException if it has a newer one
   */
  public Optional<Checkpoint> read(String name, int version) throws IOException {
    Path path = path(name);
    return lockAndLoad(path, name, version)
        .map(file -> new Checkpoint(file.version(), file.payload(), file.bootId().equals(bootId)));
  }

  /**
   * Replaces the checkpoint, and returns once it is on disk. After a throw the old one remains.
   *
   * @throws CheckpointTooNewException if the one on disk has a version above {@code version}
   */
  public void write(String name, int version, byte[] payload) throws IOException {
    Path path = path(name);
    lockFile(
        path,
        () -> {
          CheckpointFile previous = load(path, name, version);
          try {
            files.write(
                path, new CheckpointFile(version, bootId, name, payload).encode(), FILE_MODE);
          } catch (IOException e) {
            throw undo("write", path, previous, e);
          }
          return true;
        });
  }

  /**
   * Deletes the checkpoint, whatever its payload's version, and says whether there was one. After a
   * throw it remains.
   */
  public boolean delete(String name) throws IOException {
    Path path = path(name);
    return lockFile(
        path,
        () -> {
          CheckpointFile previous = load(path, name, Integer.MAX_VALUE);
          try {
            return files.delete(path);
          } catch (IOException e) {
            throw undo("delete", path, previous, e);
          }
        });
  }

  /** Reads, changes and writes a checkpoint, with no other thread or process in between. */
  public void update(String name, int version, Update update) throws IOException {
    locked(
        name,
        () -> {
          Optional<byte[]> next = update.apply(read(name, version));
          if (next.isEmpty()) {
            return delete(name);
          }
          write(name, version, next.get());
          return true;
        });
  }

  /**
   * Runs {@code action} while every other thread and process is kept from {@code name}. The action
   * may call the store. Other names are not held up, and a process that dies loses its locks.
   */
  public <T extends @Nullable Object, E extends Exception> T locked(
      String name, Action<T, E> action) throws IOException, E {
    return lockFile(path(name), action);
  }

  /** The names that start with {@code prefix}, sorted. It does not wait for locked names. */
  public List<String> names(String prefix) throws IOException {
    List<String> names = new ArrayList<>();
    for (Path path : list(PREFIX + readable(prefix) + "*" + SUFFIX)) {
      CheckpointFile file;
      try {
        try {
          file = parse(path);
        } catch (DamagedException e) {
          // Look again under the lock, lest a good file that has just replaced it be set aside.
          file = lockAndLoad(path, path.toFile().getName(), Integer.MAX_VALUE).orElse(null);
        }
      } catch (CheckpointTooNewException e) {
        log.warn("not listing a checkpoint: {}", e.getMessage());
        continue;
      }
      if (file != null && file.name().startsWith(prefix)) {
        names.add(file.name());
      }
    }
    return names.stream().sorted().toList();
  }

  private <T extends @Nullable Object, E extends Exception> T lockFile(
      Path path, Action<T, E> action) throws IOException, E {
    long position = Hashing.sha256().hashString(path.toFile().getName(), UTF_8).asLong() >>> 2;
    RangeLock lock;
    try {
      files.createDirectories(dir, DIR_MODE);
      lock = RangeLock.acquire(dir.resolve(".davit.lock"), position, lockTimeout);
    } catch (IOException e) {
      throw new IOException("cannot lock checkpoint " + path + ": " + e, e);
    }
    try {
      return action.run();
    } finally {
      lock.close();
    }
  }

  private Optional<CheckpointFile> lockAndLoad(Path path, String name, int version)
      throws IOException {
    return lockFile(path, () -> Optional.ofNullable(load(path, name, version)));
  }

  private @Nullable CheckpointFile load(Path path, String name, int version) throws IOException {
    try {
      CheckpointFile file = parse(path);
      if (file != null && file.version() > version) {
        throw CheckpointFile.tooNew(path, "format", file.version(), version);
      }
      return file;
    } catch (DamagedException e) {
      setAside(path, name, e);
      return null;
    }
  }

  private @Nullable CheckpointFile parse(Path path) throws IOException, DamagedException {
    try {
      if (!Files.readAttributes(path, BasicFileAttributes.class, NOFOLLOW_LINKS).isRegularFile()) {
        throw new DamagedException("it is not a regular file");
      }
      try (InputStream in = Files.newInputStream(path)) {
        CheckpointFile file =
            CheckpointFile.decode(path, in.readNBytes(CheckpointFile.MAX_BYTES + 1));
        if (!path(file.name()).equals(path)) {
          throw new DamagedException("it belongs to another name");
        }
        return file;
      }
    } catch (NoSuchFileException absent) {
      return null;
    }
  }

  private void setAside(Path path, String name, DamagedException reason) throws IOException {
    Path aside = Path.of(path + DAMAGED);
    Files.move(path, aside, StandardCopyOption.REPLACE_EXISTING);
    log.error("set damaged checkpoint aside as {}: {}", aside, reason.getMessage());
    try {
      onDamaged.accept(name);
    } catch (RuntimeException e) {
      log.warn("the listener for damaged checkpoints failed", e);
    }
    List<Path> others = list(PREFIX + "*" + SUFFIX + DAMAGED);
    others.remove(aside);
    others.sort(Comparator.comparingLong(other -> -other.toFile().lastModified()));
    for (Path old : others.stream().skip(DAMAGED_FILES_KEPT - 1).toList()) {
      Files.deleteIfExists(old);
    }
  }

  /**
   * When only the directory's sync fails, the change is already visible. The caller will keep its
   * old state in memory, so the old file has to come back.
   */
  private IOException undo(
      String action, Path path, @Nullable CheckpointFile previous, IOException cause) {
    IOException failure =
        new IOException("cannot " + action + " checkpoint " + path + ": " + cause, cause);
    boolean interrupted = Thread.interrupted();
    try {
      if (previous == null) {
        files.delete(path);
      } else {
        files.write(path, previous.encode(), FILE_MODE);
      }
    } catch (IOException e) {
      failure.addSuppressed(e);
    } finally {
      if (interrupted) {
        Thread.currentThread().interrupt();
      }
    }
    return failure;
  }

  private List<Path> list(String glob) throws IOException {
    List<Path> paths = new ArrayList<>();
    files.createDirectories(dir, DIR_MODE);
    try (DirectoryStream<Path> entries = Files.newDirectoryStream(dir, glob)) {
      entries.forEach(paths::add);
    }
    return paths;
  }

  private Path path(String name) {
    // Refuses half of a surrogate pair, which would otherwise share a file with "?".
    var unused = Utf8.encodedLength(name);
    String hash = Hashing.sha256().hashString(name, UTF_8).toString().substring(0, 32);
    return dir.resolve(PREFIX + readable(name) + "-" + hash + SUFFIX);
  }

  private static String readable(String name) {
    return name.substring(0, Math.min(name.length(), READABLE_CHARS))
        .replaceAll("[^A-Za-z0-9.-]", "_");
  }
}

package io.davit.core;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import com.google.common.base.Utf8;
import com.google.common.hash.Hashing;
import io.davit.core.CheckpointFile.DamagedException;
import io.davit.core.CheckpointStore.Action;
import io.davit.core.internal.files.AtomicFiles;
import io.davit.core.internal.files.RangeLock;
import io.davit.core.internal.text.Errors;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.DirectoryStream;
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

/** The checkpoint files of one directory: their names, their locks, and what damage leads to. */
record CheckpointDirectory(
    Path dir, Consumer<String> onDamaged, AtomicFiles files, Duration lockTimeout) {
  private static final Logger log = LoggerFactory.getLogger(CheckpointStore.class);

  private static final String PREFIX = "davit-";
  private static final String SUFFIX = ".ckpt";
  private static final String DAMAGED = ".damaged";
  private static final String ADOPTED = ".adopted";
  private static final String FILE_MODE = "rw-------";
  private static final String DIR_MODE = "rwx------";
  private static final int READABLE_CHARS = 80;
  private static final int DAMAGED_FILES_KEPT = 16;

  /** Creates the directory if need be, and clears up after killed writers. */
  static Path prepare(Path dir) throws IOException {
    AtomicFiles.SYSTEM.createDirectories(dir, DIR_MODE);
    AtomicFiles.SYSTEM.removeLeftovers(dir);
    return dir.toRealPath();
  }

  /** The directory below this one that belongs to an owner. */
  CheckpointDirectory ownedBy(String owner) throws IOException {
    return new CheckpointDirectory(
        prepare(dir.resolve(PREFIX + label(owner))), onDamaged, files, lockTimeout);
  }

  CheckpointDirectory withLockTimeout(Duration timeout) {
    return new CheckpointDirectory(dir, onDamaged, files, timeout);
  }

  Optional<CheckpointFile> read(String name, int version) throws IOException {
    return lockAndLoad(path(name), name, version);
  }

  /** The caller holds the name's lock. */
  void write(CheckpointFile file) throws IOException {
    Path path = path(file.name());
    CheckpointFile previous = load(path, file.name(), file.version());
    try {
      files.write(path, file.encode(), FILE_MODE);
    } catch (IOException e) {
      throw undo("write", path, previous, e);
    }
  }

  /** The caller holds the name's lock. */
  boolean delete(String name) throws IOException {
    Path path = path(name);
    CheckpointFile previous = load(path, name, Integer.MAX_VALUE);
    try {
      return files.delete(path);
    } catch (IOException e) {
      throw undo("delete", path, previous, e);
    }
  }

  boolean has(String name) {
    return Files.exists(path(name), NOFOLLOW_LINKS);
  }

  /** Whether the shared checkpoint of this name no longer counts here. */
  boolean hasAdopted(String name) {
    return Files.exists(Path.of(path(name) + ADOPTED));
  }

  void markAdopted(String name) throws IOException {
    files.write(Path.of(path(name) + ADOPTED), new byte[0], FILE_MODE);
  }

  <T extends @Nullable Object, E extends Exception> T locked(String name, Action<T, E> action)
      throws IOException, E {
    return lockFile(path(name), action);
  }

  List<String> names(String prefix) throws IOException {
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
    return names;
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
      log.warn("the listener for damaged checkpoints failed", Errors.printable(e));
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
    return dir.resolve(PREFIX + label(name) + SUFFIX);
  }

  private static String label(String name) {
    // Refuses half of a surrogate pair, which would otherwise share a file with "?".
    var _ = Utf8.encodedLength(name);
    String hash = Hashing.sha256().hashString(name, UTF_8).toString().substring(0, 32);
    return readable(name) + "-" + hash;
  }

  private static String readable(String name) {
    return name.substring(0, Math.min(name.length(), READABLE_CHARS))
        .replaceAll("[^A-Za-z0-9.-]", "_");
  }
}

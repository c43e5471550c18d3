package io.davit.core;

import io.davit.core.internal.files.AtomicFiles;
import io.davit.core.internal.text.Errors;
import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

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

  private final CheckpointDirectory own;
  private final @Nullable CheckpointDirectory shared;
  private final String bootId;

  CheckpointStore(
      Path dir,
      Consumer<String> onDamaged,
      String bootId,
      AtomicFiles files,
      Duration lockTimeout) {
    this(new CheckpointDirectory(dir, onDamaged, files, lockTimeout), null, bootId);
  }

  private CheckpointStore(
      CheckpointDirectory own, @Nullable CheckpointDirectory shared, String bootId) {
    this.own = own;
    this.shared = shared;
    this.bootId = bootId;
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
      String bootId = Files.readString(Path.of("/proc/sys/kernel/random/boot_id")).strip();
      return new CheckpointStore(
          CheckpointDirectory.prepare(dir),
          onDamaged,
          bootId,
          AtomicFiles.SYSTEM,
          Duration.ofMinutes(1));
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

  /**
   * The store of one owner, in a directory below this one, as a plugin's or a component's context
   * gives it. No other owner sees what it writes. Until it first writes or deletes a name, it reads
   * this store's checkpoint of that name, which it never changes.
   *
   * @param owner the kind and the name, as in {@code DevicePlugin/example.com/fuse} or {@code
   *     Component/leases}
   */
  public CheckpointStore ownedBy(String owner) throws IOException {
    try {
      return new CheckpointStore(own.ownedBy(owner), own, bootId);
    } catch (IOException e) {
      throw cannotOpen(own.dir(), e);
    }
  }

  /** The same store as it would be seen during another boot, for testing what a reboot does. */
  public CheckpointStore withBootId(String bootId) {
    return new CheckpointStore(own, shared, bootId);
  }

  /** The same store, waiting this long for the lock of a name instead of a minute. */
  public CheckpointStore withLockTimeout(Duration timeout) {
    return new CheckpointStore(
        own.withLockTimeout(timeout),
        shared == null ? null : shared.withLockTimeout(timeout),
        bootId);
  }

  /**
   * Returns the checkpoint, or nothing if it is absent or was damaged.
   *
   * @param version the newest format that the caller understands
   * @throws CheckpointTooNewException if it has a newer one
   */
  public Optional<Checkpoint> read(String name, int version) throws IOException {
    return own.locked(name, () -> home(name).read(name, version))
        .map(file -> new Checkpoint(file.version(), file.payload(), file.bootId().equals(bootId)));
  }

  /**
   * Replaces the checkpoint, and returns once it is on disk. After a throw the old one remains.
   *
   * @throws CheckpointTooNewException if the one on disk has a version above {@code version}
   */
  public void write(String name, int version, byte[] payload) throws IOException {
    own.locked(
        name,
        () -> {
          adopt(name, version);
          own.write(new CheckpointFile(version, bootId, name, payload));
          return true;
        });
  }

  /**
   * Deletes the checkpoint, whatever its payload's version, and says whether there was one. After a
   * throw it remains.
   */
  public boolean delete(String name) throws IOException {
    return own.locked(
        name,
        () -> {
          adopt(name, Integer.MAX_VALUE);
          return own.delete(name);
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
    return own.locked(name, action);
  }

  /** The names that start with {@code prefix}, sorted. It does not wait for locked names. */
  public List<String> names(String prefix) throws IOException {
    Set<String> names = new TreeSet<>();
    if (shared != null) {
      shared.names(prefix).stream().filter(name -> !own.hasAdopted(name)).forEach(names::add);
    }
    names.addAll(own.names(prefix));
    return List.copyOf(names);
  }

  private CheckpointDirectory home(String name) {
    return shared != null && !own.has(name) && shared.has(name) && !own.hasAdopted(name)
        ? shared
        : own;
  }

  /**
   * Copies the shared checkpoint, which may be another owner's too, and marks it as superseded so
   * that it cannot come back after a deletion or damage. No step changes what a reader sees.
   */
  private void adopt(String name, int version) throws IOException {
    if (shared == null || !shared.has(name) || own.hasAdopted(name)) {
      return;
    }
    Optional<CheckpointFile> inherited =
        own.has(name) ? Optional.empty() : shared.read(name, version);
    if (inherited.isPresent()) {
      own.write(inherited.get());
    }
    own.markAdopted(name);
  }
}

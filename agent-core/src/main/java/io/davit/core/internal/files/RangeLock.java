package io.davit.core.internal.files;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.Closeable;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.nio.channels.FileChannel;
import java.nio.channels.FileLock;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** A lock on bytes of a file, which excludes other threads and other processes. */
public final class RangeLock implements Closeable {
  private static final long POLL_MILLIS = 5;

  // Static because POSIX locks belong to the process: closing any descriptor of a file drops all
  // of them. So there is one channel per file, open only while some lock is held or wanted.
  private static final Map<Path, SharedFile> OPEN = new HashMap<>();

  private static final class SharedFile {
    final Path path;
    final FileChannel channel;
    final Map<Long, Thread> owners = new HashMap<>();
    int users;

    SharedFile(Path path) throws IOException {
      this.path = path;
      this.channel =
          FileChannel.open(
              path,
              Set.of(CREATE, WRITE),
              PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rw-------")));
    }
  }

  private final SharedFile file;
  private @Nullable FileLock held;

  private RangeLock(SharedFile file) {
    this.file = file;
  }

  /**
   * Waits for the byte at {@code position} of {@code path}, which must be a real path. The thread
   * that holds it may take it again.
   */
  public static RangeLock acquire(Path path, long position, Duration timeout) throws IOException {
    RangeLock lock = open(path);
    try {
      lock.await(position, timeout);
      return lock;
    } catch (IOException | RuntimeException e) {
      lock.close();
      throw e;
    }
  }

  /** Takes the bytes if nobody holds any of them. This lock belongs to no thread. */
  static @Nullable RangeLock tryAcquire(Path path, long position, long size) throws IOException {
    RangeLock lock = open(path);
    try {
      return lock.tryLock(position, size) ? lock : null;
    } finally {
      if (lock.held == null) {
        lock.close();
      }
    }
  }

  private static RangeLock open(Path path) throws IOException {
    synchronized (OPEN) {
      SharedFile file = OPEN.get(path);
      if (file == null) {
        file = new SharedFile(path);
        OPEN.put(path, file);
      }
      file.users++;
      return new RangeLock(file);
    }
  }

  // Polls, because a blocking lock() closes the shared channel when interrupted, and the kernel
  // reports false deadlocks between processes that have several threads.
  private void await(long position, Duration timeout) throws IOException {
    long deadline = System.nanoTime() + timeout.toNanos();
    synchronized (file) {
      while (!Thread.currentThread().equals(file.owners.get(position)) && !tryLock(position, 1)) {
        if (System.nanoTime() - deadline > 0) {
          throw new IOException(
              "another thread or process has held its lock for " + timeout.toSeconds() + "s");
        }
        try {
          file.wait(POLL_MILLIS);
        } catch (InterruptedException e) {
          Thread.currentThread().interrupt();
          throw new InterruptedIOException("interrupted while waiting for its lock");
        }
      }
      file.owners.put(position, Thread.currentThread());
    }
  }

  private boolean tryLock(long position, long size) throws IOException {
    try {
      held = file.channel.tryLock(position, size, false);
    } catch (OverlappingFileLockException heldByAnotherThread) {
      return false;
    }
    return held != null;
  }

  @Override
  public void close() throws IOException {
    try {
      synchronized (file) {
        if (held != null) {
          file.owners.remove(held.position());
          held.release();
          file.notifyAll();
        }
      }
    } finally {
      synchronized (OPEN) {
        if (--file.users == 0) {
          OPEN.remove(file.path);
          file.channel.close();
        }
      }
    }
  }
}

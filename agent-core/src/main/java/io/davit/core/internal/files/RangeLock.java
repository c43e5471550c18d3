package io.davit.core.internal.files;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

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

/** A reentrant lock on one byte of a file, which excludes other threads and other processes. */
public final class RangeLock {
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

  /** Waits for the byte at {@code position} of {@code path}, which must be a real path. */
  public static RangeLock acquire(Path path, long position, Duration timeout) throws IOException {
    RangeLock lock;
    synchronized (OPEN) {
      SharedFile file = OPEN.get(path);
      if (file == null) {
        file = new SharedFile(path);
        OPEN.put(path, file);
      }
      file.users++;
      lock = new RangeLock(file);
    }
    try {
      lock.await(position, timeout);
      return lock;
    } catch (IOException | RuntimeException e) {
      lock.release();
      throw e;
    }
  }

  // Polls, because a blocking lock() closes the shared channel when interrupted, and the kernel
  // reports false deadlocks between processes that have several threads.
  private void await(long position, Duration timeout) throws IOException {
    long deadline = System.nanoTime() + timeout.toNanos();
    synchronized (file) {
      while (!Thread.currentThread().equals(file.owners.get(position)) && !tryLock(position)) {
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
    }
  }

  private boolean tryLock(long position) throws IOException {
    try {
      held = file.channel.tryLock(position, 1, false);
    } catch (OverlappingFileLockException heldByAnotherThread) {
      return false;
    }
    if (held != null) {
      file.owners.put(position, Thread.currentThread());
    }
    return held != null;
  }

  public void release() throws IOException {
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

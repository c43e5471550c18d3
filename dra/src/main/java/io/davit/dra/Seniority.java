package io.davit.dra;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.Closeable;
import java.io.IOException;
import java.nio.channels.AsynchronousFileChannel;
import java.nio.channels.ClosedChannelException;
import java.nio.channels.FileLock;
import java.nio.channels.OverlappingFileLockException;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/**
 * Ranks the instances of a driver on one node. Only the newest changes slices, or two versions
 * would overwrite each other's slices for as long as both ran. Each instance locks a byte of one
 * empty file, above those of the others; the kernel frees it when the process ends.
 */
final class Seniority implements Closeable {
  private static final int MAX_TRIES = 100_000;

  private final Path path;
  // Unlike a FileChannel, this is not closed, with its lock, when a thread is interrupted.
  private @Nullable AsynchronousFileChannel file;
  private @Nullable FileLock rank;
  private boolean closed;

  Seniority(Path path) {
    this.path = path;
  }

  /** Whether no living instance first asked this after we did. It never waits for another. */
  synchronized boolean isNewest() throws IOException {
    for (long position = 0; rank == null; position++) {
      if (position == MAX_TRIES) {
        throw new IOException("another instance of the driver keeps its lock file busy");
      }
      rank = isFreeFrom(position) ? tryLock(position, 1) : null;
    }
    return isFreeFrom(rank.position() + 1);
  }

  @Override
  public synchronized void close() throws IOException {
    closed = true;
    if (file != null) {
      file.close();
    }
  }

  private boolean isFreeFrom(long position) throws IOException {
    try (FileLock probe = tryLock(position, Integer.MAX_VALUE)) {
      return probe != null;
    }
  }

  private @Nullable FileLock tryLock(long position, long size) throws IOException {
    if (closed) {
      throw new ClosedChannelException();
    }
    if (file == null) {
      file = AsynchronousFileChannel.open(path, CREATE, WRITE);
    }
    try {
      return file.tryLock(position, size, false);
    } catch (OverlappingFileLockException heldInThisProcess) {
      return null;
    }
  }
}

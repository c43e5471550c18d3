package io.davit.core.internal.files;

import com.google.common.util.concurrent.Uninterruptibles;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.text.Errors;
import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.ClosedWatchServiceException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.NotDirectoryException;
import java.nio.file.Path;
import java.nio.file.StandardWatchEventKinds;
import java.nio.file.WatchKey;
import java.nio.file.WatchService;
import java.nio.file.attribute.BasicFileAttributes;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.Executor;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Wakes its subscribers when entries of a directory may have come or gone. It never says which:
 * each subscriber looks for itself, so a lost event costs only time. One inotify instance serves
 * all. It watches each directory's parent too, which tells of the directory being replaced. A
 * rescan every 15 seconds covers dropped events and mounts. It comes each second while a directory
 * is missing or has just changed, or without inotify.
 */
public final class DirectoryWatcher implements AutoCloseable {
  private static final Logger log = LoggerFactory.getLogger(DirectoryWatcher.class);
  private static final long RESCAN_NANOS = TimeUnit.SECONDS.toNanos(1);
  private static final long QUIET_RESCAN_NANOS = TimeUnit.SECONDS.toNanos(15);

  private final Executor loop;
  private final Thread thread;
  private final @Nullable WatchService service;
  private final Map<Path, Directory> directories = new HashMap<>();
  private volatile boolean closed;
  private long scannedAt = System.nanoTime();
  private boolean quiet;
  private boolean warned;

  private static final class Directory {
    final List<Subscription> subscriptions = new ArrayList<>();
    @Nullable WatchKey key;
    @Nullable WatchKey parentKey;
    Object inode = "";
    Object modified = "";
    boolean unsettled;

    boolean uses(WatchKey other) {
      return other.equals(key) || other.equals(parentKey);
    }

    boolean isQuiet() {
      return !unsettled && !inode.equals("") && key != null && key.isValid() && parentKey != null;
    }
  }

  public DirectoryWatcher(Executor loop, ThreadFactory threads, Callable<WatchService> inotify) {
    this.loop = loop;
    WatchService created = null;
    try {
      created = inotify.call();
    } catch (Exception e) {
      fallBack(e);
    }
    service = created;
    thread = threads.newThread(this::run);
    thread.start();
  }

  /** Wakes the subscriber on the loop after each change, with bursts coalesced. */
  public synchronized Cancellable watch(Path dir, Runnable wake) {
    Subscription subscription = new Subscription(dir, wake);
    Directory directory = directories.computeIfAbsent(dir, _ -> new Directory());
    look(dir, directory);
    directory.subscriptions.add(subscription);
    return subscription;
  }

  /** Looks at a directory now instead of at the next rescan, as after creating it. */
  public synchronized void refresh(Path dir) {
    Directory directory = directories.get(dir);
    if (directory != null) {
      look(dir, directory);
    }
  }

  private void run() {
    while (!closed) {
      try {
        long wait = rescanIfDue();
        if (service == null) {
          TimeUnit.NANOSECONDS.sleep(wait);
        } else {
          signalled(service.poll(wait, TimeUnit.NANOSECONDS));
        }
      } catch (InterruptedException | ClosedWatchServiceException e) {
        log.trace("the watcher is closed, or has to look sooner");
      }
    }
  }

  private synchronized void signalled(@Nullable WatchKey key) {
    if (key == null) {
      return;
    }
    key.pollEvents();
    key.reset();
    directories.forEach((dir, directory) -> {
      if (key.equals(directory.key)) {
        directory.subscriptions.forEach(Subscription::wake);
      } else if (key.equals(directory.parentKey)) {
        look(dir, directory);
      }
    });
  }

  /** Returns the time until the next one. */
  private synchronized long rescanIfDue() {
    if (System.nanoTime() - scannedAt >= interval()) {
      directories.forEach(this::look);
      scannedAt = System.nanoTime();
    }
    return scannedAt + interval() - System.nanoTime();
  }

  private long interval() {
    quiet = directories.values().stream().allMatch(Directory::isQuiet);
    return quiet ? QUIET_RESCAN_NANOS : RESCAN_NANOS;
  }

  private void look(Path dir, Directory directory) {
    Object inode = "";
    Object modified = "";
    try {
      BasicFileAttributes stat = Files.readAttributes(dir, BasicFileAttributes.class);
      inode = stat.fileKey();
      modified = stat.lastModifiedTime();
      if (service != null
          && (directory.key == null
              || !directory.key.isValid()
              || !inode.equals(directory.inode))) {
        release(directory);
        directory.key = register(dir, service);
        directory.parentKey = register(dir.resolve(".."), service);
      }
    } catch (NoSuchFileException | NotDirectoryException | AccessDeniedException e) {
      log.trace(
          "cannot watch {} yet", dir); // the subscriber reports what is wrong with its directory
    } catch (IOException | RuntimeException e) {
      fallBack(e);
    }
    boolean changed = !inode.equals(directory.inode) || !modified.equals(directory.modified);
    // Timestamps are coarse, so a second change may hide behind the one just seen: look twice.
    if (changed || directory.unsettled) {
      directory.subscriptions.forEach(Subscription::wake);
    }
    directory.unsettled = changed;
    directory.inode = inode;
    directory.modified = modified;
    if (quiet && !directory.isQuiet()) {
      quiet = false;
      thread.interrupt();
    }
  }

  private static WatchKey register(Path dir, WatchService service) throws IOException {
    return dir.register(
        service, StandardWatchEventKinds.ENTRY_CREATE, StandardWatchEventKinds.ENTRY_DELETE);
  }

  private void release(Directory directory) {
    List<@Nullable WatchKey> keys = Arrays.asList(directory.key, directory.parentKey);
    directory.key = null;
    directory.parentKey = null;
    for (WatchKey key : keys) {
      // Two paths to one directory share a key.
      if (key != null && directories.values().stream().noneMatch(other -> other.uses(key))) {
        key.cancel();
      }
    }
  }

  private void fallBack(Exception cause) {
    if (!warned && !(cause instanceof ClosedWatchServiceException)) {
      warned = true;
      log.warn(
          "cannot watch directories: {}; polling them each second instead. Raising fs.inotify.max_user_instances and max_user_watches may help",
          Errors.describe(cause));
    }
  }

  @Override
  public void close() throws IOException {
    closed = true;
    thread.interrupt();
    if (service != null) {
      service.close();
    }
    Uninterruptibles.joinUninterruptibly(thread, Duration.ofSeconds(1));
  }

  private final class Subscription implements Cancellable {
    private final Path dir;
    private final Runnable wake;
    private final AtomicBoolean posted = new AtomicBoolean();
    private volatile boolean cancelled;

    Subscription(Path dir, Runnable wake) {
      this.dir = dir;
      this.wake = wake;
    }

    void wake() {
      if (!posted.getAndSet(true)) {
        loop.execute(() -> {
          posted.set(false);
          if (!cancelled) {
            wake.run();
          }
        });
      }
    }

    @Override
    public void cancel() {
      cancelled = true;
      synchronized (DirectoryWatcher.this) {
        Directory directory = directories.get(dir);
        if (directory != null
            && directory.subscriptions.remove(this)
            && directory.subscriptions.isEmpty()) {
          directories.remove(dir);
          release(directory);
        }
      }
    }
  }
}

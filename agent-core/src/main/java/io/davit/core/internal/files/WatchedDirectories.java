package io.davit.core.internal.files;

import com.google.common.collect.Maps;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.internal.concurrent.Cancellable;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;

/** One subscriber's changing set of watched directories. Any thread. */
public final class WatchedDirectories {
  private final Supplier<DirectoryWatcher> watcher;
  private final Runnable wake;
  private final Map<Path, Cancellable> watches = new HashMap<>();
  private boolean closed;

  /** The watcher is asked for only once there is something to watch. */
  public WatchedDirectories(Supplier<DirectoryWatcher> watcher, Runnable wake) {
    this.watcher = watcher;
    this.wake = wake;
  }

  /**
   * Watches these and no others. True if one is new, so that the caller must look again for what
   * happened before its watch began.
   */
  @CanIgnoreReturnValue
  public synchronized boolean set(Set<Path> directories) {
    var unwanted = Maps.filterKeys(watches, dir -> !directories.contains(dir));
    unwanted.values().forEach(Cancellable::cancel);
    unwanted.clear();
    boolean added = false;
    for (Path dir : closed ? Set.<Path>of() : directories) {
      if (watches.containsKey(dir)) {
        watcher.get().refresh(dir); // it may have been removed and made again
      } else {
        watches.put(dir, watcher.get().watch(dir, wake));
        added = true;
      }
    }
    return added;
  }

  /** Ends the watches for good. */
  public synchronized void close() {
    closed = true;
    set(Set.of());
  }
}

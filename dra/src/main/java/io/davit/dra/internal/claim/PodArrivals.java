package io.davit.dra.internal.claim;

import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.files.DirectoryWatcher;
import java.nio.file.Path;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Notices new pods by their cgroups, which the kubelet makes before it starts any container.
 * Nothing else tells a driver of a pod that joins a prepared claim.
 */
final class PodArrivals {
  private final RunningPods running;
  private final DirectoryWatcher watcher;
  private final Runnable wake;
  private final Map<Path, Cancellable> watches = new ConcurrentHashMap<>();
  private volatile Set<String> known = Set.of();
  private volatile boolean closed;

  /** From the first {@link #anyNew}, {@code wake} runs on the loop when a pod may have come. */
  PodArrivals(RunningPods running, DirectoryWatcher watcher, Runnable wake) {
    this.running = running;
    this.watcher = watcher;
    this.wake = wake;
  }

  /** Blocks to say whether a pod has come since the last call. One call at a time. */
  boolean anyNew() {
    Set<String> pods = running.present();
    if (watchOnly(running.parents())) {
      pods = running.present(); // One may have come before the watch began.
    }
    boolean news = !known.containsAll(pods);
    known = pods;
    return news;
  }

  /** Says whether a directory was new. */
  private boolean watchOnly(Set<Path> dirs) {
    boolean added = !watches.keySet().containsAll(dirs);
    dirs.forEach(dir -> watches.computeIfAbsent(dir, _ -> watcher.watch(dir, wake)));
    watches.forEach((dir, watch) -> {
      if (closed || !dirs.contains(dir)) {
        watches.remove(dir);
        watch.cancel();
      }
    });
    return added;
  }

  void close() {
    closed = true;
    watches.values().forEach(Cancellable::cancel);
  }
}

package io.davit.dra.internal.claim;

import io.davit.core.internal.files.DirectoryWatcher;
import io.davit.core.internal.files.WatchedDirectories;
import java.util.Set;

/**
 * Notices new pods by their cgroups, which the kubelet makes before it starts any container.
 * Nothing else tells a driver of a pod that joins a prepared claim.
 */
final class PodArrivals {
  private final RunningPods running;
  private final WatchedDirectories watches;
  private volatile Set<String> known = Set.of();

  /** From the first {@link #anyNew}, {@code wake} runs on the loop when a pod may have come. */
  PodArrivals(RunningPods running, DirectoryWatcher watcher, Runnable wake) {
    this.running = running;
    watches = new WatchedDirectories(() -> watcher, wake);
  }

  /** Blocks to say whether a pod has come since the last call. One call at a time. */
  boolean anyNew() {
    Set<String> pods = running.present();
    if (watches.set(running.parents())) {
      pods = running.present(); // One may have come before the watch began.
    }
    boolean news = !known.containsAll(pods);
    known = pods;
    return news;
  }

  void close() {
    watches.close();
  }
}

package io.davit.skeleton.internal;

import com.google.common.collect.Maps;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.OwnContext;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.files.DirectoryWatcher;
import io.davit.skeleton.PluginContext;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;

/** The context of one run of a plugin, from a start to its stop. Any thread. */
final class RunContext extends OwnContext implements PluginContext {
  private final PluginService service;
  private final Supplier<DirectoryWatcher> watcher;
  private final Map<Path, Cancellable> watches = new HashMap<>();
  private boolean ended;

  RunContext(ComponentRuntime runtime, PluginService service) {
    super(runtime, service.type(), service.registeredName());
    this.service = service;
    this.watcher = runtime::watcher;
  }

  @Override
  public void changed() {
    service.changed();
  }

  @Override
  public void watch(Set<Path> directories) {
    boolean added = false;
    synchronized (watches) {
      var unwanted = Maps.filterKeys(watches, dir -> !directories.contains(dir));
      unwanted.values().forEach(Cancellable::cancel);
      unwanted.clear();
      for (Path dir : ended ? Set.<Path>of() : directories) {
        if (watches.containsKey(dir)) {
          watcher.get().refresh(dir); // it may have been removed and made again
        } else {
          watches.put(dir, watcher.get().watch(dir, this::changed));
          added = true;
        }
      }
    }
    if (added) {
      changed(); // for what happened between the plugin's look and the watch
    }
  }

  /** Ends the watches, and all else that the plugin has added. */
  void end() {
    close();
    synchronized (watches) {
      ended = true;
      watch(Set.of());
    }
  }
}

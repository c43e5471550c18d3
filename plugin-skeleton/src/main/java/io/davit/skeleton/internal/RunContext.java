package io.davit.skeleton.internal;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.OwnContext;
import io.davit.core.internal.files.WatchedDirectories;
import io.davit.skeleton.PluginContext;
import java.nio.file.Path;
import java.util.Set;

/** The context of one run of a plugin, from a start to its stop. Any thread. */
final class RunContext extends OwnContext implements PluginContext {
  private final PluginService service;
  private final WatchedDirectories watches;

  RunContext(ComponentRuntime runtime, PluginService service) {
    super(runtime, service.type(), service.registeredName());
    this.service = service;
    watches = new WatchedDirectories(runtime::watcher, this::changed);
  }

  @Override
  public void changed() {
    service.changed();
  }

  @Override
  public void watch(Set<Path> directories) {
    if (watches.set(directories)) {
      changed(); // for what happened between the plugin's look and the watch
    }
  }

  /** Ends the watches, and all else that the plugin has added. */
  void end() {
    close();
    watches.close();
  }
}

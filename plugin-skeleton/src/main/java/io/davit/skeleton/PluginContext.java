package io.davit.skeleton;

import io.davit.core.AgentContext;
import java.nio.file.Path;
import java.util.Set;

/** What the library offers a running plugin. Safe for any thread. */
public interface PluginContext extends AgentContext {
  /**
   * Says that the plugin's devices or report may have changed, so that they are read now instead of
   * at the next poll. It never blocks, and a burst of calls leads to one or two reads.
   */
  void changed();

  /**
   * Has {@link #changed()} called whenever an entry of one of these directories comes or goes. Each
   * call replaces the set, and stopping empties it. A directory need not exist yet.
   */
  default void watch(Set<Path> directories) {}
}

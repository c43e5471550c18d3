package io.davit.skeleton;

import io.davit.skeleton.internal.Hooks;
import java.util.Set;

/**
 * What every kind of plugin has: a name, and optional hooks around its running time.
 *
 * <p>All of a plugin's methods are called on the library's worker threads, may block, and may throw
 * anything. A call that passes its deadline is answered with an error and interrupted. Different
 * methods may run at the same time.
 */
public interface GenericPlugin {
  /** The name in logs, metrics and the socket's file name. It is read once, by the builder. */
  String name();

  /**
   * Called before any other method, and again after {@link #stop()} at each restart. It has 60 s.
   * After a throw, {@code stop} is called, and then {@code start} again with back-off.
   */
  default void start(PluginContext context) throws Exception {}

  /**
   * Undoes {@link #start}, also one that failed, after the sockets are gone. It has 5 s. During a
   * restart, a throw leads to another call with back-off.
   */
  default void stop() throws Exception {}

  /**
   * The names of the optional methods that this plugin implements, such as {@code preStart}. They
   * decide what the host is told to call. It is read before the plugin starts, and by default names
   * the methods that this object's class overrides.
   *
   * <p>A proxy or decorator forwards it like any other method, and so has its plugin's hooks.
   * Override it to declare them yourself, for example to turn one off by configuration.
   */
  default Set<String> hooks() {
    return Hooks.overriddenBy(getClass());
  }
}

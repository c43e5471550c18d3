package io.davit.skeleton.internal;

/** Tells which optional methods a plugin implements, so that what it advertises cannot disagree. */
public final class Overrides {
  private Overrides() {}

  /** Whether the plugin replaces this default method of its interface. */
  public static <T> boolean of(Class<T> kind, T plugin, String method, Class<?>... parameters) {
    return Hooks.of((io.davit.skeleton.GenericPlugin) plugin).contains(method);
  }
}

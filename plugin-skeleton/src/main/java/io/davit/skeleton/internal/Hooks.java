package io.davit.skeleton.internal;

import static com.google.common.base.Preconditions.checkArgument;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.internal.text.Errors;
import io.davit.skeleton.GenericPlugin;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;

/** The optional methods that a plugin of any kind implements. */
public final class Hooks {
  /** What every plugin has, and the library calls regardless. */
  private static final Set<String> COMMON = Set.of("name", "start", "stop", "hooks");

  private Hooks() {}

  /**
   * Asks the plugin, since behind a proxy its class says nothing.
   *
   * @throws IllegalArgumentException if it declares a hook that its interfaces do not have
   */
  @CanIgnoreReturnValue
  public static Set<String> of(GenericPlugin plugin) {
    Set<String> declared = Set.copyOf(plugin.hooks());
    Set<String> known = new TreeSet<>();
    optional(plugin.getClass()).forEach(method -> known.add(method.getName()));
    for (String hook : declared) {
      checkArgument(
          known.contains(hook),
          "hooks() of %s names %s, which is not one of %s",
          plugin.name(),
          Errors.quote(hook),
          known);
    }
    return declared;
  }

  /** The default methods of plugin interfaces that this class replaces. */
  public static Set<String> overriddenBy(Class<?> type) {
    Set<String> names = new TreeSet<>();
    for (Method hook : optional(type)) {
      try {
        if (!type.getMethod(hook.getName(), hook.getParameterTypes()).equals(hook)) {
          names.add(hook.getName());
        }
      } catch (NoSuchMethodException e) {
        throw new LinkageError(e.getMessage(), e);
      }
    }
    return names;
  }

  private static List<Method> optional(Class<?> type) {
    List<Method> methods = new ArrayList<>();
    List<Class<?>> parents = new ArrayList<>(List.of(type.getInterfaces()));
    // An author's own interface may be missing from a proxy, so only a kind's methods count.
    if (type.isInterface() && parents.contains(GenericPlugin.class)) {
      for (Method method : type.getDeclaredMethods()) {
        if (method.isDefault() && !COMMON.contains(method.getName())) {
          methods.add(method);
        }
      }
    }
    if (type.getSuperclass() != null) {
      parents.add(type.getSuperclass());
    }
    parents.forEach(parent -> methods.addAll(optional(parent)));
    return methods;
  }
}

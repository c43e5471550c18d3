package io.davit.core.internal.text;

import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;

/** Checks of builder arguments. Each failure gives the setting, the value and the rule. */
public final class Checks {
  /** Longer periods would overflow sums of nanoseconds. */
  private static final Duration LONGEST = Duration.ofDays(36_500);

  private Checks() {}

  /** Puts a plugin in a builder's map, under a name that no other has. */
  public static <P> void addOnce(Map<String, P> plugins, String name, P plugin) {
    if (plugins.putIfAbsent(name, plugin) != null) {
      throw new IllegalArgumentException("plugin " + name + " was added twice");
    }
  }

  public static Duration positive(String setting, Duration value) {
    if (notNegative(setting, value).isZero()) {
      throw new IllegalArgumentException(setting + " " + value + " must be positive");
    }
    return value;
  }

  public static Duration notNegative(String setting, Duration value) {
    if (Objects.requireNonNull(value, setting).isNegative()) {
      throw new IllegalArgumentException(setting + " " + value + " must not be negative");
    }
    if (value.compareTo(LONGEST) > 0) {
      throw new IllegalArgumentException(setting + " " + value + " must be at most 100 years");
    }
    return value;
  }

  /** The directory as an absolute path, less white space around it. It need not exist. */
  public static Path directory(String setting, Path dir) {
    String text = Objects.requireNonNull(dir, setting).toString().strip();
    if (text.isEmpty()) {
      throw new IllegalArgumentException(setting + " is empty; give a directory");
    }
    if (text.startsWith("~")) {
      throw new IllegalArgumentException(
          setting + " " + Errors.quote(text) + " begins with ~, which only a shell expands");
    }
    return dir.getFileSystem().getPath(text).toAbsolutePath().normalize();
  }
}

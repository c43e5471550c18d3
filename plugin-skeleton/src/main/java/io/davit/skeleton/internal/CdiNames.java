package io.davit.skeleton.internal;

import static com.google.common.base.Preconditions.checkArgument;

import java.util.regex.Pattern;

/** CDI's rules for names. Each check returns its argument or throws, naming the rule. */
public final class CdiNames {
  // The specification allows one character, but the parser in released runtimes crashes on it.
  private static final Pattern KIND =
      Pattern.compile("[A-Za-z][\\w.-]{0,251}[A-Za-z0-9]/[A-Za-z][\\w.-]{0,61}[A-Za-z0-9]");
  private static final Pattern DEVICE = Pattern.compile("[A-Za-z0-9]([\\w.:-]*[A-Za-z0-9])?");

  private CdiNames() {}

  /** Checks {@code vendor/class}. */
  public static String checkKind(String kind) {
    checkArgument(
        KIND.matcher(kind).matches(),
        "CDI kind \"%s\" must be vendor/class, as in example.com/gpu: 2 to 253 and 2 to 63 letters,"
            + " digits, '-', '_' or '.', each starting with a letter and ending with a letter or"
            + " digit",
        kind);
    return kind;
  }

  /** Checks the name of a device within its kind. */
  public static String checkDevice(String name) {
    checkArgument(
        DEVICE.matcher(name).matches(),
        "CDI name \"%s\" must be letters, digits, '-', '_', '.' or ':', with a letter or digit at"
            + " both ends",
        name);
    return name;
  }

  /** Checks {@code vendor/class=device}. */
  public static String checkQualified(String name) {
    int equals = name.indexOf('=');
    checkArgument(
        equals >= 0,
        "CDI device \"%s\" must be vendor/class=name, as in example.com/gpu=gpu0",
        name);
    checkKind(name.substring(0, equals));
    checkDevice(name.substring(equals + 1));
    return name;
  }
}

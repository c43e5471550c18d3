package io.davit.core.internal.text;

import com.google.errorprone.annotations.CanIgnoreReturnValue;

/** Kubernetes' rules for names. A check returns its value, or throws naming it and the rule. */
public final class Names {
  private Names() {}

  public static boolean isDnsLabel(String value) {
    return value.length() <= 63 && isWord(value, false, "-");
  }

  public static boolean isDnsSubdomain(String value) {
    if (value.length() > 253) {
      return false;
    }
    for (String part : value.split("\\.", -1)) {
      if (!isWord(part, false, "-")) {
        return false;
      }
    }
    return true;
  }

  /** The part of a label key or resource name that follows the domain. */
  public static boolean isNamePart(String value) {
    return value.length() <= 63 && isWord(value, true, "-_.");
  }

  /** A label, annotation or taint key: a name part, optionally after a domain and a slash. */
  public static boolean isQualifiedName(String value) {
    int slash = value.indexOf('/');
    return (slash < 0 || isDnsSubdomain(value.substring(0, slash)))
        && isNamePart(value.substring(slash + 1));
  }

  @CanIgnoreReturnValue
  public static String checkDnsLabel(String what, String value) {
    return check(
        isDnsLabel(value),
        what,
        value,
        "must be 1 to 63 of a-z, 0-9 and '-', with a letter or digit at each end");
  }

  @CanIgnoreReturnValue
  public static String checkDnsSubdomain(String what, String value) {
    return check(
        isDnsSubdomain(value),
        what,
        value,
        "must be 1 to 253 of a-z, 0-9, '-' and '.', with a letter or digit at each end and around each dot");
  }

  @CanIgnoreReturnValue
  public static String checkQualifiedName(String what, String value) {
    return check(
        isQualifiedName(value),
        what,
        value,
        "must be 1 to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end, optionally after a lower-case domain and '/'");
  }

  /** Katalyst puts no rule on plugin names; this one keeps them fit for logs and metrics. */
  @CanIgnoreReturnValue
  public static String checkPluginName(String what, String value) {
    boolean valid =
        !value.isBlank()
            && value.length() <= 320
            && value.chars().noneMatch(Character::isISOControl);
    return check(valid, what, value, "must be 1 to 320 characters, with no control character");
  }

  /** Whether it is not empty, is alphanumeric at both ends, and has only those and these inside. */
  public static boolean isWord(String value, boolean upperCase, String inside) {
    int last = value.length() - 1;
    for (int i = 0; i <= last; i++) {
      char c = value.charAt(i);
      boolean alphanumeric =
          (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || (upperCase && c >= 'A' && c <= 'Z');
      if (!alphanumeric && (i == 0 || i == last || inside.indexOf(c) < 0)) {
        return false;
      }
    }
    return last >= 0;
  }

  private static String check(boolean valid, String what, String value, String rule) {
    if (!valid) {
      throw new IllegalArgumentException(what + " " + Errors.quote(value) + " " + rule);
    }
    return value;
  }
}

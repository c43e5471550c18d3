package io.davit.skeleton.internal;

import com.google.common.base.Ascii;
import java.util.regex.Pattern;

/** The text form of a Kubernetes quantity. */
public final class Quantities {
  // Stricter than the CRD's pattern, which lets through exponents that Go cannot parse or takes
  // hours to expand. One such value would stall every reader of the object.
  private static final Pattern QUANTITY =
      Pattern.compile(
          "[+-]?(\\d{1,40}(\\.\\d{0,40})?|\\.\\d{1,40})([KMGTPE]i|[numkMGTPE]|[eE][+-]?\\d{1,2})?");

  private Quantities() {}

  /** Returns the quantity without surrounding white space, or throws if it is not one. */
  public static String check(String text) {
    String quantity = text.strip();
    if (!QUANTITY.matcher(quantity).matches()) {
      throw new IllegalArgumentException(
          "\"" + Ascii.truncate(text, 64, "...") + "\" is not a quantity such as 4, 500m or 16Gi");
    }
    return quantity;
  }
}

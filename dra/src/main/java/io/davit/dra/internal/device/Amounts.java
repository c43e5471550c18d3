package io.davit.dra.internal.device;

import static com.google.common.base.Preconditions.checkArgument;

import io.davit.core.Quantity;
import java.math.BigDecimal;

/** The amounts that a slice can hold. */
public final class Amounts {
  private static final BigDecimal MAX = BigDecimal.valueOf(Long.MAX_VALUE);

  private Amounts() {}

  /** Refuses what the API server would round or cap, and so never store as we sent it. */
  public static Quantity parse(String what, String text) {
    Quantity quantity;
    try {
      quantity = Quantity.parse(text);
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(what + ": " + e.getMessage(), e);
    }
    BigDecimal amount = quantity.amount();
    checkArgument(
        amount.signum() >= 0 && amount.scale() <= 3 && amount.compareTo(MAX) <= 0,
        "%s is %s, but must be from 0 to 2^63-1, in steps of 1m",
        what,
        quantity);
    return quantity;
  }
}

package io.davit.spd;

import io.davit.core.Quantity;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.List;
import java.util.Optional;

/** A way to combine quantities into one. */
public enum Aggregator {
  /** The mean in whole units, as for bytes: each value is rounded up, and the result down. */
  AVG,
  /** The mean in thousandths, as for CPU: each value is rounded up, and the result down. */
  AVG_MILLI,
  /** The largest. */
  MAX,
  /** The exact total. */
  SUM;

  /** Combines the values; empty if there are none. */
  public Optional<Quantity> combine(List<Quantity> values) {
    if (values.isEmpty()) {
      return Optional.empty();
    }
    return switch (this) {
      case AVG -> mean(values, 0);
      case AVG_MILLI -> mean(values, 3);
      case MAX -> values.stream().max(Quantity::compareTo);
      case SUM -> quantity(sum(values, 9));
    };
  }

  private static Optional<Quantity> mean(List<Quantity> values, int decimals) {
    return quantity(
        sum(values, decimals).divide(BigDecimal.valueOf(values.size()), RoundingMode.DOWN));
  }

  private static BigDecimal sum(List<Quantity> values, int decimals) {
    return values.stream()
        .map(value -> value.amount().setScale(decimals, RoundingMode.UP))
        .reduce(BigDecimal.ZERO, BigDecimal::add);
  }

  private static Optional<Quantity> quantity(BigDecimal amount) {
    return Optional.of(Quantity.parse(amount.stripTrailingZeros().toPlainString()));
  }
}

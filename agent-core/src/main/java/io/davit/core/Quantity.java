package io.davit.core;

import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * An amount of a resource as Kubernetes writes it: {@code 500m}, {@code 2}, {@code 1.5Gi} or {@code
 * 1e3}. Two quantities are equal when their amounts are.
 */
public final class Quantity implements Comparable<Quantity> {
  private static final int MAX_LENGTH = 128;
  private static final Pattern FORM =
      Pattern.compile(
          "([+-]?(?:\\d+(?:\\.\\d*)?|\\.\\d+))(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\\d{1,3}))?");
  private static final String BINARY_PREFIXES = "KMGTPE";
  // Steps of a thousand. The space stands for no prefix.
  private static final String DECIMAL_PREFIXES = "num kMGTPE";

  private final String text;
  private final BigDecimal amount;

  private Quantity(String text, BigDecimal amount) {
    this.text = text;
    this.amount = amount.stripTrailingZeros();
  }

  /**
   * Reads a quantity, ignoring white space around it. As in Kubernetes, anything finer than a
   * billionth is rounded away from zero.
   *
   * @throws IllegalArgumentException if the text is not a quantity, is longer than 128 characters
   *     or has an exponent of more than three digits
   */
  public static Quantity parse(String text) {
    String stripped = text.strip();
    if (stripped.length() > MAX_LENGTH) {
      throw new IllegalArgumentException(
          "a quantity has at most " + MAX_LENGTH + " characters, not " + stripped.length());
    }
    Matcher parts = FORM.matcher(stripped);
    if (!parts.matches()) {
      throw new IllegalArgumentException(
          "\"" + stripped + "\" is not a quantity such as 500m, 2 or 1.5Gi");
    }
    BigDecimal amount = new BigDecimal(parts.group(1));
    if (parts.group(2) != null) {
      int power = BINARY_PREFIXES.indexOf(parts.group(2)) + 1;
      amount = amount.multiply(BigDecimal.valueOf(1024).pow(power));
    } else if (parts.group(3) != null) {
      int power = DECIMAL_PREFIXES.indexOf(parts.group(3)) - DECIMAL_PREFIXES.indexOf(' ');
      amount = amount.scaleByPowerOfTen(3 * power);
    } else if (parts.group(4) != null) {
      amount = amount.scaleByPowerOfTen(Integer.parseInt(parts.group(4)));
    }
    return new Quantity(stripped, amount.setScale(9, RoundingMode.UP));
  }

  /** The exact amount in base units, which are cores for CPU and bytes for memory. */
  public BigDecimal amount() {
    return amount;
  }

  /** The amount in base units: {@code 500m} is 0.5. */
  public double doubleValue() {
    return amount.doubleValue();
  }

  /** The amount in base units, rounded away from zero and capped to the range of a long. */
  public long longValue() {
    return toLong(amount);
  }

  /** The amount in thousandths, rounded away from zero and capped to the range of a long. */
  public long milliValue() {
    return toLong(amount.scaleByPowerOfTen(3));
  }

  public Quantity plus(Quantity other) {
    return of(amount.add(other.amount));
  }

  public Quantity minus(Quantity other) {
    return of(amount.subtract(other.amount));
  }

  private static Quantity of(BigDecimal amount) {
    return new Quantity(amount.stripTrailingZeros().toPlainString(), amount);
  }

  private static long toLong(BigDecimal value) {
    return value
        .min(BigDecimal.valueOf(Long.MAX_VALUE))
        .max(BigDecimal.valueOf(Long.MIN_VALUE))
        .setScale(0, RoundingMode.UP)
        .longValueExact();
  }

  @Override
  public int compareTo(Quantity other) {
    return amount.compareTo(other.amount);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Quantity quantity && compareTo(quantity) == 0;
  }

  @Override
  public int hashCode() {
    return amount.hashCode();
  }

  /** The quantity as it was written, or in base units if it was calculated. */
  @Override
  public String toString() {
    return text;
  }
}

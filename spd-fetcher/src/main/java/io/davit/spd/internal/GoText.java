package io.davit.spd.internal;

import com.google.common.base.Strings;
import io.davit.core.Quantity;
import io.davit.core.internal.text.Errors;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Duration;
import java.util.HexFormat;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Values as Go and Kubernetes write them. Katalyst's hash depends on every character. */
public final class GoText {
  private static final Pattern DURATION_PART =
      Pattern.compile("(\\d{1,19}(?:\\.\\d{0,19})?|\\.\\d{1,19})(ns|us|µs|μs|ms|s|m|h)");
  private static final Pattern EXPONENT = Pattern.compile("[eE][+-]?\\d+$");
  private static final Pattern QUANTITY = Pattern.compile("[+-]?0*(\\d*)(?:\\.(\\d*))?(.*)");
  private static final String DECIMAL_PREFIXES = "num kMGTPE";
  private static final String BINARY_PREFIXES = "KMGTPE";

  private GoText() {}

  /** A JSON string, with the characters that matter to HTML and JavaScript escaped. */
  public static String string(String text) {
    StringBuilder json = new StringBuilder("\"");
    for (int i = 0; i < text.length(); i++) {
      char c = text.charAt(i);
      int simple = "\"\\\n\r\t".indexOf(c);
      if (simple >= 0) {
        json.append('\\').append("\"\\nrt".charAt(simple));
      } else if (c < ' ' || c == '<' || c == '>' || c == '&' || c == 0x2028 || c == 0x2029) {
        json.append("\\u").append(HexFormat.of().toHexDigits(c));
      } else {
        json.append(c);
      }
    }
    return json.append('"').toString();
  }

  public static String float32(float value) {
    return number(Float.toString(value));
  }

  public static String float64(double value) {
    return number(Double.toString(value));
  }

  private static String number(String shortest) {
    BigDecimal value = new BigDecimal(shortest).stripTrailingZeros();
    int exponent = value.precision() - value.scale() - 1;
    return exponent < -6 || exponent >= 21
        ? value.toString().replace('E', 'e')
        : value.toPlainString();
  }

  /** Reads a duration such as {@code 1h30m} or {@code 1.5s}. Empty text is zero. */
  public static Duration parseDuration(String text) {
    String unsigned = text.startsWith("-") || text.startsWith("+") ? text.substring(1) : text;
    Matcher part = DURATION_PART.matcher(unsigned);
    long nanos = 0;
    for (int at = unsigned.equals("0") ? 1 : 0; at < unsigned.length(); at = part.end()) {
      if (!part.region(at, unsigned.length()).lookingAt()) {
        throw new IllegalArgumentException(Errors.quote(text) + " is not a duration such as 1m30s");
      }
      long unit =
          switch (part.group(2)) {
            case "h" -> 3_600_000_000_000L;
            case "m" -> 60_000_000_000L;
            case "s" -> 1_000_000_000L;
            case "ms" -> 1_000_000L;
            case "ns" -> 1L;
            default -> 1_000L;
          };
      BigDecimal amount = new BigDecimal(part.group(1)).multiply(BigDecimal.valueOf(unit));
      nanos = Math.addExact(nanos, amount.toBigInteger().longValueExact());
    }
    return Duration.ofNanos(text.startsWith("-") ? -nanos : nanos);
  }

  public static String duration(Duration duration) {
    if (duration.isNegative()) {
      return "-" + duration(duration.negated());
    }
    long nanos = duration.toNanos();
    if (nanos > 0 && nanos < 1_000_000_000) {
      return nanos < 1_000
          ? nanos + "ns"
          : nanos < 1_000_000 ? scaled(nanos, 3) + "µs" : scaled(nanos, 6) + "ms";
    }
    return (duration.toHours() > 0 ? duration.toHours() + "h" : "")
        + (duration.toMinutes() > 0 ? duration.toMinutesPart() + "m" : "")
        + scaled(nanos % 60_000_000_000L, 9)
        + "s";
  }

  private static String scaled(long value, int decimals) {
    return BigDecimal.valueOf(value, decimals).stripTrailingZeros().toPlainString();
  }

  /** The canonical form: a whole number, with the largest suffix of the kind it was written in. */
  public static String quantity(Quantity quantity) {
    BigDecimal amount = quantity.amount().stripTrailingZeros();
    String written = quantity.toString();
    if (amount.signum() == 0) {
      return "0";
    }
    if (looksCanonical(written)) {
      return written;
    }
    if (written.endsWith("i") && amount.scale() <= 0 && amount.abs().doubleValue() >= 1024) {
      BigInteger most = BigInteger.valueOf(Long.MAX_VALUE);
      BigInteger whole = amount.toBigInteger().min(most).max(most.negate());
      int power = Math.min(whole.getLowestSetBit() / 10, BINARY_PREFIXES.length());
      return whole.shiftRight(10 * power)
          + (power == 0 ? "" : BINARY_PREFIXES.charAt(power - 1) + "i");
    }
    boolean exponent = EXPONENT.matcher(written).find();
    int thousands = Math.min(Math.floorDiv(-amount.scale(), 3), exponent ? Integer.MAX_VALUE : 6);
    String digits = amount.scaleByPowerOfTen(-3 * thousands).toBigInteger().toString();
    if (thousands == 0) {
      return digits;
    }
    return exponent
        ? digits + "e" + 3 * thousands
        : digits + DECIMAL_PREFIXES.charAt(thousands + 3);
  }

  /** Go keeps the text of a quantity that passes this rough test, as {@code +1} and 1.500 do. */
  private static boolean looksCanonical(String written) {
    Matcher parts = QUANTITY.matcher(written);
    if (!parts.matches() || parts.group(1).isEmpty()) {
      return false;
    }
    String fraction = Strings.nullToEmpty(parts.group(2));
    String digits = parts.group(1) + fraction;
    String suffix = parts.group(3);
    if (suffix.endsWith("i")) {
      int room = 14 - 3 * (BINARY_PREFIXES.indexOf(suffix.charAt(0)) + 1);
      return fraction.isEmpty() && digits.length() <= room && Long.parseLong(digits) % 8 != 0;
    }
    int exponent =
        suffix.length() > 1
            ? Integer.parseInt(suffix.substring(1))
            : 3 * (DECIMAL_PREFIXES.indexOf(suffix.isEmpty() ? " " : suffix) - 3);
    int scale = exponent - fraction.length();
    return digits.length() <= 18 && scale >= -9 && scale % 3 == 0 && !digits.endsWith("000");
  }
}

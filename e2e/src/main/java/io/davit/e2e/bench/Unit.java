package io.davit.e2e.bench;

import java.math.BigDecimal;
import java.math.MathContext;

/** What a figure's samples count. In each, less is better. */
enum Unit {
  NANOSECONDS,
  BYTES,
  SHARE_OF_CORE,
  COUNT;

  static final double MILLISECOND = 1e6;
  static final double MEBIBYTE = 1 << 20;

  String format(double value) {
    return switch (this) {
      case NANOSECONDS -> time(value);
      case BYTES ->
          value < MEBIBYTE ? rounded(value / 1024) + " KiB" : rounded(value / MEBIBYTE) + " MiB";
      case SHARE_OF_CORE -> rounded(value * 100) + " %";
      case COUNT -> rounded(value);
    };
  }

  /** Three significant digits. */
  static String rounded(double value) {
    return new BigDecimal(value, new MathContext(3)).stripTrailingZeros().toPlainString();
  }

  private static String time(double nanoseconds) {
    if (nanoseconds < 1e3) {
      return rounded(nanoseconds) + " ns";
    }
    if (nanoseconds < 1e6) {
      return rounded(nanoseconds / 1e3) + " µs";
    }
    return nanoseconds < 1e9
        ? rounded(nanoseconds / 1e6) + " ms"
        : rounded(nanoseconds / 1e9) + " s";
  }
}

package io.davit.spd;

import io.davit.core.internal.text.Errors;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** The range that an indicator should stay in. Either end may be open. */
public record Bounds(Optional<Float> lower, Optional<Float> upper) {
  private static final String LOWER = "LowerBound";
  private static final String UPPER = "UpperBound";

  /** Rates a value for which lower is better, such as a latency. */
  public PerformanceLevel rate(float value) {
    if (upper.isPresent() && value > upper.get()) {
      return PerformanceLevel.POOR;
    }
    return lower.isPresent() && value < lower.get()
        ? PerformanceLevel.PERFECT
        : PerformanceLevel.GOOD;
  }

  static Map<String, Bounds> byName(List<SpdSpec.Indicator> indicators) {
    Map<String, Bounds> all = new LinkedHashMap<>();
    for (SpdSpec.Indicator indicator : indicators) {
      if (all.put(indicator.name(), of(indicator)) != null) {
        throw invalid(indicator, "is listed twice");
      }
    }
    return Collections.unmodifiableMap(all);
  }

  private static Bounds of(SpdSpec.Indicator indicator) {
    Map<String, Float> ends = new HashMap<>();
    for (SpdSpec.Level end : indicator.levels()) {
      if (!end.level().equals(LOWER) && !end.level().equals(UPPER)) {
        throw invalid(indicator, "has the unknown level " + Errors.quote(end.level()));
      }
      if (ends.put(end.level(), end.value()) != null) {
        throw invalid(indicator, "has more than one " + end.level());
      }
    }
    Float lower = ends.get(LOWER);
    Float upper = ends.get(UPPER);
    if (lower != null && upper != null && lower > upper) {
      throw invalid(indicator, "has its lower bound " + lower + " above its upper bound " + upper);
    }
    return new Bounds(Optional.ofNullable(lower), Optional.ofNullable(upper));
  }

  private static IllegalArgumentException invalid(SpdSpec.Indicator indicator, String how) {
    return new IllegalArgumentException("indicator " + Errors.quote(indicator.name()) + " " + how);
  }
}

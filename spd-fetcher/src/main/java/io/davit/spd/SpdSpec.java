package io.davit.spd;

import io.davit.spd.internal.Fields;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;

/**
 * What a workload's owner asks for. Names and levels are text, so values that a newer Katalyst adds
 * pass through.
 */
public record SpdSpec(
    TargetRef targetRef,
    OptionalInt baselinePercent,
    List<ExtendedIndicator> extendedIndicators,
    List<Indicator> businessIndicators,
    List<Indicator> systemIndicators) {

  /** The workload that the profile describes. */
  public record TargetRef(String apiVersion, String kind, String name) {}

  /** A business or system indicator and its bounds. */
  public record Indicator(String name, List<Level> levels) {}

  /**
   * One bound of an indicator.
   *
   * @param level {@code LowerBound} or {@code UpperBound}
   */
  public record Level(String level, float value) {}

  /** An indicator whose payload, given as JSON, has a type of its own. */
  public record ExtendedIndicator(
      String name, OptionalInt baselinePercent, Optional<String> json) {}

  static SpdSpec read(Fields spec) {
    Fields target = spec.get("targetRef");
    return new SpdSpec(
        new TargetRef(target.text("apiVersion"), target.text("kind"), target.text("name")),
        spec.get("baselinePercent").integer(),
        spec.get("extendedIndicator").list(SpdSpec::extended),
        spec.get("businessIndicator").list(SpdSpec::indicator),
        spec.get("systemIndicator").list(SpdSpec::indicator));
  }

  private static ExtendedIndicator extended(Fields entry) {
    return new ExtendedIndicator(
        entry.text("name"),
        entry.get("baselinePercent").integer(),
        entry.get("indicators").optional(Fields::json));
  }

  private static Indicator indicator(Fields entry) {
    return new Indicator(
        entry.text("name"),
        entry
            .get("indicators")
            .list(level -> new Level(level.text("indicatorLevel"), level.get("value").number())));
  }
}

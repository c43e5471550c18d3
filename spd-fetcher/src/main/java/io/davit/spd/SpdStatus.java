package io.davit.spd;

import io.davit.core.Quantity;
import io.davit.spd.internal.Fields;
import io.davit.spd.internal.GoText;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** What Katalyst has observed of a workload. */
public record SpdStatus(List<AggMetrics> aggMetrics, List<BusinessStatus> businessStatus) {
  /**
   * Usage over time, combined across the workload's pods.
   *
   * @param aggregator how the pods were combined, such as {@code avg} or {@code max}
   * @param scope empty unless Katalyst sets one
   */
  public record AggMetrics(String aggregator, String scope, List<Sample> items) {}

  /** Usage during one window. */
  public record Sample(Optional<Instant> timestamp, Duration window, List<Usage> containers) {}

  /** One container's usage, by resource name. */
  public record Usage(String name, Map<String, Quantity> usage) {}

  /** A business indicator's latest value. */
  public record BusinessStatus(String name, Optional<Float> current) {}

  static SpdStatus read(Fields status) {
    return new SpdStatus(
        status.get("aggMetrics").list(SpdStatus::metrics),
        status
            .get("businessStatus")
            .list(entry ->
                new BusinessStatus(
                    entry.text("name"), entry.get("current").optional(Fields::number))));
  }

  private static AggMetrics metrics(Fields entry) {
    return new AggMetrics(
        entry.text("aggregator"), entry.text("scope"), entry.get("items").list(SpdStatus::sample));
  }

  private static Sample sample(Fields item) {
    return new Sample(
        item.get("timestamp").time(),
        item.get("window").parse(GoText::parseDuration),
        item.get("containers").list(SpdStatus::usage));
  }

  private static Usage usage(Fields container) {
    return new Usage(
        container.text("name"), container.get("usage").map(value -> value.parse(Quantity::parse)));
  }
}

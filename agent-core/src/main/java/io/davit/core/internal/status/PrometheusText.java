package io.davit.core.internal.status;

import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.composite.CompositeMeterRegistry;
import io.micrometer.prometheusmetrics.PrometheusConfig;
import io.micrometer.prometheusmetrics.PrometheusMeterRegistry;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Metrics in Prometheus's text format: whole, or without the names that any pod could read. */
public final class PrometheusText {
  /** The tags of Davit's meters whose values are never the name of a pod, profile or plugin. */
  private static final Set<String> PUBLIC_TAGS =
      Set.of(
          "code",
          "driver",
          "health",
          "le",
          "method",
          "outcome",
          "qos",
          "quantile",
          "reason",
          "resource",
          "result",
          "state",
          "status",
          "strict",
          "type",
          "valid",
          "verb");

  /** Other meters are the application's, so only tags that say what they hold are private. */
  private static final Pattern PRIVATE_TAG =
      Pattern.compile("(?i)pod|namespace|container|claim|profile|spd");

  private static final Pattern LABEL =
      Pattern.compile("(\\w++)=\"(?:[^\"\\\\]|\\\\.)*+\"", Pattern.DOTALL);
  private static final Pattern SUFFIX = Pattern.compile("_(total|count|sum|max|bucket)$");

  private PrometheusText() {}

  public static MeterRegistry newRegistry() {
    return new PrometheusMeterRegistry(PrometheusConfig.DEFAULT);
  }

  /** Records and scrapes a meter in a registry of its own. */
  public static String tryOut() {
    MeterRegistry registry = newRegistry();
    registry.counter("probe").increment();
    return scrape(registry).orElseThrow();
  }

  /** Empty unless the registry is a Prometheus one, alone or in a composite. */
  public static Optional<String> scrape(MeterRegistry registry) {
    if (registry instanceof CompositeMeterRegistry composite) {
      return composite.getRegistries().stream().flatMap(part -> scrape(part).stream()).findFirst();
    }
    return registry instanceof PrometheusMeterRegistry prometheus
        ? Optional.of(prometheus.scrape())
        : Optional.empty();
  }

  /** Leaves out the private tags, and adds up the series that then look the same. */
  public static String withoutNames(String text) {
    // Lines that stay as they are have no value here.
    Map<String, @Nullable Double> lines = new LinkedHashMap<>();
    for (String line : text.lines().toList()) {
      int open = line.indexOf('{');
      if (line.startsWith("#") || open < 0) {
        lines.put(line, null);
        continue;
      }
      String name = line.substring(0, open);
      boolean own = Metrics.isOwn(name) || Metrics.isOwn(SUFFIX.matcher(name).replaceFirst(""));
      List<MatchResult> labels = LABEL.matcher(line).region(open, line.length()).results().toList();
      List<String> kept =
          labels.stream()
              .filter(label ->
                  own
                      ? PUBLIC_TAGS.contains(label.group(1))
                      : !PRIVATE_TAG.matcher(label.group(1)).find())
              .map(MatchResult::group)
              .toList();
      if (kept.size() == labels.size()) {
        lines.put(line, null);
      } else if (kept.stream().noneMatch(label -> label.startsWith("quantile="))) {
        String value = line.substring(line.lastIndexOf(' ') + 1).replace("Inf", "Infinity");
        lines.merge(
            kept.isEmpty() ? name : name + "{" + String.join(",", kept) + "}",
            Double.valueOf(value),
            name.endsWith("_max") ? Double::max : Double::sum);
      }
    }
    StringBuilder result = new StringBuilder();
    lines.forEach(
        (line, value) -> result.append(line).append(value == null ? "" : " " + value).append('\n'));
    return result.toString();
  }
}

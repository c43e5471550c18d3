package io.davit.spd.internal;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import com.google.common.collect.Maps;
import com.google.common.hash.Hashing;
import com.google.common.primitives.UnsignedBytes;
import io.davit.core.Quantity;
import java.time.temporal.ChronoUnit;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Map;
import java.util.function.Function;
import tools.jackson.databind.JsonNode;

/**
 * Katalyst's hash of a profile: SHA-256 over the JSON that Go writes for its spec, its status and
 * its two sentinels. Each method writes one Go struct, with the keys in that struct's order.
 */
public final class SpdHash {
  private static final Comparator<String> GO_ORDER =
      Comparator.comparing(key -> key.getBytes(UTF_8), UnsignedBytes.lexicographicalComparator());

  private SpdHash() {}

  public static String of(Fields profile) {
    return Hashing.sha256().hashString(goJson(profile), UTF_8).toString().substring(0, 12);
  }

  public static String goJson(Fields profile) {
    Map<String, String> sentinels =
        Maps.filterKeys(
            profile.get("metadata").get("annotations").map(SpdHash::string),
            key -> key.equals(Baselines.SENTINEL) || key.equals(Baselines.EXTENDED_SENTINEL));
    return struct(
        "\"metadata\":"
            + struct(
                "\"creationTimestamp\":null",
                sentinels.isEmpty() ? "" : "\"annotations\":" + sorted(sentinels)),
        always(profile, "spec", SpdHash::spec),
        always(profile, "status", SpdHash::status));
  }

  private static String spec(Fields spec) {
    return struct(
        always(spec, "targetRef", SpdHash::targetRef),
        ifSet(spec, "baselinePercent", SpdHash::raw),
        ifFilled(spec, "extendedIndicator", listOf(SpdHash::extended)),
        ifFilled(spec, "businessIndicator", listOf(SpdHash::indicator)),
        ifFilled(spec, "systemIndicator", listOf(SpdHash::indicator)));
  }

  private static String targetRef(Fields target) {
    return struct(
        always(target, "kind", SpdHash::string),
        always(target, "name", SpdHash::string),
        ifFilled(target, "apiVersion", SpdHash::string));
  }

  private static String extended(Fields entry) {
    return struct(
        always(entry, "name", SpdHash::string),
        ifSet(entry, "baselinePercent", SpdHash::raw),
        always(entry, "indicators", SpdHash::raw));
  }

  private static String indicator(Fields entry) {
    return struct(
        always(entry, "name", SpdHash::string),
        ifFilled(entry, "indicators", listOf(SpdHash::level)));
  }

  private static String level(Fields level) {
    return struct(
        always(level, "indicatorLevel", SpdHash::string), always(level, "value", SpdHash::float32));
  }

  private static String status(Fields status) {
    return struct(
        ifFilled(status, "aggMetrics", listOf(SpdHash::metrics)),
        ifFilled(status, "businessStatus", listOf(SpdHash::business)));
  }

  private static String business(Fields entry) {
    return struct(
        always(entry, "name", SpdHash::string), ifSet(entry, "current", SpdHash::float32));
  }

  private static String metrics(Fields entry) {
    return struct(
        always(entry, "aggregator", SpdHash::string),
        ifFilled(entry, "scope", SpdHash::string),
        ifFilled(entry, "items", listOf(SpdHash::sample)));
  }

  /** Older Katalysts store a whole PodMetrics here, which its {@code metadata} gives away. */
  private static String sample(Fields item) {
    return struct(
        ifFilled(item, "kind", SpdHash::string),
        ifFilled(item, "apiVersion", SpdHash::string),
        ifSet(item, "metadata", SpdHash::sampleMetadata),
        ifFilled(item, "annotations", mapOf(SpdHash::string)),
        always(item, "timestamp", SpdHash::time),
        always(
            item,
            "window",
            window -> GoText.string(GoText.duration(window.parse(GoText::parseDuration)))),
        always(item, "containers", listOf(SpdHash::container)));
  }

  private static String sampleMetadata(Fields metadata) {
    return struct(
        ifFilled(metadata, "name", SpdHash::string),
        ifFilled(metadata, "namespace", SpdHash::string),
        always(metadata, "creationTimestamp", SpdHash::time),
        ifFilled(metadata, "labels", mapOf(SpdHash::string)),
        ifFilled(metadata, "annotations", mapOf(SpdHash::string)));
  }

  private static String container(Fields container) {
    return struct(
        always(container, "name", SpdHash::string),
        always(
            container,
            "usage",
            mapOf(value -> GoText.string(GoText.quantity(value.parse(Quantity::parse))))));
  }

  private static String string(Fields value) {
    return GoText.string(value.text());
  }

  private static String float32(Fields value) {
    return GoText.float32(value.number());
  }

  private static String time(Fields value) {
    return value
        .time()
        .map(time -> GoText.string(time.truncatedTo(ChronoUnit.SECONDS).toString()))
        .orElse("null");
  }

  /** Go keeps this JSON as the API server wrote it: keys sorted, numbers as int64 or float64. */
  private static String raw(Fields value) {
    return switch (value.node().getNodeType()) {
      case OBJECT -> sorted(value.map(SpdHash::raw));
      case ARRAY -> listOf(SpdHash::raw).apply(value);
      case STRING -> string(value);
      case MISSING -> "null";
      default ->
          value.node().isFloatingPointNumber()
              ? GoText.float64(value.node().doubleValue())
              : value.json();
    };
  }

  private static Function<Fields, String> listOf(Function<Fields, String> element) {
    return list -> list.isAbsent() ? "null" : "[" + String.join(",", list.list(element)) + "]";
  }

  private static Function<Fields, String> mapOf(Function<Fields, String> value) {
    return map -> map.isAbsent() ? "null" : sorted(map.map(value));
  }

  private static String sorted(Map<String, String> encodedValues) {
    return encodedValues.keySet().stream()
        .sorted(GO_ORDER)
        .map(key -> GoText.string(key) + ":" + encodedValues.get(key))
        .collect(joining(",", "{", "}"));
  }

  private static String struct(String... members) {
    return Arrays.stream(members)
        .filter(member -> !member.isEmpty())
        .collect(joining(",", "{", "}"));
  }

  private static String always(Fields parent, String key, Function<Fields, String> writer) {
    return "\"" + key + "\":" + writer.apply(parent.get(key));
  }

  /** {@code omitempty} on a pointer: zero is written. */
  private static String ifSet(Fields parent, String key, Function<Fields, String> writer) {
    return parent.get(key).isAbsent() ? "" : always(parent, key, writer);
  }

  /** {@code omitempty} on a string, list or map. */
  private static String ifFilled(Fields parent, String key, Function<Fields, String> writer) {
    JsonNode value = parent.get(key).node();
    boolean empty = value.isString() ? value.stringValue().isEmpty() : value.isEmpty();
    return empty ? "" : always(parent, key, writer);
  }
}

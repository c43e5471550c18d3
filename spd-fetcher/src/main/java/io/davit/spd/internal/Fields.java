package io.davit.spd.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.ImmutableList;
import com.google.common.collect.ImmutableMap;
import io.davit.core.internal.text.Errors;
import io.davit.kube.internal.http.JsonTrees;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.function.Function;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/**
 * Reads JSON as Go would: what is absent or null is empty, unknown keys are ignored, and a value of
 * the wrong type is an {@link IllegalArgumentException}, which gives its path.
 */
public record Fields(JsonNode node, String path) {
  public static Fields of(JsonNode root) {
    return new Fields(root, "");
  }

  /** The object's JSON without its field-ownership records, which are often most of it. */
  public static byte[] compact(ObjectNode object) {
    if (object.path("metadata") instanceof ObjectNode metadata) {
      metadata.remove("managedFields");
    }
    return JsonTrees.write(object);
  }

  public String json() {
    return new String(JsonTrees.write(node), UTF_8);
  }

  boolean isAbsent() {
    return node.isMissingNode() || node.isNull();
  }

  public Fields get(String key) {
    expect(node.isObject(), "an object");
    return new Fields(node.path(key), path.isEmpty() ? key : path + "." + key);
  }

  public String text() {
    expect(node.isString(), "a string");
    return isAbsent() ? "" : node.stringValue();
  }

  public String text(String key) {
    return get(key).text();
  }

  public OptionalInt integer() {
    expect(node.isIntegralNumber() && node.canConvertToInt(), "a 32-bit integer");
    return isAbsent() ? OptionalInt.empty() : OptionalInt.of(node.intValue());
  }

  public float number() {
    expect(node.isNumber() && Float.isFinite(node.numberValue().floatValue()), "a 32-bit number");
    return isAbsent() ? 0 : node.numberValue().floatValue();
  }

  public Optional<Instant> time() {
    return optional(time -> time.parse(text -> OffsetDateTime.parse(text).toInstant()));
  }

  /** Parses a string, or a number written without quotes. */
  public <T> T parse(Function<String, T> parser) {
    String text = node.isNumber() ? node.asString() : text();
    try {
      return parser.apply(text);
    } catch (RuntimeException e) {
      throw new IllegalArgumentException(path + ": " + Errors.describe(e), e);
    }
  }

  public <T> Optional<T> optional(Function<Fields, T> reader) {
    return isAbsent() ? Optional.empty() : Optional.of(reader.apply(this));
  }

  public <T> List<T> list(Function<Fields, T> reader) {
    expect(node.isArray(), "a list");
    ImmutableList.Builder<T> list = ImmutableList.builder();
    for (int i = 0; i < node.size(); i++) {
      list.add(reader.apply(new Fields(node.get(i), path + "[" + i + "]")));
    }
    return list.build();
  }

  public <T> Map<String, T> map(Function<Fields, T> reader) {
    expect(node.isObject(), "an object");
    ImmutableMap.Builder<String, T> map = ImmutableMap.builder();
    node.propertyNames().forEach(key -> map.put(key, reader.apply(get(key))));
    return map.buildOrThrow();
  }

  private void expect(boolean right, String what) {
    if (!right && !isAbsent()) {
      throw new IllegalArgumentException(
          (path.isEmpty() ? "it" : path) + " must be " + what + ", not " + Errors.oneLine(json()));
    }
  }
}

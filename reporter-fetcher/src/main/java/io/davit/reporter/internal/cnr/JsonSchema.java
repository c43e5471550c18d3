package io.davit.reporter.internal.cnr;

import static com.google.common.base.Preconditions.checkArgument;

import com.google.common.base.Ascii;
import com.google.common.base.Utf8;
import io.davit.core.Quantity;
import java.time.OffsetDateTime;
import java.time.format.DateTimeParseException;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.Supplier;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/**
 * The form of a JSON value, standing in for the Go type that Katalyst decodes it into. The API
 * server does not check nested zones, so a value of the wrong form would get through and break
 * every Go reader of the object.
 *
 * <p>Nodes are never changed once returned, so results share them freely.
 */
public interface JsonSchema {
  JsonNodeFactory NODES = JsonNodeFactory.instance;

  JsonSchema TEXT = value -> NODES.stringNode(text(value));

  JsonSchema QUANTITY =
      value ->
          NODES.stringNode(
              Quantity.parse(value.isNumber() ? value.asString() : text(value)).toString());

  JsonSchema TIME = JsonSchema::time;

  JsonSchema INTEGER = value -> expect(value, value.isInt(), "a whole number");

  JsonSchema FLAG = value -> expect(value, value.isBoolean(), "true or false");

  /**
   * Returns the value without nulls and unknown keys.
   *
   * @throws IllegalArgumentException saying where the value departs from this form
   */
  JsonNode clean(JsonNode value);

  /** Makes one value of several that describe the same thing. The first wins where they differ. */
  default JsonNode unite(List<JsonNode> values) {
    return values.getFirst();
  }

  /** Returns a value that is to replace {@code stored}, with the keys of it that we do not know. */
  default JsonNode keepUnknown(JsonNode value, JsonNode stored) {
    return value;
  }

  /** An object with free keys. */
  record MapOf(JsonSchema entry) implements JsonSchema {
    @Override
    public JsonNode clean(JsonNode value) {
      ObjectNode clean = NODES.objectNode();
      for (Map.Entry<String, JsonNode> property : object(value).properties()) {
        if (!property.getValue().isNull()) {
          String key = unicode(property.getKey());
          clean.set(key, cleanAt(key, entry, property.getValue()));
        }
      }
      return clean;
    }

    @Override
    public JsonNode unite(List<JsonNode> values) {
      ObjectNode united = NODES.objectNode();
      values.forEach(value -> value.forEachEntry(united::putIfAbsent));
      return united;
    }
  }

  /** A list. Two items describe the same thing if they agree on all {@code keys}. */
  record ListOf(Supplier<JsonSchema> item, boolean sorted, List<String> keys)
      implements JsonSchema {
    static ListOf plain(JsonSchema item) {
      return new ListOf(() -> item, false, List.of());
    }

    static ListOf sortedBy(JsonSchema item, String... keys) {
      return new ListOf(() -> item, true, List.of(keys));
    }

    static ListOf keyedBy(JsonSchema item, String key) {
      return new ListOf(() -> item, false, List.of(key));
    }

    @Override
    public JsonNode clean(JsonNode value) {
      ArrayNode clean = NODES.arrayNode(expect(value, value.isArray(), "a list").size());
      for (int i = 0; i < value.size(); i++) {
        if (!value.get(i).isNull()) {
          clean.add(cleanAt(i, item.get(), value.get(i)));
        }
      }
      return clean;
    }

    @Override
    public JsonNode unite(List<JsonNode> values) {
      Map<String, List<JsonNode>> groups = sorted ? new TreeMap<>() : new LinkedHashMap<>();
      for (JsonNode list : values) {
        for (JsonNode each : list) {
          groups.computeIfAbsent(identity(each), id -> new ArrayList<>(1)).add(each);
        }
      }
      ArrayNode united = NODES.arrayNode(groups.size());
      for (List<JsonNode> same : groups.values()) {
        united.add(same.size() == 1 ? same.getFirst() : item.get().unite(same));
      }
      return united;
    }

    /** What tells an item from the others. Without keys, that is the item itself. */
    String identity(JsonNode each) {
      return keys.isEmpty()
          ? each.asString("")
          : String.join("\0", keys.stream().map(key -> each.path(key).asString("")).toList());
    }
  }

  /** An object with fixed keys, which match whatever their case, as they do in Go. */
  final class Struct implements JsonSchema {
    private record Member(String key, JsonSchema schema) {}

    private final Map<String, Member> members = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);
    private final List<String> required = new ArrayList<>();
    private final ObjectNode defaults = NODES.objectNode();

    /** Adds a key that is left out when it is empty. */
    Struct optional(String key, JsonSchema schema) {
      members.put(key, new Member(key, schema));
      return this;
    }

    Struct required(String key, JsonSchema schema) {
      required.add(key);
      return optional(key, schema);
    }

    Struct defaulted(String key, JsonSchema schema, JsonNode otherwise) {
      defaults.set(key, otherwise);
      return optional(key, schema);
    }

    @Override
    public JsonNode clean(JsonNode value) {
      ObjectNode clean = NODES.objectNode();
      for (Map.Entry<String, JsonNode> property : object(value).properties()) {
        Member member = members.get(property.getKey());
        if (member != null && !property.getValue().isNull()) {
          JsonNode child = cleanAt(member.key(), member.schema(), property.getValue());
          if (!isEmpty(child)) {
            clean.set(member.key(), child);
          }
        }
      }
      for (String key : required) {
        checkArgument(clean.has(key), "%s is missing", key);
      }
      defaults.forEachEntry(clean::putIfAbsent);
      return clean;
    }

    @Override
    public JsonNode unite(List<JsonNode> values) {
      ObjectNode united = NODES.objectNode();
      for (Member member : members.values()) {
        List<JsonNode> present =
            values.stream().map(value -> value.get(member.key())).filter(Objects::nonNull).toList();
        if (!present.isEmpty()) {
          united.set(member.key(), member.schema().unite(present));
        }
      }
      return united;
    }

    @Override
    public JsonNode keepUnknown(JsonNode value, JsonNode stored) {
      ObjectNode kept = NODES.objectNode();
      value.forEachEntry(kept::set);
      stored.forEachEntry((key, old) -> {
        Member member = members.get(key);
        if (member == null) {
          kept.set(key, old);
        } else if (value.has(key)) {
          kept.set(key, member.schema().keepUnknown(value.get(key), old));
        }
      });
      return kept;
    }
  }

  /** Whether a value says nothing: it is absent, or a list or object with nothing in it. */
  static boolean isEmpty(JsonNode value) {
    return value.isMissingNode() || (value.isContainer() && value.isEmpty());
  }

  private static JsonNode cleanAt(Object step, JsonSchema schema, JsonNode value) {
    try {
      return schema.clean(value);
    } catch (IllegalArgumentException e) {
      String rest = String.valueOf(e.getMessage());
      String here = "/" + Ascii.truncate(step.toString(), 64, "...");
      throw new IllegalArgumentException(here + (rest.startsWith("/") ? "" : ": ") + rest, e);
    }
  }

  private static JsonNode time(JsonNode value) {
    try {
      OffsetDateTime time = OffsetDateTime.parse(text(value).strip());
      String utc = time.toInstant().truncatedTo(ChronoUnit.SECONDS).toString();
      checkArgument(Character.isDigit(utc.charAt(0)), "the year is not between 0 and 9999");
      return NODES.stringNode(utc);
    } catch (DateTimeParseException e) {
      throw new IllegalArgumentException("expected a time such as 2026-01-02T15:04:05Z", e);
    }
  }

  private static JsonNode object(JsonNode value) {
    return expect(value, value.isObject(), "an object");
  }

  private static String text(JsonNode value) {
    return unicode(expect(value, value.isString(), "a string").stringValue());
  }

  private static String unicode(String text) {
    // Throws on half a surrogate pair, which could not be sent on.
    var _ = Utf8.encodedLength(text);
    return text;
  }

  private static JsonNode expect(JsonNode value, boolean fits, String expected) {
    if (!fits) {
      throw new IllegalArgumentException(
          "expected " + expected + ", found " + Ascii.toLowerCase(value.getNodeType().name()));
    }
    return value;
  }
}

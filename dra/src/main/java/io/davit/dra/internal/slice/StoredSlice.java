package io.davit.dra.internal.slice;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.HashCode;
import com.google.common.hash.Hashing;
import io.davit.core.Quantity;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeSet;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/**
 * What is kept of a slice that the API server has. The slices of 10,000 devices would not fit in
 * the heap as trees.
 *
 * @param digest of its whole spec but for {@code pool}, so that any edit shows
 * @param devices their names, in order
 */
record StoredSlice(
    ObjectNode metadata,
    String poolName,
    long generation,
    int count,
    HashCode digest,
    List<String> devices,
    Map<String, String> taintTimes) {

  private enum Part {
    STRUCTURE,
    ATTRIBUTES,
    QUANTITIES
  }

  static StoredSlice of(ObjectNode slice) {
    ObjectNode metadata = slice.withObjectProperty("metadata").deepCopy();
    metadata.remove("managedFields");
    List<String> devices = new ArrayList<>();
    Map<String, String> taintTimes = new HashMap<>();
    for (JsonNode device : slice.at("/spec/devices")) {
      devices.add(device.path("name").asString(""));
      for (JsonNode taint : device.path("taints")) {
        if (taint.hasNonNull("timeAdded")) {
          taintTimes.put(taintKey(device, taint), taint.path("timeAdded").asString());
        }
      }
    }
    JsonNode pool = slice.at("/spec/pool");
    return new StoredSlice(
        metadata,
        pool.path("name").asString(""),
        pool.path("generation").asLong(0),
        pool.path("resourceSliceCount").asInt(0),
        digest(slice),
        devices,
        taintTimes);
  }

  static String taintKey(JsonNode device, JsonNode taint) {
    return String.join(
        " ",
        device.path("name").asString(""),
        taint.path("key").asString(""),
        taint.path("value").asString(""),
        taint.path("effect").asString(""));
  }

  /** The same for a slice as we send it and as the server respells it. */
  static HashCode digest(JsonNode slice) {
    StringBuilder text = new StringBuilder();
    spell(slice.path("spec"), Part.STRUCTURE, text);
    return Hashing.murmur3_128().hashString(text, UTF_8);
  }

  private static void spell(JsonNode node, Part part, StringBuilder text) {
    text.append('(');
    if (node.isObject()) {
      for (String key : new TreeSet<>(node.propertyNames())) {
        JsonNode value = node.path(key);
        boolean absent = value.isNull() || (value.isArray() && value.isEmpty());
        if (part != Part.STRUCTURE) {
          spell(value, part, text.append(key));
        } else if (!absent && !key.equals("pool") && !key.equals("timeAdded")) {
          spell(value, partUnder(key), text.append(key));
        }
      }
    } else if (node.isArray()) {
      node.forEach(element -> spell(element, part, text));
    } else {
      String value = node.asString("");
      value = part == Part.QUANTITIES ? Quantity.parse(value).amount().toString() : value;
      text.append(value.length()).append(':').append(value);
    }
    text.append(')');
  }

  private static Part partUnder(String key) {
    return switch (key) {
      case "attributes" -> Part.ATTRIBUTES;
      case "capacity", "counters" -> Part.QUANTITIES;
      default -> Part.STRUCTURE;
    };
  }

  String name() {
    return metadata.path("name").asString("");
  }

  String version() {
    return metadata.path("resourceVersion").asString("");
  }

  boolean isOwnedBy(String node) {
    return metadata
        .path("ownerReferences")
        .valueStream()
        .anyMatch(owner ->
            owner.path("kind").asString("").equals("Node")
                && owner.path("name").asString("").equals(node));
  }
}

package io.davit.dra.internal.device;

import io.davit.core.Quantity;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/**
 * All that a driver says about one device, already checked. Nobody changes its collections.
 *
 * @param pool empty for the pool that is named after the node
 * @param attributes each a String, Long, Boolean or {@link Version}
 */
public record DeviceSpec(
    String pool,
    String name,
    Map<String, Object> attributes,
    Map<String, Capacity> capacities,
    boolean shareable,
    List<Consumption> consumptions,
    List<Taint> taints,
    List<String> bindingConditions,
    List<String> bindingFailureConditions,
    boolean healthy,
    String healthMessage) {
  public static final int MAX_TAINTS = 16;

  public record Version(String text) {}

  public record Capacity(Quantity total, @Nullable JsonNode requestPolicy) {}

  public record Counters(String name, Map<String, Quantity> totals) {}

  public record Consumption(Counters set, Map<String, Quantity> amounts) {}

  public record Taint(String key, String value, String effect) {
    public boolean keepsPodsAway() {
      return !effect.equals("None");
    }
  }

  /** What tells a device from the driver's others. */
  public static String key(String pool, String name) {
    return pool.isEmpty() ? name : pool + "/" + name;
  }

  public String key() {
    return key(pool, name);
  }

  /** The amounts that it takes, by {@code set/counter}. */
  public Map<String, Quantity> counters() {
    Map<String, Quantity> all = new TreeMap<>();
    for (Consumption use : consumptions) {
      use.amounts.forEach((counter, amount) -> all.put(use.set.name + "/" + counter, amount));
    }
    return all;
  }

  /** The attributes as the API spells them. */
  public ObjectNode attributesJson() {
    ObjectNode json = JsonNodeFactory.instance.objectNode();
    attributes.forEach((key, value) -> {
      ObjectNode attribute = json.putObject(key);
      switch (value) {
        case Long number -> attribute.put("int", number);
        case Boolean flag -> attribute.put("bool", flag);
        case Version(String text) -> attribute.put("version", text);
        default -> attribute.put("string", (String) value);
      }
    });
    return json;
  }
}

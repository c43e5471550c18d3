package io.davit.dra;

import static com.google.common.base.Preconditions.checkArgument;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.davit.core.Quantity;
import io.davit.core.internal.text.Errors;
import io.davit.core.internal.text.Names;
import io.davit.skeleton.Health;
import java.math.BigDecimal;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.BiPredicate;
import java.util.regex.Pattern;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/**
 * A device that claims can select by its attributes and capacities. Immutable; each {@code with}
 * method returns a copy, or throws {@link IllegalArgumentException} naming the rule that the API
 * server would refuse it for.
 *
 * <pre>{@code
 * DraDevice.of("gpu-0").withAttribute("model", "a100").withCapacity("memory", "80Gi")
 * }</pre>
 *
 * <p>The name of an attribute or capacity is a C identifier of at most 32 characters, optionally
 * after a domain and a slash. A device has at most 32 of them together.
 */
public final class DraDevice {
  private static final int MAX_PROPERTIES = 32;
  private static final int MAX_TEXT_BYTES = 64;
  private static final int MAX_DOMAIN = 63;
  private static final Pattern IDENTIFIER = Pattern.compile("[A-Za-z_]\\w{0,31}");
  private static final String NUMBER = "(0|[1-9]\\d*)";
  private static final String PRE_RELEASE = "(" + NUMBER + "|\\d*[A-Za-z-][0-9A-Za-z-]*)";
  private static final Pattern SEMVER =
      Pattern.compile(
          String.format(
              "%1$s\\.%1$s\\.%1$s(-%2$s(\\.%2$s)*)?(\\+%3$s(\\.%3$s)*)?",
              NUMBER, PRE_RELEASE, "[0-9A-Za-z-]+"));
  private static final JsonNodeFactory JSON = JsonNodeFactory.instance;

  /** An attribute's value, and the field that holds its type. */
  private record Attribute(String field, JsonNode value) {
    boolean isPublishedAs(JsonNode attribute) {
      // As text, since a small number is read back as an int.
      return attribute.has(field) && value.asString().equals(attribute.get(field).asString(""));
    }
  }

  private final String name;
  private final Map<String, Attribute> attributes;
  private final Map<String, Quantity> capacities;
  private final boolean healthy;

  private DraDevice(
      String name,
      Map<String, Attribute> attributes,
      Map<String, Quantity> capacities,
      boolean healthy) {
    checkArgument(
        attributes.size() + capacities.size() <= MAX_PROPERTIES,
        "device %s may have at most %s attributes and capacities together",
        name,
        MAX_PROPERTIES);
    this.name = name;
    this.attributes = attributes;
    this.capacities = capacities;
    this.healthy = healthy;
  }

  /** A healthy device. Its name is a DNS label, such as {@code gpu-0}, that outlasts restarts. */
  public static DraDevice of(String name) {
    return new DraDevice(Names.checkDnsLabel("device name", name), Map.of(), Map.of(), true);
  }

  /** A device of the given health; see {@link #withHealth}. */
  public static DraDevice of(String name, Health health) {
    return of(name).withHealth(health);
  }

  /** Sets a text attribute of at most 64 bytes. */
  public DraDevice withAttribute(String key, String value) {
    checkLength(key, value);
    return with(key, new Attribute("string", JSON.stringNode(value)));
  }

  /** Sets an integer attribute. */
  public DraDevice withAttribute(String key, long value) {
    return with(key, new Attribute("int", JSON.numberNode(value)));
  }

  /** Sets a boolean attribute. */
  public DraDevice withAttribute(String key, boolean value) {
    return with(key, new Attribute("bool", JSON.booleanNode(value)));
  }

  /** Sets an attribute that selectors compare as a semantic version, such as {@code 1.2.3}. */
  public DraDevice withVersionAttribute(String key, String version) {
    String value = version.strip();
    checkLength(key, value);
    checkArgument(
        SEMVER.matcher(value).matches(),
        "attribute %s of device %s is \"%s\", but must be a semantic version, as in 1.2.3",
        key,
        name,
        value);
    return with(key, new Attribute("version", JSON.stringNode(value)));
  }

  /** Sets a capacity. */
  public DraDevice withCapacity(String key, long amount) {
    return withCapacity(key, Long.toString(amount));
  }

  /** Sets a capacity from a Kubernetes quantity, such as {@code 80Gi} or {@code 500m}. */
  public DraDevice withCapacity(String key, String quantity) {
    Quantity amount;
    try {
      amount = Quantity.parse(quantity);
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(
          "capacity " + key + " of device " + name + ": " + e.getMessage(), e);
    }
    checkArgument(
        survivesStorage(amount.amount()),
        "capacity %s of device %s is %s, but must be from 0 to 2^63-1, in steps of 1m",
        key,
        name,
        amount);
    return new DraDevice(name, attributes, put(capacities, key, amount), healthy);
  }

  /**
   * Says whether the device works. An unhealthy one is withdrawn from the scheduler until it
   * recovers, and reported to the kubelet; pods that have it keep it.
   */
  public DraDevice withHealth(Health health) {
    return new DraDevice(name, attributes, capacities, health.equals(Health.HEALTHY));
  }

  /** The device's name. */
  public String name() {
    return name;
  }

  /** Whether the device works. */
  public Health health() {
    return healthy ? Health.HEALTHY : Health.UNHEALTHY;
  }

  boolean healthy() {
    return healthy;
  }

  ObjectNode toJson() {
    ObjectNode device = JSON.objectNode().put("name", name);
    attributes.forEach(
        (key, attribute) ->
            device
                .withObjectProperty("attributes")
                .putObject(key)
                .set(attribute.field, attribute.value));
    capacities.forEach(
        (key, amount) ->
            device.withObjectProperty("capacity").putObject(key).put("value", amount.toString()));
    return device;
  }

  /** Compares only what we set, and capacities by amount: the API server respells quantities. */
  boolean isPublishedAs(JsonNode device) {
    return name.equals(device.path("name").asString(""))
        && matches(attributes, device.path("attributes"), Attribute::isPublishedAs)
        && matches(
            capacities,
            device.path("capacity"),
            (amount, capacity) ->
                amount.equals(Quantity.parse(capacity.path("value").asString("0"))));
  }

  private static <V> boolean matches(
      Map<String, V> wanted, JsonNode actual, BiPredicate<V, JsonNode> same) {
    return wanted.size() == actual.size()
        && wanted.entrySet().stream()
            .allMatch(
                entry ->
                    actual.has(entry.getKey())
                        && same.test(entry.getValue(), actual.get(entry.getKey())));
  }

  /** The API server may round or cap other amounts, which would then never match ours. */
  private static boolean survivesStorage(BigDecimal amount) {
    return amount.signum() >= 0
        && amount.stripTrailingZeros().scale() <= 3
        && amount.compareTo(BigDecimal.valueOf(Long.MAX_VALUE)) <= 0;
  }

  private void checkLength(String key, String value) {
    int bytes = value.getBytes(UTF_8).length;
    checkArgument(
        bytes <= MAX_TEXT_BYTES,
        "attribute %s of device %s has %s bytes; the limit is %s",
        key,
        name,
        bytes,
        MAX_TEXT_BYTES);
  }

  private DraDevice with(String key, Attribute attribute) {
    return new DraDevice(name, put(attributes, key, attribute), capacities, healthy);
  }

  private <V> Map<String, V> put(Map<String, V> map, String key, V value) {
    int slash = key.indexOf('/');
    if (!IDENTIFIER.matcher(key.substring(slash + 1)).matches()
        || slash > MAX_DOMAIN
        || (slash >= 0 && !Names.isDnsSubdomain(key.substring(0, slash)))) {
      throw new IllegalArgumentException(
          "attribute or capacity name "
              + Errors.quote(key)
              + " of device "
              + name
              + " must be a C identifier of at most 32 characters, optionally after a DNS"
              + " subdomain of at most 63 and a '/'");
    }
    Map<String, V> copy = new TreeMap<>(map);
    copy.put(key, value);
    return copy;
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof DraDevice that
        && name.equals(that.name)
        && healthy == that.healthy
        && attributes.equals(that.attributes)
        && capacities.equals(that.capacities);
  }

  @Override
  public int hashCode() {
    return Objects.hash(name, healthy, attributes);
  }

  @Override
  public String toString() {
    return healthy ? name : name + " (unhealthy)";
  }
}

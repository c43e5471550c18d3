package io.davit.dra;

import static com.google.common.base.Preconditions.checkArgument;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Ascii;
import com.google.common.base.Splitter;
import io.davit.core.Quantity;
import io.davit.core.internal.text.Errors;
import io.davit.core.internal.text.Names;
import io.davit.dra.internal.device.Amounts;
import io.davit.dra.internal.device.DeviceSpec;
import io.davit.dra.internal.device.DeviceSpec.Capacity;
import io.davit.dra.internal.device.DeviceSpec.Consumption;
import io.davit.dra.internal.device.DeviceSpec.Taint;
import io.davit.node.PciDevice;
import io.davit.skeleton.Health;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.regex.Pattern;

/**
 * A device that claims can select by its attributes and capacities. Immutable; each method that
 * sets something returns a copy, or throws {@link IllegalArgumentException} naming the rule that
 * the API server would refuse it for.
 *
 * <pre>{@code
 * DraDevice.of("gpu-0").withAttribute("model", "a100").withCapacity("memory", "80Gi")
 * }</pre>
 *
 * <p>The name of an attribute or capacity is a C identifier of at most 32 characters, optionally
 * after a domain and a slash. A device has at most 32 of them together.
 */
public final class DraDevice {
  private static final String STANDARD = "resource.kubernetes.io/";
  private static final int MAX_PROPERTIES = 32;
  private static final int MAX_TEXT_BYTES = 64;
  private static final int MAX_DOMAIN = 63;
  private static final int MAX_COUNTER_SETS = 2;
  private static final int MAX_CONDITIONS = 4;
  private static final int MAX_MESSAGE = 1024;
  private static final Pattern IDENTIFIER = Pattern.compile("[A-Za-z_]\\w{0,31}");
  private static final String NUMBER = "(0|[1-9]\\d*)";
  private static final String PRE_RELEASE = "(" + NUMBER + "|\\d*[A-Za-z-][0-9A-Za-z-]*)";
  private static final Pattern SEMVER =
      Pattern.compile(
          String.format(
              "%1$s\\.%1$s\\.%1$s(-%2$s(\\.%2$s)*)?(\\+%3$s(\\.%3$s)*)?",
              NUMBER, PRE_RELEASE, "[0-9A-Za-z-]+"));

  final DeviceSpec spec;

  private DraDevice(DeviceSpec spec) {
    checkArgument(
        spec.attributes().size() + spec.capacities().size() <= MAX_PROPERTIES,
        "device %s may have at most %s attributes and capacities together",
        spec.name(),
        MAX_PROPERTIES);
    this.spec = spec;
  }

  /** A healthy device. Its name is a DNS label, such as {@code gpu-0}, that outlasts restarts. */
  public static DraDevice of(String name) {
    Names.checkDnsLabel("device name", name);
    return new DraDevice(
        new DeviceSpec(
            "", name, Map.of(), Map.of(), false, List.of(), List.of(), List.of(), List.of(), true,
            ""));
  }

  /** A device of the given health; see {@link #withHealth}. */
  public static DraDevice of(String name, Health health) {
    return of(name).withHealth(health);
  }

  /**
   * Puts it in the pool {@code NODE/pool}, instead of the one that has the node's name. A change to
   * one pool leaves the others alone. The name is one or more DNS subdomains, joined by slashes.
   */
  public DraDevice inPool(String pool) {
    Splitter.on('/').split(pool).forEach(part -> Names.checkDnsSubdomain("pool name", part));
    return edit(next -> next.pool = pool);
  }

  /** Sets a text attribute of at most 64 bytes. */
  public DraDevice withAttribute(String key, String value) {
    checkLength(key, value);
    return attribute(key, value);
  }

  /** Sets an integer attribute. */
  public DraDevice withAttribute(String key, long value) {
    return attribute(key, value);
  }

  /** Sets a boolean attribute. */
  public DraDevice withAttribute(String key, boolean value) {
    return attribute(key, value);
  }

  /** Sets an attribute that selectors compare as a semantic version, such as {@code 1.2.3}. */
  public DraDevice withVersionAttribute(String key, String version) {
    String value = version.strip();
    checkLength(key, value);
    checkArgument(
        SEMVER.matcher(value).matches(),
        "attribute %s of device %s is \"%s\", but must be a semantic version, as in 1.2.3",
        key,
        name(),
        value);
    return attribute(key, new DeviceSpec.Version(value));
  }

  /**
   * Sets the standard attributes by which a claim keeps devices of different drivers close: {@code
   * pciBusID} and, where known, {@code pcieRoot} and {@code numaNode}, under {@code
   * resource.kubernetes.io/}.
   */
  public DraDevice withPciAttributes(PciDevice pci) {
    DraDevice device = withAttribute(STANDARD + "pciBusID", pci.address());
    if (pci.pcieRoot().isPresent()) {
      device = device.withAttribute(STANDARD + "pcieRoot", pci.pcieRoot().get());
    }
    return pci.numaNode().isPresent()
        ? device.withAttribute(STANDARD + "numaNode", pci.numaNode().getAsInt())
        : device;
  }

  /** Sets a capacity. */
  public DraDevice withCapacity(String key, long amount) {
    return withCapacity(key, Long.toString(amount));
  }

  /** Sets a capacity from a Kubernetes quantity, such as {@code 80Gi} or {@code 500m}. */
  public DraDevice withCapacity(String key, String quantity) {
    Quantity total = Amounts.parse(about("capacity", key), quantity);
    return edit(next -> next.capacities = put(next.capacities, key, new Capacity(total, null)));
  }

  /**
   * Lets several claims have the device at once, while their amounts fit in each capacity. A claim
   * that names no amount of a capacity takes all of it.
   */
  public DraDevice shared() {
    return edit(next -> next.shareable = true);
  }

  /** Makes it {@link #shared}, and sets a capacity of which the policy says how much claims get. */
  public DraDevice withSharedCapacity(String key, String quantity, RequestPolicy policy) {
    Quantity total = Amounts.parse(about("capacity", key), quantity);
    Capacity capacity = new Capacity(total, policy.toJson(about("capacity", key), total));
    return shared().edit(next -> next.capacities = put(next.capacities, key, capacity));
  }

  /** Says that the device, while in use, takes the whole of each counter of the set. */
  public DraDevice consumingAll(CounterSet set) {
    checkArgument(!set.counters.totals().isEmpty(), "counter set %s needs a counter", set);
    return consuming(set, set.counters.totals());
  }

  /** Says that the device, while in use, takes this much of a counter. It may use two sets. */
  public DraDevice consuming(CounterSet set, String counter, long amount) {
    return consuming(set, counter, Long.toString(amount));
  }

  /** As {@link #consuming(CounterSet, String, long)}, for a Kubernetes quantity. */
  public DraDevice consuming(CounterSet set, String counter, String quantity) {
    Quantity amount = Amounts.parse(about("counter", counter), quantity);
    Quantity total = set.counters.totals().get(counter);
    checkArgument(
        total != null && amount.compareTo(total) <= 0,
        "device %s consumes %s of counter %s, but set %s has %s",
        name(),
        amount,
        Errors.quote(counter),
        set,
        set.counters.totals());
    return consuming(set, Map.of(counter, amount));
  }

  private DraDevice consuming(CounterSet set, Map<String, Quantity> amounts) {
    List<Consumption> uses = new ArrayList<>();
    Map<String, Quantity> merged = new TreeMap<>();
    for (Consumption use : spec.consumptions()) {
      if (use.set().name().equals(set.counters.name())) {
        checkArgument(
            use.set().equals(set.counters), "device %s has two counter sets %s", name(), set);
        merged.putAll(use.amounts());
      } else {
        uses.add(use);
      }
    }
    merged.putAll(amounts);
    uses.add(new Consumption(set.counters, merged));
    checkArgument(
        uses.size() <= MAX_COUNTER_SETS,
        "device %s may consume from at most %s counter sets",
        name(),
        MAX_COUNTER_SETS);
    return edit(next -> next.consumptions = uses);
  }

  /**
   * Sets one of at most 16 taints, in place of any with the same key and effect.
   *
   * @param key as a label's key
   * @param value as a label's value; may be empty
   */
  public DraDevice withTaint(String key, String value, TaintEffect effect) {
    Names.checkQualifiedName("taint key", key);
    checkArgument(
        value.isEmpty() || Names.isNamePart(value),
        "%s has the value %s, but must have at most 63 letters, digits, '-', '_' and '.', with a"
            + " letter or digit at each end",
        about("taint", key),
        Errors.quote(value));
    List<Taint> taints = new ArrayList<>(spec.taints());
    taints.removeIf(taint -> taint.key().equals(key) && taint.effect().equals(effect.wireName));
    taints.add(new Taint(key, value, effect.wireName));
    checkArgument(
        taints.size() <= DeviceSpec.MAX_TAINTS,
        "device %s may have at most %s taints",
        name(),
        DeviceSpec.MAX_TAINTS);
    return edit(next -> next.taints = taints);
  }

  /**
   * Makes the scheduler hold a pod back until its claim has all the {@code ready} conditions, and
   * look for other devices once it has one of the {@code failed}. Each list has one to four
   * condition types. {@link DraDriver#bind} sets them.
   */
  public DraDevice withBindingConditions(List<String> ready, List<String> failed) {
    Set<String> seen = new HashSet<>();
    for (List<String> types : List.of(ready, failed)) {
      checkArgument(
          !types.isEmpty() && types.size() <= MAX_CONDITIONS,
          "device %s needs 1 to %s binding conditions of each kind, not %s",
          name(),
          MAX_CONDITIONS,
          types);
      for (String type : types) {
        Names.checkQualifiedName("binding condition", type);
        checkArgument(seen.add(type), "%s is named twice", about("binding condition", type));
      }
    }
    return edit(next -> {
      next.bindingConditions = List.copyOf(ready);
      next.bindingFailureConditions = List.copyOf(failed);
    });
  }

  /**
   * Says whether the device works. An unhealthy one is reported to the kubelet, and has the {@code
   * NoSchedule} taint {@code DRIVER/unhealthy} or, in a cluster without device taints, is
   * withdrawn. Pods that have it keep it.
   */
  public DraDevice withHealth(Health health) {
    return withHealth(health, "");
  }

  /** As {@link #withHealth(Health)}, with a message for pods' status, cut to 1,024 characters. */
  public DraDevice withHealth(Health health, String message) {
    return edit(next -> {
      next.healthy = health.equals(Health.HEALTHY);
      next.healthMessage = Ascii.truncate(message, MAX_MESSAGE, "...");
    });
  }

  /** The device's name. */
  public String name() {
    return spec.name();
  }

  /** Whether the device works. */
  public Health health() {
    return spec.healthy() ? Health.HEALTHY : Health.UNHEALTHY;
  }

  private String about(String kind, String key) {
    return kind + " " + key + " of device " + name();
  }

  private void checkLength(String key, String value) {
    int bytes = value.getBytes(UTF_8).length;
    checkArgument(
        bytes <= MAX_TEXT_BYTES,
        "attribute %s of device %s has %s bytes; the limit is %s",
        key,
        name(),
        bytes,
        MAX_TEXT_BYTES);
  }

  private DraDevice attribute(String key, Object value) {
    return edit(next -> next.attributes = put(next.attributes, key, value));
  }

  private <V> Map<String, V> put(Map<String, V> map, String key, V value) {
    int slash = key.indexOf('/');
    if (!IDENTIFIER.matcher(key.substring(slash + 1)).matches()
        || slash > MAX_DOMAIN
        || (slash >= 0 && !Names.isDnsSubdomain(key.substring(0, slash)))) {
      throw new IllegalArgumentException(
          about("attribute or capacity name", Errors.quote(key))
              + " must be a C identifier of at most 32 characters, optionally after a DNS"
              + " subdomain of at most 63 and a '/'");
    }
    Map<String, V> copy = new TreeMap<>();
    copy.putAll(map);
    copy.put(key, value);
    return copy;
  }

  private DraDevice edit(Consumer<Draft> change) {
    Draft next = new Draft();
    change.accept(next);
    return new DraDevice(
        new DeviceSpec(
            next.pool,
            name(),
            next.attributes,
            next.capacities,
            next.shareable,
            next.consumptions,
            next.taints,
            next.bindingConditions,
            next.bindingFailureConditions,
            next.healthy,
            next.healthMessage));
  }

  private final class Draft {
    String pool = spec.pool();
    Map<String, Object> attributes = spec.attributes();
    Map<String, Capacity> capacities = spec.capacities();
    boolean shareable = spec.shareable();
    List<Consumption> consumptions = spec.consumptions();
    List<Taint> taints = spec.taints();
    List<String> bindingConditions = spec.bindingConditions();
    List<String> bindingFailureConditions = spec.bindingFailureConditions();
    boolean healthy = spec.healthy();
    String healthMessage = spec.healthMessage();
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof DraDevice that && spec.equals(that.spec);
  }

  @Override
  public int hashCode() {
    return spec.hashCode();
  }

  @Override
  public String toString() {
    return spec.healthy() ? spec.key() : spec.key() + " (unhealthy)";
  }
}

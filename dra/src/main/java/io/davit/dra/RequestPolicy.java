package io.davit.dra;

import static com.google.common.base.Preconditions.checkArgument;

import io.davit.core.Quantity;
import io.davit.dra.internal.device.Amounts;
import java.math.BigDecimal;
import java.util.List;
import java.util.TreeSet;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/**
 * How much of a shared capacity one claim may have. The scheduler rounds a request up to the next
 * amount that is allowed. Amounts are Kubernetes quantities. Immutable.
 *
 * <pre>{@code
 * RequestPolicy.defaultOf("10Gi").withRange("10Gi", "80Gi", "10Gi")
 * }</pre>
 */
public final class RequestPolicy {
  private static final int MAX_VALUES = 10;

  private record Range(Quantity min, Quantity max, @Nullable Quantity step) {}

  private final Quantity byDefault;
  private final List<Quantity> values;
  private final @Nullable Range range;

  private RequestPolicy(Quantity byDefault, List<Quantity> values, @Nullable Range range) {
    this.byDefault = byDefault;
    this.values = values;
    this.range = range;
  }

  /** Allows any amount, and gives this one to a claim that names none. */
  public static RequestPolicy defaultOf(String amount) {
    return new RequestPolicy(parse("default", amount), List.of(), null);
  }

  /** Allows only these amounts, in place of any range: at most 10, the default among them. */
  public RequestPolicy withValues(String... amounts) {
    TreeSet<Quantity> sorted = new TreeSet<>();
    Stream.of(amounts).forEach(amount -> sorted.add(parse("value", amount)));
    checkArgument(
        sorted.size() <= MAX_VALUES && sorted.contains(byDefault),
        "a request policy has at most %s values, with its default %s among them, not %s",
        MAX_VALUES,
        byDefault,
        sorted);
    return new RequestPolicy(byDefault, List.copyOf(sorted), null);
  }

  /** Allows the amounts from {@code min} to {@code max}, in place of any values. */
  public RequestPolicy withRange(String min, String max) {
    return with(new Range(parse("minimum", min), parse("maximum", max), null));
  }

  /** As {@link #withRange(String, String)}, in steps from the minimum. */
  public RequestPolicy withRange(String min, String max, String step) {
    Range next = new Range(parse("minimum", min), parse("maximum", max), parse("step", step));
    BigDecimal size = parse("step", step).amount();
    checkArgument(size.signum() > 0, "a request policy's step must be above 0");
    for (Quantity amount : List.of(byDefault, next.max)) {
      checkArgument(
          amount.amount().subtract(next.min.amount()).remainder(size).signum() == 0,
          "a request policy's %s is not a whole number of steps of %s from %s",
          amount,
          step,
          next.min);
    }
    return with(next);
  }

  private RequestPolicy with(Range next) {
    checkArgument(
        next.min.compareTo(byDefault) <= 0 && byDefault.compareTo(next.max) <= 0,
        "a request policy's default %s must be from %s to %s",
        byDefault,
        next.min,
        next.max);
    return new RequestPolicy(byDefault, List.of(), next);
  }

  /** Checks that it fits the capacity. */
  JsonNode toJson(String what, Quantity capacity) {
    ObjectNode json = JsonNodeFactory.instance.objectNode().put("default", byDefault.toString());
    BigDecimal most = byDefault.amount();
    for (Quantity value : values) {
      json.withArrayProperty("validValues").add(value.toString());
      most = value.amount();
    }
    if (range != null) {
      ObjectNode bounds = json.putObject("validRange");
      bounds.put("min", range.min.toString()).put("max", range.max.toString());
      most = range.max.amount();
      if (range.step != null) {
        bounds.put("step", range.step.toString());
        most = most.max(range.min.amount().add(range.step.amount()));
      }
    }
    checkArgument(
        most.compareTo(capacity.amount()) <= 0,
        "%s is %s, but its request policy reaches %s",
        what,
        capacity,
        most.toPlainString());
    return json;
  }

  private static Quantity parse(String what, String amount) {
    return Amounts.parse("a request policy's " + what, amount);
  }
}

package io.davit.dra;

import static com.google.common.base.Preconditions.checkArgument;

import io.davit.core.Quantity;
import io.davit.core.internal.text.Names;
import io.davit.dra.internal.device.Amounts;
import io.davit.dra.internal.device.DeviceSpec.Counters;
import java.util.Map;
import java.util.TreeMap;

/**
 * Hardware that several devices are carved from, such as the memory of a GPU with partitions.
 * Devices are in use together only while what they consume fits in each counter. Immutable.
 *
 * <pre>{@code
 * CounterSet card = CounterSet.of("gpu-0").withCounter("memory", "80Gi");
 * DraDevice whole = DraDevice.of("gpu-0").consumingAll(card);
 * DraDevice half = DraDevice.of("gpu-0-a").consuming(card, "memory", "40Gi");
 * }</pre>
 */
public final class CounterSet {
  private static final int MAX_COUNTERS = 32;

  final Counters counters;

  private CounterSet(Counters counters) {
    this.counters = counters;
  }

  /** A set with no counter yet. Its name is a DNS label that no other set of the driver has. */
  public static CounterSet of(String name) {
    return new CounterSet(new Counters(Names.checkDnsLabel("counter set name", name), Map.of()));
  }

  /** Sets one of at most 32 counters, whose name is a DNS label. */
  public CounterSet withCounter(String name, long amount) {
    return withCounter(name, Long.toString(amount));
  }

  /** Sets a counter from a Kubernetes quantity, such as {@code 80Gi}. */
  public CounterSet withCounter(String name, String quantity) {
    Map<String, Quantity> totals = new TreeMap<>(counters.totals());
    totals.put(
        Names.checkDnsLabel("counter name", name),
        Amounts.parse("counter " + name + " of set " + this, quantity));
    checkArgument(
        totals.size() <= MAX_COUNTERS,
        "counter set %s may have at most %s counters",
        this,
        MAX_COUNTERS);
    return new CounterSet(new Counters(counters.name(), totals));
  }

  @Override
  public boolean equals(Object other) {
    return other instanceof CounterSet that && counters.equals(that.counters);
  }

  @Override
  public int hashCode() {
    return counters.hashCode();
  }

  @Override
  public String toString() {
    return counters.name();
  }
}

package io.davit.dra.internal.claim;

import io.davit.core.Quantity;
import io.davit.dra.AllocatedDevice;
import io.davit.dra.internal.device.DeviceList;
import io.davit.dra.internal.device.DeviceSpec;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * Why a claim cannot have its devices yet. It is judged by what the driver lists, not by the
 * slices, which anybody with the right may have edited.
 *
 * @param holders the other claims that are in the way
 */
record Conflict(String reason, List<ClaimId> holders) {
  private record Use(ClaimId claim, AllocatedDevice device, Map<String, Quantity> counters) {}

  /** The first conflict of {@code next}, whose devices are all listed, with itself and others. */
  static Optional<Conflict> find(
      ClaimRecord next, Collection<ClaimRecord> others, DeviceList list) {
    List<Use> own = uses(next, list);
    List<Use> all = new ArrayList<>(own);
    others.forEach(other -> all.addAll(uses(other, list)));
    for (Use use : own) {
      String key = Allocations.key(use.device);
      DeviceSpec spec = list.find(key).orElseThrow();
      List<Use> same = all.stream().filter(u -> Allocations.key(u.device).equals(key)).toList();
      boolean shares =
          spec.shareable() && same.stream().allMatch(u -> u.device.shareId().isPresent());
      if (same.size() > 1 && !shares) {
        return of(next, key + " can have only one holder", same);
      }
      for (var capacity : spec.capacities().entrySet()) {
        BigDecimal sum =
            sum(same.stream().map(u -> u.device.consumedCapacity()).toList(), capacity.getKey());
        if (sum.compareTo(capacity.getValue().total().amount()) > 0) {
          return of(next, key + " has too little " + capacity.getKey() + " left", same);
        }
      }
      for (String counter : use.counters.keySet()) {
        List<Use> overlapping = all.stream().filter(u -> u.counters.containsKey(counter)).toList();
        // A device takes its counters once, however many share it.
        Map<String, Map<String, Quantity>> byDevice = new HashMap<>();
        overlapping.forEach(u -> byDevice.put(Allocations.key(u.device), u.counters));
        if (sum(byDevice.values(), counter).compareTo(list.total(counter).amount()) > 0) {
          return of(next, key + " overlaps other devices in counter " + counter, overlapping);
        }
      }
    }
    return Optional.empty();
  }

  private static List<Use> uses(ClaimRecord record, DeviceList list) {
    List<Use> uses = new ArrayList<>();
    for (ClaimRecord.Entry entry : record.devices()) {
      if (!entry.device().adminAccess()) {
        Optional<DeviceSpec> listed = list.find(Allocations.key(entry.device()));
        uses.add(
            new Use(
                record.id(),
                entry.device(),
                listed.map(DeviceSpec::counters).orElse(entry.counters())));
      }
    }
    return uses;
  }

  private static BigDecimal sum(Collection<Map<String, Quantity>> amounts, String name) {
    BigDecimal sum = BigDecimal.ZERO;
    for (Map<String, Quantity> one : amounts) {
      Quantity amount = one.get(name);
      sum = amount == null ? sum : sum.add(amount.amount());
    }
    return sum;
  }

  private static Optional<Conflict> of(ClaimRecord next, String reason, List<Use> uses) {
    List<ClaimId> holders =
        uses.stream().map(Use::claim).filter(id -> !id.equals(next.id())).distinct().toList();
    return Optional.of(new Conflict(reason, holders));
  }
}

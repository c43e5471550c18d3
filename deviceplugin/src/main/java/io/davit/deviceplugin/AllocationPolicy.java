package io.davit.deviceplugin;

import static java.util.Comparator.comparingInt;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Iterables;
import com.google.common.collect.Multiset;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Ready answers for {@link DevicePlugin#preferredAllocation}. Both know which devices are {@link
 * Device#shares} of one, keep a container on few NUMA nodes, and avoid devices that claim the same
 * path in the container.
 */
public enum AllocationPolicy {
  /** Gives a container different devices where it can, and the least used ones. The default. */
  SPREAD,
  /** Fills the busiest device and NUMA node that have room, and so keeps others wholly free. */
  PACKED;

  /** How many devices are tried as the first, when a clash leaves a choice short. */
  private static final int MAX_RESTARTS = 64;

  /**
   * Chooses {@code size} devices, or fewer if no more go together. The required ones come first.
   */
  public List<Device> choose(List<Device> available, List<Device> required, int size) {
    return new Search(this == SPREAD, available, required, size).best();
  }

  /** Whether the kubelet's own choice, which is random, could be a worse one. */
  static boolean mattersFor(List<Device> devices) {
    Allocation.Layout layout = new Allocation.Layout();
    Set<String> hardware = new HashSet<>();
    boolean shared = false;
    for (Device device : devices) {
      shared |= !hardware.add(device.hardwareId());
      if ((shared && hardware.size() > 1) || !layout.tryAdd(device.allocation())) {
        return true;
      }
    }
    return false;
  }

  private static final class Search {
    private final boolean spread;
    private final List<Device> required;
    private final int size;
    private final Multiset<String> held = HashMultiset.create();
    private final Map<String, List<Device>> freeShares = new LinkedHashMap<>();
    private final Multiset<List<Integer>> freeByNuma = HashMultiset.create();

    Search(boolean spread, List<Device> available, List<Device> required, int size) {
      this.spread = spread;
      this.required = required;
      this.size = size;
      required.forEach(device -> held.add(device.hardwareId()));
      Set<Device> given = new HashSet<>(required);
      for (Device device : available) {
        if (!given.contains(device)) {
          freeShares.computeIfAbsent(device.hardwareId(), id -> new ArrayList<>()).add(device);
          freeByNuma.add(device.numaNodes());
        }
      }
    }

    /** Tries each NUMA node alone, and then all of them, the roomiest first. */
    List<Device> best() {
      Map<List<Integer>, List<List<Device>>> byNuma = new LinkedHashMap<>();
      freeShares.values().stream()
          .sorted(comparingInt(this::reluctance))
          .forEach(shares ->
              byNuma
                  .computeIfAbsent(shares.getFirst().numaNodes(), nodes -> new ArrayList<>())
                  .add(shares));
      List<List<Device>> choices = new ArrayList<>();
      byNuma.values().forEach(hardware -> choices.add(fill(hardware)));
      choices.add(
          fill(
              byNuma.entrySet().stream()
                  .sorted(comparingInt(node -> -freeByNuma.count(node.getKey())))
                  .flatMap(node -> node.getValue().stream())
                  .toList()));
      return choices.stream().min(Comparator.comparing(this::cost, Arrays::compare)).orElseThrow();
    }

    /**
     * When packing: a device already held, then the tightest fit, then the largest that is short.
     */
    private int reluctance(List<Device> shares) {
      if (spread) {
        return -shares.size();
      }
      if (held.contains(shares.getFirst().hardwareId())) {
        return 0;
      }
      return shares.size() >= size - required.size()
          ? shares.size()
          : Integer.MAX_VALUE - shares.size();
    }

    private List<Device> fill(List<List<Device>> hardware) {
      record Ranked(Device device, int round) {}
      List<Ranked> ranked = new ArrayList<>();
      for (List<Device> shares : hardware) {
        for (int i = 0; i < Math.min(size, shares.size()); i++) {
          Device share = shares.get(i);
          ranked.add(new Ranked(share, spread ? i + held.count(share.hardwareId()) : 0));
        }
      }
      List<Device> ranking =
          ranked.stream().sorted(comparingInt(Ranked::round)).map(Ranked::device).toList();
      List<Device> best = take(ranking);
      int possible = Math.min(size, required.size() + ranking.size());
      for (int i = 1; best.size() < possible && i < Math.min(hardware.size(), MAX_RESTARTS); i++) {
        List<Device> other = take(Iterables.concat(hardware.get(i).subList(0, 1), ranking));
        best = other.size() > best.size() ? other : best;
      }
      return best;
    }

    private List<Device> take(Iterable<Device> ranking) {
      Set<Device> chosen = new LinkedHashSet<>(required);
      Allocation.Layout layout = new Allocation.Layout();
      required.forEach(device -> layout.tryAdd(device.allocation()));
      for (Device device : ranking) {
        if (chosen.size() < size && layout.tryAdd(device.allocation())) {
          chosen.add(device);
        }
      }
      return List.copyOf(chosen);
    }

    /** The lower the better, by the first number that differs. */
    private int[] cost(List<Device> choice) {
      List<String> hardware = choice.stream().map(Device::hardwareId).distinct().toList();
      List<List<Integer>> places = choice.stream().map(Device::numaNodes).distinct().toList();
      int nodes = (int) places.stream().flatMap(List::stream).distinct().count();
      int free =
          hardware.stream().mapToInt(id -> freeShares.getOrDefault(id, List.of()).size()).sum();
      int room = places.stream().mapToInt(freeByNuma::count).sum();
      return spread
          ? new int[] {-choice.size(), -hardware.size(), nodes, -free, -room}
          : new int[] {-choice.size(), nodes, hardware.size(), free, room};
    }
  }
}

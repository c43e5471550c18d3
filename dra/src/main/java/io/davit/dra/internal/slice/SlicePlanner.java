package io.davit.dra.internal.slice;

import com.google.common.hash.HashCode;
import io.davit.dra.internal.device.DeviceList;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.node.ObjectNode;

/** Finds the fewest writes that make the stored slices the wanted ones. One thread at a time. */
final class SlicePlanner {
  /** A slice to create or, if there is an old one, to replace. */
  record Write(
      SliceContent content,
      long generation,
      int count,
      Map<String, String> taintTimes,
      @Nullable StoredSlice old) {}

  /** What to change, and the generation that each pool then has. */
  record Plan(List<StoredSlice> deletions, List<Write> writes, Map<String, Long> generations) {
    boolean isEmpty() {
      return writes.isEmpty() && deletions.isEmpty();
    }
  }

  private record Hashed(SliceContent content, HashCode digest) {}

  private final SliceJson json;
  // The highest that this process has published, which a wipe must not undercut.
  private final Map<String, Long> generations = new HashMap<>();
  // Saves building every slice to find the one that has changed.
  private Map<String, Hashed> hashed = Map.of();

  SlicePlanner(SliceJson json) {
    this.json = json;
  }

  Plan plan(PoolLayout layout, Collection<StoredSlice> existing) {
    Map<String, Map<String, StoredSlice>> byPool = new HashMap<>();
    for (StoredSlice slice : existing) {
      byPool.computeIfAbsent(slice.poolName(), name -> new HashMap<>()).put(slice.name(), slice);
    }
    Plan plan = new Plan(new ArrayList<>(), new ArrayList<>(), new HashMap<>());
    Map<String, Hashed> wanted = new HashMap<>();
    layout
        .pools()
        .forEach((pool, devices) -> {
          Map<String, StoredSlice> found = byPool.remove(DeviceList.poolName(json.node(), pool));
          Map<String, StoredSlice> stored = found == null ? Map.of() : found;
          List<Hashed> slices =
              layout.slices(pool, devices, stored).stream().map(this::hash).toList();
          slices.forEach(slice -> wanted.put(slice.content.name(), slice));
          planPool(pool, slices, stored, plan);
        });
    byPool.values().forEach(gone -> plan.deletions.addAll(gone.values()));
    hashed = wanted;
    return plan;
  }

  private Hashed hash(SliceContent content) {
    Hashed last = hashed.get(content.name());
    return new Hashed(
        content,
        last != null && last.content.equals(content)
            ? last.digest
            : StoredSlice.digest(json.slice(content, 0, 0, Map.of())));
  }

  /**
   * The scheduler uses a pool only when all its slices have the highest generation, so a new one
   * makes several writes take effect together. One write needs none, and nor does a slice that is
   * merely missing or behind.
   */
  private void planPool(
      String pool, List<Hashed> wanted, Map<String, StoredSlice> stored, Plan plan) {
    long top = stored.values().stream().mapToLong(StoredSlice::generation).max().orElse(0);
    long last = generations.getOrDefault(pool, 0L);
    Map<String, StoredSlice> strays = new HashMap<>(stored);
    List<Hashed> due = new ArrayList<>();
    boolean differs = false;
    for (Hashed slice : wanted) {
      StoredSlice old = strays.remove(slice.content.name());
      boolean current = old != null && old.generation() == top;
      boolean same =
          old != null && old.digest().equals(slice.digest) && old.count() == wanted.size();
      differs |= current && !same;
      if (old == null || !current || !same || !old.isOwnedBy(json.node())) {
        due.add(slice);
      }
    }
    boolean raise =
        top < Math.max(1, last)
            || strays.values().stream()
                .anyMatch(stray -> stray.generation() == top && !due.isEmpty())
            || (differs && (due.size() > 1 || wanted.size() == 1));
    long generation = raise ? Math.max(top, last) + 1 : top;
    Map<String, String> taintTimes = new HashMap<>();
    stored.values().forEach(slice -> taintTimes.putAll(slice.taintTimes()));
    for (Hashed slice : raise ? wanted : due) {
      StoredSlice old = stored.get(slice.content.name());
      plan.writes.add(new Write(slice.content, generation, wanted.size(), taintTimes, old));
    }
    plan.deletions.addAll(strays.values());
    plan.generations.put(pool, generation);
  }

  /** Notes that the plan has been carried out. */
  void done(Plan plan) {
    generations.clear();
    generations.putAll(plan.generations);
  }

  /** The object to send, which keeps the labels and the like of the one that it replaces. */
  ObjectNode build(Write write) {
    ObjectNode slice = json.slice(write.content, write.generation, write.count, write.taintTimes);
    return write.old == null ? slice : slice.set("metadata", write.old.metadata().deepCopy());
  }
}

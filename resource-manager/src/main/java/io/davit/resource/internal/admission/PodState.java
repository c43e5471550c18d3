package io.davit.resource.internal.admission;

import com.google.common.collect.ImmutableSortedSet;
import com.google.common.collect.ImmutableTable;
import com.google.common.collect.Sets;
import com.google.common.collect.Table;
import com.google.common.collect.TreeBasedTable;
import com.google.protobuf.CodedInputStream;
import com.google.protobuf.CodedOutputStream;
import io.davit.proto.qrm.ResourceAllocation;
import io.davit.proto.qrm.ResourceAllocationInfo;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.Collections;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;

/**
 * What is checkpointed for one pod.
 *
 * @param holders the plugins that may hold something for the pod, and so are owed a RemovePod. A
 *     plugin is listed before its first Allocate, so that a crash in between leaks nothing.
 * @param grants by container and plugin
 * @param lost the grants that their plugin no longer knows and has yet to make again. A container
 *     may still be running on them.
 */
public record PodState(
    ImmutableSortedSet<String> holders,
    ImmutableTable<String, String, Grant> grants,
    ImmutableTable<String, String, Grant> lost) {
  public static final int VERSION = 1;
  public static final PodState EMPTY =
      new PodState(ImmutableSortedSet.of(), ImmutableTable.of(), ImmutableTable.of());

  /** No container has this name. */
  private static final String END_OF_GRANTS = "";

  /** A plugin's answer to a request. An empty one is kept too, so that it is not asked again. */
  public record Grant(double requested, ResourceAllocation allocation) {
    public Optional<ResourceAllocationInfo> info(String resource) {
      return Optional.ofNullable(allocation.getResourceAllocationMap().get(resource));
    }

    public boolean isEmpty() {
      return allocation.getResourceAllocationCount() == 0;
    }
  }

  public Optional<Grant> grant(Demand demand) {
    return Optional.ofNullable(grants.get(demand.container(), demand.plugin()));
  }

  public boolean covers(Demand demand) {
    return grant(demand).filter(grant -> grant.requested() == demand.quantity()).isPresent();
  }

  public PodState withHolders(Set<String> plugins) {
    return new PodState(ImmutableSortedSet.copyOf(Sets.union(holders, plugins)), grants, lost);
  }

  public PodState withGrants(Consumer<Table<String, String, Grant>> change) {
    Table<String, String, Grant> changed = TreeBasedTable.create();
    changed.putAll(grants);
    change.accept(changed);
    Table<String, String, Grant> stillLost = TreeBasedTable.create();
    stillLost.putAll(lost);
    changed.cellSet().forEach(cell -> stillLost.remove(cell.getRowKey(), cell.getColumnKey()));
    return new PodState(holders, ImmutableTable.copyOf(changed), ImmutableTable.copyOf(stillLost));
  }

  /** As {@link #withGrants}, but what the change removes counts as lost. */
  PodState withReportedGrants(Consumer<Table<String, String, Grant>> change) {
    var atRisk = ImmutableTable.<String, String, Grant>builder().putAll(lost).putAll(grants);
    return new PodState(holders, grants, atRisk.build()).withGrants(change);
  }

  PodState withNothingLost() {
    return new PodState(holders, grants, ImmutableTable.of());
  }

  PodState without(Set<String> plugins) {
    return new PodState(
        ImmutableSortedSet.copyOf(Sets.difference(holders, plugins)),
        withGrants(table -> table.columnKeySet().removeAll(plugins)).grants,
        lost);
  }

  /** By container and resource. A resource's own plugin overrules one that merely adds it. */
  public Map<String, Map<String, ResourceAllocationInfo>> allocations() {
    Map<String, Map<String, ResourceAllocationInfo>> containers = new TreeMap<>();
    grants
        .rowMap()
        .forEach((name, row) -> containers.put(name, Collections.unmodifiableMap(merge(row))));
    containers.values().removeIf(Map::isEmpty);
    return Collections.unmodifiableMap(containers);
  }

  /** What holds for one container: its own allocations, and else those of the pod as a whole. */
  public Map<String, ResourceAllocationInfo> allocations(String container) {
    return inEffect(grants, container);
  }

  /** As {@link #allocations(String)}, for what has been lost. */
  public Map<String, ResourceAllocationInfo> lostBy(String container) {
    return inEffect(lost, container);
  }

  private static Map<String, ResourceAllocationInfo> inEffect(
      Table<String, String, Grant> grants, String container) {
    Map<String, ResourceAllocationInfo> merged = merge(grants.row(Demand.WHOLE_POD));
    merged.putAll(merge(grants.row(container)));
    return Collections.unmodifiableMap(merged);
  }

  private static Map<String, ResourceAllocationInfo> merge(Map<String, Grant> byPlugin) {
    Map<String, ResourceAllocationInfo> merged = new TreeMap<>();
    byPlugin
        .values()
        .forEach(grant -> merged.putAll(grant.allocation().getResourceAllocationMap()));
    byPlugin.forEach(
        (plugin, grant) -> grant.info(plugin).ifPresent(own -> merged.put(plugin, own)));
    return merged;
  }

  public byte[] encode() throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    CodedOutputStream out = CodedOutputStream.newInstance(bytes);
    out.writeUInt32NoTag(holders.size());
    for (String holder : holders) {
      out.writeStringNoTag(holder);
    }
    encode(grants, out);
    if (!lost.isEmpty()) {
      out.writeStringNoTag(END_OF_GRANTS);
      encode(lost, out);
    }
    out.flush();
    return bytes.toByteArray();
  }

  private static void encode(Table<String, String, Grant> grants, CodedOutputStream out)
      throws IOException {
    for (Table.Cell<String, String, Grant> cell : grants.cellSet()) {
      Grant grant = Objects.requireNonNull(cell.getValue());
      out.writeStringNoTag(cell.getRowKey());
      out.writeStringNoTag(cell.getColumnKey());
      out.writeDoubleNoTag(grant.requested());
      out.writeMessageNoTag(grant.allocation());
    }
  }

  static PodState decode(byte[] bytes) throws IOException {
    CodedInputStream in = CodedInputStream.newInstance(bytes);
    ImmutableSortedSet.Builder<String> holders = ImmutableSortedSet.naturalOrder();
    for (int i = in.readUInt32(); i > 0; i--) {
      holders.add(in.readString());
    }
    return new PodState(holders.build(), decodeGrants(in), decodeGrants(in));
  }

  private static ImmutableTable<String, String, Grant> decodeGrants(CodedInputStream in)
      throws IOException {
    Table<String, String, Grant> grants = TreeBasedTable.create();
    while (!in.isAtEnd()) {
      String container = in.readString();
      if (container.equals(END_OF_GRANTS)) {
        break;
      }
      grants.put(
          container,
          in.readString(),
          new Grant(in.readDouble(), ResourceAllocation.parseFrom(in.readBytes())));
    }
    return ImmutableTable.copyOf(grants);
  }
}

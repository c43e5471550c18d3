package io.davit.resource;

import com.google.common.collect.ImmutableSortedSet;
import com.google.common.collect.ImmutableTable;
import com.google.common.collect.Sets;
import com.google.common.collect.Table;
import com.google.common.collect.TreeBasedTable;
import com.google.protobuf.CodedInputStream;
import com.google.protobuf.CodedOutputStream;
import io.davit.proto.qrm.ResourceAllocation;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.resource.Pods.Demand;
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
 */
record PodState(ImmutableSortedSet<String> holders, ImmutableTable<String, String, Grant> grants) {
  static final int VERSION = 1;
  static final PodState EMPTY = new PodState(ImmutableSortedSet.of(), ImmutableTable.of());

  /** A plugin's answer to a request. An empty one is kept too, so that it is not asked again. */
  record Grant(double requested, ResourceAllocation allocation) {
    Optional<ResourceAllocationInfo> info(String resource) {
      return Optional.ofNullable(allocation.getResourceAllocationMap().get(resource));
    }
  }

  Optional<Grant> grant(Demand demand) {
    return Optional.ofNullable(grants.get(demand.container(), demand.plugin()));
  }

  boolean covers(Demand demand) {
    return grant(demand)
        .filter(
            grant ->
                grant.requested() == demand.quantity()
                    || grant
                        .info(demand.plugin())
                        .filter(ResourceAllocationInfo::getIsScalarResource)
                        .filter(info -> Math.ceil(info.getAllocatedQuantity()) >= demand.quantity())
                        .isPresent())
        .isPresent();
  }

  PodState withHolders(Set<String> plugins) {
    return new PodState(ImmutableSortedSet.copyOf(Sets.union(holders, plugins)), grants);
  }

  PodState withGrants(Consumer<Table<String, String, Grant>> change) {
    Table<String, String, Grant> changed = TreeBasedTable.create();
    changed.putAll(grants);
    change.accept(changed);
    return new PodState(holders, ImmutableTable.copyOf(changed));
  }

  PodState without(Set<String> plugins) {
    return new PodState(
        ImmutableSortedSet.copyOf(Sets.difference(holders, plugins)),
        withGrants(table -> table.columnKeySet().removeAll(plugins)).grants);
  }

  /** By container and resource. A resource's own plugin overrules one that merely adds it. */
  Map<String, Map<String, ResourceAllocationInfo>> allocations() {
    Map<String, Map<String, ResourceAllocationInfo>> containers = new TreeMap<>();
    grants
        .rowMap()
        .forEach(
            (container, row) -> {
              Map<String, ResourceAllocationInfo> merged = new TreeMap<>();
              row.values().forEach(g -> merged.putAll(g.allocation().getResourceAllocationMap()));
              row.forEach((plugin, g) -> g.info(plugin).ifPresent(own -> merged.put(plugin, own)));
              if (!merged.isEmpty()) {
                containers.put(container, Collections.unmodifiableMap(merged));
              }
            });
    return Collections.unmodifiableMap(containers);
  }

  byte[] encode() throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    CodedOutputStream out = CodedOutputStream.newInstance(bytes);
    out.writeUInt32NoTag(holders.size());
    for (String holder : holders) {
      out.writeStringNoTag(holder);
    }
    for (Table.Cell<String, String, Grant> cell : grants.cellSet()) {
      Grant grant = Objects.requireNonNull(cell.getValue());
      out.writeStringNoTag(cell.getRowKey());
      out.writeStringNoTag(cell.getColumnKey());
      out.writeDoubleNoTag(grant.requested());
      out.writeMessageNoTag(grant.allocation());
    }
    out.flush();
    return bytes.toByteArray();
  }

  static PodState decode(byte[] bytes) throws IOException {
    CodedInputStream in = CodedInputStream.newInstance(bytes);
    ImmutableSortedSet.Builder<String> holders = ImmutableSortedSet.naturalOrder();
    for (int i = in.readUInt32(); i > 0; i--) {
      holders.add(in.readString());
    }
    Table<String, String, Grant> grants = TreeBasedTable.create();
    while (!in.isAtEnd()) {
      grants.put(
          in.readString(),
          in.readString(),
          new Grant(in.readDouble(), ResourceAllocation.parseFrom(in.readBytes())));
    }
    return new PodState(holders.build(), ImmutableTable.copyOf(grants));
  }
}

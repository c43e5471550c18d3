package io.davit.examples;

import static io.davit.examples.CpuPinningLayout.set;
import static io.davit.examples.CpuPinningLayout.union;
import static java.util.Objects.requireNonNull;

import com.google.common.collect.Table;
import com.google.common.collect.Tables;
import com.google.common.collect.TreeBasedTable;
import io.davit.core.Checkpoint;
import io.davit.core.CheckpointStore;
import io.davit.proto.qrm.AllocatableTopologyAwareResource;
import io.davit.proto.qrm.ContainerTopologyAwareResources;
import io.davit.proto.qrm.ContainerType;
import io.davit.proto.qrm.GetResourcesAllocationResponse;
import io.davit.proto.qrm.GetTopologyAwareAllocatableResourcesResponse;
import io.davit.proto.qrm.GetTopologyAwareResourcesRequest;
import io.davit.proto.qrm.GetTopologyAwareResourcesResponse;
import io.davit.proto.qrm.ListOfTopologyHints;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.proto.qrm.ResourceAllocationResponse;
import io.davit.proto.qrm.ResourceHintsResponse;
import io.davit.proto.qrm.ResourceRequest;
import io.davit.proto.qrm.TopologyAwareQuantity;
import io.davit.proto.qrm.TopologyAwareResource;
import io.davit.proto.qrm.TopologyHint;
import io.davit.skeleton.AllocationRefusedException;
import io.davit.skeleton.CpuSet;
import io.davit.skeleton.PluginContext;
import io.davit.skeleton.QrmPlugin;
import io.davit.skeleton.QrmResponses;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Gives a container that requests whole CPUs its own. Every other container on the node, init
 * containers included, shares the rest, which always includes the first CPU.
 *
 * <p>The checkpoint is the only state. So a failed write changes nothing, and two instances that
 * overlap in a rolling update never hand out the same CPU.
 */
final class CpuPinningPlugin implements QrmPlugin {
  private static final String CHECKPOINT = "cpu-pinning";
  private static final int VERSION = 1;
  private static final CpuSet NONE = CpuSet.of();

  private final CpuPinningLayout layout;
  private final Map<Integer, CpuSet> nodes;
  private final CpuSet all;
  private final CpuSet pinnable;
  private volatile @Nullable PluginContext context;
  private volatile @Nullable CheckpointStore store;

  /** For CPUs that share no core or cache. */
  CpuPinningPlugin(Map<Integer, CpuSet> cpusByNode) {
    this(new CpuPinningLayout(new TreeMap<>(cpusByNode), List.of(), List.of()));
  }

  CpuPinningPlugin(CpuPinningLayout layout) {
    this.layout = layout;
    nodes = layout.nodes();
    all = layout.all();
    pinnable = CpuSet.of(all.stream().skip(1).toArray());
  }

  @Override
  public String name() {
    return "cpu-pinning";
  }

  @Override
  public String resourceName() {
    return "cpu";
  }

  /** Otherwise a container with no request would stay on the CPUs that are given away. */
  @Override
  public boolean seesEveryContainer() {
    return true;
  }

  @Override
  public void start(PluginContext context) throws IOException {
    this.context = context;
    store = context.checkpoints();
    load(); // A checkpoint from a newer version should fail the start, not each call.
  }

  @Override
  public ResourceHintsResponse topologyHints(ResourceRequest request) throws IOException {
    int count = wholeCpus(request);
    if (count == 0) {
      return ResourceHintsResponse.getDefaultInstance();
    }
    Table<String, String, CpuSet> owned = load();
    CpuSet own =
        Objects.requireNonNullElse(
            owned.remove(request.getPodUid(), request.getContainerName()), NONE);
    CpuSet usable = own.size() == count ? own : free(owned);
    List<TopologyHint> hints = new ArrayList<>();
    nodes.forEach((node, cpus) -> {
      if (cpus.intersection(usable).size() >= count) {
        hints.add(QrmResponses.hint(CpuSet.of(node), true));
      }
    });
    if (nodes.size() > 1 && usable.size() >= count) {
      boolean tooBigForOneNode =
          nodes.values().stream().allMatch(cpus -> cpus.intersection(pinnable).size() < count);
      hints.add(QrmResponses.hint(set(nodes.keySet()), tooBigForOneNode));
    }
    return QrmResponses.hints(request, hints);
  }

  @Override
  public ResourceAllocationResponse allocate(ResourceRequest request) throws IOException {
    return store()
        .locked(
            CHECKPOINT,
            () -> {
              Table<String, String, CpuSet> owned = load();
              CpuSet had = owned.remove(request.getPodUid(), request.getContainerName());
              CpuSet before = Objects.requireNonNullElse(had, NONE);
              CpuSet own = choose(request, before, free(owned));
              owned.put(request.getPodUid(), request.getContainerName(), own);
              if (!own.equals(had)) {
                save(owned);
              }
              if (!own.equals(before)) {
                requireNonNull(context).changed();
              }
              return QrmResponses.allocation(request, describe(own, shared(owned)));
            });
  }

  @Override
  public void removePod(String podUid) throws IOException {
    store()
        .update(
            CHECKPOINT,
            VERSION,
            saved -> {
              Table<String, String, CpuSet> owned = decode(saved);
              owned.rowMap().remove(podUid);
              return Optional.of(encode(owned));
            });
    requireNonNull(context).changed();
  }

  @Override
  public GetResourcesAllocationResponse resourcesAllocation() throws IOException {
    Table<String, String, CpuSet> owned = load();
    CpuSet shared = shared(owned);
    return QrmResponses.allocations(
        "cpu", Tables.transformValues(owned, own -> describe(own, shared)).rowMap());
  }

  @Override
  public GetTopologyAwareAllocatableResourcesResponse allocatableResources() {
    var cpu =
        AllocatableTopologyAwareResource.newBuilder()
            .setIsScalarResource(true)
            .setAggregatedCapacityQuantity(all.size())
            .addAllTopologyAwareCapacityQuantityList(byNode(all, nodes.keySet()))
            .setAggregatedAllocatableQuantity(pinnable.size())
            .addAllTopologyAwareAllocatableQuantityList(byNode(pinnable, nodes.keySet()));
    return GetTopologyAwareAllocatableResourcesResponse.newBuilder()
        .putAllocatableResources("cpu", cpu.build())
        .build();
  }

  @Override
  public GetTopologyAwareResourcesResponse topologyAwareResources(
      GetTopologyAwareResourcesRequest request) throws IOException {
    CpuSet own =
        Objects.requireNonNullElse(
            load().get(request.getPodUid(), request.getContainerName()), NONE);
    var container =
        ContainerTopologyAwareResources.newBuilder().setContainerName(request.getContainerName());
    if (!own.isEmpty()) {
      List<TopologyAwareQuantity> held = byNode(own, layout.nodesOf(own));
      container.putAllocatedResources(
          "cpu",
          TopologyAwareResource.newBuilder()
              .setIsScalarResource(true)
              .setAggregatedQuantity(own.size())
              .addAllTopologyAwareQuantityList(held)
              .setOriginalAggregatedQuantity(own.size())
              .addAllOriginalTopologyAwareQuantityList(held)
              .build());
    }
    return GetTopologyAwareResourcesResponse.newBuilder()
        .setContainerTopologyAwareResources(container)
        .build();
  }

  private List<TopologyAwareQuantity> byNode(CpuSet cpus, Set<Integer> ids) {
    return ids.stream()
        .map(id ->
            TopologyAwareQuantity.newBuilder()
                .setNode(id)
                .setResourceValue(nodes.getOrDefault(id, NONE).intersection(cpus).size())
                .build())
        .toList();
  }

  /** A container that asks for no more than it has stays within its CPUs. */
  private CpuSet choose(ResourceRequest request, CpuSet own, CpuSet free) {
    int count = wholeCpus(request);
    if (count > free.size()) {
      throw new AllocationRefusedException(
          "cannot pin %d of the %d free CPUs".formatted(count, free.size()));
    }
    CpuSet kept = own.intersection(free);
    return count == 0
        ? NONE
        : layout.choose(
            count, kept.size() >= count ? kept : free, request.getHint().getNodesList());
  }

  private static int wholeCpus(ResourceRequest request) {
    // The one entry may be under another name, if the host maps resources.
    double cpus = request.getResourceRequestsMap().values().stream().findAny().orElse(0.0);
    boolean whole = cpus > 0 && cpus == Math.rint(cpus);
    return whole && request.getContainerType() != ContainerType.INIT ? (int) cpus : 0;
  }

  private ResourceAllocationInfo describe(CpuSet own, CpuSet shared) {
    if (own.isEmpty()) {
      // Not scalar, or the host would take the pool's size as covering a request that has grown.
      return QrmResponses.cpus(shared).toBuilder().setIsScalarResource(false).build();
    }

    return QrmResponses.cpus(own).toBuilder()
        .setResourceHints(
            ListOfTopologyHints.newBuilder()
                .addHints(QrmResponses.hint(set(layout.nodesOf(own)), true)))
        .build();
  }

  private CpuSet shared(Table<String, String, CpuSet> owned) {
    return all.minus(union(owned.values().stream()));
  }

  private CpuSet free(Table<String, String, CpuSet> owned) {
    return shared(owned).intersection(pinnable);
  }

  /** Each container's own CPUs, by pod UID and name. The set is empty for one that shares. */
  private Table<String, String, CpuSet> load() throws IOException {
    return decode(store().read(CHECKPOINT, VERSION));
  }

  private void save(Table<String, String, CpuSet> owned) throws IOException {
    store().write(CHECKPOINT, VERSION, encode(owned));
  }

  private static byte[] encode(Table<String, String, CpuSet> owned) {
    return QrmResponses.allocations(
            "cpu", Tables.transformValues(owned, QrmResponses::cpus).rowMap())
        .toByteArray();
  }

  private static Table<String, String, CpuSet> decode(Optional<Checkpoint> saved)
      throws IOException {
    Table<String, String, CpuSet> owned = TreeBasedTable.create();
    var pods =
        GetResourcesAllocationResponse.parseFrom(
            saved.map(Checkpoint::payload).orElse(new byte[0]));
    for (var pod : pods.getPodResourcesMap().entrySet()) {
      for (var container : pod.getValue().getContainerResourcesMap().entrySet()) {
        String cpus =
            container.getValue().getResourceAllocationOrThrow("cpu").getAllocationResult();
        owned.put(pod.getKey(), container.getKey(), CpuSet.parse(cpus));
      }
    }
    return owned;
  }

  private CheckpointStore store() {
    return requireNonNull(store, "the plugin has not started");
  }
}

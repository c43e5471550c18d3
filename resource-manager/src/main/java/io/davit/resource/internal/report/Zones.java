package io.davit.resource.internal.report;

import com.google.common.base.Joiner;
import com.google.common.collect.Maps;
import io.davit.core.Quantity;
import io.davit.core.internal.text.Names;
import io.davit.node.Topology;
import io.davit.proto.qrm.AllocatableTopologyAwareResource;
import io.davit.proto.qrm.TopologyAwareQuantity;
import io.davit.proto.qrm.TopologyAwareResource;
import io.davit.proto.qrm.TopologyLevel;
import io.davit.skeleton.NodeResource.Allocation;
import io.davit.skeleton.NodeResource.Resources;
import io.davit.skeleton.NodeResource.Zone;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Builds Katalyst's tree of zones: sockets, their NUMA nodes, and the zones of plugins' own types,
 * such as network cards. A quantity that fits nowhere in it is left out.
 */
final class Zones {
  private static final String SOCKET = "Socket";
  private static final String NUMA = "Numa";

  /** It names a zone of a plugin's type. If it is empty, another resource places the zone. */
  private static final String IDENTIFIER = "katalyst.kubewharf.io/resource_identifier";

  private record Key(String type, String name) {}

  private static final class Node {
    @Nullable Key parent;
    final Map<String, BigDecimal> allocatable = new TreeMap<>();
    final Map<String, BigDecimal> capacity = new TreeMap<>();
    final Map<String, String> attributes = new TreeMap<>();
    final Map<String, Map<String, BigDecimal>> consumers = new TreeMap<>();
  }

  private final Map<Key, Node> nodes =
      new TreeMap<>(Comparator.comparing(Key::type).thenComparing(Key::name));
  private final List<Key> sockets = new ArrayList<>();

  Zones(Topology topology) {
    for (Topology.Socket socket : topology.sockets()) {
      sockets.add(new Key(SOCKET, Integer.toString(socket.id())));
      node(sockets.getLast());
    }
    for (Topology.NumaNode numa : topology.numaNodes()) {
      Node node = node(new Key(NUMA, Integer.toString(numa.id())));
      // The nearest socket, since a node without CPUs belongs to none.
      topology.sockets().stream()
          .min(Comparator.comparingInt(socket -> distance(numa, socket)))
          .ifPresent(socket -> node.parent = new Key(SOCKET, Integer.toString(socket.id())));
      node.attributes.put(
          "numa_distance", Joiner.on(',').join(new TreeMap<>(numa.distances()).values()));
    }
  }

  private static int distance(Topology.NumaNode numa, Topology.Socket socket) {
    return socket.numaNodes().stream()
        .mapToInt(id -> id == numa.id() ? 0 : numa.distances().getOrDefault(id, Integer.MAX_VALUE))
        .min()
        .orElse(Integer.MAX_VALUE);
  }

  void offer(String resource, AllocatableTopologyAwareResource offered) {
    offered
        .getTopologyAwareCapacityQuantityListList()
        .forEach(quantity -> add(node(key(quantity)).capacity, resource, quantity));
    for (TopologyAwareQuantity quantity : offered.getTopologyAwareAllocatableQuantityListList()) {
      Node node = node(key(quantity));
      add(node.allocatable, resource, quantity);
      if (!Set.of("", SOCKET, NUMA).contains(quantity.getType())) {
        quantity.getAnnotationsMap().forEach(node.attributes::putIfAbsent);
        if (!"".equals(quantity.getAnnotationsMap().get(IDENTIFIER))) {
          node.parent = level(quantity);
        }
      }
    }
  }

  void hold(String consumer, String resource, TopologyAwareResource held) {
    for (TopologyAwareQuantity quantity : held.getOriginalTopologyAwareQuantityListList()) {
      var amounts = node(key(quantity)).consumers.computeIfAbsent(consumer, _ -> new TreeMap<>());
      add(amounts, resource, quantity);
    }
  }

  /**
   * Counts these amounts instead, on the first NUMA node on which the consumer holds any of them.
   */
  void replace(String consumer, Map<String, Quantity> amounts) {
    nodes.entrySet().stream()
        .filter(entry -> entry.getKey().type().equals(NUMA))
        .map(entry -> entry.getValue().consumers.getOrDefault(consumer, Map.of()))
        .filter(held -> amounts.keySet().stream().map(held::get).anyMatch(Zones::isPositive))
        .findFirst()
        .ifPresent(held -> held.putAll(Maps.transformValues(amounts, Quantity::amount)));
  }

  private static boolean isPositive(@Nullable BigDecimal amount) {
    return amount != null && amount.signum() > 0;
  }

  List<Zone> build() {
    return sockets.stream().map(this::zone).toList();
  }

  private Zone zone(Key key) {
    Node node = node(key);
    List<Allocation> allocations = new ArrayList<>();
    Maps.filterValues(node.consumers, held -> !held.isEmpty())
        .forEach((consumer, held) -> allocations.add(new Allocation(consumer, text(held))));
    Set<Key> children = Maps.filterValues(nodes, child -> key.equals(child.parent)).keySet();
    return Zone.of(key.type(), key.name())
        .withResources(Resources.of(text(node.allocatable), text(node.capacity)))
        .withAttributes(node.attributes)
        .withAllocations(allocations)
        .withChildren(children.stream().map(this::zone).toList());
  }

  private Node node(Key key) {
    return nodes.computeIfAbsent(key, _ -> new Node());
  }

  private static Key key(TopologyAwareQuantity quantity) {
    String identifier = quantity.getAnnotationsOrDefault(IDENTIFIER, "");
    return quantity.getType().isEmpty()
        ? level(quantity)
        : new Key(quantity.getType(), identifier.isEmpty() ? quantity.getName() : identifier);
  }

  private static Key level(TopologyAwareQuantity quantity) {
    return new Key(
        quantity.getTopologyLevel() == TopologyLevel.SOCKET ? SOCKET : NUMA,
        Long.toString(quantity.getNode()));
  }

  private static void add(
      Map<String, BigDecimal> amounts, String resource, TopologyAwareQuantity quantity) {
    double value = quantity.getResourceValue();
    if (value >= 0 && value <= Long.MAX_VALUE && Names.isQualifiedName(resource)) {
      amounts.merge(
          resource, BigDecimal.valueOf(value).setScale(2, RoundingMode.HALF_EVEN), BigDecimal::add);
    }
  }

  private static Map<String, String> text(Map<String, BigDecimal> amounts) {
    return Maps.transformValues(amounts, amount -> amount.stripTrailingZeros().toPlainString());
  }
}

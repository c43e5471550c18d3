package io.davit.skeleton;

import com.google.common.collect.ImmutableSortedMap;
import com.google.common.collect.Maps;
import io.davit.core.Quantity;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The values of a CustomNodeResource, for use with {@link Reports}. All are immutable.
 *
 * <p>Amounts are Kubernetes quantities in text form, such as {@code 4}, {@code 500m} or {@code
 * 16Gi}; anything else is an {@link IllegalArgumentException}. Maps are kept sorted, so that equal
 * facts make equal reports.
 */
public final class NodeResource {
  private NodeResource() {}

  /** Katalyst's classes of service. */
  public enum QosLevel {
    RECLAIMED_CORES,
    SHARED_CORES,
    DEDICATED_CORES,
    SYSTEM_CORES
  }

  /** How the node aligns resources, and whether per container or per pod. */
  public enum TopologyPolicy {
    NONE("None"),
    SINGLE_NUMA_NODE_CONTAINER_LEVEL("SingleNUMANodeContainerLevel"),
    SINGLE_NUMA_NODE_POD_LEVEL("SingleNUMANodePodLevel"),
    RESTRICTED_CONTAINER_LEVEL("RestrictedContainerLevel"),
    RESTRICTED_POD_LEVEL("RestrictedPodLevel"),
    BEST_EFFORT_CONTAINER_LEVEL("BestEffortContainerLevel"),
    BEST_EFFORT_POD_LEVEL("BestEffortPodLevel"),
    NUMERIC_CONTAINER_LEVEL("NumericContainerLevel"),
    NUMERIC_POD_LEVEL("NumericPodLevel");

    final String text;

    TopologyPolicy(String text) {
      this.text = text;
    }
  }

  /** A named fact about the node: words, an amount, or both. */
  public record Property(String name, List<String> values, @Nullable String quantity) {
    public Property {
      values = List.copyOf(values);
      quantity = quantity == null ? null : Quantity.parse(quantity).toString();
    }

    /** A property such as a CPU's instruction sets. */
    public static Property ofValues(String name, String... values) {
      return new Property(name, List.of(values), null);
    }

    /** A property such as the size of memory. */
    public static Property ofQuantity(String name, String quantity) {
      return new Property(name, List.of(), quantity);
    }
  }

  /** Keeps pods of one class of service away. The value may be empty. */
  public record Taint(
      String key, String value, String effect, QosLevel qosLevel, @Nullable Instant timeAdded) {
    /** A taint with no value and no time. */
    public static Taint of(String key, String effect, QosLevel qosLevel) {
      return new Taint(key, "", effect, qosLevel, null);
    }
  }

  /** An object, usually the Node, whose deletion also deletes the CustomNodeResource. */
  public record Owner(String apiVersion, String kind, String name, String uid) {}

  /** One aspect of the node's state. The status is True, False or Unknown. */
  public record Condition(
      String type,
      String status,
      String reason,
      String message,
      @Nullable Instant lastHeartbeatTime) {
    /** A condition with no reason, message or time. */
    public static Condition of(String type, boolean holds) {
      return new Condition(type, holds ? "True" : "False", "", "", null);
    }
  }

  /** What the node, or one zone of it, has to offer. */
  public record Resources(
      Map<String, String> allocatable,
      Map<String, String> capacity,
      List<ResourcePackage> packages,
      List<ResourcePool> pools) {
    public Resources {
      allocatable = amounts(allocatable);
      capacity = amounts(capacity);
      packages = List.copyOf(packages);
      pools = List.copyOf(pools);
    }

    /** Resources with no packages or pools. */
    public static Resources of(Map<String, String> allocatable, Map<String, String> capacity) {
      return new Resources(allocatable, capacity, List.of(), List.of());
    }
  }

  /** Resources that are handed out together, in a fixed ratio. */
  public record ResourcePackage(
      String name, Map<String, String> allocatable, Map<String, String> attributes) {
    public ResourcePackage {
      allocatable = amounts(allocatable);
      attributes = ImmutableSortedMap.copyOf(attributes);
    }
  }

  /** A share of resources with a lower and an upper bound. */
  public record ResourcePool(
      String name,
      Map<String, String> minAllocatable,
      Map<String, String> maxAllocatable,
      Map<String, String> attributes) {
    public ResourcePool {
      minAllocatable = amounts(minAllocatable);
      maxAllocatable = amounts(maxAllocatable);
      attributes = ImmutableSortedMap.copyOf(attributes);
    }
  }

  /**
   * A part of the machine. Katalyst knows the types Socket, Numa, L3CacheGroup, GPU, NIC and
   * Storage.
   */
  public record Zone(
      String type,
      String name,
      Resources resources,
      Map<String, String> attributes,
      List<Allocation> allocations,
      List<Zone> children,
      List<Sibling> siblings) {
    public Zone {
      attributes = ImmutableSortedMap.copyOf(attributes);
      allocations = List.copyOf(allocations);
      children = List.copyOf(children);
      siblings = List.copyOf(siblings);
    }

    /** An empty zone, to be filled by the {@code with} methods. */
    public static Zone of(String type, String name) {
      Resources none = Resources.of(Map.of(), Map.of());
      return new Zone(type, name, none, Map.of(), List.of(), List.of(), List.of());
    }

    /** Returns a copy with these resources. */
    public Zone withResources(Resources resources) {
      return new Zone(type, name, resources, attributes, allocations, children, siblings);
    }

    /** Returns a copy with these attributes. */
    public Zone withAttributes(Map<String, String> attributes) {
      return new Zone(type, name, resources, attributes, allocations, children, siblings);
    }

    /** Returns a copy with these allocations. */
    public Zone withAllocations(List<Allocation> allocations) {
      return new Zone(type, name, resources, attributes, allocations, children, siblings);
    }

    /** Returns a copy with these zones inside it. */
    public Zone withChildren(List<Zone> children) {
      return new Zone(type, name, resources, attributes, allocations, children, siblings);
    }

    /** Returns a copy with these relations to zones of its own level. */
    public Zone withSiblings(List<Sibling> siblings) {
      return new Zone(type, name, resources, attributes, allocations, children, siblings);
    }
  }

  /** What one consumer, by convention {@code namespace/name/uid} of a pod, holds in a zone. */
  public record Allocation(String consumer, Map<String, String> requests) {
    public Allocation {
      requests = amounts(requests);
    }
  }

  /** A zone's relation to another, such as the distance between two NUMA nodes. */
  public record Sibling(String type, String name, Map<String, String> attributes) {
    public Sibling {
      attributes = ImmutableSortedMap.copyOf(attributes);
    }
  }

  /** Resources in use, in all and by NUMA node. */
  public record Usage(Map<String, String> total, Map<Integer, Map<String, String>> byNumaNode) {
    public Usage {
      total = amounts(total);
      byNumaNode =
          ImmutableSortedMap.copyOf(Maps.transformValues(byNumaNode, NodeResource::amounts));
    }
  }

  /** The usage of the pods, each {@code namespace/name}, of one class of service. */
  public record GroupUsage(QosLevel qosLevel, List<String> pods, Usage usage) {
    public GroupUsage {
      pods = List.copyOf(pods);
    }
  }

  private static Map<String, String> amounts(Map<String, String> amounts) {
    return ImmutableSortedMap.copyOf(
        Maps.transformValues(amounts, text -> Quantity.parse(text).toString()));
  }
}

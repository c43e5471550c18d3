package io.davit.dra;

import static com.google.common.base.Preconditions.checkArgument;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.Lists;
import com.google.common.hash.Hashing;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/** The ResourceSlices that a list of devices should be, and the writes that get there. */
final class Pool {
  static final int DEVICES_PER_SLICE = 128;

  /** Keeps the health message, which lists them all, under the kubelet's 4 MiB. */
  static final int MAX_DEVICES = 10_000;

  /**
   * What to change.
   *
   * @param writes slices to create or, where they have a resource version, to replace
   * @param deletions slices that are no longer part of the pool
   */
  record Plan(long generation, List<ObjectNode> writes, List<ObjectNode> deletions) {
    boolean isEmpty() {
      return writes.isEmpty() && deletions.isEmpty();
    }
  }

  private final String driver;
  private final String node;
  private final Map<String, List<DraDevice>> slices = new LinkedHashMap<>();

  /** The pool of the healthy ones among devices that went through {@link #inventory}. */
  Pool(String driver, String node, List<DraDevice> devices) {
    this.driver = driver;
    this.node = node;
    List<DraDevice> healthy = devices.stream().filter(DraDevice::healthy).toList();
    // One empty slice tells "no devices" from "no driver".
    List<List<DraDevice>> parts =
        healthy.isEmpty() ? List.of(healthy) : Lists.partition(healthy, DEVICES_PER_SLICE);
    String prefix = namePrefix(driver, node);
    for (List<DraDevice> part : parts) {
      slices.put(prefix + slices.size(), part);
    }
  }

  /** Checks a driver's list, and sorts it so that its order never counts as a change. */
  static List<DraDevice> inventory(List<DraDevice> devices) {
    checkArgument(
        devices.size() <= MAX_DEVICES,
        "%s devices are too many; the limit is %s",
        devices.size(),
        MAX_DEVICES);
    List<DraDevice> sorted =
        devices.stream().sorted(Comparator.comparing(DraDevice::name)).toList();
    for (int i = 1; i < sorted.size(); i++) {
      String name = sorted.get(i).name();
      checkArgument(
          !name.equals(sorted.get(i - 1).name()),
          "device name \"%s\" is listed twice; names must be unique",
          name);
    }
    return sorted;
  }

  /**
   * Compares the pool with the driver's slices on this node. Any change of content raises the
   * generation of every slice; a slice that is merely missing rejoins the present generation.
   *
   * @param lastGeneration the highest this process has published, which a wipe must not undercut
   */
  Plan plan(Collection<ObjectNode> existing, long lastGeneration) {
    long top = existing.stream().mapToLong(Pool::generation).max().orElse(0);
    boolean intact =
        top >= Math.max(1, lastGeneration)
            && existing.stream().filter(slice -> generation(slice) == top).allMatch(this::matches);
    long generation = intact ? top : Math.max(top, lastGeneration) + 1;

    Map<String, ObjectNode> others = new HashMap<>();
    existing.forEach(slice -> others.put(name(slice), slice));
    List<ObjectNode> writes = new ArrayList<>();
    slices.forEach(
        (name, devices) -> {
          ObjectNode old = others.remove(name);
          if (old == null) {
            writes.add(
                slice(
                    JsonNodeFactory.instance.objectNode().put("name", name), devices, generation));
          } else if (generation(old) != generation || !isOwned(old)) {
            writes.add(slice(old.path("metadata").deepCopy(), devices, generation));
          }
        });
    return new Plan(generation, writes, List.copyOf(others.values()));
  }

  /** Whether this is one of the pool's slices, with the right content at whatever generation. */
  boolean matches(JsonNode slice) {
    List<DraDevice> wanted = slices.get(name(slice));
    JsonNode actual = slice.at("/spec/devices");
    return wanted != null
        && slice.at("/spec/pool/resourceSliceCount").asInt(0) == slices.size()
        && wanted.size() == actual.size()
        && IntStream.range(0, wanted.size())
            .allMatch(i -> wanted.get(i).isPublishedAs(actual.path(i)));
  }

  /** Makes the Node the slice's owner, so that the slice goes when the Node does. */
  ObjectNode own(ObjectNode slice, String nodeUid) {
    slice
        .withObjectProperty("metadata")
        .putArray("ownerReferences")
        .addObject()
        .put("apiVersion", "v1")
        .put("kind", "Node")
        .put("name", node)
        .put("uid", nodeUid)
        .put("controller", true);
    return slice;
  }

  static String name(JsonNode slice) {
    return slice.at("/metadata/name").asString("");
  }

  private boolean isOwned(JsonNode slice) {
    return slice
        .at("/metadata/ownerReferences")
        .valueStream()
        .anyMatch(
            owner ->
                owner.path("kind").asString("").equals("Node")
                    && owner.path("name").asString("").equals(node));
  }

  private ObjectNode slice(JsonNode metadata, List<DraDevice> devices, long generation) {
    ObjectNode slice = JsonNodeFactory.instance.objectNode();
    slice
        .put("apiVersion", "resource.k8s.io/v1")
        .put("kind", "ResourceSlice")
        .set("metadata", metadata);
    ObjectNode spec = slice.putObject("spec").put("driver", driver).put("nodeName", node);
    spec.putObject("pool")
        .put("name", node)
        .put("generation", generation)
        .put("resourceSliceCount", slices.size());
    ArrayNode list = spec.putArray("devices");
    devices.forEach(device -> list.add(device.toJson()));
    return slice;
  }

  private static long generation(JsonNode slice) {
    return slice.at("/spec/pool/generation").asLong(0);
  }

  /**
   * Fixed names make a repeated create harmless. The hash keeps them apart across the cluster,
   * whatever was cut and wherever the node's name ends and the driver's begins.
   */
  private static String namePrefix(String driver, String node) {
    String hash = Hashing.sha256().hashString(node + "/" + driver, UTF_8).toString();
    String shortNode = node.substring(0, Math.min(node.length(), 160)).replaceFirst("\\.$", "");
    return shortNode + "-" + driver + "-" + hash.substring(0, 10) + "-";
  }
}

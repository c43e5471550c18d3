package io.davit.nri;

import static com.google.common.base.Preconditions.checkArgument;

import io.davit.core.internal.text.Errors;
import io.davit.proto.nri.CDIDevice;
import io.davit.proto.nri.ContainerAdjustment;
import io.davit.proto.nri.KeyValue;
import io.davit.proto.nri.LinuxContainerAdjustment;
import io.davit.proto.nri.LinuxDevice;
import io.davit.proto.nri.Mount;
import io.davit.proto.nri.OptionalUInt32;
import io.davit.skeleton.internal.CdiNames;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/**
 * What a plugin changes as a container is created: in that container, and in the cgroups of others.
 * Immutable: each {@code with} method returns a copy, in which it replaces any entry for the same
 * container path or name, also one that the container had already.
 */
public final class Adjustment {
  private static final Adjustment EMPTY =
      new Adjustment(ContainerAdjustment.getDefaultInstance(), Resources.empty(), Map.of());

  private static final int FILE_TYPE = 0170000;
  private static final int CHARACTER_DEVICE = 0020000;
  private static final int BLOCK_DEVICE = 0060000;

  private final ContainerAdjustment edits;
  private final Resources resources;
  private final Map<String, Resources> updates;

  private Adjustment(
      ContainerAdjustment edits, Resources resources, Map<String, Resources> updates) {
    this.edits = edits;
    this.resources = resources;
    this.updates = updates;
  }

  /** Changes nothing. */
  public static Adjustment empty() {
    return EMPTY;
  }

  /** Sets an environment variable. */
  public Adjustment withEnv(String name, String value) {
    checkKey("variable", name);
    checkArgument(value.indexOf(0) < 0, "the value of variable %s must not contain NUL", name);
    KeyValue variable = KeyValue.newBuilder().setKey(name).setValue(value).build();
    return with(
        edits.toBuilder()
            .clearEnv()
            .addAllEnv(put(edits.getEnvList(), variable, KeyValue::getKey)));
  }

  /** Sets an annotation that the runtime and later plugins see. It does not appear on the pod. */
  public Adjustment withAnnotation(String key, String value) {
    checkKey("annotation", key);
    return with(edits.toBuilder().putAnnotations(key, value));
  }

  /** Mounts a file or directory of the host, read-only. */
  public Adjustment withMount(Path hostPath, Path containerPath) {
    return withMount(hostPath, containerPath, "ro");
  }

  private Adjustment withMount(Path hostPath, Path containerPath, String access) {
    Mount mount =
        Mount.newBuilder()
            .setType("bind")
            .setSource(absolute("host", hostPath).toString())
            .setDestination(absolute("container", containerPath).normalize().toString())
            .addAllOptions(List.of("rbind", "rprivate", access))
            .build();
    return with(
        edits.toBuilder()
            .clearMounts()
            .addAllMounts(put(edits.getMountsList(), mount, Mount::getDestination)));
  }

  /** Mounts a file or directory of the host, and lets the container change it. */
  public Adjustment withWritableMount(Path hostPath, Path containerPath) {
    return withMount(hostPath, containerPath, "rw");
  }

  /**
   * Adds a device node like one that this process can see, with its numbers, owner and mode. NRI
   * always lets the container read and write the device.
   *
   * @throws IOException if the path is missing, or is no device node
   */
  public Adjustment withNode(Path node, Path containerPath) throws IOException {
    Map<String, Object> stat = Files.readAttributes(node, "unix:mode,rdev,uid,gid");
    ToLongFunction<String> number = key -> ((Number) stat.getOrDefault(key, 0)).longValue();
    long type = number.applyAsLong("mode") & FILE_TYPE;
    if (type != CHARACTER_DEVICE && type != BLOCK_DEVICE) {
      throw new IOException(node + " is not a device node");
    }
    // Linux keeps each of the two numbers in two parts.
    long id = number.applyAsLong("rdev");
    return withNode(
        LinuxDevice.newBuilder()
            .setPath(containerPath.toString())
            .setType(type == BLOCK_DEVICE ? "b" : "c")
            .setMajor(((id >>> 8) & 0xfff) | ((id >>> 32) & 0xfffff000L))
            .setMinor((id & 0xff) | ((id >>> 12) & 0xffffff00L))
            .setFileMode(optional(number.applyAsLong("mode") & 0777))
            .setUid(optional(number.applyAsLong("uid")))
            .setGid(optional(number.applyAsLong("gid")))
            .build());
  }

  /** Adds a device node by its numbers. */
  public Adjustment withNode(LinuxDevice node) {
    Path inside = absolute("container", Path.of(node.getPath())).normalize();
    checkArgument(
        node.getType().equals("c") || node.getType().equals("b"),
        "type %s of %s must be c or b",
        Errors.quote(node.getType()),
        inside);
    List<LinuxDevice> nodes =
        put(
            edits.getLinux().getDevicesList(),
            node.toBuilder().setPath(inside.toString()).build(),
            LinuxDevice::getPath);
    return with(
        edits.toBuilder().setLinux(LinuxContainerAdjustment.newBuilder().addAllDevices(nodes)));
  }

  /**
   * Asks the runtime for a device of the Container Device Interface (CDI).
   *
   * @param qualifiedName {@code <vendor>/<class>=<name>}, as in {@code example.com/gpu=card0}
   */
  public Adjustment withCdiDevice(String qualifiedName) {
    CDIDevice device =
        CDIDevice.newBuilder().setName(CdiNames.checkQualified(qualifiedName)).build();
    return with(
        edits.toBuilder()
            .clearCDIDevices()
            .addAllCDIDevices(put(edits.getCDIDevicesList(), device, CDIDevice::getName)));
  }

  /** Adds to the settings of the container's own cgroup. */
  public Adjustment withResources(Resources more) {
    return new Adjustment(edits, resources.and(more), updates);
  }

  /** Changes other containers, by ID, before this one starts. */
  public Adjustment withUpdates(Map<String, Resources> more) {
    Map<String, Resources> all = new LinkedHashMap<>(updates);
    Map.copyOf(more).forEach((id, update) -> all.merge(id, update, Resources::and));
    return new Adjustment(edits, resources, Collections.unmodifiableMap(all));
  }

  /** Changes another container before this one starts. */
  public Adjustment withUpdate(String containerId, Resources update) {
    return withUpdates(Map.of(containerId, update));
  }

  /** The changes to other containers, by ID. */
  public Map<String, Resources> updates() {
    return updates;
  }

  /** The changes to the new container, as the runtime gets them. */
  public ContainerAdjustment toProto() {
    return resources.equals(Resources.empty())
        ? edits
        : edits.toBuilder()
            .setLinux(edits.getLinux().toBuilder().setResources(resources.toProto()))
            .build();
  }

  private Adjustment with(ContainerAdjustment.Builder changed) {
    return new Adjustment(changed.build(), resources, updates);
  }

  /** The runtime fails a container for which an entry is given twice. */
  private static <T> List<T> put(List<T> entries, T entry, Function<T, String> key) {
    List<T> all = new ArrayList<>(entries);
    all.removeIf(other -> key.apply(other).equals(key.apply(entry)));
    all.add(entry);
    return all;
  }

  /** To the runtime, a leading minus means "remove". */
  private static void checkKey(String what, String key) {
    checkArgument(
        !key.isBlank() && !key.startsWith("-") && key.indexOf('=') < 0 && key.indexOf(0) < 0,
        "%s name %s must not be blank, begin with - or contain = or NUL",
        what,
        Errors.quote(key));
  }

  private static Path absolute(String side, Path path) {
    checkArgument(path.isAbsolute(), "%s path \"%s\" must be absolute", side, path);
    return path;
  }

  private static OptionalUInt32 optional(long value) {
    return OptionalUInt32.newBuilder().setValue((int) value).build();
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Adjustment adjustment
        && edits.equals(adjustment.edits)
        && resources.equals(adjustment.resources)
        && updates.equals(adjustment.updates);
  }

  @Override
  public int hashCode() {
    return Objects.hash(edits, resources, updates);
  }

  @Override
  public String toString() {
    return toProto() + "updates: " + updates;
  }
}

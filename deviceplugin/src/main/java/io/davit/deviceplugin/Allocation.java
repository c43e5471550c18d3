package io.davit.deviceplugin;

import static com.google.common.base.Preconditions.checkArgument;
import static java.util.Objects.requireNonNull;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import com.google.protobuf.ByteString;
import io.davit.deviceplugin.internal.Wire;
import io.davit.proto.deviceplugin.CDIDevice;
import io.davit.proto.deviceplugin.ContainerAllocateResponse;
import io.davit.proto.deviceplugin.DeviceSpec;
import io.davit.proto.deviceplugin.Mount;
import io.davit.skeleton.internal.CdiNames;
import io.davit.skeleton.internal.PathText;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What a container gets: device nodes, mounts, variables, annotations and CDI devices. Immutable:
 * each {@code with} method returns a copy, in which it replaces any entry for the same container
 * path or name.
 */
public final class Allocation {
  private static final Allocation EMPTY = new Allocation(List.of());
  private static final String READ_ONLY = "read-only";

  private enum Kind {
    NODE,
    MOUNT,
    ENV,
    ANNOTATION,
    CDI
  }

  /** A place in the container that holds one thing: a path, or the name of a variable. */
  private record Slot(Kind kind, String name) {}

  /** The mode is a node's permissions or a mount's access, and otherwise empty. */
  private record Edit(Kind kind, String name, String value, String mode) {
    Slot slot() {
      return new Slot(kind, name);
    }

    /** As {@code equals}, whose generated form is several times slower without the C2 compiler. */
    boolean sameAs(Edit other) {
      return kind == other.kind
          && name.equals(other.name)
          && value.equals(other.value)
          && mode.equals(other.mode);
    }

    /** Whether one container can have both, which are for the same slot. */
    boolean goesWith(Edit other) {
      return switch (kind) {
        case NODE -> value.equals(other.value);
        case MOUNT -> equals(other);
        default -> true;
      };
    }
  }

  /** The paths that are taken in one container. */
  static final class Layout {
    private final Map<Slot, Edit> taken = new HashMap<>();

    /** Adds the allocation, unless it puts something else at a path that is taken. */
    @CanIgnoreReturnValue
    boolean tryAdd(Allocation allocation) {
      for (Edit edit : allocation.edits) {
        if (!edit.goesWith(taken.getOrDefault(edit.slot(), edit))) {
          return false;
        }
      }
      allocation.edits.forEach(edit -> taken.put(edit.slot(), edit));
      return true;
    }
  }

  private final List<Edit> edits;
  private volatile @Nullable ByteString encoded;

  private Allocation(List<Edit> edits) {
    this.edits = edits;
  }

  /** Adds nothing to the container. */
  public static Allocation empty() {
    return EMPTY;
  }

  /**
   * All that the devices declare. What several declare alike appears once. Different values of one
   * variable or annotation are joined with commas, in the order of the devices, and a node gets
   * every permission that any device asks for.
   *
   * @throws IllegalArgumentException if two devices put different things at one container path
   */
  public static Allocation of(List<Device> devices) {
    if (devices.size() == 1) {
      return devices.getFirst().allocation();
    }
    List<Edit> all = new ArrayList<>();
    Set<Slot> slots = new HashSet<>();
    for (Device device : devices) {
      for (Edit edit : device.allocation().edits) {
        all.add(edit);
        slots.add(edit.slot());
      }
    }
    return slots.size() == all.size() ? sideBySide(devices, all) : merged(all);
  }

  /** With nothing to merge, the response is the devices' own, which each has encoded only once. */
  private static Allocation sideBySide(List<Device> devices, List<Edit> all) {
    ByteString response = ByteString.EMPTY;
    for (Device device : devices) {
      response = response.concat(device.allocation().toResponse());
    }
    Allocation joined = new Allocation(all);
    joined.encoded = response;
    return joined;
  }

  private static Allocation merged(List<Edit> all) {
    Map<Slot, Set<Edit>> bySlot = new LinkedHashMap<>();
    for (Edit edit : all) {
      bySlot.computeIfAbsent(edit.slot(), slot -> new LinkedHashSet<>()).add(edit);
    }
    List<Edit> merged = new ArrayList<>(bySlot.size());
    for (Set<Edit> edits : bySlot.values()) {
      merged.add(merge(edits));
    }
    return new Allocation(merged);
  }

  private static Edit merge(Set<Edit> edits) {
    Edit first = edits.iterator().next();
    if (edits.size() == 1) {
      return first;
    }
    Kind kind = first.kind();
    if (kind == Kind.ENV || kind == Kind.ANNOTATION) {
      return new Edit(
          kind, first.name(), String.join(",", edits.stream().map(Edit::value).toList()), "");
    }
    String permissions = "";
    for (Edit edit : edits) {
      checkArgument(
          edit.goesWith(first),
          "two devices claim the container path %s: one for %s (%s), one for %s (%s)",
          first.name(),
          first.value(),
          first.mode(),
          edit.value(),
          edit.mode());
      permissions += edit.mode();
    }
    return new Edit(kind, first.name(), first.value(), inOrder(permissions));
  }

  /** Adds the host's device node at the same path in the container, to read and write. */
  public Allocation withNode(Path path) {
    return withPath(Kind.NODE, path, path, "rw");
  }

  /**
   * Adds a device node.
   *
   * @param permissions one or more of {@code r} (read), {@code w} (write) and {@code m} (mknod)
   */
  public Allocation withNode(Path hostPath, Path containerPath, String permissions) {
    return withPath(Kind.NODE, hostPath, containerPath, checkPermissions(permissions, hostPath));
  }

  static String checkPermissions(String permissions, Object node) {
    String ordered = inOrder(permissions);
    checkArgument(
        !ordered.isEmpty() && ordered.length() == permissions.length(),
        "permissions \"%s\" of %s must be one or more of r, w and m, as in \"rw\"",
        permissions,
        node);
    return ordered;
  }

  /** Mounts a file or directory of the host, read-only. */
  public Allocation withMount(Path hostPath, Path containerPath) {
    return withPath(Kind.MOUNT, hostPath, containerPath, READ_ONLY);
  }

  /** Mounts a file or directory of the host, and lets the container change it. */
  public Allocation withWritableMount(Path hostPath, Path containerPath) {
    return withPath(Kind.MOUNT, hostPath, containerPath, "writable");
  }

  /** Sets an environment variable. */
  public Allocation withEnv(String name, String value) {
    checkArgument(
        !name.isEmpty() && name.indexOf('=') < 0 && name.indexOf(0) < 0,
        "variable name \"%s\" must not be empty or contain = or NUL",
        name);
    checkArgument(value.indexOf(0) < 0, "the value of variable %s must not contain NUL", name);
    return with(Kind.ENV, name, value, "");
  }

  /** Passes an annotation to the container runtime. It does not appear on the pod. */
  public Allocation withAnnotation(String key, String value) {
    checkArgument(!key.isBlank(), "the key of annotation value \"%s\" must not be blank", value);
    return with(Kind.ANNOTATION, key, value, "");
  }

  /**
   * Asks the container runtime for a CDI device.
   *
   * @param qualifiedName {@code <vendor>/<class>=<name>}, as in {@code example.com/gpu=card0}
   */
  public Allocation withCdiDevice(String qualifiedName) {
    return with(Kind.CDI, CdiNames.checkQualified(qualifiedName), "", "");
  }

  private Allocation withPath(Kind kind, Path hostPath, Path containerPath, String mode) {
    checkArgument(hostPath.isAbsolute(), "host path \"%s\" must be absolute", hostPath);
    checkArgument(
        containerPath.isAbsolute(), "container path \"%s\" must be absolute", containerPath);
    String host = PathText.of(hostPath);
    // Normalising takes longer than all the rest, and only changes a path with a dot segment.
    Path inside =
        containerPath.toString().contains("/.") ? containerPath.normalize() : containerPath;
    return with(kind, inside.equals(hostPath) ? host : PathText.of(inside), host, mode);
  }

  private Allocation with(Kind kind, String name, String value, String mode) {
    Edit added = new Edit(kind, name, requireNonNull(value, "value"), mode);
    if (edits.isEmpty()) {
      // Most devices stop here, and a plugin may make thousands at each poll.
      return new Allocation(List.of(added));
    }
    List<Edit> copy = new ArrayList<>(edits.size() + 1);
    for (Edit edit : edits) {
      if (!edit.slot().equals(added.slot())) {
        copy.add(edit);
      }
    }
    copy.add(added);
    return new Allocation(copy);
  }

  private static String inOrder(String permissions) {
    return (permissions.contains("r") ? "r" : "")
        + (permissions.contains("w") ? "w" : "")
        + (permissions.contains("m") ? "m" : "");
  }

  /** The serialized {@code ContainerAllocateResponse}. */
  ByteString toResponse() {
    ByteString response = encoded;
    if (response == null) {
      response = ByteString.EMPTY;
      for (Edit edit : edits) {
        response = response.concat(encode(edit));
      }
      encoded = response;
    }
    return response;
  }

  private static ByteString encode(Edit edit) {
    String name = edit.name();
    return switch (edit.kind()) {
      case NODE ->
          Wire.field(
              ContainerAllocateResponse.DEVICES_FIELD_NUMBER,
              DeviceSpec.newBuilder()
                  .setContainerPath(name)
                  .setHostPath(edit.value())
                  .setPermissions(edit.mode())
                  .build()
                  .toByteString());
      case MOUNT ->
          Wire.field(
              ContainerAllocateResponse.MOUNTS_FIELD_NUMBER,
              Mount.newBuilder()
                  .setContainerPath(name)
                  .setHostPath(edit.value())
                  .setReadOnly(edit.mode().equals(READ_ONLY))
                  .build()
                  .toByteString());
      case ENV -> Wire.mapEntry(ContainerAllocateResponse.ENVS_FIELD_NUMBER, name, edit.value());
      case ANNOTATION ->
          Wire.mapEntry(ContainerAllocateResponse.ANNOTATIONS_FIELD_NUMBER, name, edit.value());
      case CDI ->
          Wire.field(
              ContainerAllocateResponse.CDI_DEVICES_FIELD_NUMBER,
              CDIDevice.newBuilder().setName(name).build().toByteString());
    };
  }

  @Override
  public boolean equals(@Nullable Object other) {
    if (!(other instanceof Allocation that) || edits.size() != that.edits.size()) {
      return false;
    }
    for (int i = 0; i < edits.size(); i++) {
      if (!edits.get(i).sameAs(that.edits.get(i))) {
        return false;
      }
    }
    return true;
  }

  @Override
  public int hashCode() {
    return edits.hashCode();
  }

  /** Names what is set and leaves out the values, which may be secrets. */
  @Override
  public String toString() {
    return edits.stream().map(edit -> edit.kind() + " " + edit.name()).toList().toString();
  }
}

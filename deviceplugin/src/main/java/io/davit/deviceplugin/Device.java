package io.davit.deviceplugin;

import static com.google.common.base.Preconditions.checkArgument;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import com.google.common.hash.Hashing;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.internal.text.Errors;
import io.davit.deviceplugin.internal.DeviceList;
import io.davit.skeleton.Health;
import java.nio.file.Path;
import java.util.AbstractList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * One unit of a resource, and what a container gets with it. Immutable: each {@code with} method
 * returns a copy.
 *
 * <pre>{@code
 * Device.of("card0").withNumaNodes(1).withNode(Path.of("/dev/dri/card0")).withEnv("CARDS", "0")
 * }</pre>
 */
public final class Device {
  private static final int MAX_ID_LENGTH = 63;

  /** Leaves room for the numbers of 100,000 shares. */
  private static final Pattern SHORT_ID = Pattern.compile("(?! *$)\\p{Print}{1,57}");

  private final String id;
  private final String hardwareId;
  private final Health health;
  private final List<Integer> numaNodes;
  private final Allocation allocation;

  private Device(
      String id, String hardwareId, Health health, List<Integer> numaNodes, Allocation allocation) {
    this.id = id;
    this.hardwareId = hardwareId;
    this.health = requireNonNull(health, "health");
    this.numaNodes = numaNodes;
    this.allocation = requireNonNull(allocation, "allocation");
  }

  /** A healthy device; see {@link #of(String, Health)}. */
  public static Device of(String id) {
    return of(id, Health.HEALTHY);
  }

  /**
   * A device that adds nothing to a container yet.
   *
   * @param id 1 to 63 characters, unique in the resource. The kubelet remembers it across restarts
   *     and reboots, so the same hardware must always get the same ID.
   * @throws IllegalArgumentException if the ID is not that; see {@link #idFor}
   */
  public static Device of(String id, Health health) {
    return new Device(checkId(id), id, health, List.of(), Allocation.empty());
  }

  /**
   * An ID for a name of any length, such as a path or a serial number, with room for {@link
   * #shares}. It is the name if that has at most 57 printable ASCII characters, and otherwise a
   * hash of it, which is the same in every version.
   */
  public static String idFor(String name) {
    return SHORT_ID.matcher(name).matches()
        ? name
        : Hashing.sha256().hashString(name, UTF_8).toString().substring(0, 32);
  }

  @CanIgnoreReturnValue
  private static String checkId(String id) {
    boolean valid = !id.isBlank() && (isShortAscii(id) || isShortText(id));
    if (!valid) {
      throw new IllegalArgumentException(
          "device ID "
              + Errors.quote(id)
              + " must be 1 to "
              + MAX_ID_LENGTH
              + " printable characters; Device.idFor makes one of any name");
    }
    return id;
  }

  /** A plugin may make thousands of devices at each poll. */
  private static boolean isShortAscii(String id) {
    for (int i = 0; i < id.length(); i++) {
      char c = id.charAt(i);
      if (c < ' ' || c > '~') {
        return false;
      }
    }
    return id.length() <= MAX_ID_LENGTH;
  }

  private static boolean isShortText(String id) {
    return id.codePointCount(0, id.length()) <= MAX_ID_LENGTH
        && id.codePoints()
            .noneMatch(
                c -> Character.isISOControl(c) || Character.getType(c) == Character.SURROGATE);
  }

  /** The name by which the kubelet knows this device. */
  public String id() {
    return id;
  }

  /** The ID of the device of which this is one of the {@link #shares}, or else its own. */
  public String hardwareId() {
    return hardwareId;
  }

  /** Whether this device can be allocated. */
  public Health health() {
    return health;
  }

  /** The NUMA nodes this device is close to, ascending; empty if it has no affinity. */
  public List<Integer> numaNodes() {
    return numaNodes;
  }

  /** What a container gets with this device. */
  public Allocation allocation() {
    return allocation;
  }

  /** Replaces the health. */
  public Device withHealth(Health health) {
    return health == this.health ? this : new Device(id, hardwareId, health, numaNodes, allocation);
  }

  /** Replaces the NUMA nodes. The -1 that sysfs shows for "no affinity" is left out. */
  public Device withNumaNodes(int... nodes) {
    for (int node : nodes) {
      checkArgument(node >= -1, "NUMA node %s of device \"%s\" must be 0 or more", node, id);
    }
    List<Integer> known =
        Arrays.stream(nodes).filter(n -> n >= 0).sorted().distinct().boxed().toList();
    return new Device(id, hardwareId, health, known, allocation);
  }

  /** Replaces all that a container gets with this device. Devices may share one allocation. */
  public Device withAllocation(Allocation allocation) {
    return new Device(id, hardwareId, health, numaNodes, allocation);
  }

  /** See {@link Allocation#withNode(Path)}. */
  public Device withNode(Path path) {
    return withAllocation(allocation.withNode(path));
  }

  /** See {@link Allocation#withNode(Path, Path, String)}. */
  public Device withNode(Path hostPath, Path containerPath, String permissions) {
    return withAllocation(allocation.withNode(hostPath, containerPath, permissions));
  }

  /** See {@link Allocation#withMount}. */
  public Device withMount(Path hostPath, Path containerPath) {
    return withAllocation(allocation.withMount(hostPath, containerPath));
  }

  /** See {@link Allocation#withWritableMount}. */
  public Device withWritableMount(Path hostPath, Path containerPath) {
    return withAllocation(allocation.withWritableMount(hostPath, containerPath));
  }

  /** See {@link Allocation#withEnv}. */
  public Device withEnv(String name, String value) {
    return withAllocation(allocation.withEnv(name, value));
  }

  /** See {@link Allocation#withAnnotation}. */
  public Device withAnnotation(String key, String value) {
    return withAllocation(allocation.withAnnotation(key, value));
  }

  /** See {@link Allocation#withCdiDevice}. */
  public Device withCdiDevice(String qualifiedName) {
    return withAllocation(allocation.withCdiDevice(qualifiedName));
  }

  /** Copies named {@code <id>-0}, {@code <id>-1} and so on, for that many containers at a time. */
  public List<Device> shares(int count) {
    checkArgument(
        count >= 0, "the number of shares of \"%s\" is %s; it must be 0 or more", id, count);
    checkId(id + "-" + Math.max(0, count - 1));
    List<Device> shares =
        new AbstractList<>() {
          @Override
          public Device get(int index) {
            return new Device(
                id + "-" + Objects.checkIndex(index, count),
                hardwareId,
                health,
                numaNodes,
                allocation);
          }

          @Override
          public int size() {
            return count;
          }
        };
    // A wild count is later refused by its size alone, so it need never take up memory.
    return count <= DeviceList.MAX_DEVICES ? List.copyOf(shares) : shares;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return this == other
        || (other instanceof Device that
            && DeviceList.listsAlike(this, that)
            && allocation.equals(that.allocation));
  }

  @Override
  public int hashCode() {
    return 31 * id.hashCode() + health.hashCode();
  }

  @Override
  public String toString() {
    return id + " (" + health + ")";
  }
}

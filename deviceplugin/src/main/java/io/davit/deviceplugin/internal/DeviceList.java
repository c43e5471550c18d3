package io.davit.deviceplugin.internal;

import static com.google.common.base.Preconditions.checkArgument;

import io.davit.core.internal.grpc.Transport;
import io.davit.deviceplugin.Device;
import io.davit.proto.deviceplugin.ListAndWatchResponse;
import io.davit.proto.deviceplugin.NUMANode;
import io.davit.proto.deviceplugin.TopologyInfo;
import io.davit.skeleton.Health;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * A checked, immutable list of devices together with its {@code ListAndWatchResponse} bytes.
 *
 * <p>Each list is derived from the one before. A repeated field on the wire is its entries one
 * after another, so only devices that changed are encoded again, and an unchanged list allocates
 * nothing.
 */
public final class DeviceList {
  /** The kubelet ends the stream when a message is larger. */
  public static final int MAX_BYTES = Transport.GO_MAX_MESSAGE_BYTES;

  /** A healthy device with an ID of one character. */
  private static final int MIN_ENTRY_BYTES = 14;

  public static final int MAX_DEVICES = MAX_BYTES / MIN_ENTRY_BYTES;

  private static final String UNHEALTHY = "Unhealthy";
  public static final DeviceList EMPTY =
      new DeviceList(new Device[0], Map.of(), new byte[0], new int[1], UNHEALTHY);

  private final Device[] devices;
  private final Map<String, Integer> positions;
  private final byte[] message;

  /** Where each device's entry begins in the message, and last the message's end. */
  private final int[] offsets;

  /** How this message spells the health of a device that is not healthy. */
  private final String unhealthy;

  private DeviceList(
      Device[] devices,
      Map<String, Integer> positions,
      byte[] message,
      int[] offsets,
      String unhealthy) {
    this.devices = devices;
    this.positions = positions;
    this.message = message;
    this.offsets = offsets;
    this.unhealthy = unhealthy;
  }

  /**
   * Returns this list if nothing differs.
   *
   * @throws IllegalArgumentException if the kubelet could not take the new list
   */
  public DeviceList update(List<Device> current) {
    int same = 0;
    for (Device device : current) {
      if (!holds(same, device)) {
        break;
      }
      same++;
    }
    if (same == devices.length && same == current.size()) {
      return this;
    }
    checkSize(current.size(), "at least ", (long) current.size() * MIN_ENTRY_BYTES);
    Device[] next = current.toArray(new Device[0]);
    // Most plugins make their devices anew at each call. Keeping the old ones lets those die young.
    for (int i = 0; i < next.length; i++) {
      if (i < same || holds(i, next[i])) {
        next[i] = devices[i];
      }
    }
    Draft draft = new Draft(next, UNHEALTHY);
    if (draft.size > MAX_BYTES) {
      // The kubelet reads an empty health as unhealthy, so a list that fits cannot outgrow the
      // limit by failing.
      draft = new Draft(next, "");
    }
    return draft.finish();
  }

  /** The next list's message, as stretches of this one's with new entries between them. */
  private final class Draft {
    private final Device[] next;
    private final String spelling;
    private final int[] nextOffsets;
    private final List<ByteBuffer> parts = new ArrayList<>();
    private boolean sameIds;
    private long size;

    Draft(Device[] next, String spelling) {
      this.next = next;
      this.spelling = spelling;
      nextOffsets = new int[next.length + 1];
      sameIds = next.length == devices.length;
      for (int i = 0; i < next.length; ) {
        i += add(i);
      }
    }

    /** Adds the device at this position and any that can be copied with it; returns how many. */
    private int add(int at) {
      Device device = next[at];
      checkArgument(device != null, "entry %s of the device list is null", at);
      int before = positions.getOrDefault(device.id(), -1);
      sameIds &= before == at;
      int count = before < 0 ? 0 : copyable(before, at);
      if (count > 0) {
        int shift = (int) size - offsets[before];
        for (int i = 1; i <= count; i++) {
          nextOffsets[at + i] = offsets[before + i] + shift;
        }
        append(
            ByteBuffer.wrap(message, offsets[before], offsets[before + count] - offsets[before]));
        return count;
      }
      append(ByteBuffer.wrap(encode(device, spelling)));
      nextOffsets[at + 1] = (int) size;
      return 1;
    }

    @SuppressWarnings("ReferenceEquality") // spares reading a device that the plugin has kept
    private int copyable(int before, int at) {
      boolean sameSpelling = spelling.equals(unhealthy);
      int most = Math.min(devices.length - before, next.length - at);
      for (int i = 0; i < most; i++) {
        Device old = devices[before + i];
        Device device = next[at + i];
        boolean alike = old == device || (device != null && listsAlike(old, device));
        if (!alike || (!sameSpelling && old.health() != Health.HEALTHY)) {
          return i;
        }
      }
      return most;
    }

    private void append(ByteBuffer part) {
      parts.add(part);
      size += part.remaining();
    }

    DeviceList finish() {
      Map<String, Integer> nextPositions = sameIds ? positions : index(next);
      checkSize(next.length, "", size);
      ByteBuffer joined = ByteBuffer.allocate((int) size);
      parts.forEach(joined::put);
      return new DeviceList(next, nextPositions, joined.array(), nextOffsets, spelling);
    }
  }

  /** The same devices, none of them healthy. */
  public DeviceList allUnhealthy() {
    return update(Arrays.stream(devices).map(d -> d.withHealth(Health.UNHEALTHY)).toList());
  }

  /** The serialized {@code ListAndWatchResponse}. Callers must not change it. */
  public byte[] message() {
    return message;
  }

  int count(Health health) {
    int count = 0;
    for (Device device : devices) {
      count += device.health() == health ? 1 : 0;
    }
    return count;
  }

  boolean contains(String id) {
    return positions.containsKey(id);
  }

  /**
   * The listed devices among the IDs, once each, in the plugin's order: the kubelet's is random.
   */
  public List<Device> select(List<String> ids) {
    int[] found = new int[ids.size()];
    for (int i = 0; i < found.length; i++) {
      found[i] = positions.getOrDefault(ids.get(i), -1);
    }
    Arrays.sort(found);
    List<Device> selected = new ArrayList<>(found.length);
    int previous = -1;
    for (int position : found) {
      if (position > previous) {
        selected.add(devices[position]);
      }
      previous = position;
    }
    return selected;
  }

  @SuppressWarnings("ReferenceEquality") // spares reading a device that the plugin has kept
  private boolean holds(int position, @Nullable Device device) {
    if (position >= devices.length || device == null) {
      return false;
    }
    Device held = devices[position];
    return held == device || (held.equals(device) && held.hardwareId().equals(device.hardwareId()));
  }

  /** Whether a list describes both alike; it says nothing of allocations. */
  public static boolean listsAlike(Device one, Device other) {
    return one.health() == other.health()
        && one.id().equals(other.id())
        && one.numaNodes().equals(other.numaNodes());
  }

  /** Whether this list was derived from the other with no device added, removed or moved. */
  @SuppressWarnings("ReferenceEquality")
  boolean keepsIdsOf(DeviceList earlier) {
    return positions == earlier.positions;
  }

  private static Map<String, Integer> index(Device[] devices) {
    Map<String, Integer> positions = HashMap.newHashMap(devices.length);
    for (int i = 0; i < devices.length; i++) {
      String id = devices[i].id();
      checkArgument(
          positions.put(id, i) == null, "device ID \"%s\" appears twice; IDs must be unique", id);
    }
    return positions;
  }

  private static byte[] encode(Device device, String unhealthy) {
    var entry =
        io.davit.proto.deviceplugin.Device.newBuilder()
            .setID(device.id())
            .setHealth(device.health() == Health.HEALTHY ? "Healthy" : unhealthy);
    if (!device.numaNodes().isEmpty()) {
      TopologyInfo.Builder topology = TopologyInfo.newBuilder();
      device.numaNodes().forEach(node -> topology.addNodes(NUMANode.newBuilder().setID(node)));
      entry.setTopology(topology);
    }
    return ListAndWatchResponse.newBuilder().addDevices(entry).build().toByteArray();
  }

  private static void checkSize(int count, String qualifier, long size) {
    checkArgument(
        size <= MAX_BYTES,
        "a list of %s devices takes %s%s bytes, and the kubelet accepts at most %s; offer fewer devices or shorten their IDs",
        count,
        qualifier,
        size,
        MAX_BYTES);
  }
}

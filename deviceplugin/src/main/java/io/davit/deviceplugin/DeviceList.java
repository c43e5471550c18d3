package io.davit.deviceplugin;

import static com.google.common.base.Preconditions.checkArgument;

import com.google.common.collect.Maps;
import io.davit.core.internal.Errors;
import io.davit.core.internal.Transport;
import io.davit.proto.deviceplugin.ListAndWatchResponse;
import io.davit.proto.deviceplugin.NUMANode;
import io.davit.proto.deviceplugin.TopologyInfo;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/**
 * A checked, immutable list of devices together with its {@code ListAndWatchResponse} bytes.
 *
 * <p>Each list is derived from the one before. A repeated field on the wire is its entries one
 * after another, so only devices that changed are encoded again, and an unchanged list allocates
 * nothing.
 */
final class DeviceList {
  /** The kubelet ends the stream when a message is larger. */
  static final int MAX_BYTES = Transport.GO_MAX_MESSAGE_BYTES;

  /** A healthy device with an ID of one character. */
  private static final int MIN_ENTRY_BYTES = 14;

  static final int MAX_DEVICES = MAX_BYTES / MIN_ENTRY_BYTES;
  private static final int MAX_ID_LENGTH = 63;
  static final DeviceList EMPTY =
      new DeviceList(new Device[0], new byte[0][], Map.of(), new byte[0]);

  private final Device[] devices;
  private final byte[][] entries;
  private final Map<String, Integer> positions;
  private final byte[] message;

  private DeviceList(
      Device[] devices, byte[][] entries, Map<String, Integer> positions, byte[] message) {
    this.devices = devices;
    this.entries = entries;
    this.positions = positions;
    this.message = message;
  }

  /**
   * Returns this list if nothing differs.
   *
   * @throws IllegalArgumentException if the kubelet could not take the new list
   */
  DeviceList update(List<Device> current) {
    if (holdsExactly(current)) {
      return this;
    }
    checkSize(current.size(), "at least ", (long) current.size() * MIN_ENTRY_BYTES);
    Device[] next = current.toArray(new Device[0]);
    byte[][] nextEntries = new byte[next.length][];
    boolean sameIds = next.length == devices.length;
    for (int i = 0; i < next.length; i++) {
      Device device = next[i];
      checkArgument(device != null, "entry %s of the device list is null", i);
      int before =
          i < devices.length && devices[i].id().equals(device.id())
              ? i
              : positions.getOrDefault(device.id(), -1);
      sameIds &= before == i;
      if (before < 0) {
        checkId(device.id());
      }
      boolean reusable = before >= 0 && devices[before].isListedLike(device);
      nextEntries[i] = reusable ? entries[before] : encode(device, "Unhealthy");
    }
    return new DeviceList(
        next, nextEntries, sameIds ? positions : index(next), join(next, nextEntries));
  }

  /** The same devices, none of them healthy. */
  DeviceList allUnhealthy() {
    return update(Arrays.stream(devices).map(d -> d.withHealth(Health.UNHEALTHY)).toList());
  }

  /** The serialized {@code ListAndWatchResponse}. Callers must not change it. */
  byte[] message() {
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
  List<Device> select(List<String> ids) {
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

  private boolean holdsExactly(List<Device> current) {
    int i = 0;
    for (Device device : current) {
      if (i == devices.length || !devices[i].equals(device)) {
        return false;
      }
      i++;
    }
    return i == devices.length;
  }

  private static void checkId(String id) {
    boolean valid = !id.isBlank() && id.codePointCount(0, id.length()) <= MAX_ID_LENGTH;
    for (int i = 0; valid && i < id.length(); i = id.offsetByCodePoints(i, 1)) {
      int type = Character.getType(id.codePointAt(i));
      valid = type != Character.CONTROL && type != Character.SURROGATE;
    }
    if (!valid) {
      throw new IllegalArgumentException(
          "device ID "
              + Errors.quote(id)
              + " must be 1 to "
              + MAX_ID_LENGTH
              + " printable characters");
    }
  }

  private static Map<String, Integer> index(Device[] devices) {
    Map<String, Integer> positions = Maps.newHashMapWithExpectedSize(devices.length);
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

  private static byte[] join(Device[] devices, byte[][] entries) {
    byte[][] parts = entries;
    if (sizeOf(parts) > MAX_BYTES) {
      // The kubelet reads an empty health as unhealthy, so a list that fits cannot outgrow the
      // limit by failing.
      parts = entries.clone();
      for (int i = 0; i < parts.length; i++) {
        if (devices[i].health() == Health.UNHEALTHY) {
          parts[i] = encode(devices[i], "");
        }
      }
    }
    long size = sizeOf(parts);
    checkSize(devices.length, "", size);
    ByteBuffer message = ByteBuffer.allocate((int) size);
    for (byte[] part : parts) {
      message.put(part);
    }
    return message.array();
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

  private static long sizeOf(byte[][] parts) {
    long size = 0;
    for (byte[] part : parts) {
      size += part.length;
    }
    return size;
  }
}

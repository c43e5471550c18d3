package io.davit.testkit;

import io.davit.proto.deviceplugin.Device;
import io.davit.proto.deviceplugin.DevicePluginOptions;
import java.util.List;

/**
 * What a {@link FakeKubelet} knows of one extended resource at one moment. The counts start again
 * at each start of the kubelet.
 *
 * @param devices the latest list, with repeated IDs collapsed; all unhealthy once disconnected
 * @param options what the newest plugin answered to {@code GetDevicePluginOptions}
 * @param streams how many {@code ListAndWatch} streams are open
 * @param registrations how many registrations have succeeded
 * @param lists how many lists have arrived
 */
public record DeviceResource(
    List<Device> devices, DevicePluginOptions options, int streams, int registrations, long lists) {
  /** The count that the Node object would show as capacity. */
  public int capacity() {
    return devices.size();
  }

  /** The count that the Node object would show as allocatable. */
  public int allocatable() {
    return healthyIds().size();
  }

  public List<String> ids() {
    return devices.stream().map(Device::getID).toList();
  }

  public List<String> healthyIds() {
    return healthy().stream().map(Device::getID).toList();
  }

  List<Device> healthy() {
    return devices.stream().filter(device -> device.getHealth().equals("Healthy")).toList();
  }
}

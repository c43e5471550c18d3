package io.davit.deviceplugin;

import io.davit.skeleton.DeviceHolder;
import io.davit.skeleton.GenericPlugin;
import io.davit.skeleton.PluginContext;
import java.util.List;

/**
 * One extended resource and its devices. Implement {@link #resourceName} and {@link #devices}, and
 * give the plugin to a {@link DevicePluginManager}. The other methods are hooks, used only if they
 * are overridden, or named by {@link #hooks}.
 *
 * <p>Methods run on worker threads and may block until the manager's {@code callTimeout}; then the
 * call fails and its thread is interrupted. Hooks may run at the same time as each other and as
 * {@code devices}. Lists of devices come in the order that {@code devices} gave them.
 */
public interface DevicePlugin extends GenericPlugin {
  /** The name that pods request, as in {@code example.com/fuse}. It must never change. */
  String resourceName();

  /** The resource name. */
  @Override
  default String name() {
    return resourceName();
  }

  /**
   * Every device as it is now. Called at each poll and after {@link PluginContext#changed()}, one
   * call at a time unless an earlier one is stuck; the kubelet hears only of differences. The
   * plugin registers once this has first returned, so block or throw instead of returning a
   * placeholder.
   *
   * <p>If it keeps throwing, hanging or returning an invalid list for the manager's {@code
   * staleTimeout}, all devices are reported unhealthy until it returns a good one.
   */
  List<Device> devices() throws Exception;

  /**
   * Says what a container gets with the devices that the kubelet chose for it, all of them listed
   * and healthy. By default that is what they declare. Called once for each container, at
   * admission: the kubelet replays the answer after restarts and reboots. An init container's
   * devices come again for the containers that follow it. A throw rejects the pod for good.
   */
  default Allocation allocate(List<Device> devices) throws Exception {
    return Allocation.of(devices);
  }

  /**
   * Advises the kubelet which devices to choose. It fills up an answer that is too short. A throw
   * rejects the pod for good. The default, {@link AllocationPolicy#SPREAD}, is used once there are
   * several devices with shares, or some that claim the same path in a container.
   *
   * @param available the devices to choose from, the required ones among them
   * @param required devices that the container gets whatever the answer
   * @param size how many the container gets in all
   */
  default List<Device> preferredAllocation(List<Device> available, List<Device> required, int size)
      throws Exception {
    return AllocationPolicy.SPREAD.choose(available, required, size);
  }

  /**
   * Called before each start and restart of a container, except while the plugin is not registered
   * after a kubelet restart. A throw fails that start, and the kubelet tries again.
   */
  default void preStart(List<Device> devices) throws Exception {}

  /**
   * Called after a container's pod has ended and has no process left, and before any of these
   * devices is allocated again. It is repeated until it returns, also across restarts, so it must
   * be safe to repeat; while it throws, allocations of these devices fail. Calls for different
   * containers may overlap.
   *
   * <p>Overriding it makes the manager follow the kubelet's pod-resources socket and keep a
   * checkpoint in its state directory. A container that the kubelet never lists there, such as an
   * ordinary init container, causes no call.
   *
   * @param deviceIds all that the container had of this resource; some may no longer be offered
   */
  default void released(DeviceHolder holder, List<String> deviceIds) throws Exception {}
}

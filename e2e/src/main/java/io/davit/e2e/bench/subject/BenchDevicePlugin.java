package io.davit.e2e.bench.subject;

import io.davit.deviceplugin.Device;
import io.davit.deviceplugin.DevicePlugin;
import io.davit.deviceplugin.DevicePluginManager;
import io.davit.skeleton.Health;
import io.davit.skeleton.PluginContext;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

/**
 * A device plugin with every hook of the protocol. Arguments: DIR COUNT. The command {@code change
 * COUNT} offers that many devices and flips the health of the first.
 */
public final class BenchDevicePlugin implements DevicePlugin {
  private volatile List<Device> devices = List.of();
  private volatile Runnable changed = () -> {};

  public static void main(String[] args) throws Exception {
    BenchDevicePlugin plugin = new BenchDevicePlugin();
    plugin.offer(Integer.parseInt(args[1]), Health.HEALTHY);
    Lines.run(
        DevicePluginManager.builder().add(plugin).pluginDir(Path.of(args[0])).build(),
        words -> {
          boolean healthy = plugin.devices.get(0).health() == Health.HEALTHY;
          plugin.offer(Integer.parseInt(words[1]), healthy ? Health.UNHEALTHY : Health.HEALTHY);
        });
  }

  @Override
  public String resourceName() {
    return "example.com/bench";
  }

  @Override
  public void start(PluginContext context) {
    changed = context::changed;
  }

  @Override
  public List<Device> devices() {
    return devices;
  }

  @Override
  public List<Device> preferredAllocation(List<Device> available, List<Device> required, int size) {
    List<Device> sorted = available.stream().sorted(Comparator.comparing(Device::id)).toList();
    return sorted.subList(Math.max(0, sorted.size() - size), sorted.size());
  }

  @Override
  public void preStart(List<Device> started) {}

  private void offer(int count, Health ofFirst) {
    List<Device> next =
        new ArrayList<>(count < devices.size() ? devices.subList(0, count) : devices);
    for (int i = next.size(); i < count; i++) {
      next.add(Device.of("dev-" + i).withNode(Path.of("/dev/bench/dev-" + i)));
    }
    next.set(0, next.get(0).withHealth(ofFirst));
    devices = next;
    changed.run();
  }
}

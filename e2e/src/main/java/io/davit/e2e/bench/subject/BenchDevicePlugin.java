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
import java.util.function.Supplier;

/**
 * A device plugin with every hook of the protocol. Arguments: DIR COUNT. The command {@code change
 * COUNT POSITION} offers that many devices and flips the health of one. With {@code renew} for
 * {@code change}, each {@code devices()} makes every device anew, as a plugin does that scans its
 * hardware.
 */
public final class BenchDevicePlugin implements DevicePlugin {
  private List<Device> kept = List.of();
  private int unhealthy = -1;
  private volatile Supplier<List<Device>> devices = () -> kept;
  private volatile Runnable changed = () -> {};

  public static void main(String[] args) throws Exception {
    BenchDevicePlugin plugin = new BenchDevicePlugin();
    plugin.kept = resized(List.of(), Integer.parseInt(args[1]));
    Lines.run(
        DevicePluginManager.builder().add(plugin).pluginDir(Path.of(args[0])).build(),
        words ->
            plugin.change(
                Integer.parseInt(words[1]), Integer.parseInt(words[2]), words[0].equals("renew")));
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
    return devices.get();
  }

  @Override
  public List<Device> preferredAllocation(List<Device> available, List<Device> required, int size) {
    List<Device> sorted = available.stream().sorted(Comparator.comparing(Device::id)).toList();
    return sorted.subList(Math.max(0, sorted.size() - size), sorted.size());
  }

  @Override
  public void preStart(List<Device> started) {}

  private void change(int count, int position, boolean anew) {
    unhealthy = position == unhealthy ? -1 : position;
    Health health = unhealthy < 0 ? Health.HEALTHY : Health.UNHEALTHY;
    if (anew) {
      kept = List.of();
      devices = () -> withHealth(resized(List.of(), count), position, health);
    } else {
      List<Device> next = withHealth(resized(kept, count), position, health);
      kept = next;
      devices = () -> next;
    }
    changed.run();
  }

  private static List<Device> withHealth(List<Device> list, int position, Health health) {
    list.set(position, list.get(position).withHealth(health));
    return list;
  }

  private static List<Device> resized(List<Device> kept, int count) {
    List<Device> next = new ArrayList<>(count < kept.size() ? kept.subList(0, count) : kept);
    for (int i = next.size(); i < count; i++) {
      next.add(Device.of("dev-" + i).withNode(Path.of("/dev/bench/dev-" + i)));
    }
    return next;
  }
}

package io.davit.testkit;

import com.google.protobuf.Message;
import io.davit.proto.nri.Container;
import io.davit.proto.nri.ContainerAdjustment;
import io.davit.proto.nri.ContainerUpdate;
import io.davit.proto.nri.KeyValue;
import io.davit.proto.nri.LinuxDevice;
import io.davit.proto.nri.LinuxResources;
import io.davit.proto.nri.Mount;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;

/** What the plugins change in answer to one event. No two of them may set the same thing. */
final class NriEdits {
  private final Map<String, String> owners = new HashMap<>();
  private final Map<String, LinuxResources> updates = new LinkedHashMap<>();

  Container adjust(String plugin, Container container, ContainerAdjustment adjustment) {
    Container.Builder adjusted = container.toBuilder();
    Consumer<String> claim = field -> claim(plugin, container.getId(), field);
    adjustment.getAnnotationsMap().keySet().forEach(key -> claim.accept("annotation " + key));
    List<String> env = new ArrayList<>(container.getEnvList());
    for (KeyValue variable : adjustment.getEnvList()) {
      claim.accept("variable " + variable.getKey());
      env.removeIf(old -> old.startsWith(variable.getKey() + "="));
      env.add(variable.getKey() + "=" + variable.getValue());
    }
    List<Mount> mounts = new ArrayList<>(container.getMountsList());
    for (Mount mount : adjustment.getMountsList()) {
      claim.accept("mount " + mount.getDestination());
      mounts.removeIf(old -> old.getDestination().equals(mount.getDestination()));
      mounts.add(mount);
    }
    List<LinuxDevice> nodes = new ArrayList<>(container.getLinux().getDevicesList());
    for (LinuxDevice node : adjustment.getLinux().getDevicesList()) {
      claim.accept("device " + node.getPath());
      nodes.removeIf(old -> old.getPath().equals(node.getPath()));
      nodes.add(node);
    }
    adjustment.getCDIDevicesList().forEach(device -> claim.accept("CDI " + device.getName()));
    LinuxResources resources = adjustment.getLinux().getResources();
    claim(plugin, container.getId(), resources);
    adjusted.getLinuxBuilder().clearDevices().addAllDevices(nodes).mergeResources(resources);
    return adjusted
        .putAllAnnotations(adjustment.getAnnotationsMap())
        .clearEnv()
        .addAllEnv(env)
        .clearMounts()
        .addAllMounts(mounts)
        .addAllCDIDevices(adjustment.getCDIDevicesList())
        .build();
  }

  void update(String plugin, List<ContainerUpdate> more) {
    for (ContainerUpdate update : more) {
      LinuxResources resources = update.getLinux().getResources();
      claim(plugin, update.getContainerId(), resources);
      updates.merge(
          update.getContainerId(),
          resources,
          (old, added) -> old.toBuilder().mergeFrom(added).build());
    }
  }

  Map<String, LinuxResources> updates() {
    return updates;
  }

  private void claim(String plugin, String id, LinuxResources resources) {
    for (Message part : List.of(resources.getCpu(), resources.getMemory())) {
      part.getAllFields().keySet().forEach(field -> claim(plugin, id, field.getName()));
    }
    resources.getUnifiedMap().keySet().forEach(file -> claim(plugin, id, file));
  }

  private void claim(String plugin, String id, String field) {
    String earlier = owners.put(id + " " + field, plugin);
    if (earlier != null) {
      throw new FakeRuntime.Failure(
          "plugins %s and %s both tried to set %s".formatted(plugin, earlier, field));
    }
  }
}

package io.davit.examples;

import io.davit.deviceplugin.Device;
import io.davit.deviceplugin.DevicePlugin;
import io.davit.deviceplugin.DevicePluginManager;
import java.nio.file.Path;
import java.util.List;

public final class FusePlugin implements DevicePlugin {
  @Override
  public String resourceName() {
    return "example.com/fuse";
  }

  @Override
  public List<Device> devices() {
    Path fuse = Path.of("/dev/fuse");
    return fuse.toFile().exists() ? Device.of("fuse").withNode(fuse).shares(16) : List.of();
  }

  public static void main(String[] args) throws InterruptedException {
    DevicePluginManager.builder().add(new FusePlugin()).build().runUntilShutdown();
  }
}

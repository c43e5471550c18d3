import io.davit.deviceplugin.Device;
import io.davit.deviceplugin.DevicePlugin;
import io.davit.deviceplugin.DevicePluginManager;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/** Gives a device node to the pods that request {@code example.com/fuse}, 16 of them at most. */
record App(Path node) implements DevicePlugin {
  static DevicePluginManager.Builder builder() {
    return DevicePluginManager.builder().add(new App(Path.of("/dev/fuse")));
  }

  @Override
  public String resourceName() {
    return "example.com/fuse";
  }

  @Override
  public List<Device> devices() {
    return Files.exists(node) ? Device.of("fuse").withNode(node).shares(16) : List.of();
  }
}
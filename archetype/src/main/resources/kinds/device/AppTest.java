import static org.junit.jupiter.api.Assertions.assertEquals;

import io.davit.deviceplugin.DevicePluginManager;
import io.davit.testkit.Admission;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeKubelet;
import io.davit.testkit.Sandbox;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(DavitExtension.class)
class AppTest {
  @Test
  void aPodGetsTheDevice(Sandbox sandbox, FakeKubelet kubelet) {
    App app = new App(Path.of("/dev/null"));
    sandbox.start(
        DevicePluginManager.builder().add(app).pluginDir(kubelet.devicePluginDir()).build());
    kubelet.awaitAllocatable("example.com/fuse", 16);

    Admission admission = kubelet.admit("pod-1", "example.com/fuse", 1);
    assertEquals("/dev/null", admission.response().getDevices(0).getHostPath());
  }
}
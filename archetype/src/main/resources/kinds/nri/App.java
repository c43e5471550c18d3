import io.davit.nri.Adjustment;
import io.davit.nri.NriPlugin;
import io.davit.nri.NriPluginManager;
import io.davit.proto.nri.Container;
import io.davit.proto.nri.PodSandbox;

/** Tells each container its pod's name in {@code $POD_NAME}. */
final class App implements NriPlugin {
  static NriPluginManager.Builder builder() {
    return NriPluginManager.builder().add(new App());
  }

  @Override
  public String name() {
    return "pod-name";
  }

  @Override
  public Adjustment createContainer(PodSandbox pod, Container container) {
    return Adjustment.empty().withEnv("POD_NAME", pod.getName());
  }
}
import io.davit.core.PodView;
import io.davit.skeleton.Eviction;
import io.davit.skeleton.EvictionPlugin;
import io.davit.skeleton.Evictions;
import io.davit.skeleton.PluginRegistrationWrapper;
import java.util.List;

/** Has the agent evict the pods with the label {@code example.com/quarantined}. */
final class App implements EvictionPlugin {
  static PluginRegistrationWrapper.Builder builder() {
    return PluginRegistrationWrapper.builder(new App());
  }

  @Override
  public String name() {
    return "quarantine";
  }

  @Override
  public Evictions evictPods(List<PodView> activePods) {
    return Evictions.of(
        activePods.stream()
            .filter(pod -> pod.label("example.com/quarantined").isPresent())
            .map(pod -> Eviction.forced(pod, "it is quarantined"))
            .toList());
  }
}
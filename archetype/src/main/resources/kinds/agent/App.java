import io.davit.core.NodeAgent;
import io.davit.eviction.EvictionManager;
import io.davit.reporter.ReporterManager;

/** A node agent that hosts reporter and eviction plugins. The cluster needs Katalyst's CRDs. */
final class App {
  private App() {}

  static NodeAgent.Builder builder() {
    return builder(EvictionManager.builder(), ReporterManager.builder());
  }

  static NodeAgent.Builder builder(
      EvictionManager.Builder eviction, ReporterManager.Builder reports) {
    EvictionManager evictions = eviction.build();
    return NodeAgent.builder()
        .add(evictions)
        .add(reports.publish(true).add(evictions.taintReporter()).build());
  }
}
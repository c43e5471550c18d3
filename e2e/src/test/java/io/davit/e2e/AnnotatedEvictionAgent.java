package io.davit.e2e;

import io.davit.core.NodeAgent;
import io.davit.core.PodView;
import io.davit.eviction.EvictionManager;
import io.davit.eviction.Victim;
import io.davit.reporter.ReporterManager;
import io.davit.skeleton.Eviction;
import io.davit.skeleton.EvictionCondition;
import io.davit.skeleton.EvictionCondition.Effect;
import io.davit.skeleton.EvictionPlugin;
import io.davit.skeleton.Evictions;
import io.davit.skeleton.Threshold;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;

/** An agent whose plugin and killer do what the pods' annotations say. Takes a directory. */
final class AnnotatedEvictionAgent implements EvictionPlugin {
  /**
   * The value says how: {@code delete}, {@code stop}, or {@code hold} to evict after a key press.
   */
  static final String KILL = "example.com/kill";

  /** While a pod has it, the Node and the CustomNodeResource are tainted. */
  static final String PRESSURE = "example.com/pressure";

  public static void main(String[] args) throws InterruptedException {
    EvictionManager manager =
        EvictionManager.builder()
            .add(new AnnotatedEvictionAgent())
            .roundInterval(Duration.ofMillis(500))
            .conditionPeriod(Duration.ofSeconds(2))
            .noticeDir(Path.of(args[0], "notices"))
            .killer(AnnotatedEvictionAgent::kill)
            .build();
    NodeAgent.builder()
        .pluginDir(Path.of(args[0], "plugins"))
        .stateDir(Path.of(args[0], "state"))
        .add(manager)
        .add(ReporterManager.builder().publish(true).add(manager.taintReporter()).build())
        .build()
        .runUntilShutdown();
  }

  private static void kill(Victim victim) throws IOException {
    switch (victim.pod().annotation(KILL).orElseThrow()) {
      case "delete" -> victim.delete();
      case "stop" -> victim.stopContainers(Path.of("/run/containerd/containerd.sock"));
      default -> {
        System.out.println("holding " + victim.pod());
        System.in.read();
        try {
          victim.evict();
        } catch (RuntimeException e) {
          System.out.println(e.getMessage());
        }
      }
    }
  }

  @Override
  public String name() {
    return "annotated";
  }

  @Override
  public Evictions evictPods(List<PodView> pods) {
    Evictions evictions =
        Evictions.of(
            pods.stream()
                .filter(pod -> pod.annotation(KILL).isPresent())
                .map(pod -> Eviction.forced(pod, "annotated"))
                .toList());
    return underPressure(pods)
        ? evictions.withCondition(EvictionCondition.reclaimed("Busy", Effect.NO_SCHEDULE))
        : evictions;
  }

  @Override
  public Threshold thresholdMet(List<PodView> pods) {
    return underPressure(pods)
        ? Threshold.soft("memory", 2, 1)
            .withCondition(EvictionCondition.node("Low", Effect.PREFER_NO_SCHEDULE))
        : Threshold.notMet();
  }

  private static boolean underPressure(List<PodView> pods) {
    return pods.stream().anyMatch(pod -> pod.annotation(PRESSURE).isPresent());
  }
}

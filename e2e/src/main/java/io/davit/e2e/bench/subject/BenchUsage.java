package io.davit.e2e.bench.subject;

import io.davit.core.PodView;
import io.davit.core.PodView.ContainerState;
import io.davit.node.Machine;
import io.davit.node.Usage;
import io.davit.testkit.PodBuilder;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * The twin of go-cgroups. Each argument is a pod's UID and its containers' IDs, joined by commas.
 */
public final class BenchUsage {
  private BenchUsage() {}

  public static void main(String[] args) throws Exception {
    List<PodView> pods = new ArrayList<>();
    for (String arg : args) {
      String[] ids = arg.split(",", -1);
      PodBuilder pod = PodBuilder.pod("p").uid(ids[0]);
      for (int i = 1; i < ids.length; i++) {
        pod.container("c" + i, Map.of()).containerStatus("c" + i, ids[i], ContainerState.RUNNING);
      }
      pods.add(pod.build());
    }
    Machine machine = Machine.local();
    Lines.obey(words -> {
      int found = 0;
      for (PodView pod : pods) {
        for (PodView.Container container : pod.containers()) {
          Optional<Usage> usage = machine.usage(pod, container.name());
          found += usage.isPresent() && usage.get().workingSet().orElse(0) > 0 ? 1 : 0;
        }
      }
      Lines.say("read", found);
    });
  }
}

package io.davit.examples;

import io.davit.nri.Adjustment;
import io.davit.nri.NriPlugin;
import io.davit.proto.nri.Container;
import io.davit.proto.nri.PodSandbox;

/** Gives a container the variable NAME for each annotation env.example.com/NAME of its pod. */
final class NriAnnotationsPlugin implements NriPlugin {
  private static final String PREFIX = "env.example.com/";

  @Override
  public String name() {
    return "nri-annotations";
  }

  @Override
  public Adjustment createContainer(PodSandbox pod, Container container) {
    Adjustment adjustment = Adjustment.empty();
    for (var entry : pod.getAnnotationsMap().entrySet()) {
      if (entry.getKey().startsWith(PREFIX)) {
        String name = entry.getKey().substring(PREFIX.length());
        adjustment = adjustment.withEnv(name, entry.getValue());
      }
    }
    return adjustment;
  }
}

package io.davit.e2e.bench.subject;

import io.davit.core.NodeAgent;
import io.davit.core.PluginStatus;
import io.davit.eviction.EvictionManager;
import io.davit.reporter.ReporterManager;
import io.davit.resource.ResourceManager;
import io.davit.spd.SpdFetcher;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * An agent with every host component and its HTTP endpoint. Arguments: DIR NODE PODS PLUGINS
 * PROFILES. It prints {@code full} once it holds that many of each. The pods have no cgroups, so
 * their allocations are only counted.
 */
public final class BenchAgent {
  private BenchAgent() {}

  public static void main(String[] args) throws Exception {
    Path dir = Path.of(args[0]);
    Set<String> allocated = ConcurrentHashMap.newKeySet();
    SpdFetcher profiles = SpdFetcher.builder().build();
    EvictionManager eviction = EvictionManager.builder().build();
    try (NodeAgent agent =
        NodeAgent.builder()
            .pluginDir(dir)
            .stateDir(dir.resolveSibling("state"))
            .nodeName(args[1])
            .httpPort(0)
            .add(ReporterManager.builder().publish(true).add(eviction.taintReporter()).build())
            .add(eviction)
            .add(
                ResourceManager.builder()
                    .applier((pod, name, id, held) -> allocated.add(pod.uid()))
                    .build())
            .add(profiles)
            .build()) {
      agent.start();
      new BenchProfiles(profiles, Integer.parseInt(args[4])).load();
      while (allocated.size() < Integer.parseInt(args[2])
          || agent.plugins().stream().filter(PluginStatus::registered).count()
              <= Integer.parseInt(args[3])) {
        Thread.sleep(500);
      }
      agent.awaitReady(Duration.ofMinutes(1));
      Lines.say("full");
      Lines.obey(words -> {});
    }
  }
}

package io.davit.examples.docs;

import io.davit.core.NodeAgent;
import io.davit.eviction.EvictionManager;
import io.davit.reporter.ReporterManager;
import io.davit.resource.ResourceManager;
import io.davit.spd.SpdFetcher;

/** The agent of docs/agent.md. */
final class AgentGuide {
  private AgentGuide() {}

  public static void main(String[] args) throws InterruptedException {
    EvictionManager evictions = EvictionManager.builder().build();
    ReporterManager reports =
        ReporterManager.builder().publish(true).add(evictions.taintReporter()).build();
    ResourceManager resources = ResourceManager.builder().build();
    SpdFetcher profiles = SpdFetcher.builder().build();
    NodeAgent.builder()
        .add(evictions)
        .add(reports)
        .add(resources)
        .add(profiles)
        .httpPort(9090)
        .build()
        .runUntilShutdown();
  }
}

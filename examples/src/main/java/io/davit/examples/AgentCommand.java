package io.davit.examples;

import static com.google.common.base.Preconditions.checkArgument;

import io.davit.core.NodeAgent;
import io.davit.eviction.EvictionManager;
import io.davit.reporter.ReporterManager;
import io.davit.resource.ResourceManager;
import io.davit.resource.TopologyPolicy;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;

@Command(
    description = {
      "Run a node agent that hosts reporter plugins.",
      "Reports go to this node's CustomNodeResource if kubectl or a pod would find an API server."
    })
final class AgentCommand implements Callable<Integer> {
  private static final Logger log = LoggerFactory.getLogger(AgentCommand.class);

  @Mixin private CommonOptions common = new CommonOptions();

  @Option(names = "--eviction", description = "Also host eviction plugins, and evict pods.")
  private boolean eviction;

  @Option(
      names = "--qrm",
      paramLabel = "POLICY",
      description =
          "Also host QRM plugins, with the topology policy none, best-effort, restricted, single-numa-node or numeric.")
  private @Nullable String qrm;

  @Option(names = "--dry-run", description = "Call the plugins, but publish and evict nothing.")
  private boolean dryRun;

  @Override
  public Integer call() throws InterruptedException {
    NodeAgent.Builder agent = common.applyTo(NodeAgent.builder());
    if (qrm != null) {
      checkArgument(!dryRun, "--qrm has no dry run, since plugins keep what they allocate");
      agent.add(ResourceManager.builder().topologyPolicy(TopologyPolicy.parse(qrm)).build());
    }
    boolean publish = !dryRun && hasApiServer();
    ReporterManager.Builder reporters = ReporterManager.builder().publish(publish);
    if (eviction) {
      EvictionManager evictions = EvictionManager.builder().dryRun(dryRun).build();
      reporters.add(evictions.taintReporter());
      agent.add(evictions);
    }
    if (!publish) {
      log.info("not publishing reports: {}", dryRun ? "dry run" : "no API server is configured");
    }
    agent.add(reporters.build()).build().runUntilShutdown();
    return 0;
  }

  private static boolean hasApiServer() {
    return Stream.of("KUBECONFIG", "KUBERNETES_SERVICE_HOST")
            .map(System::getenv)
            .anyMatch(value -> value != null && !value.isBlank())
        || Files.exists(Path.of(System.getenv().getOrDefault("HOME", "/"), ".kube", "config"));
  }
}

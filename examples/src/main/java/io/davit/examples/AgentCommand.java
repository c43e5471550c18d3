package io.davit.examples;

import static com.google.common.base.Preconditions.checkArgument;

import com.google.common.base.Splitter;
import io.davit.core.NodeAgent;
import io.davit.eviction.EvictionManager;
import io.davit.reporter.ReporterManager;
import io.davit.resource.ResourceManager;
import io.davit.resource.TopologyPolicy;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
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

  @Option(
      names = "--qrm-alias",
      paramLabel = "FROM=TO",
      description =
          "Send requests for the resource FROM to the QRM plugin of TO. The quantity is not converted. May be repeated.")
  private List<String> aliases = new ArrayList<>();

  @Option(names = "--dry-run", description = "Call the plugins, but publish and evict nothing.")
  private boolean dryRun;

  @Override
  public Integer call() throws InterruptedException {
    NodeAgent.Builder agent = common.applyTo(NodeAgent.builder());
    boolean publish = !dryRun && hasApiServer();
    ReporterManager.Builder reporters = ReporterManager.builder().publish(publish);
    checkArgument(qrm != null || aliases.isEmpty(), "--qrm-alias needs --qrm");
    if (qrm != null) {
      checkArgument(!dryRun, "--qrm has no dry run, since plugins keep what they allocate");
      ResourceManager resources = resourceManager(TopologyPolicy.parse(qrm));
      reporters.add(resources.topologyReporter());
      agent.add(resources);
    }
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

  private ResourceManager resourceManager(TopologyPolicy policy) {
    ResourceManager.Builder builder = ResourceManager.builder().topologyPolicy(policy);
    for (String alias : aliases) {
      List<String> names = Splitter.on('=').splitToList(alias);
      checkArgument(names.size() == 2, "--qrm-alias \"%s\" must read FROM=TO", alias);
      builder.resourceAlias(names.getFirst(), names.getLast());
    }
    return builder.build();
  }

  private static boolean hasApiServer() {
    return Stream.of("KUBECONFIG", "KUBERNETES_SERVICE_HOST")
            .map(System::getenv)
            .anyMatch(value -> value != null && !value.isBlank())
        || Files.exists(Path.of(System.getenv().getOrDefault("HOME", "/"), ".kube", "config"));
  }
}

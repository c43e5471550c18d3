package io.davit.resource.internal.report;

import com.google.common.collect.Maps;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.text.Errors;
import io.davit.node.Machine;
import io.davit.node.Topology;
import io.davit.proto.qrm.AllocatableTopologyAwareResource;
import io.davit.proto.qrm.TopologyAwareResource;
import io.davit.proto.reporter.ReportContent;
import io.davit.resource.TopologyPolicy;
import io.davit.resource.internal.admission.Demand;
import io.davit.resource.internal.admission.PluginClient;
import io.davit.resource.internal.admission.PodState.Grant;
import io.davit.resource.internal.admission.TrackedPod;
import io.davit.skeleton.NodeResource;
import io.davit.skeleton.PluginContext;
import io.davit.skeleton.ReporterPlugin;
import io.davit.skeleton.Reports;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Reports the topology policy, and the NUMA nodes with what plugins offer and pods hold on each.
 * The last answers of a plugin that is slow or away stand in for it.
 */
public final class TopologyReporter implements ReporterPlugin {
  /** How long a report waits for the manager's start, and for its plugins' answers. */
  private static final Duration PATIENCE = Duration.ofSeconds(3);

  /** A container's answer is asked for again only when its grant has changed. */
  private record Held(Grant grant, Map<String, TopologyAwareResource> resources) {}

  private record Container(String podUid, String name) {}

  private static final class Answers {
    final Map<Container, Held> held = new ConcurrentHashMap<>();
    volatile Map<String, AllocatableTopologyAwareResource> allocatable = Map.of();
    CompletableFuture<?> asking = CompletableFuture.completedFuture(true);
  }

  /**
   * It keeps the host's last report standing. It is an ordinary state, so it has no stack trace.
   */
  private static final class NotYet extends IOException {
    private static final long serialVersionUID = 1;

    NotYet() {
      super("the resource manager stands by, or has yet to see the node's pods");
      setStackTrace(new StackTraceElement[0]);
    }
  }

  private final TopologyPolicy policy;
  private final Machine machine;
  private final Supplier<Optional<Holdings>> manager;
  private final Map<String, Answers> answers = new TreeMap<>();
  private final Map<String, PodTraits> traits = new HashMap<>();
  private final Semaphore news = new Semaphore(0);
  private volatile @Nullable PluginContext context;
  private @Nullable Topology topology;

  /** The supplier has nothing while the manager does not know what the pods hold. */
  public TopologyReporter(
      TopologyPolicy policy, Machine machine, Supplier<Optional<Holdings>> manager) {
    this.policy = policy;
    this.machine = machine;
    this.manager = manager;
  }

  @Override
  public String name() {
    return "qrm-topology-reporter";
  }

  @Override
  public void start(PluginContext started) {
    context = started;
  }

  /** Any thread. */
  public void changed() {
    if (news.availablePermits() == 0) {
      news.release();
    }
    Optional.ofNullable(context).ifPresent(PluginContext::changed);
  }

  @Override
  public synchronized List<ReportContent> report() throws IOException, InterruptedException {
    Holdings now = holdings();
    if (topology == null) {
      topology = machine.topology();
    }
    List<Holdings.Pod> pods = now.pods();
    answers.keySet().retainAll(now.known());
    traits.keySet().retainAll(pods.stream().map(Holdings.Pod::uid).collect(Collectors.toSet()));
    List<CompletableFuture<?>> asked = new ArrayList<>();
    now.clients()
        .forEach((plugin, client) -> {
          Answers own = answers.computeIfAbsent(plugin, _ -> new Answers());
          if (own.asking.isDone()) {
            own.asking = ask(client, own, pods);
            asked.add(own.asking);
          }
        });
    try {
      Futures.all(asked).get(PATIENCE.toMillis(), TimeUnit.MILLISECONDS);
    } catch (ExecutionException | TimeoutException e) {
      TrackedPod.LOG.debug("reporting a plugin's earlier answers: {}", Errors.describe(e));
    }
    Zones zones = new Zones(topology);
    answers.values().forEach(own -> own.allocatable.forEach(zones::offer));
    pods.forEach(pod -> add(zones, pod));
    return List.of(Reports.topologyZones(zones.build()), Reports.topologyPolicy(reported(policy)));
  }

  /**
   * The first report waits for the plugins that the checkpoints name, so that none goes missing.
   */
  private Holdings holdings() throws IOException, InterruptedException {
    long deadline = System.nanoTime() + PATIENCE.toNanos();
    Optional<Holdings> now = manager.get();
    while (topology == null
        && now.filter(known -> known.clients().keySet().equals(known.known())).isEmpty()
        && deadline - System.nanoTime() > 0
        && news.tryAcquire(deadline - System.nanoTime(), TimeUnit.NANOSECONDS)) {
      now = manager.get();
    }
    return now.orElseThrow(NotYet::new);
  }

  /** One call at a time, so that admissions are not crowded out. The client keeps the failures. */
  private CompletableFuture<?> ask(PluginClient client, Answers own, List<Holdings.Pod> pods) {
    String plugin = client.resourceName();
    Map<Container, Grant> grants = new LinkedHashMap<>();
    for (Holdings.Pod pod : pods) {
      pod.state()
          .grants()
          .column(plugin)
          .forEach((name, grant) -> {
            if (!grant.isEmpty() && counts(pod, plugin)) {
              grants.put(new Container(pod.uid(), name), grant);
            }
          });
    }
    own.held.keySet().retainAll(grants.keySet());
    CompletableFuture<?> chain =
        client
            .allocatableResources()
            .thenAccept(answer -> own.allocatable = answer.getAllocatableResourcesMap());
    for (Map.Entry<Container, Grant> entry : grants.entrySet()) {
      Held had = own.held.get(entry.getKey());
      if (had == null || !had.grant().equals(entry.getValue())) {
        chain = chain.thenCompose(_ -> ask(client, own, entry.getKey(), entry.getValue()));
      }
    }
    return chain;
  }

  private static CompletableFuture<Void> ask(
      PluginClient client, Answers own, Container container, Grant grant) {
    String name = container.name().equals(Demand.WHOLE_POD) ? "" : container.name();
    return client
        .topologyAwareResources(container.podUid(), name)
        .thenApply(answer -> answer.getContainerTopologyAwareResources().getAllocatedResourcesMap())
        .thenAccept(resources -> own.held.put(container, new Held(grant, resources)))
        .exceptionally(_ -> null);
  }

  private void add(Zones zones, Holdings.Pod pod) {
    String consumer = traits(pod).consumer();
    for (var cell : pod.state().grants().cellSet()) {
      Optional.ofNullable(answers.get(cell.getColumnKey()))
          .map(own ->
              own.held.get(new Container(pod.uid(), Objects.requireNonNull(cell.getRowKey()))))
          .map(held -> Maps.filterKeys(held.resources(), resource -> counts(pod, resource)))
          .ifPresent(all -> all.forEach((name, held) -> zones.hold(consumer, name, held)));
    }
    // A plugin answers for such a pod with the whole pool that it shares.
    if (!pod.ownsCpus()) {
      traits(pod).pooledRequests().ifPresent(requests -> zones.replace(consumer, requests));
    }
  }

  private boolean counts(Holdings.Pod pod, String resource) {
    return pod.ownsCpus() || traits(pod).counts(resource);
  }

  private PodTraits traits(Holdings.Pod pod) {
    return traits.compute(
        pod.uid(),
        (_, known) ->
            known != null && known.describes(pod.view()) ? known : new PodTraits(pod.view()));
  }

  private static NodeResource.TopologyPolicy reported(TopologyPolicy policy) {
    return switch (policy) {
      case NONE -> NodeResource.TopologyPolicy.NONE;
      case BEST_EFFORT -> NodeResource.TopologyPolicy.BEST_EFFORT_CONTAINER_LEVEL;
      case RESTRICTED -> NodeResource.TopologyPolicy.RESTRICTED_CONTAINER_LEVEL;
      case SINGLE_NUMA_NODE -> NodeResource.TopologyPolicy.SINGLE_NUMA_NODE_CONTAINER_LEVEL;
      case NUMERIC -> NodeResource.TopologyPolicy.NUMERIC_CONTAINER_LEVEL;
    };
  }
}

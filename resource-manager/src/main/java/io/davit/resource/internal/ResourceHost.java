package io.davit.resource.internal;

import io.davit.core.ComponentHealth;
import io.davit.core.PluginStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.CoalescingTask;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.discovery.Discovery;
import io.davit.core.internal.discovery.EndpointRegistry;
import io.davit.core.internal.discovery.PluginConnection;
import io.davit.core.internal.discovery.PluginType;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import io.davit.core.internal.text.Names;
import io.davit.kube.internal.EventRecorder;
import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.NodePods;
import io.davit.node.Machine;
import io.davit.node.Topology;
import io.davit.proto.qrm.Empty;
import io.davit.proto.qrm.ResourcePluginGrpc;
import io.davit.proto.qrm.ResourcePluginOptions;
import io.davit.proto.qrmextension.ExtensionGrpc;
import io.davit.proto.qrmextension.ExtensionOptions;
import io.davit.proto.qrmextension.ExtensionOptionsRequest;
import io.davit.resource.internal.admission.PluginClient;
import io.davit.resource.internal.admission.PodCheckpoints;
import io.davit.resource.internal.admission.PodCheckpoints.Saved;
import io.davit.resource.internal.admission.PodLedger;
import io.davit.resource.internal.admission.PodTable;
import io.davit.resource.internal.admission.Posted;
import io.davit.resource.internal.admission.TrackedPod;
import io.davit.resource.internal.enforce.Enforcement;
import io.davit.resource.internal.report.AllocationsPage;
import io.davit.resource.internal.report.Holdings;
import io.davit.resource.internal.report.TopologyReporter;
import io.davit.resource.internal.topology.Placement;
import io.davit.skeleton.CpuSet;
import io.davit.skeleton.QrmPlugin;
import io.davit.skeleton.internal.InProcessPlugins;
import io.davit.skeleton.internal.PluginTimings;
import io.davit.skeleton.internal.service.QrmService;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import tools.jackson.databind.node.ObjectNode;

/**
 * A running resource manager: it joins plugins, pods, enforcement and timers. Confined to the loop,
 * but for its constructor, {@link #start} and {@link #close}, which block.
 */
public final class ResourceHost implements EndpointRegistry.Handler<PluginClient> {
  private static final Duration REAPPLY_INTERVAL = Duration.ofSeconds(30);
  private static final Duration CLOSE_TIMEOUT = Duration.ofSeconds(20);
  private static final int MAX_POD_PROBLEMS = 20;

  private final EventLoop loop;
  private final Metrics metrics;
  private final ManagerSettings settings;
  private final Discovery discovery;
  private final PodCheckpoints checkpoints;
  private final NodePods nodePods;
  private final EndpointRegistry<PluginClient> registry;
  private final InProcessPlugins<QrmPlugin> inProcess;
  private final PodLedger ledger;
  private final Enforcement enforcement;
  private final LegacyRegistration legacy;
  private final Takeover takeover;
  private final TopologyReporter reporter;
  private final Runnable podListener = this::podsChanged;
  private final List<Cancellable> timers = new ArrayList<>();
  private boolean inCharge;
  private boolean stopped;

  public ResourceHost(
      ComponentRuntime runtime,
      KubeApi api,
      ManagerSettings settings,
      List<QrmPlugin> plugins,
      TopologyReporter reporter)
      throws IOException {
    loop = runtime.loop();
    metrics = runtime.metrics();
    this.settings = settings;
    this.reporter = reporter;
    Machine machine = settings.enforcement().machine();
    Optional<Topology> topology =
        settings.enforcement().needsTopology() ? Optional.of(machine.topology()) : Optional.empty();
    CpuSet nodes =
        settings.numaNodes().isPresent() ? settings.numaNodes().get() : Placement.nodesOf(machine);
    Placement placement = new Placement(settings.policy(), nodes, settings.alignedResources());
    nodePods = NodePods.of(runtime, api, runtime.nodeName());
    checkpoints = new PodCheckpoints(loop, metrics, runtime.checkpoints(), runtime.stateDir());
    discovery = runtime.discovery();
    registry = new EndpointRegistry<>(loop, PluginType.QRM, settings.gracePeriod(), this);
    ledger =
        new PodLedger(loop, metrics, placement, nodes, settings.aliases(), checkpoints, registry);
    var events = new EventRecorder(loop, api, "davit-resource-manager", runtime.nodeName());
    enforcement =
        new Enforcement(
            runtime, settings.enforcement(), topology, ledger, events, reporter::changed);
    takeover = new Takeover(loop, checkpoints, runtime.stateDir(), this::act);
    inProcess = new InProcessPlugins<>(plugins, this::serve, settings.callTimeout());
    inProcess.attach(runtime, registry);
    Path socket =
        settings.legacySocket().orElse(runtime.pluginDirs().getFirst().resolve("kubelet.sock"));
    legacy = new LegacyRegistration(runtime, socket, registry);
  }

  private QrmService serve(ComponentRuntime runtime, QrmPlugin plugin, PluginTimings timings) {
    String resource = plugin.resourceName();
    CoalescingTask read = Posted.task(loop, () -> ledger.readAllocations(resource));
    return new QrmService(runtime, plugin, timings, read::request);
  }

  /** Behind another manager it stands by: plugins may register, but are asked nothing. */
  public void start() throws IOException {
    loop.run(() -> {
      registry.discover(discovery);
      legacy.serve(true);
      timers.add(loop.every(settings.reconcileInterval(), this::reconcile));
      timers.add(loop.every(REAPPLY_INTERVAL, enforcement::reapply));
    });
    takeover.begin();
  }

  private void act(Map<String, Saved> saved) {
    if (stopped) {
      return;
    }
    inCharge = true;
    ledger.start(saved, enforcement);
    enforcement.start();
    nodePods.addListener(podListener);
    // They read their own checkpoints at start, so they wait for a takeover too.
    inProcess.start();
  }

  public Map<String, PluginClient> clients() {
    return registry.active();
  }

  public PodTable pods() {
    return ledger.pods();
  }

  private void podsChanged() {
    boolean wasListed = pods().isListed();
    boolean fresh = nodePods.isFresh();
    pods().observe(nodePods.pods(), fresh);
    if (pods().isListed() && !wasListed) {
      enforcement.podsListed();
      reporter.changed();
    }
  }

  private void reconcile() {
    legacy.serve(true);
    if (inCharge) {
      podsChanged();
      ledger.reconcile();
      enforcement.retry();
    }
  }

  @Override
  public CompletableFuture<PluginClient> open(PluginConnection connection) {
    Names.checkQualifiedName("resource name", connection.name());
    Optional<ResourcePluginOptions> registered = legacy.options(connection);
    // A legacy plugin has sent its options already. For it, the call only shows that it is there.
    CompletableFuture<ResourcePluginOptions> options =
        ask(
            connection,
            ResourcePluginGrpc.getGetResourcePluginOptionsMethod(),
            Empty.getDefaultInstance(),
            registered);
    return options.thenCompose(answer ->
        ask(
                connection,
                ExtensionGrpc.getGetOptionsMethod(),
                ExtensionOptionsRequest.getDefaultInstance(),
                Optional.of(ExtensionOptions.getDefaultInstance()))
            .thenApply(extension ->
                new PluginClient(
                    loop,
                    metrics,
                    connection,
                    registered.orElse(answer),
                    extension.getEveryContainer(),
                    settings.callTimeout())));
  }

  private <Q, R> CompletableFuture<R> ask(
      PluginConnection connection,
      MethodDescriptor<Q, R> method,
      Q request,
      Optional<R> ifUnimplemented) {
    return Rpc.call(connection.channel(), method, request, settings.callTimeout())
        .exceptionally(error ->
            ifUnimplemented
                .filter(_ -> Rpc.status(error).getCode() == Status.Code.UNIMPLEMENTED)
                .orElseThrow(() ->
                    new IllegalStateException(
                        method.getBareMethodName() + " failed: " + Errors.describe(error))));
  }

  @Override
  public void activated(String name, PluginClient client) {
    ledger.pluginCame(client);
    reporter.changed();
  }

  @Override
  public void deactivated(String name, PluginClient client) {
    ledger.pluginLeft(name);
  }

  @Override
  public void expired(String name) {
    metrics.forget("plugin", name);
    reporter.changed();
  }

  /** Empty until the manager knows what the node's pods hold. */
  public Optional<Holdings> holdings() {
    loop.check();
    return pods().isListed()
        ? Optional.of(Holdings.of(pods(), enforcement, registry.active(), registry.names()))
        : Optional.empty();
  }

  /** The page that tells why each container has what it has. */
  public ObjectNode page(Optional<String> pod) {
    loop.check();
    return new AllocationsPage(enforcement, registry.names())
        .render(settings.policy(), !inCharge, pods().all(), pod);
  }

  public ComponentHealth health() {
    loop.check();
    List<String> problems = new ArrayList<>(nodePods.problems());
    registry.names().forEach(name -> ledger.reportProblem(name).ifPresent(problems::add));
    List<String> ofPods =
        Stream.concat(pods().all().stream().flatMap(TrackedPod::problems), enforcement.problems())
            .toList();
    ofPods.stream().limit(MAX_POD_PROBLEMS).forEach(problems::add);
    if (ofPods.size() > MAX_POD_PROBLEMS) {
      problems.add("and " + (ofPods.size() - MAX_POD_PROBLEMS) + " more problems of pods");
    }
    return new ComponentHealth(true, nodePods.isFresh(), problems)
        .and(takeover.health())
        .and(legacy.health())
        .and(inCharge ? enforcement.health() : ComponentHealth.OK)
        .and(inProcess.health());
  }

  public List<PluginStatus> plugins() {
    loop.check();
    Stream<PluginStatus> hosted =
        registry.plugins().stream()
            .map(status ->
                status.registered() && status.problems().isEmpty()
                    ? status.withProblems(problems(status.name()))
                    : status);
    return inProcess.statuses(Stream.concat(hosted, enforcement.nriStatus().stream()).toList());
  }

  private List<String> problems(String plugin) {
    return Stream.concat(
            registry.get(plugin).stream().flatMap(client -> client.problems().stream()),
            ledger.reportProblem(plugin).stream())
        .distinct()
        .toList();
  }

  /** Keeps the connections until the plugins in this process have left them quietly. */
  public void close() {
    try {
      Futures.await(loop.call(this::stop), CLOSE_TIMEOUT);
      inProcess.close();
    } finally {
      checkpoints.lock().close();
      loop.run(registry::close);
      Futures.await(loop.call(legacy::close), CLOSE_TIMEOUT);
    }
  }

  private CompletableFuture<?> stop() {
    stopped = true;
    inCharge = false;
    takeover.stop();
    timers.forEach(Cancellable::cancel);
    nodePods.removeListener(podListener);
    ledger.close();
    return enforcement.close();
  }
}

package io.davit.resource.internal;

import io.davit.core.ComponentHealth;
import io.davit.core.PluginStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.discovery.EndpointRegistry;
import io.davit.core.internal.discovery.PluginConnection;
import io.davit.core.internal.discovery.PluginType;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.text.Errors;
import io.davit.core.internal.text.Names;
import io.davit.kube.internal.NodePods;
import io.davit.proto.qrm.Empty;
import io.davit.proto.qrm.ResourcePluginGrpc;
import io.davit.proto.qrm.ResourcePluginOptions;
import io.davit.resource.ResourceEndpoint;
import io.davit.resource.ResourceManager;
import io.davit.resource.internal.admission.Admission;
import io.davit.resource.internal.admission.PodCheckpoints;
import io.davit.resource.internal.admission.PodLedger;
import io.davit.resource.internal.admission.PodState;
import io.davit.resource.internal.admission.Reconciler;
import io.davit.resource.internal.admission.TrackedPod;
import io.grpc.Status;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A running {@link ResourceManager}: it joins plugins, pods and timers. Confined to the loop. */
public final class ResourceHost implements EndpointRegistry.Handler<ResourceEndpoint> {
  private static final Logger log = LoggerFactory.getLogger(ResourceManager.class);
  private static final Duration REAPPLY_INTERVAL = Duration.ofSeconds(30);
  private static final Duration TAKEOVER_INTERVAL = Duration.ofMillis(500);
  private static final int MAX_POD_PROBLEMS = 20;

  private final ComponentRuntime runtime;
  private final Duration callTimeout;
  private final PodCheckpoints checkpoints;
  private final Runnable onTakeOver;
  private final NodePods nodePods;
  private final EndpointRegistry<ResourceEndpoint> registry;
  private final PodLedger ledger;
  private final LegacyRegistration legacy;
  private final Map<String, Reconciler> reconcilers = new HashMap<>();
  private final Runnable podListener = this::podsChanged;
  private final List<Cancellable> timers = new ArrayList<>();
  private ComponentHealth standing = ComponentHealth.OK;
  private Cancellable nextTakeOver = Cancellable.NONE;
  private boolean inCharge;
  private boolean stopped;

  public ResourceHost(
      ComponentRuntime runtime,
      ManagerSettings settings,
      Admission.Placement placement,
      PodCheckpoints checkpoints,
      NodePods nodePods,
      Runnable onTakeOver) {
    this.runtime = runtime;
    this.checkpoints = checkpoints;
    this.onTakeOver = onTakeOver;
    this.callTimeout = settings.callTimeout();
    this.nodePods = nodePods;
    registry = new EndpointRegistry<>(runtime, PluginType.QRM, settings.gracePeriod(), this);
    ledger = new PodLedger(runtime, settings, placement, checkpoints, registry);
    Path socket =
        settings.legacySocket().orElse(runtime.pluginDirs().get(0).resolve("kubelet.sock"));
    legacy = new LegacyRegistration(runtime, socket, registry);
  }

  /** With nothing saved it stands by: plugins may register, but are asked nothing. */
  public void start(Optional<Map<String, PodState>> saved, Duration reconcileInterval) {
    registry.discover();
    legacy.serve(true);
    timers.add(runtime.loop().every(reconcileInterval, this::reconcile));
    timers.add(runtime.loop().every(REAPPLY_INTERVAL, ledger::reapply));
    takeOver(saved, null);
  }

  private void takeOver(Optional<Map<String, PodState>> saved, @Nullable Throwable error) {
    if (stopped) {
      return;
    }
    if (error != null || saved.isEmpty()) {
      // Ready while it merely waits, or a rolling update would never stop the older manager.
      ComponentHealth now =
          error != null
              ? ComponentHealth.notReady("cannot take over: " + Errors.describe(error))
              : ComponentHealth.degraded(
                  "standing by, behind another resource manager in " + runtime.stateDir());
      if (!now.equals(standing)) {
        log.warn(now.problems().get(0));
      }
      standing = now;
      nextTakeOver =
          runtime
              .loop()
              .schedule(
                  TAKEOVER_INTERVAL,
                  () ->
                      runtime
                          .loop()
                          .then(runtime.loop().blocking(checkpoints::takeOver), this::takeOver));
      return;
    }
    standing = ComponentHealth.OK;
    inCharge = true;
    saved.get().forEach(ledger::restore);
    nodePods.addListener(podListener);
    onTakeOver.run();
  }

  public EndpointRegistry<ResourceEndpoint> registry() {
    return registry;
  }

  public Optional<PodState> state(String podUid) {
    return Optional.ofNullable(ledger.pods().get(podUid)).map(pod -> pod.state);
  }

  private void podsChanged() {
    boolean fresh = nodePods.isFresh();
    ledger.observe(nodePods.pods(), fresh);
  }

  private void reconcile() {
    legacy.serve(true);
    if (inCharge) {
      podsChanged();
      ledger.retry();
      reconcilers.values().forEach(Reconciler::ask);
    }
  }

  @Override
  public CompletableFuture<ResourceEndpoint> open(PluginConnection connection) {
    Names.checkQualifiedName("resource name", connection.name());
    Optional<ResourcePluginOptions> registered = legacy.options(connection);
    // A legacy plugin has sent its options already. For it, the call only shows that it is there.
    return Rpc.call(
            connection.channel(),
            ResourcePluginGrpc.getGetResourcePluginOptionsMethod(),
            Empty.getDefaultInstance(),
            callTimeout)
        .handle(
            (answer, error) -> {
              if (error != null
                  && (registered.isEmpty()
                      || Rpc.status(error).getCode() != Status.Code.UNIMPLEMENTED)) {
                throw new IllegalStateException(
                    "GetResourcePluginOptions failed: " + Errors.describe(error));
              }
              return new ResourceEndpoint(
                  runtime, connection, registered.orElse(answer), callTimeout);
            });
  }

  @Override
  public void activated(String name, ResourceEndpoint endpoint) {
    Reconciler reconciler =
        new Reconciler(runtime, endpoint, ledger.pods(), nodePods::isFresh, ledger::advance);
    reconcilers.put(name, reconciler);
    if (inCharge) {
      reconciler.ask();
      ledger.pluginsChanged();
    }
  }

  @Override
  public void deactivated(String name, ResourceEndpoint endpoint) {
    Objects.requireNonNull(reconcilers.remove(name)).close();
  }

  @Override
  public void expired(String name) {
    ledger.pluginsChanged();
  }

  public ComponentHealth health() {
    List<String> problems = new ArrayList<>(nodePods.problems());
    reconcilers.values().forEach(reconciler -> reconciler.problem().ifPresent(problems::add));
    List<String> ofPods = ledger.pods().values().stream().flatMap(TrackedPod::problems).toList();
    ofPods.stream().limit(MAX_POD_PROBLEMS).forEach(problems::add);
    if (ofPods.size() > MAX_POD_PROBLEMS) {
      problems.add("and " + (ofPods.size() - MAX_POD_PROBLEMS) + " more problems of pods");
    }
    return new ComponentHealth(true, nodePods.isFresh(), problems)
        .and(standing)
        .and(legacy.health())
        .and(ledger.containers().health());
  }

  public List<PluginStatus> plugins() {
    return registry.plugins().stream()
        .map(
            status ->
                status.registered() && status.problems().isEmpty()
                    ? status.withProblems(problems(status.name()))
                    : status)
        .toList();
  }

  private List<String> problems(String plugin) {
    return Stream.concat(
            registry.get(plugin).stream().flatMap(endpoint -> endpoint.problems().stream()),
            Stream.ofNullable(reconcilers.get(plugin)).flatMap(r -> r.problem().stream()))
        .distinct()
        .toList();
  }

  /** Asks plugins nothing more, but keeps their connections, so that they can leave quietly. */
  public void stop() {
    stopped = true;
    inCharge = false;
    nextTakeOver.cancel();
    timers.forEach(Cancellable::cancel);
    nodePods.removeListener(podListener);
    reconcilers.values().forEach(Reconciler::close);
    ledger.close();
  }

  /** Follows {@link #stop}. The future completes when the legacy socket is gone. */
  public CompletableFuture<?> close() {
    registry.close();
    return legacy.close();
  }
}

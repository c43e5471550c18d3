package io.davit.eviction.internal;

import com.google.common.collect.Comparators;
import com.google.common.collect.Iterables;
import com.google.common.collect.Maps;
import io.davit.core.ComponentHealth;
import io.davit.core.PluginStatus;
import io.davit.core.PodView;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.discovery.EndpointRegistry;
import io.davit.core.internal.discovery.PluginType;
import io.davit.core.internal.status.Metrics;
import io.davit.eviction.internal.kill.Candidates;
import io.davit.eviction.internal.kill.EvictionRecorder;
import io.davit.eviction.internal.kill.Kills;
import io.davit.eviction.internal.kill.Nomination;
import io.davit.eviction.internal.kill.SoftNotices;
import io.davit.eviction.internal.round.DisruptionBudgets;
import io.davit.eviction.internal.round.EvictionEndpoint;
import io.davit.eviction.internal.round.OfferedPods;
import io.davit.eviction.internal.round.PluginResponse;
import io.davit.eviction.internal.round.PodTransfers;
import io.davit.eviction.internal.round.ReliefOffers;
import io.davit.eviction.internal.round.Round;
import io.davit.eviction.internal.round.RoundHistory;
import io.davit.eviction.internal.round.Selection;
import io.davit.eviction.internal.taint.ActiveTaint;
import io.davit.eviction.internal.taint.Conditions;
import io.davit.eviction.internal.taint.NodeTaints;
import io.davit.eviction.internal.taint.TaintReporter;
import io.davit.eviction.internal.taint.Taints;
import io.davit.kube.internal.EventRecorder;
import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.NodePods;
import java.time.Duration;
import java.time.temporal.ChronoUnit;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/**
 * A running eviction manager. At each interval it begins a {@link Round}; {@link Selection} turns
 * the answers into {@link Kills}, and {@link Conditions} into taints. Confined to the loop once it
 * is built.
 */
public final class EvictionHost {
  private static final Duration LONGEST_WAIT = Duration.ofSeconds(1);

  private final EventLoop loop;
  private final Metrics metrics;
  private final EvictionSettings settings;
  private final Predicate<String> isDryRun;
  private final NodePods pods;
  private final Candidates candidates;
  private final EventRecorder events;
  private final EvictionRecorder recorder;
  private final Kills kills;
  private final SoftNotices notices;
  private final DisruptionBudgets budgets;
  private final Taints taints;
  private final Registrar registrar;
  private final EndpointRegistry<EvictionEndpoint> registry;
  private final RoundHistory history = new RoundHistory();
  private final Runnable podListener;
  private Cancellable ticker = Cancellable.NONE;
  private Candidates.Census census = Candidates.Census.EMPTY;
  private OfferedPods offer = new OfferedPods(List.of());
  private @Nullable Round round;
  private boolean acting;
  private boolean stopped;

  /** Not for the loop: it may be the first to ask for what the agent's components share. */
  public EvictionHost(
      ComponentRuntime runtime,
      KubeApi api,
      EvictionSettings settings,
      Predicate<String> isDryRun,
      TaintReporter taintReporter) {
    String nodeName = runtime.nodeName();
    this.loop = runtime.loop();
    this.metrics = runtime.metrics();
    this.settings = settings;
    this.isDryRun = isDryRun;
    pods = NodePods.of(runtime, api, nodeName);
    candidates =
        new Candidates(pods, nodeName, settings.skippedLabels(), settings.skippedAnnotations());
    events = new EventRecorder(loop, api, "davit-eviction-manager", nodeName);
    recorder = new EvictionRecorder(loop, metrics, events);
    kills =
        new Kills(
            loop,
            metrics,
            runtime.transport(),
            api,
            candidates,
            settings.killer(),
            isDryRun,
            recorder);
    notices = new SoftNotices(loop, settings.noticeDir());
    budgets = new DisruptionBudgets(loop, api);
    taints =
        new Taints(
            metrics,
            new Conditions(loop, metrics, settings.conditionPeriod()),
            settings.dryRun() ? null : new NodeTaints(loop, api, nodeName),
            taintReporter);
    PodTransfers transfers = new PodTransfers(loop, settings.callTimeout());
    registrar =
        new Registrar(
            new EvictionEndpoint.Services(
                loop, metrics, transfers, new ReliefOffers(kills, budgets)),
            settings);
    registry =
        new EndpointRegistry<>(
            loop, PluginType.EVICTION, EndpointRegistry.DEFAULT_GRACE_PERIOD, registrar);
    podListener = kills::review;
  }

  public EndpointRegistry<EvictionEndpoint> registry() {
    return registry;
  }

  /** Begins the rounds. Until then plugins may register, but are asked nothing. */
  public void act() {
    loop.check();
    if (stopped) {
      return;
    }
    acting = true;
    taints.start();
    pods.addListener(podListener);
    ticker = loop.every(settings.roundInterval(), this::beginRound);
  }

  private void beginRound() {
    if (round != null) {
      round.stopWaiting();
    }
    Selection selection = new Selection(candidates, kills, recorder, isDryRun, settings.burst());
    Round next = new Round(loop, metrics, responses -> actOn(responses, selection));
    round = next;
    history.begin(loop.now());
    kills.review();
    recorder.dropOldSeries();
    budgets.prune();
    Collection<EvictionEndpoint> endpoints = registry.active().values();
    if (!pods.isFresh()) {
      metrics.count("eviction_round_skipped");
      endpoints.forEach(EvictionEndpoint::missedRound);
      next.stopWaiting();
      return;
    }
    List<PodView> onNode = pods.pods();
    if (!onNode.equals(census.onNode())) {
      census = candidates.census(onNode);
      offer = new OfferedPods(census.offered());
      recorder.keepOnly(onNode);
    }
    metrics.gauge("running_pod_cnt", census.active());
    metrics.gauge("candidate_pod_cnt", census.offered().size());
    Duration patience = Comparators.min(LONGEST_WAIT, settings.roundInterval().dividedBy(2));
    next.ask(endpoints, offer, patience, () -> Optional.ofNullable(round));
  }

  private void actOn(List<PluginResponse> responses, Selection selection) {
    for (PluginResponse response : responses) {
      boolean dryRun = isDryRun.test(response.plugin);
      history.add(response, dryRun);
      response.conditions.forEach(met -> taints.sight(response.plugin, met, dryRun));
    }
    List<Nomination> toTell = selection.act(responses);
    // On a stale view no plugin is asked, so nothing says that a condition has ended.
    if (pods.isFresh()) {
      taints.reconcile();
      if (!settings.dryRun()) {
        notices.update(toTell, pods.pods());
      }
    }
  }

  public ComponentHealth health() {
    List<String> problems = new ArrayList<>(pods.problems());
    if (!pods.isFresh()) {
      problems.add("nothing is evicted until the view of this node's pods is fresh");
    }
    problems.addAll(census.problems());
    registry.active().values().forEach(endpoint -> endpoint.problem().ifPresent(problems::add));
    Stream.of(events.problem(), notices.problem(), budgets.problem())
        .forEach(problem -> problem.ifPresent(problems::add));
    problems.addAll(taints.problems());
    return new ComponentHealth(true, pods.isFresh(), problems).and(kills.health());
  }

  public List<PluginStatus> plugins() {
    List<PluginStatus> statuses = new ArrayList<>();
    for (PluginStatus status : registry.plugins()) {
      List<String> problems =
          registry.get(status.name()).flatMap(EvictionEndpoint::problem).stream().toList();
      statuses.add(status.problems().isEmpty() ? status.withProblems(problems) : status);
    }
    return statuses;
  }

  /** Why pods were evicted, or not; {@code wanted} picks among them by {@code namespace/name}. */
  public ObjectNode page(Predicate<String> wanted) {
    ObjectNode page = JsonNodeFactory.instance.objectNode();
    page.put(
        "state",
        !acting
            ? "standing by"
            : pods.isFresh() ? "acting" : "waiting for a fresh view of the pods");
    history.writeTo(page.putArray("rounds"));
    ArrayNode outcomes = page.putArray("pods");
    for (EvictionRecorder.Outcome one :
        Iterables.filter(recorder.outcomes(), any -> wanted.test(any.pod()))) {
      outcomes
          .addObject()
          .put("time", one.time().truncatedTo(ChronoUnit.SECONDS).toString())
          .put("pod", one.pod())
          .put("uid", one.uid())
          .put("outcome", one.outcome())
          .put("plugin", one.plugin())
          .put("reason", one.reason())
          .put("detail", one.detail());
    }
    ArrayNode exempt = page.putArray("exempt");
    Maps.filterKeys(census.exempt(), wanted::test)
        .forEach((pod, why) -> exempt.addObject().put("pod", pod).put("why", why));
    ArrayNode active = page.putArray("taints");
    for (ActiveTaint taint : taints.active()) {
      active
          .addObject()
          .put("type", taint.type())
          .put("key", taint.key())
          .put("effect", taint.effect());
    }
    return page;
  }

  /** Ends the rounds and the kills. Taints stay: the conditions may well outlast this process. */
  public void stop() {
    loop.check();
    stopped = true;
    ticker.cancel();
    if (round != null) {
      round.cancel();
      round = null;
    }
    pods.removeListener(podListener);
    kills.close();
    events.close();
    notices.close();
    taints.close();
  }

  /** Lets go of the plugins. */
  public void close() {
    registry.close();
    registrar.close();
  }
}

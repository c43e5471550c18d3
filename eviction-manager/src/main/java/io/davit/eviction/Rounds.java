package io.davit.eviction;

import com.google.common.collect.Comparators;
import io.davit.core.ComponentHealth;
import io.davit.core.PodView;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.discovery.EndpointRegistry;
import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.NodePods;
import io.davit.proto.eviction.ConditionType;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Asks all plugins at once, at each interval, and acts on their answers together. A slow plugin is
 * not waited for: its answer is acted on when it comes, within the limits of the round then under
 * way. Loop only.
 */
final class Rounds implements AutoCloseable {
  private static final Duration LONGEST_WAIT = Duration.ofSeconds(1);

  private final ComponentRuntime runtime;
  private final EvictionSettings settings;
  private final EndpointRegistry<EvictionEndpoint> registry;
  private final Predicate<String> isDryRun;
  private final TaintReporter taintReporter;
  private final NodePods pods;
  private final Candidates candidates;
  private final Journal journal;
  private final Kills kills;
  private final Conditions conditions;
  private final SoftNotices notices;
  private final @Nullable NodeTaints nodeTaints;
  private final Runnable podListener;
  private final Cancellable ticker;
  private @Nullable Round round;

  Rounds(
      ComponentRuntime runtime,
      KubeApi api,
      EvictionSettings settings,
      EndpointRegistry<EvictionEndpoint> registry,
      Predicate<String> isDryRun,
      TaintReporter taintReporter) {
    String nodeName = runtime.nodeName();
    this.runtime = runtime;
    this.settings = settings;
    this.registry = registry;
    this.isDryRun = isDryRun;
    this.taintReporter = taintReporter;
    pods = NodePods.of(runtime, api, nodeName);
    candidates = new Candidates(pods, nodeName, settings);
    journal = new Journal(runtime, api, nodeName);
    kills = new Kills(runtime, api, candidates, settings.killer(), isDryRun, journal);
    conditions = new Conditions(runtime, settings.conditionPeriod());
    notices = new SoftNotices(runtime, settings.noticeDir());
    nodeTaints = settings.dryRun() ? null : new NodeTaints(runtime, api, nodeName);
    podListener = kills::review;
    pods.addListener(podListener);
    ticker = runtime.loop().every(settings.roundInterval(), this::begin);
  }

  private void begin() {
    if (round != null) {
      round.stopWaiting();
    }
    Round next = new Round();
    round = next;
    kills.review();
    Map<String, EvictionEndpoint> endpoints = registry.active();
    if (!pods.isFresh()) {
      runtime.metrics().count("eviction_round_skipped");
      endpoints.values().forEach(EvictionEndpoint::missedRound);
      next.stopWaiting();
      return;
    }
    Offer offer = new Offer(candidates.toOffer());
    List<PodView> onNode = pods.pods();
    journal.prune(onNode.stream().map(PodView::uid).collect(Collectors.toSet()));
    journal.resend();
    runtime.metrics().gauge("running_pod_cnt", candidates.activeCount());
    runtime.metrics().gauge("candidate_pod_cnt", offer.size());
    endpoints.values().stream()
        .filter(endpoint -> !endpoint.isBusy())
        .forEach(
            endpoint -> {
              next.awaited.add(endpoint);
              endpoint.ask(offer, answer -> answered(endpoint, answer));
            });
    next.waitForAnswers();
  }

  private void answered(EvictionEndpoint endpoint, Answer answer) {
    if (round != null) {
      round.take(endpoint, answer);
    }
  }

  ComponentHealth health() {
    List<String> problems = new ArrayList<>(pods.problems());
    if (!pods.isFresh()) {
      problems.add("nothing is evicted until the view of this node's pods is fresh");
    }
    problems.addAll(candidates.problems());
    registry.active().values().forEach(endpoint -> endpoint.problem().ifPresent(problems::add));
    journal.problem().ifPresent(problems::add);
    notices.problem().ifPresent(problems::add);
    if (nodeTaints != null) {
      problems.addAll(nodeTaints.problems());
    }
    return new ComponentHealth(true, pods.isFresh(), problems).and(kills.health());
  }

  /** Taints stay as they are: the conditions may well outlast this process. */
  @Override
  public void close() {
    ticker.cancel();
    if (round != null) {
      round.timer.cancel();
      round = null;
    }
    pods.removeListener(podListener);
    kills.close();
    journal.close();
    if (nodeTaints != null) {
      nodeTaints.close();
    }
  }

  private final class Round {
    final Set<EvictionEndpoint> awaited = new HashSet<>();
    Cancellable timer = Cancellable.NONE;
    private final long startedNanos = runtime.loop().nanoTime();
    private final Selection selection = new Selection(candidates, kills, settings.burst());
    private final List<Answer> answers = new ArrayList<>();
    private final List<Nomination> victims = new ArrayList<>();
    private final List<Nomination> dryRunVictims = new ArrayList<>();
    private boolean waiting = true;

    void waitForAnswers() {
      if (awaited.isEmpty()) {
        stopWaiting();
      } else {
        Duration wait = Comparators.min(LONGEST_WAIT, settings.roundInterval().dividedBy(2));
        timer = runtime.loop().schedule(wait, this::stopWaiting);
      }
    }

    void take(EvictionEndpoint endpoint, Answer answer) {
      awaited.remove(endpoint);
      // An instance that has gone or been replaced no longer speaks for the plugin.
      if (registry.get(answer.plugin).filter(endpoint::equals).isPresent()) {
        answers.add(answer);
      }
      if (!waiting) {
        act();
      } else if (awaited.isEmpty()) {
        stopWaiting();
      }
    }

    void stopWaiting() {
      if (waiting) {
        waiting = false;
        timer.cancel();
        act();
        runtime.metrics().cost("eviction_round_cost", runtime.loop().nanoTime() - startedNanos);
      }
    }

    private void act() {
      List<Answer> real = new ArrayList<>();
      answers.sort(Comparator.comparing(answer -> answer.plugin));
      for (Answer answer : answers) {
        boolean dryRun = isDryRun.test(answer.plugin);
        answer.conditions.forEach(condition -> conditions.sight(answer.plugin, condition, dryRun));
        if (dryRun) {
          rehearse(answer);
        } else {
          real.add(answer);
        }
      }
      answers.clear();
      Selection.Choice choice = selection.choose(real);
      choice.victims().forEach(kills::start);
      victims.addAll(choice.victims());
      journal.victims("victims_cnt", victims);
      journal.victims("dryrun_victims_cnt", dryRunVictims);

      Conditions.Holding ofNode = conditions.holding(ConditionType.NODE_CONDITION);
      // On a stale view no plugin is asked, so nothing says that a condition has ended.
      if (nodeTaints != null && pods.isFresh()) {
        nodeTaints.reconcile(ofNode);
        taintReporter.update(conditions.holding(ConditionType.CNR_CONDITION));
        notices.update(choice.notices(), pods.pods());
      }
    }

    private void rehearse(Answer answer) {
      Set<String> counted = new HashSet<>();
      Stream.of(answer.forced, answer.top, answer.soft)
          .flatMap(byUid -> byUid.values().stream())
          .filter(one -> !one.candidate().isSystem())
          .forEach(
              one -> {
                if (counted.add(one.uid())) {
                  dryRunVictims.add(one);
                  journal.wouldEvict(
                      one,
                      answer.forced.containsKey(one.uid()) || answer.top.containsKey(one.uid()));
                }
              });
    }
  }
}

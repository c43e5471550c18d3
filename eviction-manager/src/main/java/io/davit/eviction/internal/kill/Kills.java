package io.davit.eviction.internal.kill;

import com.google.common.collect.Comparators;
import io.davit.core.ComponentHealth;
import io.davit.core.PodView;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.concurrent.Retry;
import io.davit.core.internal.grpc.Transport;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import io.davit.eviction.PodKiller;
import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.http.ApiException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The pods being ended: each is handed to the killer, tried again for a while, and then awaited. A
 * kill that fails is begun again only if a plugin still asks for it. Loop only.
 */
public final class Kills implements AutoCloseable {
  private static final Logger log = LoggerFactory.getLogger(Kills.class);
  private static final int WORKERS = 10;
  private static final int FAILURES_SHOWN = 10;
  private static final Duration KILLER_TIMEOUT = Duration.ofMinutes(1);
  private static final Duration LEAST_PATIENCE = Duration.ofSeconds(10);
  private static final Duration BUDGET_RETRY = Duration.ofSeconds(5);
  private static final Duration FAILURE_MEMORY = Duration.ofMinutes(5);

  /** Past this, a pod that is still stopping is no longer counted on for relief. */
  private static final Duration LONGEST_STOPPING = Duration.ofMinutes(1);

  /** Past this, the plugin's reason is too old to evict on without asking it again. */
  private static final Duration LONGEST_RETRYING = Duration.ofMinutes(1);

  /**
   * Why a pod cannot go now.
   *
   * @param budget whether a disruption budget refused it
   * @param nanos when that was found
   */
  public record Obstacle(String why, boolean budget, long nanos) {}

  /** The problem is empty if nothing is wrong. */
  private record Failure(
      PodView pod, Obstacle obstacle, long rank, String problem, long keptNanos) {}

  private final EventLoop loop;
  private final Function<Nomination, KillAttempt> attempts;
  private final Candidates candidates;
  private final PodKiller killer;
  private final Predicate<String> isDryRun;
  private final EvictionRecorder recorder;
  private final CallGuard guard;
  private final Map<String, Kill> underWay = new HashMap<>();
  private final Map<String, Failure> failures = new HashMap<>();

  /** Evictions that were accepted, but whose pods outlasted the wait. */
  private final Map<String, Nomination> overdue = new HashMap<>();

  private long failureCount;

  public Kills(
      EventLoop loop,
      Metrics metrics,
      Transport transport,
      KubeApi api,
      Candidates candidates,
      PodKiller killer,
      Predicate<String> isDryRun,
      EvictionRecorder recorder) {
    this.loop = loop;
    this.attempts = nomination -> new KillAttempt(loop, transport, api, nomination);
    this.candidates = candidates;
    this.killer = killer;
    this.isDryRun = isDryRun;
    this.recorder = recorder;
    this.guard = new CallGuard(loop, metrics, "the pod killer", KILLER_TIMEOUT, WORKERS);
  }

  /** Whether the pod is already being ended, with this grace period or a shorter one. */
  public boolean isUnderWay(Nomination nomination) {
    Kill kill = underWay.get(nomination.uid());
    return kill != null && kill.nomination.graceSeconds() <= nomination.graceSeconds();
  }

  /** Zero for a pod with no recent failure, and otherwise higher the more recent it is. */
  public long failureRank(String uid) {
    Failure failure = failures.get(uid);
    return failure == null ? 0 : failure.rank();
  }

  /** What keeps a pod from going now, as far as attempts have shown. */
  public Optional<Obstacle> obstacle(String uid) {
    Failure failure = failures.get(uid);
    if (failure != null) {
      return Optional.of(failure.obstacle());
    }
    return Optional.ofNullable(underWay.get(uid))
        .filter(kill -> kill.age().compareTo(LONGEST_STOPPING) > 0)
        .map(kill -> new Obstacle("it is slow to stop", false, kill.startedNanos));
  }

  /** Keeps a pod's failure in mind, or under a long pressure it would shield the others anew. */
  public void passOver(String uid) {
    loop.check();
    failures.computeIfPresent(
        uid,
        (key, old) ->
            new Failure(old.pod(), old.obstacle(), old.rank(), old.problem(), loop.nanoTime()));
  }

  public void start(Nomination nomination) {
    loop.check();
    Kill slower = underWay.get(nomination.uid());
    if (slower != null) {
      slower.end();
    }
    Kill kill = new Kill(nomination);
    underWay.put(nomination.uid(), kill);
    kill.attempt();
  }

  /** Notices the pods that have ended, and forgets old failures. */
  public void review() {
    loop.check();
    List.copyOf(underWay.values()).forEach(Kill::succeedIfEnded);
    for (Nomination late : List.copyOf(overdue.values())) {
      if (candidates.hasEnded(late.candidate().pod())) {
        evicted(late);
      }
    }
    failures
        .values()
        .removeIf(failure ->
            loop.nanoTime() - failure.keptNanos() > FAILURE_MEMORY.toNanos()
                || candidates.hasEnded(failure.pod()));
  }

  private void evicted(Nomination nomination) {
    overdue.remove(nomination.uid());
    recorder.evicted(nomination);
  }

  public ComponentHealth health() {
    List<String> problems =
        failures.values().stream()
            .map(Failure::problem)
            .filter(problem -> !problem.isEmpty())
            .sorted()
            .limit(FAILURES_SHOWN)
            .toList();
    return new ComponentHealth(true, true, problems).and(guard.health());
  }

  @Override
  public void close() {
    loop.check();
    List.copyOf(underWay.values()).forEach(Kill::end);
    guard.close();
  }

  /** A server that is only busy answers 429 too, but with a time to wait and no such cause. */
  private static boolean isByBudget(ApiException refusal) {
    return refusal.code() == 429
        && (refusal.retryAfter().isEmpty()
            || refusal
                .status()
                .at("/details/causes")
                .findValuesAsString("reason")
                .contains("DisruptionBudget"));
  }

  private final class Kill {
    private final Nomination nomination;
    private final PodView pod;
    private final Duration patience;
    private final long startedNanos = loop.nanoTime();
    private final Retry retry =
        new Retry(loop, log, "evicting", Duration.ofMillis(200), BUDGET_RETRY);
    private Cancellable timer = Cancellable.NONE;
    private boolean awaitingEnd;

    // Shared with the killer's thread.
    private volatile @Nullable KillAttempt latest;
    private volatile boolean over;

    Kill(Nomination nomination) {
      this.nomination = nomination;
      this.pod = nomination.candidate().pod();
      long grace = Math.min(nomination.graceSeconds(), Nomination.MAX_GRACE_SECONDS);
      this.patience = Comparators.max(LEAST_PATIENCE, Duration.ofMillis(grace * 1500));
    }

    Duration age() {
      return Duration.ofNanos(loop.nanoTime() - startedNanos);
    }

    void attempt() {
      latest = null;
      loop.then(
          guard.call(pod.toString(), this::runKiller),
          (refusal, error) -> {
            KillAttempt attempt = latest;
            if (over) {
              release();
            } else if (error != null || refusal.isPresent()) {
              retry(error != null ? error : refusal.get());
            } else if (attempt == null) {
              end();
              recorder.spared(nomination);
            } else {
              accepted(attempt);
            }
          });
    }

    /** On a worker. A refusal by the API server is routine, so the guard is not told of it. */
    private Optional<ApiException> runKiller() throws Exception {
      try {
        // Checked here, at the last moment, since the call may have waited for a worker.
        Optional<Candidate> now =
            candidates
                .evictable(pod)
                .flatMap(
                    seen -> Futures.await(candidates.confirmEvictable(pod), KillAttempt.API_WAIT));
        if (now.isPresent() && !over && !isDryRun.test(nomination.plugin())) {
          KillAttempt attempt = attempts.apply(nomination.about(now.get()));
          latest = attempt;
          killer.kill(attempt);
        }
        return Optional.empty();
      } catch (ApiException e) {
        return Optional.of(e);
      }
    }

    private void retry(Throwable error) {
      release();
      ApiException refusal = ApiException.of(error);
      String why = Errors.describe(refusal);
      boolean budget = isByBudget(refusal);
      if (budget && nomination.forRelief()) {
        // The plugin is asked for another pod. Were this one tried again too, both might go.
        fail("EvictFailed", why, true);
        return;
      }
      recorder.refused(nomination, why);
      Duration limit =
          nomination.forRelief() ? LEAST_PATIENCE : Comparators.min(patience, LONGEST_RETRYING);
      retry.later(
          refusal.retryAfter().orElse(budget ? BUDGET_RETRY : Duration.ZERO),
          () -> {
            if (candidates.hasEnded(pod)) {
              end();
              recorder.spared(nomination);
            } else if (age().compareTo(limit) < 0) {
              attempt();
            } else {
              fail("EvictFailed", why, budget);
            }
          });
    }

    private void accepted(KillAttempt attempt) {
      Map<String, CompletableFuture<?>> stopping = attempt.stopping();
      if (stopping != null) {
        awaitContainers(stopping);
        return;
      }
      recorder.evicting(nomination);
      if (pod.deletionTime().isEmpty()) {
        failures.remove(pod.uid()); // what refused it before has given way
      }
      awaitingEnd = true;
      timer = loop.schedule(patience, this::stopWaiting);
      succeedIfEnded();
    }

    private void stopWaiting() {
      overdue.put(pod.uid(), nomination);
      String why = "it was not seen to stop within " + Errors.describe(patience);
      fail("EvictExceededGracePeriod", why, false);
    }

    private void awaitContainers(Map<String, CompletableFuture<?>> stopping) {
      if (stopping.isEmpty()) {
        // Nothing is wrong, but the pod must not take a place in every round's burst.
        giveUp("it has no running container", false, "");
        recorder.leftAlone(nomination, "it has no running container");
        return;
      }
      loop.then(
          Futures.all(stopping.values()),
          (_, error) -> {
            if (over) {
              return;
            }
            stopping.forEach((name, call) ->
                recorder.containerStop(nomination, name, !call.isCompletedExceptionally()));
            if (error == null) {
              end();
            } else {
              retry(error);
            }
          });
    }

    void succeedIfEnded() {
      if (awaitingEnd && candidates.hasEnded(pod)) {
        end();
        evicted(nomination);
      }
    }

    private void fail(String event, String why, boolean budget) {
      String problem = "cannot evict " + pod + " for " + nomination.plugin() + ": " + why;
      giveUp(why, budget, problem);
      recorder.failed(nomination, event, why, problem);
    }

    private void giveUp(String why, boolean budget, String problem) {
      end();
      long now = loop.nanoTime();
      failures.put(
          pod.uid(),
          new Failure(pod, new Obstacle(why, budget, now), ++failureCount, problem, now));
    }

    void end() {
      over = true;
      timer.cancel();
      retry.cancel();
      release();
      underWay.remove(pod.uid(), this);
    }

    private void release() {
      KillAttempt attempt = latest;
      if (attempt != null) {
        attempt.release();
      }
    }
  }
}

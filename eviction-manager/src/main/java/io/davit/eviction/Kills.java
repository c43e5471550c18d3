package io.davit.eviction;

import com.google.common.collect.Comparators;
import io.davit.core.ComponentHealth;
import io.davit.core.PodView;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Backoff;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.text.Errors;
import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.http.ApiException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * The pods being ended: each is handed to the killer, tried again for a while, and then awaited. A
 * kill that fails is begun again only if a plugin still asks for it. Loop only.
 */
final class Kills implements AutoCloseable {
  private static final int WORKERS = 10;
  private static final int FAILURES_SHOWN = 10;
  private static final Duration KILLER_TIMEOUT = Duration.ofMinutes(1);
  private static final Duration LEAST_PATIENCE = Duration.ofSeconds(10);
  private static final Duration BUDGET_RETRY = Duration.ofSeconds(5);
  private static final Duration FAILURE_MEMORY = Duration.ofMinutes(5);

  /** Past this, the plugin's reason is too old to evict on without asking it again. */
  private static final Duration LONGEST_RETRYING = Duration.ofMinutes(1);

  private record Failure(PodView pod, long nanos, long rank, String problem) {}

  private final ComponentRuntime runtime;
  private final KubeApi api;
  private final Candidates candidates;
  private final PodKiller killer;
  private final Predicate<String> isDryRun;
  private final Journal journal;
  private final CallGuard guard;
  private final Map<String, Kill> underWay = new HashMap<>();
  private final Map<String, Failure> failures = new HashMap<>();
  private long failureCount;

  Kills(
      ComponentRuntime runtime,
      KubeApi api,
      Candidates candidates,
      PodKiller killer,
      Predicate<String> isDryRun,
      Journal journal) {
    this.runtime = runtime;
    this.api = api;
    this.candidates = candidates;
    this.killer = killer;
    this.isDryRun = isDryRun;
    this.journal = journal;
    this.guard = new CallGuard(runtime, "the pod killer", KILLER_TIMEOUT, WORKERS);
  }

  /** Whether the pod is already being ended, with this grace period or a shorter one. */
  boolean isUnderWay(Nomination nomination) {
    Kill kill = underWay.get(nomination.uid());
    return kill != null && kill.nomination.graceSeconds() <= nomination.graceSeconds();
  }

  /** Zero for a pod with no recent failure, and otherwise higher the more recent it is. */
  long failureRank(String uid) {
    Failure failure = failures.get(uid);
    return failure == null ? 0 : failure.rank();
  }

  void start(Nomination nomination) {
    Kill slower = underWay.get(nomination.uid());
    if (slower != null) {
      slower.end();
    }
    Kill kill = new Kill(nomination);
    underWay.put(nomination.uid(), kill);
    kill.attempt();
  }

  /** Notices the pods that have ended, and forgets old failures. */
  void review() {
    List.copyOf(underWay.values()).forEach(Kill::succeedIfEnded);
    failures
        .values()
        .removeIf(
            failure ->
                runtime.loop().nanoTime() - failure.nanos() > FAILURE_MEMORY.toNanos()
                    || candidates.hasEnded(failure.pod()));
  }

  ComponentHealth health() {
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
    List.copyOf(underWay.values()).forEach(Kill::end);
    guard.close();
  }

  private final class Kill {
    private final Nomination nomination;
    private final PodView pod;
    private final Duration patience;
    private final long startedNanos = runtime.loop().nanoTime();
    private final Backoff backoff = new Backoff(Duration.ofMillis(200), BUDGET_RETRY);
    private Cancellable timer = Cancellable.NONE;
    private boolean awaitingEnd;

    // Shared with the killer's thread.
    private volatile @Nullable KillAttempt latest;
    private volatile boolean over;

    Kill(Nomination nomination) {
      this.nomination = nomination;
      this.pod = nomination.candidate().pod();
      long grace = Math.min(nomination.graceSeconds(), Answer.MAX_GRACE_SECONDS);
      this.patience = Comparators.max(LEAST_PATIENCE, Duration.ofMillis(grace * 1500));
    }

    void attempt() {
      latest = null;
      runtime
          .loop()
          .then(
              guard.call(this::runKiller),
              (refusal, error) -> {
                KillAttempt attempt = latest;
                if (over) {
                  release();
                } else if (error != null || refusal.isPresent()) {
                  retry(error != null ? error : refusal.get());
                } else if (attempt == null) {
                  end();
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
          KillAttempt attempt = new KillAttempt(runtime, api, nomination.about(now.get()));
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
      Duration delay =
          refusal.code() == 429 && refusal.retryAfter().isEmpty()
              ? BUDGET_RETRY
              : refusal.atLeastRetryAfter(backoff.next());
      timer =
          runtime
              .loop()
              .schedule(
                  delay,
                  () -> {
                    Duration limit = Comparators.min(patience, LONGEST_RETRYING);
                    if (candidates.hasEnded(pod)) {
                      end();
                    } else if (runtime.loop().nanoTime() - startedNanos < limit.toNanos()) {
                      attempt();
                    } else {
                      fail("EvictFailed", refusal.getMessage());
                    }
                  });
    }

    private void accepted(KillAttempt attempt) {
      Map<String, CompletableFuture<?>> stopping = attempt.stopping();
      if (stopping != null) {
        awaitContainers(stopping);
        return;
      }
      journal.evicting(nomination);
      awaitingEnd = true;
      timer =
          runtime
              .loop()
              .schedule(
                  patience,
                  () ->
                      fail(
                          "EvictExceededGracePeriod",
                          "it was not seen to stop within " + Errors.describe(patience)));
      succeedIfEnded();
    }

    private void awaitContainers(Map<String, CompletableFuture<?>> stopping) {
      if (stopping.isEmpty()) {
        // Nothing is wrong, but the pod must not take a place in every round's burst.
        giveUp("");
        return;
      }
      runtime
          .loop()
          .then(
              Futures.all(stopping.values()),
              (unused, error) -> {
                if (over) {
                  return;
                }
                stopping.forEach(
                    (name, call) ->
                        journal.containerStop(nomination, name, !call.isCompletedExceptionally()));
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
        journal.evicted(nomination);
      }
    }

    private void fail(String event, @Nullable String why) {
      String problem = "cannot evict " + pod + " for " + nomination.plugin() + ": " + why;
      giveUp(problem);
      journal.failed(nomination, event, problem);
    }

    private void giveUp(String problem) {
      end();
      failures.put(pod.uid(), new Failure(pod, runtime.loop().nanoTime(), ++failureCount, problem));
    }

    void end() {
      over = true;
      timer.cancel();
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

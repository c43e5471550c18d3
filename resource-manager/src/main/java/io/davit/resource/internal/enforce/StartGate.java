package io.davit.resource.internal.enforce;

import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.nri.RefusedException;
import io.davit.resource.internal.admission.Demand;
import io.davit.resource.internal.admission.PodLedger;
import io.davit.resource.internal.admission.PodTable;
import io.davit.resource.internal.admission.TrackedPod;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * Keeps a container's creation waiting while its pod's admission can be expected to end in time.
 * The runtime creates nothing else meanwhile, so it never waits for what has just failed to come.
 * Confined to the loop.
 */
final class StartGate {
  /** How long after its start the manager still expects its first pods and its former plugins. */
  private static final Duration SETTLING = Duration.ofSeconds(5);

  private record Waiter(String podUid, String container, CompletableFuture<Boolean> passed) {}

  private final EventLoop loop;
  private final PodLedger ledger;
  private final List<Waiter> waiters = new ArrayList<>();
  private final long began;

  /** The pod watch's progress when a pod last failed to show in time. */
  private long lagsAt = -1;

  StartGate(EventLoop loop, PodLedger ledger) {
    this.loop = loop;
    this.ledger = ledger;
    began = loop.nanoTime();
  }

  /** Completes on the loop, within the budget. It fails if the container may not start. */
  CompletableFuture<Boolean> pass(String podUid, String container, Duration budget) {
    loop.check();
    Waiter waiter = new Waiter(podUid, container, new CompletableFuture<>());
    waiters.add(waiter);
    check();
    if (!waiter.passed().isDone()) {
      Cancellable timer = loop.schedule(budget, () -> giveUp(waiter));
      loop.then(waiter.passed(), (passed, refusal) -> timer.cancel());
    }
    ledger.pods().get(podUid).ifPresent(ledger::hurry);
    return waiter.passed();
  }

  /** Lets pass, or refuses, those whose wait is over. */
  void check() {
    for (Waiter waiter : List.copyOf(waiters)) {
      Optional<TrackedPod> pod = ledger.pods().get(waiter.podUid());
      Optional<String> refusal = pod.flatMap(known -> ledger.refusal(known, waiter.container()));
      if (refusal.isPresent()) {
        waiters.remove(waiter);
        waiter.passed().completeExceptionally(new RefusedException(refusal.get()));
      } else if (!isWorthWaiting(waiter, pod)) {
        waiters.remove(waiter);
        waiter.passed().complete(true);
      }
    }
  }

  private boolean isWorthWaiting(Waiter waiter, Optional<TrackedPod> pod) {
    boolean settling = loop.nanoTime() - began < SETTLING.toNanos();
    if (shows(waiter)) {
      return ledger.isPending(pod.orElseThrow(), settling);
    }
    PodTable pods = ledger.pods();
    return !ledger.knownPlugins().isEmpty()
        && pod.filter(TrackedPod::hasEnded).isEmpty()
        && (pods.isFresh() || settling)
        && lagsAt != pods.arrivals();
  }

  private boolean shows(Waiter waiter) {
    return ledger
        .pods()
        .get(waiter.podUid())
        .flatMap(TrackedPod::view)
        .filter(view -> Demand.containers(view).containsKey(waiter.container()))
        .isPresent();
  }

  private void giveUp(Waiter waiter) {
    if (waiters.remove(waiter)) {
      lagsAt = shows(waiter) ? lagsAt : ledger.pods().arrivals();
      waiter.passed().complete(false);
    }
  }

  void close() {
    List.copyOf(waiters).forEach(this::giveUp);
  }
}

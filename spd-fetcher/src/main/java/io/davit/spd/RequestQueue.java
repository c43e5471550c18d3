package io.davit.spd;

import io.davit.core.internal.Cancellable;
import io.davit.core.internal.Env;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;

/**
 * Bounds the rate of requests and the number under way. Profiles known to exist take turns with
 * other names, so that a flood of either does not starve the other. Runs on the loop.
 */
final class RequestQueue {
  static final int MAX_IN_FLIGHT = 32;

  private final Env env;
  private final long intervalNanos;
  private final long burstNanos;
  private final Queue<Supplier<CompletableFuture<?>>> known = new ArrayDeque<>();
  private final Queue<Supplier<CompletableFuture<?>>> unknown = new ArrayDeque<>();
  private Cancellable timer = Cancellable.NONE;
  private long nextSlot;
  private int inFlight;
  private boolean knownsTurn;

  /** After a quiet spell, one second's worth of requests may go at once. */
  RequestQueue(Env env, int perSecond) {
    this.env = env;
    this.intervalNanos = Duration.ofSeconds(1).toNanos() / perSecond;
    this.burstNanos = intervalNanos * (perSecond - 1);
    this.nextSlot = env.nanoTime() - burstNanos;
  }

  void add(boolean exists, Supplier<CompletableFuture<?>> request) {
    (exists ? known : unknown).add(request);
    drain();
  }

  private void drain() {
    timer.cancel();
    while (inFlight < MAX_IN_FLIGHT && !(known.isEmpty() && unknown.isEmpty())) {
      long now = env.nanoTime();
      if (nextSlot - now > 0) {
        timer = env.schedule(Duration.ofNanos(nextSlot - now), this::drain);
        return;
      }
      nextSlot = now - Math.min(now - nextSlot, burstNanos) + intervalNanos;
      knownsTurn = unknown.isEmpty() || (!known.isEmpty() && !knownsTurn);
      inFlight++;
      env.then(
          (knownsTurn ? known : unknown).remove().get(),
          (result, error) -> {
            inFlight--;
            drain();
          });
    }
  }

  void close() {
    timer.cancel();
    known.clear();
    unknown.clear();
  }
}

package io.davit.spd.internal;

import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.EventLoop;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/**
 * Bounds the rate of requests and the number under way. Profiles known to exist take turns with
 * other names, so that a flood of either does not starve the other. Runs on the loop.
 */
public final class RequestQueue {
  /** Each request needs a connection, so a burst shares a few unless its answers are slow. */
  public static final int MAX_RECENT = 32;

  public static final int MAX_IN_FLIGHT = 256;

  private static final long RECENT_NANOS = Duration.ofMillis(100).toNanos();
  private static final long SECOND_NANOS = Duration.ofSeconds(1).toNanos();

  private final EventLoop loop;
  private final ProfileTable table;
  private final Function<Entry, CompletableFuture<?>> send;
  private final long intervalNanos;
  private final long burstNanos;
  private final Deque<Entry> known = new ArrayDeque<>();
  private final Deque<Entry> unknown = new ArrayDeque<>();

  /** When each request under way ceases to be recent, for those that still are; oldest first. */
  private final Map<Entry, Long> recent = new LinkedHashMap<>();

  private Cancellable timer = Cancellable.NONE;
  private long nextSlot;
  private long lastShed;
  private int inFlight;
  private boolean knownsTurn;
  private boolean newestsTurn;

  /** After a quiet spell, one second's worth of requests may go at once. */
  RequestQueue(
      EventLoop loop,
      int perSecond,
      ProfileTable table,
      Function<Entry, CompletableFuture<?>> send) {
    this.loop = loop;
    this.table = table;
    this.send = send;
    intervalNanos = SECOND_NANOS / perSecond;
    burstNanos = intervalNanos * (perSecond - 1);
    lastShed = loop.nanoTime();
    nextSlot = lastShed - burstNanos;
  }

  void add(Entry entry) {
    loop.check();
    (entry.isKnown() ? known : unknown).add(entry);
    drain();
  }

  /** Moves a waiting name out of the flood, if the CNC has come to list it. */
  void reconsider(Entry entry) {
    if (entry.isKnown() && unknown.remove(entry)) {
      known.add(entry);
    }
  }

  private void drain() {
    timer.cancel();
    shed();
    while (inFlight < MAX_IN_FLIGHT && !(known.isEmpty() && unknown.isEmpty())) {
      long now = loop.nanoTime();
      recent.values().removeIf(until -> until - now <= 0);
      long wait = nextSlot - now;
      if (recent.size() >= MAX_RECENT) {
        wait = Math.max(wait, recent.values().iterator().next() - now);
      }
      if (wait > 0) {
        timer = loop.schedule(Duration.ofNanos(wait), this::drain);
        return;
      }
      nextSlot = now - Math.min(now - nextSlot, burstNanos) + intervalNanos;
      inFlight++;
      Entry entry = next();
      recent.put(entry, now + RECENT_NANOS);
      loop.then(
          send.apply(entry),
          (result, error) -> {
            inFlight--;
            recent.remove(entry);
            drain();
          });
    }
  }

  /** Of unknown names, the newest need not wait out a backlog, and the oldest is not starved. */
  private Entry next() {
    knownsTurn = unknown.isEmpty() || (!known.isEmpty() && !knownsTurn);
    if (knownsTurn) {
      return known.remove();
    }
    newestsTurn = !newestsTurn;
    return newestsTurn ? unknown.removeLast() : unknown.removeFirst();
  }

  /**
   * Makes room in a full table for names that may be real, by giving up the unknown ones that have
   * waited longest. Their TTL has passed, so nothing is lost. The pace bounds what a flood costs.
   */
  private void shed() {
    long now = loop.nanoTime();
    if (now - lastShed >= SECOND_NANOS && table.isFlooded()) {
      lastShed = now;
      for (int i = Math.min(unknown.size() / 2, ProfileTable.MAX_UNKNOWN_NAMES / 4); i > 0; i--) {
        Entry entry = unknown.remove();
        entry.timer.cancel();
        table.turnAway(entry);
      }
    }
  }

  void close() {
    timer.cancel();
    known.clear();
    unknown.clear();
  }
}

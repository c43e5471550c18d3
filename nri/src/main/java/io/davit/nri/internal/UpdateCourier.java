package io.davit.nri.internal;

import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.nri.Resources;
import io.davit.proto.nri.Container;
import io.davit.proto.nri.PodSandbox;
import java.io.IOException;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.BiFunction;

/**
 * Updates containers on a runtime that UpdateContainers could deadlock. Answers are safe, so it
 * connects as a second plugin for a moment, and answers the synchronisation with the updates. The
 * plugin's own connection stays, and misses no event. Confined to the loop.
 */
final class UpdateCourier {
  /** The runtime may drop an answer that it reads together with the end of the stream. */
  private static final Duration LINGER = Duration.ofSeconds(2);

  private final EventLoop loop;
  private final NriSession.Plugin plugin;
  private final BiFunction<NriSession.Plugin, NriSession.Listener, NriSession> sessions;
  private final Set<Trip> trips = new HashSet<>();

  UpdateCourier(
      EventLoop loop,
      NriSession.Plugin plugin,
      BiFunction<NriSession.Plugin, NriSession.Listener, NriSession> sessions) {
    this.loop = loop;
    this.plugin = plugin;
    this.sessions = sessions;
  }

  /** The runtime applies them before its next event, and only logs a failure. */
  CompletableFuture<?> deliver(Map<String, Resources> updates) {
    loop.check();
    Trip trip = new Trip(updates);
    trips.add(trip);
    trip.session.dial();
    return trip.delivered;
  }

  void close() {
    List.copyOf(trips).forEach(trip -> trip.ended("the plugin hung up"));
  }

  private final class Trip implements NriHandler, NriSession.Listener {
    final CompletableFuture<Boolean> delivered = new CompletableFuture<>();
    final NriSession session =
        sessions.apply(
            new NriSession.Plugin(plugin.name() + ".updates", plugin.index(), Set.of(), this),
            this);
    final Map<String, Resources> updates;
    Cancellable linger = Cancellable.NONE;

    Trip(Map<String, Resources> updates) {
      this.updates = updates;
    }

    @Override
    public CompletableFuture<Map<String, Resources>> synchronize(
        List<PodSandbox> pods, List<Container> containers, Duration budget) {
      return CompletableFuture.completedFuture(updates);
    }

    @Override
    public boolean readsSynchronisation() {
      return false;
    }

    @Override
    public void synchronised(List<Container> containers, Map<String, Resources> sent) {
      linger = loop.schedule(LINGER, () -> ended("done"));
      delivered.complete(true);
    }

    @Override
    public void ended(String why) {
      trips.remove(this);
      linger.cancel();
      session.close();
      delivered.completeExceptionally(new IOException(why));
    }
  }
}

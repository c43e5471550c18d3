package io.davit.skeleton.internal.route;

import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.CoalescingTask;
import io.davit.core.internal.concurrent.EventLoop;
import java.time.Duration;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Notices when a program that may have served a plugin's resource leaves its directory. One that is
 * killed leaves its socket behind and causes no file event, so the sockets are also probed for as
 * long as there are any. Confined to the loop.
 */
final class DepartureWatch {
  /** Other programs may stay for months, where another instance stays for one update. */
  private static final Duration STRANGER_INTERVAL = Duration.ofSeconds(2);

  private final EventLoop loop;
  private final Runnable onDeparture;
  private final CoalescingTask looking;
  private List<SocketKeeper.Neighbour> known = List.of();
  private Cancellable timer = Cancellable.NONE;

  DepartureWatch(EventLoop loop, SocketKeeper keeper, Runnable onDeparture) {
    this.loop = loop;
    this.onDeparture = onDeparture;
    looking = CoalescingTask.of(loop, keeper::neighbours, this::saw);
  }

  void look() {
    looking.request();
  }

  private void saw(List<SocketKeeper.Neighbour> live, @Nullable Throwable error) {
    if (error == null) {
      boolean departed = !live.containsAll(known);
      known = live;
      if (departed) {
        onDeparture.run();
      }
    }
    timer.cancel();
    if (!known.isEmpty()) {
      boolean sibling = known.stream().anyMatch(SocketKeeper.Neighbour::sibling);
      timer =
          loop.schedule(sibling ? SocketKeeper.SIBLING_INTERVAL : STRANGER_INTERVAL, this::look);
    }
  }

  /** Stops, and starts from nothing at the next {@link #look}. */
  void forget() {
    looking.cancel();
    timer.cancel();
    known = List.of();
  }
}

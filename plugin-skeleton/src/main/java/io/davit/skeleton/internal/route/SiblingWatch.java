package io.davit.skeleton.internal.route;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Cancellable;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;

/**
 * Notices when another instance of a plugin leaves. One that is killed leaves its socket behind and
 * causes no file event, so siblings are probed for as long as there are any. Confined to the loop.
 */
final class SiblingWatch {
  static final Duration INTERVAL = Duration.ofMillis(250);

  private final ComponentRuntime runtime;
  private final SocketKeeper keeper;
  private final Runnable onDeparture;
  private List<Path> known = List.of();
  private Cancellable timer = Cancellable.NONE;
  private int epoch;
  private boolean looking;
  private boolean lookAgain;
  private boolean departed;

  SiblingWatch(ComponentRuntime runtime, SocketKeeper keeper, Runnable onDeparture) {
    this.runtime = runtime;
    this.keeper = keeper;
    this.onDeparture = onDeparture;
  }

  /** Looks at the directory now, or once more after the look that is under way. */
  void look() {
    lookAgain = looking;
    if (lookAgain) {
      return;
    }
    timer.cancel();
    looking = true;
    int began = epoch;
    runtime
        .loop()
        .then(
            keeper.siblings(),
            (siblings, error) -> {
              if (began == epoch) {
                looking = false;
                saw(
                    error == null
                        ? siblings.stream().map(SocketKeeper.Sibling::socket).toList()
                        : known);
              }
            });
  }

  private void saw(List<Path> live) {
    departed |= !live.containsAll(known);
    known = live;
    if (lookAgain) {
      look();
    } else if (!known.isEmpty()) {
      timer = runtime.loop().schedule(INTERVAL, this::look);
    }
    if (departed) {
      onDeparture.run();
    }
  }

  /** Whether a sibling has left since the last call. */
  boolean takeDeparture() {
    boolean result = departed;
    departed = false;
    return result;
  }

  /** Stops, and starts from nothing at the next {@link #look}. */
  void forget() {
    timer.cancel();
    epoch++;
    known = List.of();
    looking = false;
    departed = false;
  }
}

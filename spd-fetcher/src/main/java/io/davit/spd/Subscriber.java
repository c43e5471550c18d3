package io.davit.spd;

import io.davit.core.internal.Env;
import io.davit.core.internal.Guard;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * One listener, and the latest state of each profile that it has yet to hear of. Runs on the loop.
 */
final class Subscriber {
  private final Env env;
  private final SpdListener listener;
  private final Guard guard;
  private final Map<ProfileKey, Optional<ServiceProfileDescriptor>> untold = new LinkedHashMap<>();
  private boolean calling;

  Subscriber(Env env, SpdListener listener, int number) {
    this.env = env;
    this.listener = listener;
    this.guard = new Guard(env, "profile listener " + number, Duration.ofSeconds(10), 1);
  }

  void tell(ProfileKey key, Optional<ServiceProfileDescriptor> profile) {
    untold.put(key, profile);
    resume();
  }

  /** Makes the next call, unless one is running or stuck. */
  void resume() {
    if (calling || untold.isEmpty() || guard.stuck() > 0) {
      return;
    }
    Map.Entry<ProfileKey, Optional<ServiceProfileDescriptor>> next =
        untold.entrySet().iterator().next();
    ProfileKey key = next.getKey();
    Optional<ServiceProfileDescriptor> profile = next.getValue();
    untold.remove(key);
    calling = true;
    AtomicBoolean began = new AtomicBoolean();
    env.then(
        guard.run(
            () -> {
              began.set(true);
              listener.changed(key.namespace(), key.name(), profile);
            }),
        (done, error) -> {
          calling = false;
          if (error instanceof TimeoutException && !began.get()) {
            // The deadline passed before a worker was free, so the listener has still not heard.
            untold.putIfAbsent(key, profile);
          }
          resume();
        });
  }

  /** A stuck listener is no reason to restart the agent, which still serves lookups. */
  List<String> problems() {
    return guard.health().problems();
  }

  void close() {
    untold.clear();
    guard.close();
  }
}

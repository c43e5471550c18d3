package io.davit.core.internal.concurrent;

import io.davit.core.ComponentHealth;
import io.davit.core.internal.status.Metrics;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * Hands one listener the newest value of each key, one call at a time, so that a slow listener
 * skips states and holds nothing up. Confined to the loop.
 */
public final class ListenerQueue<K, V> {
  private static final Duration STUCK_INTERVAL = Duration.ofSeconds(1);

  /** Users' code. */
  public interface Listener<K, V> {
    void changed(K key, V value) throws Exception;
  }

  private final EventLoop loop;
  private final CallGuard guard;
  private final Listener<K, V> listener;
  private final Map<K, V> waiting = new LinkedHashMap<>();
  private Cancellable timer = Cancellable.NONE;
  private boolean busy;
  private boolean closed;

  public ListenerQueue(
      EventLoop loop, Metrics metrics, String label, Duration timeout, Listener<K, V> listener) {
    this.loop = loop;
    this.guard = new CallGuard(loop, metrics, label, timeout, 1);
    this.listener = listener;
  }

  public void changed(K key, V value) {
    waiting.put(key, value);
    if (!busy) {
      deliver();
    }
  }

  private void deliver() {
    busy = !waiting.isEmpty();
    if (!busy) {
      return;
    }
    if (guard.stuck() > 0) {
      timer = loop.schedule(STUCK_INTERVAL, this::deliver); // nothing says when it has returned
      return;
    }
    Map.Entry<K, V> oldest = waiting.entrySet().iterator().next();
    K key = oldest.getKey();
    V value = oldest.getValue();
    waiting.remove(key);
    AtomicBoolean began = new AtomicBoolean();
    loop.then(
        guard.run(() -> {
          began.set(true);
          listener.changed(key, value);
        }),
        (done, error) -> {
          if (error instanceof TimeoutException && !began.get() && !closed) {
            // The deadline passed before a worker was free, so the listener has still not
            // heard.
            waiting.putIfAbsent(key, value);
          }
          deliver();
        });
  }

  public ComponentHealth health() {
    return guard.health();
  }

  public void close() {
    closed = true;
    waiting.clear();
    timer.cancel();
    guard.close();
  }
}

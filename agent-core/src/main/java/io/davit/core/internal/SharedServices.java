package io.davit.core.internal;

import io.davit.core.internal.grpc.Transport;
import io.davit.core.internal.text.Errors;
import java.util.ArrayDeque;
import java.util.Comparator;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** An agent's one instance for each key. A slow factory holds up only those who want its key. */
final class SharedServices implements AutoCloseable {
  private static final Logger log = LoggerFactory.getLogger(SharedServices.class);

  private final String agent;
  private final Map<Object, Slot> slots = new ConcurrentHashMap<>();
  private final Deque<Object> newestFirst = new ArrayDeque<>();
  private volatile boolean closed;

  private static final class Slot {
    @Nullable Object service;
  }

  SharedServices(String agent) {
    this.agent = agent;
  }

  Object get(Object key, Supplier<?> factory) {
    Slot slot = slots.computeIfAbsent(key, _ -> new Slot());
    synchronized (slot) {
      if (slot.service == null) {
        checkOpen();
        Object made = factory.get();
        if (!keep(made)) {
          close(made);
          checkOpen();
        }
        slot.service = made;
      }
      return slot.service;
    }
  }

  private void checkOpen() {
    if (closed) {
      throw new IllegalStateException(agent + " is closed");
    }
  }

  private synchronized boolean keep(Object service) {
    return !closed && newestFirst.offerFirst(service);
  }

  /** Those of a type that have been made, newest first. */
  synchronized <T> List<T> all(Class<T> type) {
    return newestFirst.stream().filter(type::isInstance).map(type::cast).toList();
  }

  @Override
  public void close() {
    closed = true;
    // Every other service may hold channels, whichever was made first.
    all(Object.class).stream()
        .sorted(Comparator.comparing(service -> service instanceof Transport))
        .forEach(SharedServices::close);
  }

  private static void close(Object service) {
    try {
      if (service instanceof AutoCloseable closeable) {
        closeable.close();
      }
    } catch (Exception e) {
      log.warn("cannot close {} cleanly", service.getClass().getSimpleName(), Errors.printable(e));
    }
  }
}

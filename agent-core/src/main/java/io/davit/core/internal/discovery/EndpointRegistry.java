package io.davit.core.internal.discovery;

import io.davit.core.PluginStatus;
import io.davit.core.internal.concurrent.Backoff;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.text.Errors;
import io.davit.core.internal.text.Names;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A host's plugins of one type, by name. It tracks connections, not names: of several instances the
 * newest gets the calls, and the others stand by, so an old one leaving never drops its successor.
 * A name with no instance left is remembered for a grace period.
 *
 * <p>Confined to the loop, where it also calls its handler.
 *
 * @param <E> the host's own object for talking to one plugin
 */
public final class EndpointRegistry<E> implements AutoCloseable {
  /** Katalyst's grace period for stopped endpoints. */
  public static final Duration DEFAULT_GRACE_PERIOD = Duration.ofMinutes(5);

  private static final Logger log = LoggerFactory.getLogger(EndpointRegistry.class);

  /** What a host does as its plugins come and go. */
  public interface Handler<E> {
    /**
     * Checks a plugin and builds its endpoint; a failure refuses the plugin and is told to it. The
     * endpoint may be dropped unused, so start nothing that outlives the connection.
     */
    CompletableFuture<E> open(PluginConnection connection);

    /** The endpoint now gets the calls for this name. */
    void activated(String name, E endpoint);

    /** The endpoint gets no more calls. If a successor is there, {@link #activated} follows. */
    void deactivated(String name, E endpoint);

    /** The name has had no instance for the grace period, and is forgotten. */
    void expired(String name);
  }

  private final class Slot {
    final List<PluginConnection> connections = new ArrayList<>();
    @Nullable PluginConnection current;
    @Nullable E endpoint;
    String whyStopped = "";

    /** Ends the grace period or, while there is an endpoint, finds that it has become stable. */
    Cancellable timer = Cancellable.NONE;

    long activatedAt;

    /** It stops soon after each registration, for one reason, so neither is logged. */
    boolean flapping;
  }

  private final EventLoop loop;
  private final String type;
  private final Duration gracePeriod;
  private final Handler<E> handler;
  private final Map<String, Slot> slots = new TreeMap<>();
  private @Nullable Discovery discovery;
  private boolean closed;

  /** The type is one of {@link PluginType}'s. */
  public EndpointRegistry(EventLoop loop, String type, Duration gracePeriod, Handler<E> handler) {
    this.loop = loop;
    this.type = type;
    this.gracePeriod = gracePeriod;
    this.handler = handler;
  }

  /** Takes the plugins of this type that appear in the plugin directories. */
  public void discover(Discovery found) {
    loop.check();
    found.claim(type, this);
    discovery = found;
  }

  /**
   * Takes a connection, from discovery, a Register call or a plugin in this process. If the future
   * fails, the plugin was refused and the connection is closed.
   */
  public CompletableFuture<?> accept(PluginConnection connection) {
    loop.check();
    CompletableFuture<Boolean> accepted = new CompletableFuture<>();
    open(
        connection,
        endpoint -> {
          Slot slot = slots.computeIfAbsent(connection.name(), name -> new Slot());
          slot.connections.add(connection);
          connection.onClose(reason -> lost(slot, connection, reason));
          offer(slot, connection, endpoint);
          connection.closeWhenLost(loop);
          accepted.complete(true);
        },
        accepted::completeExceptionally);
    return accepted;
  }

  private void open(PluginConnection connection, Consumer<E> opened, Consumer<Throwable> refused) {
    CompletableFuture<E> opening;
    try {
      Names.checkPluginName("plugin name", connection.name());
      opening =
          closed
              ? CompletableFuture.failedFuture(new IllegalStateException("the host is stopping"))
              : handler.open(connection);
    } catch (RuntimeException e) {
      opening = CompletableFuture.failedFuture(e);
    }
    loop.then(
        opening,
        (endpoint, error) -> {
          if (error == null && !closed && !connection.isClosed()) {
            opened.accept(endpoint);
            return;
          }
          Throwable cause =
              error != null
                  ? error
                  : new IllegalStateException(
                      closed ? "the host is stopping" : "the connection was lost");
          refused.accept(cause);
          connection.close(Errors.describe(cause));
        });
  }

  private void offer(Slot slot, PluginConnection connection, E endpoint) {
    if (slot.current != null
        && (slot.current.equals(connection) || slot.current.since().isAfter(connection.since()))) {
      return;
    }
    deactivate(slot);
    slot.timer.cancel();
    slot.current = connection;
    slot.endpoint = endpoint;
    slot.activatedAt = loop.nanoTime();
    if (slot.flapping) {
      slot.timer = loop.schedule(Backoff.STABLE, () -> logRegistered(slot, connection));
    } else {
      logRegistered(slot, connection);
    }
    handler.activated(connection.name(), endpoint);
  }

  private void logRegistered(Slot slot, PluginConnection connection) {
    slot.flapping = false;
    log.info(
        "registered {} {}{}",
        type,
        connection.name(),
        connection.socket().map(at -> " at " + at).orElse(""));
  }

  private void logStopped(Slot slot, String name, String reason) {
    boolean again =
        reason.equals(slot.whyStopped)
            && loop.nanoTime() - slot.activatedAt < Backoff.STABLE.toNanos();
    if (!again) {
      log.info("{} {} stopped: {}", type, name, reason);
    } else if (!slot.flapping) {
      log.info("{} {} keeps stopping: {}; not logged again until that changes", type, name, reason);
    }
    slot.flapping = again;
  }

  private void deactivate(Slot slot) {
    PluginConnection connection = slot.current;
    E endpoint = slot.endpoint;
    slot.current = null;
    slot.endpoint = null;
    if (connection != null && endpoint != null) {
      handler.deactivated(connection.name(), endpoint);
    }
  }

  private void lost(Slot slot, PluginConnection connection, String reason) {
    slot.connections.remove(connection);
    if (closed) {
      return;
    }
    if (connection.equals(slot.current)) {
      logStopped(slot, connection.name(), reason);
      beginGrace(connection.name(), slot, reason);
      deactivate(slot);
    }
    if (slot.current == null) {
      slot.connections.stream()
          .max(Comparator.comparing(PluginConnection::since))
          .ifPresent(standby ->
              open(
                  standby,
                  endpoint -> {
                    slots.put(
                        standby.name(), slot); // a short grace period may have passed meanwhile
                    offer(slot, standby, endpoint);
                  },
                  error -> {}));
    }
  }

  /** Begins the grace period of a name that a checkpoint knows, unless its plugin is known too. */
  public void restore(String name) {
    loop.check();
    if (!slots.containsKey(name)) {
      Slot slot = new Slot();
      slots.put(name, slot);
      beginGrace(name, slot, "it has not registered since this host started");
    }
  }

  private void beginGrace(String name, Slot slot, String reason) {
    slot.whyStopped = reason;
    slot.timer.cancel();
    slot.timer =
        loop.schedule(
            gracePeriod,
            () -> {
              if (slot.connections.isEmpty()) {
                slots.remove(name);
              }
              handler.expired(name);
            });
  }

  /** The endpoint that gets the calls for a name now. */
  public Optional<E> get(String name) {
    return Optional.ofNullable(slots.get(name)).map(slot -> slot.endpoint);
  }

  /** The endpoints that get calls now, sorted by name. */
  public Map<String, E> active() {
    Map<String, E> active = new LinkedHashMap<>();
    slots.forEach((name, slot) -> {
      if (slot.endpoint != null) {
        active.put(name, slot.endpoint);
      }
    });
    return active;
  }

  /** The names that are active or within their grace period. */
  public Set<String> names() {
    return new TreeSet<>(slots.keySet());
  }

  /** Every instance of this type: active, standing by, stopped and refused. */
  public List<PluginStatus> plugins() {
    List<PluginStatus> statuses = new ArrayList<>();
    slots.forEach((name, slot) -> {
      for (PluginConnection connection : slot.connections) {
        List<String> problems =
            connection.equals(slot.current)
                ? List.of()
                : List.of("standing by, behind another instance");
        statuses.add(new PluginStatus(type, name, connection.socket(), true, problems));
      }
      if (slot.connections.isEmpty()) {
        statuses.add(
            new PluginStatus(
                type, name, Optional.empty(), false, List.of("stopped: " + slot.whyStopped)));
      }
    });
    if (discovery != null) {
      statuses.addAll(discovery.refused(type));
    }
    return statuses;
  }

  boolean isClosed() {
    return closed;
  }

  /** Closes every connection. The handler hears nothing more. */
  @Override
  public void close() {
    loop.check();
    closed = true;
    if (discovery != null) {
      discovery.hostClosed();
    }
    for (Slot slot : slots.values()) {
      slot.timer.cancel();
      List.copyOf(slot.connections).forEach(connection -> connection.close("the host is stopping"));
    }
    slots.clear();
  }
}

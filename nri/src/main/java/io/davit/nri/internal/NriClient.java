package io.davit.nri.internal;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.PluginStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.CoalescingTask;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Retry;
import io.davit.core.internal.files.InstanceLock;
import io.davit.core.internal.grpc.Sockets;
import io.davit.core.internal.grpc.Transport;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.text.Errors;
import io.davit.nri.Resources;
import io.davit.proto.nri.Container;
import io.davit.proto.nri.Event;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps one plugin connected to its runtime: waits for the socket, warms up, waits for any other
 * instance to leave, dials, and dials again after each loss. Used once, and confined to the loop.
 */
public final class NriClient {
  public static final Path STANDARD_SOCKET = Path.of("/var/run/nri/nri.sock");
  public static final String TYPE = "NriPlugin";

  private static final Logger log = LoggerFactory.getLogger(NriClient.class);

  private enum State {
    NEW,
    PREPARING,
    STANDING_BY,
    DIALLING,
    CONNECTED,
    CLOSED
  }

  private final ComponentRuntime runtime;
  private final EventLoop loop;
  private final Path socket;
  private final NriSession.Plugin plugin;
  private final InstanceLock lock;
  private final Retry retry;
  private final FailureState locking;
  private final FailureState lateness;
  private final CoalescingTask probe;

  private State state = State.NEW;
  private Cancellable watch = Cancellable.NONE;
  private Optional<Sockets.Identity> found = Optional.empty();
  private Optional<Sockets.Identity> dialled = Optional.empty();
  private @Nullable CompletableFuture<?> warming;
  private @Nullable Transport transport;
  private @Nullable Connection connection;

  public NriClient(
      ComponentRuntime runtime,
      Path socket,
      String name,
      int index,
      Set<Event> events,
      NriHandler handler) {
    this.runtime = runtime;
    this.socket = socket.toAbsolutePath();
    loop = runtime.loop();
    plugin = new NriSession.Plugin(name, index, Set.copyOf(events), handler);
    // The socket's directory is the one place that two instances are sure to share.
    lock = InstanceLock.first(this.socket.resolveSibling("davit-" + name + ".lock"));
    // A synchronisation holds up every container, so one that keeps failing must become rare.
    retry =
        new Retry(loop, log, "NRI plugin " + name, Duration.ofMillis(100), Duration.ofSeconds(30));
    locking = new FailureState(log, "the lock of " + name);
    lateness = new FailureState(log, "answering in time for " + name);
    probe = CoalescingTask.blocking(loop, () -> Sockets.identify(socket), this::probed);
  }

  public void start() {
    loop.check();
    loop.then(
        loop.blocking(() ->
            runtime.watcher().watch(Objects.requireNonNull(socket.getParent()), probe::request)),
        (watching, error) -> {
          if (state == State.CLOSED) {
            Optional.ofNullable(watching).ifPresent(Cancellable::cancel);
          } else if (error != null) {
            retry.failed("cannot watch for " + socket, error, this::start);
          } else {
            watch = watching;
            probe.request();
          }
        });
  }

  private void probed(Optional<Sockets.Identity> identity, @Nullable Throwable error) {
    boolean existed = socketExists();
    found = error == null ? identity : Optional.empty();
    if (found.isPresent() && state == State.NEW) {
      prepare();
    } else if (found.isPresent() && state == State.DIALLING && connection == null) {
      if (!found.equals(dialled)) {
        retry.reset();
        dial();
      } else if (!retry.isWaiting()) {
        dial();
      }
    }
    if (existed != socketExists()) {
      plugin.handler().connectionChanged();
    }
  }

  /** Loads and compiles the code of a connection, which otherwise waits until the socket exists. */
  @CanIgnoreReturnValue
  public CompletableFuture<?> warmUp() {
    loop.check();
    if (warming == null || warming.isCompletedExceptionally()) {
      warming =
          loop.blocking(() -> {
            WarmUp.run(plugin.handler());
            return true;
          });
    }
    return warming;
  }

  private void prepare() {
    state = State.PREPARING;
    loop.then(
        warmUp().thenApplyAsync(_ -> runtime.transport(), loop.workers()),
        (loaded, error) -> {
          if (state == State.CLOSED) {
            return;
          }
          if (error != null) {
            retry.failed("cannot prepare " + plugin.name(), error, this::prepare);
          } else {
            transport = loaded;
            lock.standBy(loop, this::lockTried);
          }
        });
  }

  private void lockTried(boolean acts, @Nullable Throwable error) {
    if (state == State.CLOSED) {
      return;
    }
    if (error != null) {
      state = State.PREPARING;
      locking.fail(
          "cannot lock a file beside %s: %s; its directory must be writable"
              .formatted(socket, Errors.describe(error)));
      return;
    }
    locking.end();
    if (acts) {
      state = State.DIALLING;
      probe.request();
    } else if (state != State.STANDING_BY) {
      state = State.STANDING_BY;
      log.info("{} stands by while another instance acts", plugin.name());
    }
  }

  private void dial() {
    retry.cancel();
    dialled = found;
    connection = new Connection();
    connection.session.dial();
  }

  /** Whether the runtime has synchronised the plugin, and sends it events. */
  public boolean isConnected() {
    return state == State.CONNECTED;
  }

  /** Whether another instance has the plugin's lock. */
  public boolean standsBy() {
    return state == State.STANDING_BY;
  }

  /** Whether the socket was there at the latest look. */
  public boolean socketExists() {
    return found.isPresent();
  }

  /** Why it is not connected, or what is wrong although it is. */
  public Optional<String> problem() {
    if (isConnected()) {
      return lateness.problem();
    }
    if (standsBy()) {
      return Optional.of("standing by while another instance acts");
    }
    if (!socketExists()) {
      return Optional.of("waiting for the runtime's NRI socket " + socket);
    }
    return locking.problem().or(retry::problem).or(() -> Optional.of("connecting to " + socket));
  }

  public PluginStatus status() {
    return new PluginStatus(
        TYPE, plugin.name(), Optional.of(socket), isConnected(), problem().stream().toList());
  }

  /**
   * Updates containers outside any event. The runtime takes no update while it waits for an answer,
   * so an answer must never wait for this future.
   */
  public CompletableFuture<?> update(Map<String, Resources> updates) {
    loop.check();
    return connection != null && isConnected()
        ? connection.sender.send(updates)
        : CompletableFuture.failedFuture(new IOException("not connected to " + socket));
  }

  /** Hangs up, and then lets another instance act. */
  public CompletableFuture<?> close() {
    loop.check();
    state = State.CLOSED;
    watch.cancel();
    probe.close();
    retry.forget();
    CompletableFuture<?> hungUp =
        connection == null ? CompletableFuture.completedFuture(true) : connection.close();
    connection = null;
    return hungUp.thenRunAsync(lock::close, loop.workers());
  }

  /** One session, and the updates that depend on what it has seen. */
  private final class Connection implements NriSession.Listener {
    final NriSession session = newSession(plugin, this);
    final UpdateCourier courier = new UpdateCourier(loop, plugin, NriClient.this::newSession);
    final UpdateSender sender =
        new UpdateSender(
            loop,
            updates -> session.takesUpdates() ? session.update(updates) : courier.deliver(updates));

    @Override
    public void synchronised(List<Container> containers, Map<String, Resources> updates) {
      state = State.CONNECTED;
      retry.established();
      lateness.forget();
      sender.synchronised(containers, updates);
      log.info(
          "{} is connected to {}, which has {} containers",
          plugin.name(),
          session.runtimeName(),
          containers.size());
      plugin.handler().connectionChanged();
    }

    @Override
    public void answered(Event event, String containerId, Map<String, Resources> updates) {
      sender.answered(event, containerId, updates);
    }

    @Override
    public void timed(Optional<String> late) {
      late.ifPresentOrElse(lateness::fail, lateness::end);
    }

    @Override
    public void ended(String why) {
      boolean wasConnected = isConnected();
      state = State.DIALLING;
      connection = null;
      close();
      runtime.metrics().count("nri_connection_failed", "plugin", plugin.name());
      String what = wasConnected ? " lost its connection to " : " cannot connect to ";
      retry.failed(plugin.name() + what + socket + ": " + why, probe::request);
      probe.request();
      if (wasConnected) {
        plugin.handler().connectionChanged();
      }
    }

    @CanIgnoreReturnValue
    CompletableFuture<?> close() {
      sender.close();
      courier.close();
      return session.close();
    }
  }

  private NriSession newSession(NriSession.Plugin who, NriSession.Listener listener) {
    return new NriSession(
        loop, runtime.metrics(), Objects.requireNonNull(transport), socket, who, listener);
  }
}

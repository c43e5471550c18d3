package io.davit.skeleton.internal.route;

import io.davit.core.PluginStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.concurrent.Retry;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.grpc.Sockets;
import io.davit.core.internal.grpc.UnixServer;
import io.davit.core.internal.text.Errors;
import io.grpc.Channel;
import io.grpc.ManagedChannel;
import io.grpc.ServerInterceptors;
import io.grpc.ServerServiceDefinition;
import io.grpc.Status;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Registration by calling {@code Register} on the {@code kubelet.sock} of a directory. Such a host
 * never dials a plugin again by itself, so the route registers whenever the host does not hold it.
 * Each socket has a name of its own, so overlapping instances never touch each other's.
 */
public final class DirectRoute implements Route {
  private static final Logger log = LoggerFactory.getLogger(DirectRoute.class);

  /** Longer than the host's own 10 s for dialling back, so that its reason reaches us. */
  private static final Duration REGISTER_TIMEOUT = Duration.ofSeconds(12);

  private static final Duration STREAM_TIMEOUT = Duration.ofSeconds(3);

  /** A socket goes just before its streams end, and the host should see them end first. */
  private static final Duration SETTLE = Duration.ofMillis(50);

  private static final Set<Status.Code> HOST_GONE =
      Set.of(Status.Code.UNAVAILABLE, Status.Code.CANCELLED);

  /** One protocol's {@code Register} call. */
  public interface Registrar {
    /** The endpoint is a bare file name, so it is right wherever the directory is mounted. */
    CompletableFuture<?> register(Channel host, String endpoint, Duration timeout);
  }

  /** For how long a host holds a plugin that has registered. */
  public enum Hold {
    /** The kubelet's device manager: while the stream that it opens after Register lasts. */
    WHILE_STREAMING,
    /**
     * A QRM host: while it stays connected, and until a newer instance comes. It is not called
     * while its directory has a {@code DEPRECATION} file.
     */
    WHILE_CONNECTED
  }

  private final ComponentRuntime runtime;
  private final EventLoop loop;
  private final RoutedPlugin service;
  private final Path hostSocket;
  private final Hold hold;
  private final Registrar registrar;
  private final SocketKeeper keeper;
  private final DepartureWatch departures;
  private final Retry retry;
  private HostStreams streams;
  private Optional<Sockets.Identity> host = Optional.empty();
  private @Nullable Attempt attempt;
  private CompletableFuture<?> unlinking = CompletableFuture.completedFuture(true);
  private boolean outdated;
  private boolean closed;

  public DirectRoute(
      ComponentRuntime runtime, RoutedPlugin service, Path dir, Hold hold, Registrar registrar) {
    this.runtime = runtime;
    this.loop = runtime.loop();
    this.service = service;
    this.hostSocket = dir.resolve("kubelet.sock");
    this.hold = hold;
    this.registrar = registrar;
    String subject = "the registration of " + service.name() + " at " + hostSocket;
    // It starts low because kubelet.sock appears a moment before the kubelet listens on it.
    retry = new Retry(loop, log, subject, Duration.ofMillis(5), Duration.ofSeconds(2));
    streams = new HostStreams(loop);
    keeper =
        new SocketKeeper(runtime, dir, service.registeredName(), service.type(), true, new Owner());
    departures = new DepartureWatch(loop, keeper, this::registerAgain);
  }

  /**
   * Registers once more and lets go of nothing, which every kubelet takes without a gap. It is due
   * when another program with the resource may have left: 1.37 then keeps that one's device list,
   * and earlier ones give up the resource without ending our stream. A plugin cannot tell which
   * kubelet it has, nor which resource a foreign socket served.
   */
  public void registerAgain() {
    loop.check();
    outdated = true;
    review();
  }

  @Override
  public void start(Runnable onCrash) {
    keeper.start(onCrash);
  }

  @Override
  public CompletableFuture<?> close() {
    loop.check();
    closed = true;
    abandon();
    return Futures.all(List.of(keeper.close(), unlinking));
  }

  @Override
  public boolean broken() {
    return keeper.problem().isPresent();
  }

  @Override
  public PluginStatus status() {
    Attempt current = attempt;
    boolean registered = current != null && current.isRegistered();
    Optional<Path> socket = keeper.server().map(UnixServer::socket);
    List<String> problems =
        registered ? List.of() : List.of(keeper.problem().orElseGet(this::whyNot));
    return new PluginStatus(service.type(), service.registeredName(), socket, registered, problems);
  }

  private String whyNot() {
    if (deprecated()) {
      return "not registering at " + hostSocket + ", since a DEPRECATION file is beside it";
    }
    return retry
        .problem()
        .filter(problem -> host.isPresent())
        .orElse("waiting for a host to answer at " + hostSocket);
  }

  private boolean deprecated() {
    return hold == Hold.WHILE_CONNECTED && Files.exists(hostSocket.resolveSibling("DEPRECATION"));
  }

  /** Compares what should be with what is. Every event that may matter ends here. */
  private void review() {
    loop.check();
    if (closed) {
      return;
    }
    UnixServer server = keeper.server().orElse(null);
    Optional<Sockets.Identity> present = Sockets.identify(hostSocket);
    Attempt current = attempt;
    if (present.isPresent() && !present.equals(host)) {
      retry.reset();
      abandon();
    } else if (current != null && current.server != server) {
      abandon();
    }
    host = present;
    current = attempt;
    if (current != null) {
      current.review();
    } else if (server != null && host.isPresent() && !deprecated()) {
      begin(server);
    }
  }

  private void begin(UnixServer server) {
    outdated = false;
    attempt = new Attempt(server);
    attempt.begin();
    lookAround();
  }

  private void lookAround() {
    if (attempt != null && hold == Hold.WHILE_STREAMING) {
      departures.look();
    }
  }

  private void abandon() {
    Attempt current = attempt;
    attempt = null;
    departures.forget();
    retry.cancel();
    if (current != null) {
      current.enter(State.OVER);
      current.channel.shutdownNow();
    }
  }

  private final class Owner implements SocketKeeper.Owner {
    @Override
    public List<ServerServiceDefinition> services() {
      abandon();
      streams = new HostStreams(loop);
      return service.services().stream()
          .map(own -> ServerInterceptors.intercept(own, streams))
          .toList();
    }

    @Override
    public CompletableFuture<?> selfCheck(ManagedChannel channel) {
      return service.warmUp(channel);
    }

    @Override
    public void changed() {
      review();
      lookAround();
    }
  }

  private enum State {
    CALLING,
    ACCEPTED,
    HELD,
    /** The next attempt waits for a timer. */
    OVER
  }

  /** One {@code Register} call, and the time for which the host then holds the plugin. */
  private final class Attempt implements HostStreams.Observer {
    final UnixServer server;
    final ManagedChannel channel = runtime.transport().dial(hostSocket);
    final boolean repeat = streams.anyOpen();
    @Nullable CompletableFuture<Path> link;
    State state = State.CALLING;
    Cancellable timer = Cancellable.NONE;

    Attempt(UnixServer server) {
      this.server = server;
    }

    boolean isRegistered() {
      return state == State.HELD || (repeat && state != State.OVER);
    }

    void begin() {
      expect(REGISTER_TIMEOUT, "no answer");
      streams.expect(this);
      // 1.37 refuses a path that is still connected, and then never notices that it has gone.
      link = repeat ? loop.blocking(this::secondName) : null;
      loop.then(
          (link != null ? link : CompletableFuture.completedFuture(server.socket()))
              .thenCompose(
                  path -> registrar.register(channel, path.toFile().getName(), REGISTER_TIMEOUT)),
          (_, error) -> {
            channel.shutdownNow();
            if (state == State.CALLING) {
              answered(error);
            }
          });
    }

    /** Hidden as {@link UnixServer} hides its own, so that it removes one that a kill leaves. */
    private Path secondName() throws IOException {
      String name = ".davit" + HexFormat.of().toHexDigits(ThreadLocalRandom.current().nextInt());
      return Files.createLink(hostSocket.resolveSibling(name), server.socket());
    }

    private void answered(@Nullable Throwable error) {
      if (error != null && Files.exists(hostSocket) && !Files.isWritable(hostSocket)) {
        failed(
            "user " + System.getProperty("user.name") + " may not connect; run as root",
            this::retry);
      } else if (error != null && HOST_GONE.contains(Rpc.status(error).getCode())) {
        // A stopped host leaves its socket behind, so this is part of every restart.
        log.debug("nobody answers at {}: {}", hostSocket, Errors.describe(error));
        enter(State.OVER);
        retry.later(this::retry);
      } else if (error != null) {
        failed(Errors.describe(error), keeper::renew);
      } else if (hold == Hold.WHILE_CONNECTED) {
        opened();
      } else {
        enter(State.ACCEPTED);
        expect(STREAM_TIMEOUT, "it accepted, but opened no stream");
        review();
      }
    }

    private void expect(Duration timeout, String failure) {
      timer =
          loop.schedule(
              timeout,
              () -> failed(failure + " within " + Errors.describe(timeout), keeper::renew));
    }

    /** The stream may arrive before the answer does. */
    @Override
    public void opened() {
      if (state == State.CALLING || state == State.ACCEPTED) {
        enter(State.HELD);
        retry.established();
        log.info("registered {} at {}", service.name(), hostSocket);
        review();
      }
    }

    void review() {
      if (server.connections() == 0) {
        ended();
      } else if (state == State.HELD && outdated) {
        outdated = false;
        timer.cancel();
        timer =
            loop.schedule(
                SETTLE,
                () -> {
                  enter(State.OVER);
                  DirectRoute.this.begin(server);
                });
      }
    }

    @Override
    public void ended() {
      if (state != State.ACCEPTED && state != State.HELD) {
        return;
      }
      enter(State.OVER);
      log.info("{} lost its host at {}", service.name(), hostSocket);
      retry.later(
          hold == Hold.WHILE_STREAMING ? this::retry : () -> timer = keeper.renewUnlessReplaced());
    }

    /**
     * A host that got the call may still act on it, or may refuse a socket that it believes to be
     * connected. So the next step is mostly a new socket, which settles both.
     */
    private void failed(String reason, Runnable next) {
      enter(State.OVER);
      runtime.metrics().count("plugin_register_failed", "plugin", service.name());
      retry.failed("cannot register " + service.name() + " at " + hostSocket + ": " + reason, next);
    }

    private void retry() {
      abandon();
      DirectRoute.this.review();
    }

    void enter(State next) {
      state = next;
      timer.cancel();
      if (next != State.ACCEPTED) {
        streams.expect(null);
        if (link != null) {
          unlinking = link.thenCompose(path -> loop.blocking(() -> Files.deleteIfExists(path)));
          link = null;
        }
      }
    }
  }
}

package io.davit.skeleton.internal.route;

import io.davit.core.PluginStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Backoff;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.grpc.Sockets;
import io.davit.core.internal.grpc.UnixServer;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.text.Errors;
import io.grpc.Channel;
import io.grpc.ForwardingServerCallListener.SimpleForwardingServerCallListener;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.ServerCall;
import io.grpc.ServerCallHandler;
import io.grpc.ServerInterceptor;
import io.grpc.ServerInterceptors;
import io.grpc.ServerServiceDefinition;
import io.grpc.Status;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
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

  private static final Set<Status.Code> HOST_GONE =
      Set.of(Status.Code.UNAVAILABLE, Status.Code.CANCELLED);

  /** One protocol's {@code Register} call. */
  public interface Registrar {
    /** The endpoint is a bare file name, so it is right wherever the directory is mounted. */
    CompletableFuture<?> register(Channel host, String endpoint, Duration timeout);
  }

  private final ComponentRuntime runtime;
  private final RoutedPlugin service;
  private final Path hostSocket;
  private final Registrar registrar;
  private final @Nullable Runnable endStreams;
  private final SocketKeeper keeper;
  private final SiblingWatch siblings;
  private final FailureState outage;
  // It starts low because kubelet.sock appears a moment before the kubelet listens on it.
  private final Backoff backoff = new Backoff(Duration.ofMillis(5), Duration.ofSeconds(2));
  private Optional<Sockets.Identity> host = Optional.empty();
  private volatile @Nullable Attempt attempt;
  private boolean closed;

  /**
   * A route to the kubelet's device manager, which holds a plugin for as long as the stream that it
   * opens after {@code Register} lasts.
   *
   * @param endStreams ends the service's open streams
   */
  public static DirectRoute toDeviceManager(
      ComponentRuntime runtime,
      RoutedPlugin service,
      Path dir,
      Registrar registrar,
      Runnable endStreams) {
    return new DirectRoute(runtime, service, dir, registrar, endStreams);
  }

  /**
   * A route to a QRM host, which holds a plugin for as long as it stays connected, and drops it for
   * a newer instance. While the directory has a {@code DEPRECATION} file, nothing is called.
   */
  public static DirectRoute toQrmHost(
      ComponentRuntime runtime, RoutedPlugin service, Path dir, Registrar registrar) {
    return new DirectRoute(runtime, service, dir, registrar, null);
  }

  private DirectRoute(
      ComponentRuntime runtime,
      RoutedPlugin service,
      Path dir,
      Registrar registrar,
      @Nullable Runnable endStreams) {
    this.runtime = runtime;
    this.service = service;
    this.hostSocket = dir.resolve("kubelet.sock");
    this.registrar = registrar;
    this.endStreams = endStreams;
    outage = new FailureState(log, "the registration of " + service.name() + " at " + hostSocket);
    keeper =
        new SocketKeeper(runtime, dir, service.registeredName(), service.type(), true, new Owner());
    siblings = new SiblingWatch(runtime, keeper, this::review);
  }

  @Override
  public void start(Runnable onCrash) {
    keeper.start(onCrash);
  }

  @Override
  public CompletableFuture<?> close() {
    closed = true;
    abandon();
    return keeper.close();
  }

  @Override
  public boolean broken() {
    return keeper.problem().isPresent();
  }

  @Override
  public PluginStatus status() {
    Attempt current = attempt;
    boolean registered = current != null && current.state == State.HELD;
    Optional<Path> socket = keeper.server().map(UnixServer::socket);
    List<String> problems =
        registered ? List.of() : List.of(keeper.problem().orElseGet(this::whyNot));
    return new PluginStatus(service.type(), service.registeredName(), socket, registered, problems);
  }

  private String whyNot() {
    if (deprecated()) {
      return "not registering at " + hostSocket + ", since a DEPRECATION file is beside it";
    }
    return outage
        .problem()
        .filter(problem -> host.isPresent())
        .orElse("waiting for a host to answer at " + hostSocket);
  }

  private boolean deprecated() {
    return endStreams == null && Files.exists(hostSocket.resolveSibling("DEPRECATION"));
  }

  /** Compares what should be with what is. Every event that may matter ends here. */
  private void review() {
    if (closed) {
      return;
    }
    UnixServer server = keeper.server().orElse(null);
    Optional<Sockets.Identity> present = Sockets.identify(hostSocket);
    Attempt current = attempt;
    if (present.isPresent() && !present.equals(host)) {
      backoff.reset();
      abandon();
    } else if (current != null && current.server != server) {
      abandon();
    }
    host = present;
    current = attempt;
    if (current != null) {
      current.review();
    } else if (server != null && host.isPresent() && !deprecated()) {
      current = new Attempt(server);
      attempt = current;
      current.begin();
    }
  }

  private void abandon() {
    Attempt current = attempt;
    attempt = null;
    siblings.forget();
    if (current != null) {
      current.enter(State.OVER);
      current.channel.shutdownNow();
    }
  }

  private final class Owner implements SocketKeeper.Owner, ServerInterceptor {
    @Override
    public List<ServerServiceDefinition> services() {
      abandon();
      return service.services().stream()
          .map(own -> ServerInterceptors.intercept(own, this))
          .toList();
    }

    @Override
    public CompletableFuture<?> selfCheck(ManagedChannel channel) {
      return service.warmUp(channel);
    }

    @Override
    public void changed() {
      review();
      if (attempt != null) {
        siblings.look();
      }
    }

    /** The first stream after {@code Register} is the host's. Later ones are tools that look. */
    @Override
    public <Q, R> ServerCall.Listener<Q> interceptCall(
        ServerCall<Q, R> call, Metadata headers, ServerCallHandler<Q, R> next) {
      ServerCall.Listener<Q> listener = next.startCall(call, headers);
      Attempt current = attempt;
      if (call.getMethodDescriptor().getType().serverSendsOneMessage()
          || current == null
          || current.streamSeen.getAndSet(true)) {
        return listener;
      }
      runtime.loop().execute(current::confirm);
      return new SimpleForwardingServerCallListener<>(listener) {
        @Override
        public void onCancel() {
          runtime.loop().execute(current::dropped);
          super.onCancel();
        }

        @Override
        public void onComplete() {
          runtime.loop().execute(current::dropped);
          super.onComplete();
        }
      };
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
  private final class Attempt {
    final UnixServer server;
    final ManagedChannel channel = runtime.transport().dial(hostSocket);
    final AtomicBoolean streamSeen = new AtomicBoolean();
    State state = State.CALLING;
    Cancellable timer = Cancellable.NONE;
    final long began = runtime.loop().nanoTime();

    Attempt(UnixServer server) {
      this.server = server;
    }

    void begin() {
      String endpoint = server.socket().toFile().getName();
      expect(REGISTER_TIMEOUT, "no answer");
      runtime
          .loop()
          .then(
              registrar.register(channel, endpoint, REGISTER_TIMEOUT),
              (unused, error) -> {
                channel.shutdownNow();
                if (state == State.CALLING) {
                  answered(error);
                }
              });
      siblings.look();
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
        timer = runtime.loop().schedule(backoff.next(), this::retry);
      } else if (error != null) {
        failed(Errors.describe(error), keeper::renew);
      } else if (endStreams == null) {
        confirm();
      } else {
        enter(State.ACCEPTED);
        expect(STREAM_TIMEOUT, "it accepted, but opened no stream");
        review();
      }
    }

    private void expect(Duration timeout, String failure) {
      timer =
          runtime
              .loop()
              .schedule(
                  timeout,
                  () -> failed(failure + " within " + Errors.describe(timeout), keeper::renew));
    }

    /** The stream may arrive before the answer does. */
    void confirm() {
      if (state == State.CALLING || state == State.ACCEPTED) {
        enter(State.HELD);
        outage.end();
        log.info("registered {} at {}", service.name(), hostSocket);
        review();
      }
    }

    void review() {
      if (server.connections() == 0) {
        dropped();
      } else if (state == State.HELD && endStreams != null && siblings.takeDeparture()) {
        // When an instance leaves, the v1.34 kubelet disconnects the one that registered last and
        // marks every device unhealthy. If that was the leaver, our stream stays open but is no
        // longer good for anything. If it was us, the stream ends before this timer does.
        timer.cancel();
        timer = runtime.loop().schedule(Duration.ofMillis(100), endStreams);
      }
    }

    void dropped() {
      if (state != State.ACCEPTED && state != State.HELD) {
        return;
      }
      enter(State.OVER);
      log.info("{} lost its host at {}", service.name(), hostSocket);
      Duration delay = backoff.nextAfter(runtime.loop().nanoTime() - began);
      timer =
          endStreams == null
              ? keeper.renewUnlessReplaced(delay)
              : runtime.loop().schedule(delay, this::retry);
    }

    /**
     * A host that got the call may still act on it, or may refuse a socket that it believes to be
     * connected. So the next step is mostly a new socket, which settles both.
     */
    private void failed(String reason, Runnable next) {
      enter(State.OVER);
      Duration delay = backoff.next();
      runtime.metrics().count("plugin_register_failed", "plugin", service.name());
      outage.fail(
          "cannot register "
              + service.name()
              + " at "
              + hostSocket
              + ": "
              + reason
              + "; next try in "
              + Errors.describe(delay));
      timer = runtime.loop().schedule(delay, next);
    }

    private void retry() {
      abandon();
      DirectRoute.this.review();
    }

    void enter(State next) {
      state = next;
      timer.cancel();
    }
  }
}

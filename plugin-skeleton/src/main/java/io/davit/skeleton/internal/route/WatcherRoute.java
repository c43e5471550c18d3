package io.davit.skeleton.internal.route;

import io.davit.core.PluginStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Retry;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.grpc.UnixServer;
import io.davit.core.internal.text.Errors;
import io.davit.proto.registration.InfoRequest;
import io.davit.proto.registration.PluginInfo;
import io.davit.proto.registration.RegistrationGrpc;
import io.davit.proto.registration.RegistrationStatus;
import io.davit.proto.registration.RegistrationStatusResponse;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.ServerCall;
import io.grpc.ServerCallHandler;
import io.grpc.ServerInterceptor;
import io.grpc.ServerInterceptors;
import io.grpc.ServerServiceDefinition;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Registration with a host that watches a directory. Such a host acts only when a socket appears,
 * so the cure for a refusal, a missing verdict or being dropped is always a new socket.
 */
public final class WatcherRoute implements Route {
  private static final Logger log = LoggerFactory.getLogger(WatcherRoute.class);
  private static final Duration WARM_UP_TIMEOUT = Duration.ofSeconds(60);

  /** Hosts may dial for 10 s and then call for 10 s between GetInfo and their verdict. */
  private static final Duration VERDICT_TIMEOUT = Duration.ofSeconds(30);

  /** How long a host gets to come back, or to notice a socket, before we make it a new one. */
  private static final Duration PATIENCE = Duration.ofSeconds(3);

  /** How the kubelet and Katalyst refuse a kind of plugin that is none of their business. */
  private static final String OTHER_KIND = "no handler registered for plugin type";

  private enum State {
    WAITING,
    ASKED,
    REGISTERED,
    REFUSED,
    DROPPED
  }

  private final EventLoop loop;
  private final RoutedPlugin service;
  private final Path dir;
  private final boolean kubelet;
  private final SocketKeeper keeper;
  private final PluginInfo info;
  private final Retry retry;
  private volatile Session session = new Session();

  /** A route to a Katalyst or Davit agent, which stays connected to the plugins that it has. */
  public WatcherRoute(ComponentRuntime runtime, RoutedPlugin service, Path dir) {
    this(runtime, service, dir, false);
  }

  /**
   * A route to the kubelet. It closes idle connections and dials again by itself, so a lack of them
   * means nothing; and it tells instances apart by path, so each gets a socket name of its own.
   */
  public static WatcherRoute toKubelet(ComponentRuntime runtime, RoutedPlugin service, Path dir) {
    return new WatcherRoute(runtime, service, dir, true);
  }

  private WatcherRoute(ComponentRuntime runtime, RoutedPlugin service, Path dir, boolean kubelet) {
    this.loop = runtime.loop();
    this.service = service;
    this.dir = dir;
    this.kubelet = kubelet;
    // An empty endpoint means this very socket, by whichever path the host found it.
    info =
        PluginInfo.newBuilder()
            .setType(service.type())
            .setName(service.registeredName())
            .addAllSupportedVersions(service.versions())
            .build();
    retry =
        new Retry(
            loop,
            log,
            "the registration of " + service.name() + " in " + dir,
            Duration.ofSeconds(1),
            Duration.ofSeconds(30));
    keeper = new SocketKeeper(runtime, dir, service.name(), service.type(), kubelet, new Owner());
  }

  @Override
  public void start(Runnable onCrash) {
    keeper.start(onCrash);
  }

  @Override
  public CompletableFuture<?> close() {
    session.end();
    return keeper.close();
  }

  @Override
  public boolean broken() {
    return keeper.problem().isPresent();
  }

  @Override
  public PluginStatus status() {
    Optional<Path> socket = keeper.server().map(UnixServer::socket);
    boolean registered = socket.isPresent() && session.state == State.REGISTERED;
    String why =
        session.state == State.DROPPED
            ? "its host in " + dir + " has disconnected"
            : "waiting for a host in " + dir;
    List<String> problems =
        registered ? List.of() : List.of(keeper.problem().or(retry::problem).orElse(why));
    return new PluginStatus(service.type(), service.registeredName(), socket, registered, problems);
  }

  private final class Owner implements SocketKeeper.Owner {
    @Override
    public List<ServerServiceDefinition> services() {
      session.end();
      session = new Session();
      return session.services();
    }

    @Override
    public CompletableFuture<?> selfCheck(ManagedChannel channel) {
      Session checked = session;
      return Rpc.call(
              channel,
              RegistrationGrpc.getGetInfoMethod(),
              InfoRequest.getDefaultInstance(),
              WARM_UP_TIMEOUT)
          .thenCompose(_ ->
              Rpc.call(
                  channel,
                  RegistrationGrpc.getNotifyRegistrationStatusMethod(),
                  RegistrationStatus.newBuilder().setPluginRegistered(true).build(),
                  WARM_UP_TIMEOUT))
          .thenCompose(_ -> service.warmUp(channel))
          .thenRun(() -> checked.visible = true);
    }

    @Override
    public void changed() {
      session.review();
    }
  }

  /** What hosts have done with one socket. Calls that reach a replaced socket change nothing. */
  private final class Session implements ServerInterceptor {
    volatile boolean visible;
    volatile boolean used;
    State state = State.WAITING;
    Cancellable timer = Cancellable.NONE;
    @Nullable String doubt;
    boolean served;
    boolean ended;

    List<ServerServiceDefinition> services() {
      List<ServerServiceDefinition> services = new ArrayList<>();
      service.services().forEach(own -> services.add(ServerInterceptors.intercept(own, this)));
      services.add(
          ServerServiceDefinition.builder(RegistrationGrpc.SERVICE_NAME)
              .addMethod(
                  RegistrationGrpc.getGetInfoMethod(),
                  Rpc.direct(request -> {
                    post(this::asked);
                    return info;
                  }))
              .addMethod(
                  RegistrationGrpc.getNotifyRegistrationStatusMethod(),
                  Rpc.direct(verdict -> {
                    post(() -> told(verdict));
                    return RegistrationStatusResponse.getDefaultInstance();
                  }))
              .build());
      return services;
    }

    @Override
    public <Q, R> ServerCall.Listener<Q> interceptCall(
        ServerCall<Q, R> call, Metadata headers, ServerCallHandler<Q, R> next) {
      used = visible;
      return next.startCall(call, headers);
    }

    private void post(Runnable event) {
      if (visible) {
        loop.execute(() -> {
          if (!ended) {
            event.run();
          }
        });
      }
    }

    private void enter(State next) {
      loop.check();
      state = next;
      doubt = null;
      timer.cancel();
      retry.cancel();
    }

    private void asked() {
      // A registered plugin is also asked by tools that only look, and they give no verdict.
      if (state == State.WAITING || state == State.DROPPED) {
        enter(State.ASKED);
        timer = loop.schedule(VERDICT_TIMEOUT, keeper::renew);
      }
    }

    private void told(RegistrationStatus verdict) {
      if (verdict.getPluginRegistered()) {
        enter(State.REGISTERED);
        retry.established();
        log.info("registered {} in {}", service.name(), dir);
        service.accepted();
      } else if (state == State.REGISTERED) {
        // It may be from a second host, so it counts only once nobody uses the socket.
        if (!verdict.getError().contains(OTHER_KIND)) {
          doubt = verdict.getError();
          review();
        }
      } else if (state != State.REFUSED) {
        refused(verdict.getError());
      }
    }

    private void refused(String reason) {
      enter(State.REFUSED);
      retry.failed(
          "the host in " + dir + " refused " + service.name() + ": " + Errors.oneLine(reason),
          keeper::renew);
    }

    void review() {
      UnixServer server = keeper.server().orElse(null);
      if (server == null || ended) {
        return;
      }
      if (!served) {
        served = true;
        if (server.replacedStale() && state == State.WAITING) {
          // A Go host that failed on the stale socket backs off from its path for up to 2 min.
          timer = loop.schedule(PATIENCE, keeper::renew);
        }
      }
      if (state == State.REGISTERED && !kubelet && used && server.connections() == 0) {
        enter(State.DROPPED);
        used = false;
        log.info("the host of {} in {} has disconnected", service.name(), dir);
        retry.later(() -> timer = keeper.renewUnlessReplaced());
      } else if (doubt != null && server.connections() == 0) {
        refused(doubt);
      }
    }

    void end() {
      ended = true;
      timer.cancel();
      retry.cancel();
    }
  }
}

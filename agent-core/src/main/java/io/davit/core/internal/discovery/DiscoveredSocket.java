package io.davit.core.internal.discovery;

import io.davit.core.PluginStatus;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Retry;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.grpc.Sockets;
import io.davit.core.internal.grpc.Transport;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import io.davit.proto.registration.InfoRequest;
import io.davit.proto.registration.PluginInfo;
import io.davit.proto.registration.RegistrationGrpc;
import io.davit.proto.registration.RegistrationStatus;
import io.grpc.ManagedChannel;
import io.grpc.Status;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The host's side of registration for one socket file: GetInfo, validate, register, notify. While
 * the file stays, a failure or a lost connection begins the sequence again. Confined to the loop.
 */
final class DiscoveredSocket {
  private static final Logger log = LoggerFactory.getLogger(DiscoveredSocket.class);
  private static final Duration CALL_TIMEOUT = Duration.ofSeconds(10);

  private final EventLoop loop;
  private final Metrics metrics;
  private final Transport transport;
  private final Path path;
  private final Sockets.Identity identity;
  private final Path root;
  private final Function<String, Optional<EndpointRegistry<?>>> hosts;
  private final RefusalLog refusals;
  private final Retry retry;
  private @Nullable ManagedChannel channel;
  private @Nullable PluginConnection connection;
  private @Nullable PluginStatus failure;

  private boolean closed;

  DiscoveredSocket(
      EventLoop loop,
      Metrics metrics,
      Transport transport,
      Path path,
      Sockets.Identity identity,
      Path root,
      Function<String, Optional<EndpointRegistry<?>>> hosts,
      RefusalLog refusals) {
    this.refusals = refusals;
    this.loop = loop;
    this.metrics = metrics;
    this.transport = transport;
    // The first delays are short because a Go plugin's file appears just before it listens.
    this.retry =
        new Retry(loop, log, path.toString(), Duration.ofMillis(10), Duration.ofSeconds(30));
    this.path = path;
    this.identity = identity;
    this.root = root;
    this.hosts = hosts;
  }

  Path path() {
    return path;
  }

  Sockets.Identity identity() {
    return identity;
  }

  /** Why the latest attempt failed, until one succeeds. */
  Optional<PluginStatus> failure() {
    return Optional.ofNullable(failure);
  }

  void attempt() {
    if (Sockets.length(path) > Sockets.MAX_PATH_BYTES) {
      failure =
          status(
              PluginInfo.getDefaultInstance(),
              "its path is longer than " + Sockets.MAX_PATH_BYTES + " bytes");
      return;
    }
    if (Sockets.isDead(path)) {
      unanswered("nobody listens on it");
      return;
    }
    ManagedChannel dialled = transport.dial(path);
    channel = dialled;
    loop.then(
        Rpc.call(
            dialled,
            RegistrationGrpc.getGetInfoMethod(),
            InfoRequest.getDefaultInstance(),
            CALL_TIMEOUT),
        (info, error) -> {
          if (closed) {
            return;
          }
          if (error == null) {
            register(dialled, info);
            return;
          }
          dialled.shutdownNow();
          if (Rpc.status(error).getCode() == Status.Code.UNIMPLEMENTED) {
            failure = null; // not a registration socket: a plugin's endpoint, or a host's own
          } else {
            unanswered("GetInfo failed: " + Errors.describe(error));
          }
        });
  }

  private void unanswered(String why) {
    log.debug("no plugin at {}: {}", path, why);
    failure = status(PluginInfo.getDefaultInstance(), why);
    tryAgain();
  }

  private void register(ManagedChannel registration, PluginInfo info) {
    EndpointRegistry<?> host = hosts.apply(info.getType()).orElse(null);
    if (host == null) {
      // No verdict: another host may serve this directory, and a refusal would make the plugin
      // replace the socket that it uses. An agent's kinds never change, so there is no next try.
      registration.shutdownNow();
      failure = status(info, "this agent hosts no plugins of type " + Errors.quote(info.getType()));
      refusals.passedOver(info, path);
      return;
    }
    Path endpoint;
    try {
      endpoint = validate(info);
    } catch (IllegalArgumentException e) {
      refuse(registration, info, e);
      return;
    }
    // A channel of its own, as in the kubelet: the verdict must get through even if this one ends.
    PluginConnection made =
        new PluginConnection(
            info.getName(), Optional.of(path), identity.boundAt(), transport.dial(endpoint));
    connection = made;
    loop.then(
        host.accept(made),
        (_, error) -> {
          if (closed) {
            return;
          }
          if (error != null) {
            refuse(registration, info, error);
            return;
          }
          failure = null;
          refusals.accepted(info);
          retry.established();
          tell(registration, RegistrationStatus.newBuilder().setPluginRegistered(true).build());
          if (made.isClosed()) {
            tryAgain();
          }
          made.onClose(reason -> tryAgain());
        });
  }

  /** Returns the socket of the plugin's own service. */
  private Path validate(PluginInfo info) {
    if (!info.getSupportedVersionsList().contains(PluginType.VERSION)) {
      throw new IllegalArgumentException(
          "it speaks "
              + Errors.quote(String.join(", ", info.getSupportedVersionsList()))
              + ", and this agent speaks "
              + PluginType.VERSION);
    }
    if (info.getEndpoint().isEmpty()) {
      return path;
    }
    Path endpoint = Path.of(info.getEndpoint()).normalize();
    if (!endpoint.startsWith(root)) {
      throw new IllegalArgumentException(
          "its endpoint " + Errors.quote(info.getEndpoint()) + " is outside " + root);
    }
    Sockets.checkLength(endpoint);
    return endpoint;
  }

  private void refuse(ManagedChannel registration, PluginInfo info, Throwable error) {
    if (hosts.apply(info.getType()).filter(EndpointRegistry::isClosed).isPresent()) {
      // No verdict: it would send the plugin to a new socket, away from the agent that succeeds us.
      registration.shutdownNow();
      return;
    }
    String why = Errors.describe(error);
    failure = status(info, "refused: " + why);
    metrics.count("plugin_registration_refused");
    refusals.refused(info, path, why);
    tell(registration, RegistrationStatus.newBuilder().setError(why).build());
    tryAgain();
  }

  private void tell(ManagedChannel registration, RegistrationStatus verdict) {
    loop.then(
        Rpc.call(
            registration,
            RegistrationGrpc.getNotifyRegistrationStatusMethod(),
            verdict,
            CALL_TIMEOUT),
        (_, error) -> {
          registration.shutdownNow();
          if (error != null) {
            log.debug("cannot tell {} its status: {}", path, Errors.describe(error));
          }
        });
  }

  private PluginStatus status(PluginInfo info, String problem) {
    return new PluginStatus(
        Errors.oneLine(info.getType()),
        Errors.oneLine(info.getName()),
        Optional.of(path),
        false,
        List.of(problem));
  }

  private void tryAgain() {
    if (!closed) {
      retry.later(this::attempt);
    }
  }

  void close(String reason) {
    closed = true;
    retry.cancel();
    if (connection != null) {
      connection.close(reason);
    }
    if (channel != null) {
      channel.shutdownNow();
    }
  }
}

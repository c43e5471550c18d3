package io.davit.core.internal.grpc;

import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.text.Errors;
import io.grpc.Attributes;
import io.grpc.ConnectivityState;
import io.grpc.ManagedChannel;
import io.grpc.Server;
import io.grpc.ServerServiceDefinition;
import io.grpc.ServerTransportFilter;
import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import io.grpc.netty.shaded.io.netty.channel.ServerChannel;
import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.DirectoryStream;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.time.Duration;
import java.time.Instant;
import java.util.HexFormat;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One gRPC server on one socket file. It binds under a dot name, which hosts ignore, becomes 0600,
 * passes a self-check, and only then appears at its path. It never takes a path from a live owner.
 */
public final class UnixServer implements AutoCloseable {
  private static final Logger log = LoggerFactory.getLogger(UnixServer.class);
  // Generous, since a cold JVM under a CPU limit loads all of gRPC during the check.
  private static final Duration SELF_CHECK_TIMEOUT = Duration.ofSeconds(60);
  private static final Pattern HIDDEN = Pattern.compile("\\.davit[0-9a-f]{8}");

  private final Path socket;
  private final ServerChannel listener;
  private final Server server;
  private final Set<Attributes> connections = ConcurrentHashMap.newKeySet();
  private volatile Optional<Sockets.Identity> identity = Optional.empty();
  private volatile Runnable observer = () -> {};
  private volatile boolean closed;
  private boolean replacedStale;

  /** The path belongs to a process that is still running. */
  public static final class InUseException extends IOException {
    private static final long serialVersionUID = 1;

    InUseException(Path socket) {
      super("cannot serve on " + socket + ": a running process holds it");
    }
  }

  private UnixServer(
      Transport transport, Path socket, Path hidden, List<ServerServiceDefinition> services) {
    this.socket = socket;
    listener = transport.newListener();
    NettyServerBuilder builder =
        transport.server(hidden, listener).addTransportFilter(new Counter());
    services.forEach(builder::addService);
    server = builder.build();
  }

  /** Opens a server whose self-check is a connection alone. Blocks. */
  public static UnixServer open(
      Transport transport, Path socket, List<ServerServiceDefinition> services) throws IOException {
    return open(transport, socket, services, UnixServer::connected);
  }

  /**
   * Creates the directory if needed, replaces a stale socket, and serves. Blocks.
   *
   * @param selfCheck calls the server before anybody else can, which also warms the call path
   * @throws InUseException if a live process holds the path
   */
  public static UnixServer open(
      Transport transport,
      Path socket,
      List<ServerServiceDefinition> services,
      Function<ManagedChannel, CompletableFuture<?>> selfCheck)
      throws IOException {
    Sockets.checkLength(socket);
    Path dir = Objects.requireNonNull(socket.toAbsolutePath().getParent());
    Path hidden =
        dir.resolve(".davit" + HexFormat.of().toHexDigits(ThreadLocalRandom.current().nextInt()));
    UnixServer opened = null;
    try {
      Sockets.createDirectory(dir);
      if (!Files.isWritable(dir)) {
        throw new AccessDeniedException(dir.toString());
      }
      removeAbandoned(dir);
      opened = new UnixServer(transport, socket, hidden, services);
      opened.bind(transport, hidden, selfCheck);
      opened.publish(hidden);
      return opened;
    } catch (IOException | RuntimeException e) {
      if (opened != null) {
        opened.close();
      }
      throw e instanceof InUseException inUse ? inUse : explain(socket, e);
    } finally {
      if (opened != null) {
        Files.deleteIfExists(hidden);
      }
    }
  }

  private static IOException explain(Path socket, Exception cause) {
    String reason = Errors.describe(cause);
    if (cause instanceof AccessDeniedException || reason.contains("Read-only")) {
      reason =
          "user "
              + System.getProperty("user.name")
              + " cannot write to "
              + socket.getParent()
              + "; run as root, and mount the host's directory read-write";
    } else if (cause instanceof FileAlreadyExistsException exists) {
      reason = exists.getFile() + " is another kind of file, and was left as it is";
    } else if (cause.getCause() != null) {
      reason += ": " + Errors.describe(cause.getCause());
    }
    return new IOException("cannot serve on " + socket + ": " + reason, cause);
  }

  /** A process killed while it opened a server leaves the hidden name behind. */
  private static void removeAbandoned(Path dir) throws IOException {
    Instant settled = Instant.now().minusSeconds(10); // a younger one may be about to listen
    try (DirectoryStream<Path> files =
        Files.newDirectoryStream(
            dir, file -> HIDDEN.matcher(file.getFileName().toString()).matches())) {
      for (Path file : files) {
        if (Sockets.identify(file).filter(found -> found.boundAt().isBefore(settled)).isPresent()) {
          Sockets.removeIfDead(file);
        }
      }
    }
  }

  private static CompletableFuture<?> connected(ManagedChannel channel) {
    CompletableFuture<ConnectivityState> ready = new CompletableFuture<>();
    awaitConnection(channel, ready);
    return ready;
  }

  private static void awaitConnection(
      ManagedChannel channel, CompletableFuture<ConnectivityState> ready) {
    ConnectivityState state = channel.getState(true);
    switch (state) {
      case READY -> ready.complete(state);
      case IDLE, CONNECTING ->
          channel.notifyWhenStateChanged(state, () -> awaitConnection(channel, ready));
      default -> ready.completeExceptionally(new IOException("the server does not answer"));
    }
  }

  @SuppressWarnings("FutureReturnValueIgnored")
  private void bind(
      Transport transport, Path hidden, Function<ManagedChannel, CompletableFuture<?>> selfCheck)
      throws IOException {
    server.start();
    Files.setPosixFilePermissions(hidden, PosixFilePermissions.fromString("rw-------"));
    listener.closeFuture().addListener(done -> observer.run());
    ManagedChannel channel = transport.dial(hidden);
    try {
      Futures.await(selfCheck.apply(channel), SELF_CHECK_TIMEOUT);
    } finally {
      channel.shutdownNow();
    }
    connections.clear();
  }

  private void publish(Path hidden) throws IOException {
    replacedStale = Sockets.removeIfDead(socket);
    Optional<Sockets.Identity> bound = Sockets.identify(hidden);
    try {
      Files.createLink(socket, hidden); // unlike a rename, this fails if the path is taken
    } catch (FileAlreadyExistsException e) {
      throw Sockets.identify(socket).isPresent()
          ? new InUseException(socket)
          : new FileAlreadyExistsException(socket.toString());
    }
    identity = bound;
  }

  public Path socket() {
    return socket;
  }

  /** Whether a dead process's socket was at the path. */
  public boolean replacedStale() {
    return replacedStale;
  }

  /** Whether the file at the path is still this server's. */
  public boolean ownsFile() {
    return identity.isPresent()
        && identity
            .map(Sockets.Identity::inode)
            .equals(Sockets.identify(socket).map(Sockets.Identity::inode));
  }

  /** Whether the listener has died without being closed. */
  public boolean crashed() {
    return !closed && !listener.isOpen();
  }

  /** The number of clients that are connected now. */
  public int connections() {
    return connections.size();
  }

  /** Sets the callback for a client coming or going and for a crash. It runs on the I/O thread. */
  public void observe(Runnable onChange) {
    observer = onChange;
  }

  /** Drops the listener and all connections and leaves the file, as a killed process does. */
  public void abort() {
    server.shutdownNow();
    try {
      server.awaitTermination(2, TimeUnit.SECONDS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  /** Removes the socket if it is still this server's, then ends all calls. Blocks briefly. */
  @Override
  public void close() {
    boolean wasClosed = closed;
    closed = true;
    try {
      // An open listener pins its inode number. Otherwise a successor may have been given it.
      if (!wasClosed && ownsFile()) {
        if (listener.isOpen()) {
          Files.deleteIfExists(socket);
        } else {
          Sockets.removeIfDead(socket);
        }
      }
    } catch (IOException e) {
      log.warn("cannot remove {}: {}", socket, Errors.describe(e));
    }
    abort();
  }

  private final class Counter extends ServerTransportFilter {
    @Override
    public Attributes transportReady(Attributes attributes) {
      Attributes tagged =
          attributes.toBuilder().set(Attributes.Key.create("connection"), true).build();
      connections.add(tagged);
      observer.run();
      return tagged;
    }

    @Override
    public void transportTerminated(@Nullable Attributes attributes) {
      if (attributes != null && connections.remove(attributes)) {
        observer.run();
      }
    }
  }
}

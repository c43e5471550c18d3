package io.davit.testkit;

import static io.davit.testkit.KubeletException.calling;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.LinkOption.NOFOLLOW_LINKS;
import static java.nio.file.StandardWatchEventKinds.ENTRY_CREATE;
import static java.nio.file.StandardWatchEventKinds.ENTRY_DELETE;
import static java.util.concurrent.TimeUnit.MILLISECONDS;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.davit.core.internal.grpc.Sockets;
import io.davit.proto.registration.InfoRequest;
import io.davit.proto.registration.PluginInfo;
import io.davit.proto.registration.RegistrationGrpc;
import io.davit.proto.registration.RegistrationStatus;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.ClientInterceptor;
import io.grpc.ManagedChannel;
import io.grpc.MethodDescriptor;
import java.io.IOException;
import java.net.URLEncoder;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.WatchEvent;
import java.nio.file.WatchKey;
import java.nio.file.WatchService;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The kubelet's plugin watcher and manager, for one run. Like them it walks the registry once and
 * then trusts file events, so it shares nothing with the library's own, more forgiving, discovery.
 */
final class PluginWatcher {
  /** The part of the kubelet that takes plugins of one type. Refuses with a KubeletException. */
  interface Handler {
    void validate(PluginInfo info, Path endpoint);

    void register(PluginInfo info, Path endpoint) throws InterruptedException;

    void deregister(String name, Path endpoint);
  }

  /** One appearance of a socket. The same file appearing again is registered again. */
  private record Creation(long serial, boolean link, Sockets.Identity file) {}

  private record Registered(Creation creation, Handler handler, String name, Path endpoint) {}

  private static final long FIRST_BACKOFF_MILLIS = 500;
  private static final long MAX_BACKOFF_MILLIS = 122_000;

  private final KubeletProcess process;
  private final Map<String, Handler> handlers;
  private final WatchService events;

  private final Map<Path, Creation> wanted = new HashMap<>();
  private final Set<Path> reconciling = new HashSet<>();
  private long creations;

  static void start(KubeletProcess process, Path registry, Map<String, Handler> handlers)
      throws IOException {
    PluginWatcher watcher =
        new PluginWatcher(process, handlers, registry.getFileSystem().newWatchService());
    process.closeOnKill(watcher.events);
    watcher.walk(registry);
    process.spawn(watcher::watch);
  }

  private PluginWatcher(
      KubeletProcess process, Map<String, Handler> handlers, WatchService events) {
    this.process = process;
    this.handlers = handlers;
    this.events = events;
  }

  /** Enters hidden directories too, unlike {@link #created}. */
  private void walk(Path directory) throws IOException {
    directory.register(events, ENTRY_CREATE, ENTRY_DELETE);
    try (DirectoryStream<Path> entries = Files.newDirectoryStream(directory)) {
      for (Path entry : entries) {
        if (Files.isDirectory(entry, NOFOLLOW_LINKS)) {
          walk(entry);
        } else if (!isHidden(entry)) {
          wantIfSocket(entry);
        }
      }
    }
  }

  private void watch() throws InterruptedException, IOException {
    while (true) {
      WatchKey key = events.take();
      for (WatchEvent<?> event : key.pollEvents()) {
        if (event.context() instanceof Path name) {
          Path path = ((Path) key.watchable()).resolve(name);
          if (event.kind().equals(ENTRY_CREATE)) {
            created(path);
          } else {
            removed(path);
          }
        }
      }
      key.reset();
    }
  }

  private void created(Path path) throws IOException {
    if (isHidden(path)) {
      return;
    }
    wantIfSocket(path);
    if (Files.isDirectory(path)) {
      try {
        walk(path);
      } catch (NoSuchFileException e) {
        // Gone again, and the sockets in it too.
      }
    }
  }

  private synchronized void wantIfSocket(Path socket) {
    Optional<Sockets.Identity> file = Sockets.identify(socket);
    if (file.isEmpty()) {
      return;
    }
    wanted.put(socket, new Creation(++creations, Files.isSymbolicLink(socket), file.get()));
    notifyAll();
    if (reconciling.add(socket)) {
      process.spawn(() -> new Reconciler(socket).run());
    }
  }

  /** Java reports a rename away as a removal; the kubelet sees none, and keeps the old path. */
  private synchronized void removed(Path socket) {
    Creation creation = wanted.get(socket);
    if (creation != null && (creation.link() || !hasSibling(socket, creation.file()))) {
      wanted.remove(socket);
      notifyAll();
    }
  }

  private static boolean hasSibling(Path socket, Sockets.Identity file) {
    try (Stream<Path> siblings = Files.list(socket.getParent())) {
      return siblings.anyMatch(
          other -> !other.equals(socket) && Sockets.identify(other).equals(Optional.of(file)));
    } catch (IOException e) {
      return false;
    }
  }

  /** Waits until the path is wanted in another state than the registered one, and returns that. */
  private synchronized @Nullable Creation awaitChange(Path socket, @Nullable Registered registered)
      throws InterruptedException {
    Creation current = registered == null ? null : registered.creation();
    while (Objects.equals(wanted.get(socket), current)) {
      wait();
    }
    return wanted.get(socket);
  }

  /** Ends the path's thread if its socket has gone, so that a long test's threads stay flat. */
  private synchronized boolean retire(Path socket) {
    return !wanted.containsKey(socket) && reconciling.remove(socket);
  }

  private static boolean isHidden(Path path) {
    return path.getFileName().toString().startsWith(".");
  }

  /** The kubelet sends the socket's percent-encoded path as the authority. */
  private static ClientInterceptor withAuthorityOf(Path socket) {
    String authority = URLEncoder.encode(socket.toString(), UTF_8);
    return new ClientInterceptor() {
      @Override
      public <Q, R> ClientCall<Q, R> interceptCall(
          MethodDescriptor<Q, R> method, CallOptions options, Channel next) {
        return next.newCall(method, options.withAuthority(authority));
      }
    };
  }

  /** Runs the operations for one path, one at a time. Its back-off outlives the file. */
  private final class Reconciler {
    private final Path socket;
    private @Nullable Registered registered;
    private String name = "";
    private long backoffMillis = FIRST_BACKOFF_MILLIS;

    Reconciler(Path socket) {
      this.socket = socket;
    }

    void run() throws InterruptedException {
      while (registered != null || backoffMillis > FIRST_BACKOFF_MILLIS || !retire(socket)) {
        Creation creation = awaitChange(socket, registered);
        try {
          if (registered != null) {
            deregister();
          } else {
            register(Objects.requireNonNull(creation));
            process.record(new RegistrationAttempt(name, socket, ""));
          }
          backoffMillis = FIRST_BACKOFF_MILLIS;
        } catch (KubeletException e) {
          process.record(new RegistrationAttempt(name, socket, e.reason()));
          MILLISECONDS.sleep(backoffMillis);
          backoffMillis = Math.min(2 * backoffMillis, MAX_BACKOFF_MILLIS);
        }
      }
    }

    private void deregister() {
      if (registered != null) {
        registered.handler().deregister(registered.name(), registered.endpoint());
        registered = null;
      }
    }

    private void register(Creation creation) throws InterruptedException {
      name = "";
      ManagedChannel channel =
          process.dial(
              socket, "RegisterPlugin error -- dial failed at socket " + socket + ", err: ");
      try {
        var plugin =
            RegistrationGrpc.newBlockingStub(channel).withInterceptors(withAuthorityOf(socket));
        PluginInfo info =
            calling(
                "RegisterPlugin error -- failed to get plugin info using RPC GetInfo at socket "
                    + (socket + ", err: "),
                () ->
                    plugin.withDeadlineAfter(1, SECONDS).getInfo(InfoRequest.getDefaultInstance()));
        name = info.getName();
        String error = handOver(info, creation);
        if (!process.faults().has(KubeletFault.NEVER_NOTIFY)) {
          RegistrationStatus status =
              RegistrationStatus.newBuilder()
                  .setPluginRegistered(error.isEmpty())
                  .setError(error)
                  .build();
          try {
            calling(
                error + (error.isEmpty() ? "" : ": ") + "NotifyRegistrationStatus failed: ",
                () -> plugin.withDeadlineAfter(5, SECONDS).notifyRegistrationStatus(status));
          } catch (KubeletException e) {
            if (!process.is134()) {
              deregister();
            }
            throw e;
          }
        }
        if (!error.isEmpty()) {
          throw new KubeletException(error);
        }
      } finally {
        channel.shutdownNow();
      }
    }

    /** Returns the error that the plugin is to be told, or nothing. */
    private String handOver(PluginInfo info, Creation creation) throws InterruptedException {
      Handler handler = handlers.get(info.getType());
      if (handler == null) {
        return "RegisterPlugin error -- no handler registered for plugin type: %s at socket %s"
            .formatted(info.getType(), socket);
      }
      Path endpoint = info.getEndpoint().isEmpty() ? socket : Path.of(info.getEndpoint());
      String step = "validation";
      try {
        handler.validate(info, endpoint);
        // On record before the handler has agreed, which makes a refusal final in 1.34.
        registered = new Registered(creation, handler, name, endpoint);
        step = "registration";
        process.faults().refuseIfInjected();
        handler.register(info, endpoint);
        return "";
      } catch (KubeletException e) {
        if (!process.is134()) {
          registered = null;
        }
        return "RegisterPlugin error -- plugin " + step + " failed with err: " + e.reason();
      }
    }
  }
}

package io.davit.skeleton.internal.route;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Retry;
import io.davit.core.internal.grpc.Sockets;
import io.davit.core.internal.grpc.UnixServer;
import io.davit.core.internal.text.Errors;
import io.grpc.ManagedChannel;
import io.grpc.ServerInterceptors;
import io.grpc.ServerServiceDefinition;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps one socket of a plugin served in one directory. It replaces a socket that was deleted or
 * whose server crashed, retries with back-off, and removes the sockets of the plugin's dead
 * instances. Confined to the loop; binding and unbinding run on workers.
 */
public final class SocketKeeper {
  private static final Logger log = LoggerFactory.getLogger(SocketKeeper.class);

  private static final Duration ANSWER_PATIENCE = Duration.ofSeconds(5);

  /** How often another instance is probed. */
  static final Duration SIBLING_INTERVAL = Duration.ofMillis(250);

  /** The route that uses the socket. */
  public interface Owner {
    /** Called before each new socket is opened, on the loop. Hosts may call from then on. */
    List<ServerServiceDefinition> services();

    /** Calls the server before it is visible. Any thread. */
    CompletableFuture<?> selfCheck(ManagedChannel channel);

    /** The socket, its connections or the files in its directory may have changed. */
    void changed();
  }

  /** A program that serves in the directory now. A sibling is another instance of this plugin. */
  record Neighbour(Sockets.Identity socket, boolean sibling) {}

  private final ComponentRuntime runtime;
  private final EventLoop loop;
  private final Path dir;
  private final SocketNames names;
  private final Owner owner;
  private final Retry retry;
  private final OpenCalls calls = new OpenCalls();
  private boolean fresh;
  private Runnable onCrash = () -> {};
  private Cancellable watch = Cancellable.NONE;

  // Each binding and unbinding waits for the one before, so closing comes last.
  private CompletableFuture<?> work = CompletableFuture.completedFuture(true);
  private @Nullable UnixServer server;

  private boolean closed;

  /** If {@code unique}, each socket has a name that was never used; otherwise only when needed. */
  public SocketKeeper(
      ComponentRuntime runtime,
      Path dir,
      String pluginName,
      String kind,
      boolean unique,
      Owner owner) {
    this.runtime = runtime;
    this.loop = runtime.loop();
    this.dir = dir;
    this.names = new SocketNames(dir, pluginName, kind);
    this.fresh = unique;
    this.owner = owner;
    this.retry =
        new Retry(
            loop,
            log,
            "the socket of " + pluginName + " in " + dir,
            Duration.ofMillis(50),
            Duration.ofSeconds(5));
  }

  public void start(Runnable onCrash) {
    loop.check();
    this.onCrash = onCrash;
    watch = runtime.watcher().watch(dir, this::check);
    open();
  }

  /** The server, once its socket is visible. */
  public Optional<UnixServer> server() {
    return Optional.ofNullable(server);
  }

  /** Why no socket can be served. */
  public Optional<String> problem() {
    return retry.problem();
  }

  /** Removes the socket, which ends its connections, and serves one with a new name. */
  void renew() {
    loop.check();
    if (server != null) {
      fresh = true;
      discard();
      open();
    }
  }

  /**
   * Renews the socket, but not while a newer instance runs: a Go host drops a plugin for a newer
   * instance, and coming back then would have it drop that one in turn.
   */
  Cancellable renewUnlessReplaced() {
    Renewal renewal = new Renewal();
    renewal.look();
    return renewal;
  }

  private final class Renewal implements Cancellable {
    private Cancellable timer = Cancellable.NONE;
    private boolean cancelled;

    void look() {
      Optional<Path> own = server().map(UnixServer::socket);
      loop.then(loop.blocking(() -> hasNewerSibling(own)), this::decide);
    }

    private void decide(Boolean replaced, @Nullable Throwable error) {
      if (cancelled) {
        return;
      }
      if (error == null && replaced) {
        timer = loop.schedule(SIBLING_INTERVAL, this::look);
      } else {
        renew();
      }
    }

    @Override
    public void cancel() {
      cancelled = true;
      timer.cancel();
    }
  }

  private boolean hasNewerSibling(Optional<Path> own) throws IOException {
    Instant ours =
        own.flatMap(Sockets::identify).map(Sockets.Identity::boundAt).orElse(Instant.MIN);
    return sweep(own).stream().anyMatch(sibling -> sibling.socket().boundAt().isAfter(ours));
  }

  /** The siblings, and the live programs that may serve the plugin's resource under any name. */
  CompletableFuture<List<Neighbour>> neighbours() {
    Optional<Path> own = server().map(UnixServer::socket);
    return loop.blocking(() -> {
      List<Neighbour> live = sweep(own);
      names
          .foreign()
          .forEach((socket, identity) -> {
            if (!Sockets.isDead(socket)) {
              live.add(new Neighbour(identity, false));
            }
          });
      return live;
    });
  }

  /** The plugin's other live instances in this directory. Dead ones' sockets are removed. */
  private List<Neighbour> sweep(Optional<Path> own) throws IOException {
    Map<Path, Sockets.Identity> sockets = names.existing();
    own.ifPresent(sockets::remove);
    List<Neighbour> live = new ArrayList<>();
    for (Map.Entry<Path, Sockets.Identity> other : sockets.entrySet()) {
      if (!Sockets.removeIfDead(other.getKey()) && names.isRival(other.getKey())) {
        live.add(new Neighbour(other.getValue(), true));
      }
    }
    return live;
  }

  private void open() {
    boolean unique = fresh;
    List<ServerServiceDefinition> services =
        owner.services().stream().map(own -> ServerInterceptors.intercept(own, calls)).toList();
    CompletableFuture<UnixServer> opening = next(() -> bind(unique, services));
    CompletableFuture<Boolean> settled = new CompletableFuture<>();
    work = settled;
    loop.then(
        opening,
        (opened, error) -> {
          if (error == null && closed) {
            loop.then(loop.blocking(() -> unbind(opened)), (_, _) -> settled.complete(true));
            return;
          }
          settled.complete(true);
          if (error == null) {
            adopt(opened);
          } else if (!closed) {
            failed(error);
          }
        });
  }

  private UnixServer bind(boolean unique, List<ServerServiceDefinition> services)
      throws IOException {
    // Dead sockets go first: a host that keys by name would drop us if they went later.
    boolean stale = !unique && Sockets.isDead(names.plain());
    if (Files.isDirectory(dir) && Files.isWritable(dir)) {
      sweep(stale ? Optional.of(names.plain()) : Optional.empty());
    }
    try {
      return UnixServer.open(
          runtime.transport(), unique ? names.fresh() : names.plain(), services, owner::selfCheck);
    } catch (UnixServer.InUseException e) {
      return UnixServer.open(runtime.transport(), names.fresh(), services, owner::selfCheck);
    }
  }

  private void adopt(UnixServer opened) {
    server = opened;
    retry.established();
    log.debug("serving on {}", opened.socket());
    opened.observe(() -> loop.execute(this::check));
    runtime.watcher().refresh(dir);
    check();
  }

  private void failed(Throwable error) {
    runtime.metrics().count("plugin_start_failed");
    retry.failed(Errors.describe(error), this::open);
    owner.changed();
  }

  private void check() {
    if (closed) {
      return;
    }
    UnixServer current = server;
    if (current != null && current.crashed()) {
      discard();
      retry.failed("the server on " + current.socket() + " crashed", this::open);
      onCrash.run();
    } else if (current != null && !current.ownsFile()) {
      log.debug("{} was removed; serving again", current.socket());
      retry.reset();
      discard();
      open();
    }
    owner.changed();
  }

  private void discard() {
    UnixServer old = server;
    server = null;
    if (old != null) {
      work = next(() -> unbind(old));
    }
  }

  private static boolean unbind(UnixServer old) {
    old.close();
    return true;
  }

  private <T> CompletableFuture<T> next(Callable<T> task) {
    return work.handle((_, error) -> true).thenCompose(_ -> loop.blocking(task));
  }

  /**
   * First lets the calls under way be answered. The kubelet rejects a pod for good when its
   * allocation is cut off, and repeats a prepare only a minute later.
   */
  public CompletableFuture<?> close() {
    loop.check();
    closed = true;
    watch.cancel();
    retry.cancel();
    work = next(() -> calls.awaitNone(ANSWER_PATIENCE));
    discard();
    return work;
  }
}

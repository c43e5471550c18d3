package io.davit.skeleton.internal.route;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Backoff;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.grpc.Sockets;
import io.davit.core.internal.grpc.UnixServer;
import io.davit.core.internal.status.FailureState;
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

  /** The route that uses the socket. */
  public interface Owner {
    /** Called before each new socket is opened, on the loop. Hosts may call from then on. */
    List<ServerServiceDefinition> services();

    /** Calls the server before it is visible. Any thread. */
    CompletableFuture<?> selfCheck(ManagedChannel channel);

    /** The socket, its connections or the files in its directory may have changed. */
    void changed();
  }

  /** Another instance of the plugin that is running now. */
  record Sibling(Path socket, boolean newer) {}

  private final ComponentRuntime runtime;
  private final Path dir;
  private final SocketNames names;
  private final Owner owner;
  private final FailureState outage;
  private final Backoff backoff = new Backoff(Duration.ofMillis(50), Duration.ofSeconds(5));
  private final OpenCalls calls = new OpenCalls();
  private boolean fresh;
  private Runnable onCrash = () -> {};
  private Cancellable watch = Cancellable.NONE;
  private Cancellable retry = Cancellable.NONE;
  // Each binding and unbinding waits for the one before, so closing comes last.
  private CompletableFuture<?> work = CompletableFuture.completedFuture(true);
  private @Nullable UnixServer server;
  private long openedAt;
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
    this.dir = dir;
    this.names = new SocketNames(dir, pluginName, kind);
    this.fresh = unique;
    this.owner = owner;
    this.outage = new FailureState(log, "the socket of " + pluginName + " in " + dir);
  }

  public void start(Runnable onCrash) {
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
    return outage.problem();
  }

  /** Removes the socket, which ends its connections, and serves one with a new name. */
  void renew() {
    if (server != null) {
      fresh = true;
      discard();
      open();
    }
  }

  /**
   * Renews the socket after a delay, but not while a newer instance runs: a Go host drops a plugin
   * for a newer instance, and coming back then would have it drop that one in turn.
   */
  Cancellable renewUnlessReplaced(Duration delay) {
    Renewal renewal = new Renewal();
    renewal.after(delay);
    return renewal;
  }

  private final class Renewal implements Cancellable {
    private Cancellable timer = Cancellable.NONE;
    private boolean cancelled;

    void after(Duration delay) {
      timer = runtime.loop().schedule(delay, () -> runtime.loop().then(siblings(), this::decide));
    }

    private void decide(List<Sibling> live, @Nullable Throwable error) {
      if (cancelled) {
        return;
      }
      if (error == null && live.stream().anyMatch(Sibling::newer)) {
        after(SiblingWatch.INTERVAL);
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

  /** The plugin's other live instances in this directory. Dead ones' sockets are removed. */
  CompletableFuture<List<Sibling>> siblings() {
    Optional<Path> own = server().map(UnixServer::socket);
    return runtime.loop().blocking(() -> sweep(own));
  }

  private List<Sibling> sweep(Optional<Path> own) throws IOException {
    Map<Path, Sockets.Identity> sockets = names.existing();
    Instant ours = own.map(sockets::remove).map(Sockets.Identity::boundAt).orElse(Instant.MIN);
    List<Sibling> live = new ArrayList<>();
    for (Map.Entry<Path, Sockets.Identity> other : sockets.entrySet()) {
      if (!Sockets.removeIfDead(other.getKey()) && names.isRival(other.getKey())) {
        live.add(new Sibling(other.getKey(), other.getValue().boundAt().isAfter(ours)));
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
    runtime
        .loop()
        .then(
            opening,
            (opened, error) -> {
              if (error == null && closed) {
                runtime
                    .loop()
                    .then(
                        runtime.loop().blocking(() -> unbind(opened)),
                        (unused, ignored) -> settled.complete(true));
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
          runtime, unique ? names.fresh() : names.plain(), services, owner::selfCheck);
    } catch (UnixServer.InUseException e) {
      return UnixServer.open(runtime, names.fresh(), services, owner::selfCheck);
    }
  }

  private void adopt(UnixServer opened) {
    server = opened;
    openedAt = runtime.loop().nanoTime();
    outage.end();
    log.debug("serving on {}", opened.socket());
    opened.observe(() -> runtime.loop().execute(this::check));
    runtime.watcher().refresh(dir);
    check();
  }

  private void failed(Throwable error) {
    runtime.metrics().count("plugin_start_failed");
    Duration delay = backoff.next();
    outage.fail(Errors.describe(error) + "; next try in " + Errors.describe(delay));
    retry = runtime.loop().schedule(delay, this::open);
    owner.changed();
  }

  private void check() {
    if (closed) {
      return;
    }
    UnixServer current = server;
    if (current != null && current.crashed()) {
      Duration delay = backoff.nextAfter(runtime.loop().nanoTime() - openedAt);
      outage.fail(
          "the server on " + current.socket() + " crashed; next try in " + Errors.describe(delay));
      discard();
      retry = runtime.loop().schedule(delay, this::open);
      onCrash.run();
    } else if (current != null && !current.ownsFile()) {
      log.debug("{} was removed; serving again", current.socket());
      backoff.reset();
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
    return work.handle((unused, error) -> true)
        .thenCompose(unused -> runtime.loop().blocking(task));
  }

  /**
   * First lets the calls under way be answered. The kubelet rejects a pod for good when its
   * allocation is cut off, and repeats a prepare only a minute later.
   */
  public CompletableFuture<?> close() {
    closed = true;
    watch.cancel();
    retry.cancel();
    work = next(() -> calls.awaitNone(ANSWER_PATIENCE));
    discard();
    return work;
  }
}

package io.davit.core.internal.discovery;

import io.davit.core.ComponentHealth;
import io.davit.core.PluginStatus;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.CoalescingTask;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Retry;
import io.davit.core.internal.files.DirectoryWatcher;
import io.davit.core.internal.grpc.Sockets;
import io.davit.core.internal.grpc.Transport;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Finds the sockets below an agent's plugin directories, and keeps a {@link DiscoveredSocket} for
 * each. File events only wake a pass that compares the files with what is known. Confined to the
 * loop.
 */
public final class Discovery implements AutoCloseable {
  static final int MAX_SOCKETS = 1000;
  static final int MAX_DEPTH = 8;

  private static final Logger log = LoggerFactory.getLogger(Discovery.class);

  private final EventLoop loop;
  private final Metrics metrics;
  private final Supplier<Transport> transport;
  private final Supplier<DirectoryWatcher> watcher;
  private final List<Path> roots;
  private final Map<String, EndpointRegistry<?>> hosts = new HashMap<>();
  private final Map<Path, DiscoveredSocket> sockets = new TreeMap<>();
  private final Map<Path, Cancellable> watches = new HashMap<>();
  private final RefusalLog refusals = new RefusalLog();
  private final FailureState overLimit = new FailureState(log, "taking new plugin sockets");
  private final Retry listing;
  private final CoalescingTask scanning;
  private boolean blind;
  private boolean scanned;
  private boolean closed;

  private record Found(Sockets.Identity identity, Path root) {}

  private record Scan(
      Map<Path, Found> sockets,
      Set<Path> directories,
      Map<Path, String> unlisted,
      List<Path> ignored) {}

  /** The suppliers may block when they are first called, which is on a worker. */
  public Discovery(
      EventLoop loop,
      Metrics metrics,
      Supplier<Transport> transport,
      Supplier<DirectoryWatcher> watcher,
      List<Path> roots) {
    this.loop = loop;
    this.metrics = metrics;
    this.transport = transport;
    this.watcher = watcher;
    this.roots = roots;
    listing =
        new Retry(loop, log, "plugin discovery", Duration.ofMillis(100), Duration.ofSeconds(5));
    scanning = CoalescingTask.blocking(loop, this::scan, this::scanned);
  }

  public void start() {
    scanning.request();
  }

  void claim(String type, EndpointRegistry<?> host) {
    if (hosts.putIfAbsent(type, host) != null) {
      throw new IllegalStateException("the agent already has a host for " + type + " in " + roots);
    }
  }

  void hostClosed() {
    if (hosts.values().stream().allMatch(EndpointRegistry::isClosed)) {
      stop();
    }
  }

  private void scanned(Scan scan, @Nullable Throwable error) {
    blind = error != null || !Collections.disjoint(roots, scan.unlisted().keySet());
    // No file event says that a lack of descriptors or of permission is over.
    if (error != null) {
      listing.failed("cannot list " + roots, error, scanning::request);
      return;
    }
    if (scan.unlisted().isEmpty()) {
      listing.succeeded();
    } else {
      listing.failed(scan.unlisted().values().iterator().next(), scanning::request);
    }
    reconcile(scan);
  }

  private Scan scan() {
    Scan scan = new Scan(new TreeMap<>(), new HashSet<>(), new TreeMap<>(), new ArrayList<>());
    var _ = List.of(transport.get(), watcher.get());
    for (Path root : Sockets.distinctDirectories(roots)) {
      walk(root, root, 0, scan);
    }
    // Stale sockets must not keep a live plugin out.
    Iterator<Path> found = scan.sockets().keySet().iterator();
    while (scan.sockets().size() > MAX_SOCKETS && found.hasNext()) {
      Path socket = found.next();
      if (Sockets.isDead(socket)) {
        found.remove();
        scan.ignored().add(socket);
      }
    }
    return scan;
  }

  private static void walk(Path root, Path dir, int depth, Scan scan) {
    scan.directories().add(dir);
    try (DirectoryStream<Path> entries =
        Files.newDirectoryStream(dir, entry -> !entry.getFileName().toString().startsWith("."))) {
      for (Path entry : entries) {
        Optional<Sockets.Identity> socket = Sockets.identify(entry);
        if (socket.isPresent()) {
          scan.sockets().put(entry, new Found(socket.get(), root));
        } else if (depth < MAX_DEPTH && Files.isDirectory(entry, LinkOption.NOFOLLOW_LINKS)) {
          walk(root, entry, depth + 1, scan);
        }
      }
    } catch (IOException e) {
      if (depth == 0 || !(e instanceof NoSuchFileException)) {
        scan.unlisted()
            .put(
                dir,
                "cannot list the plugin directory "
                    + dir
                    + " as user "
                    + System.getProperty("user.name")
                    + ": "
                    + Errors.describe(e));
      }
    }
  }

  private void reconcile(Scan scan) {
    for (Path path : List.copyOf(watches.keySet())) {
      if (!scan.directories().contains(path)) {
        Objects.requireNonNull(watches.remove(path)).cancel();
      }
    }
    for (Path dir : scan.directories()) {
      if (watches.containsKey(dir)) {
        watcher.get().refresh(dir);
      } else {
        watches.put(dir, watcher.get().watch(dir, scanning::request));
        scanning.request(); // a socket may have come between the listing and the watch
      }
    }
    for (DiscoveredSocket known : List.copyOf(sockets.values())) {
      Found found = scan.sockets().get(known.path());
      Optional<Sockets.Identity> present =
          scan.unlisted().keySet().stream().anyMatch(known.path()::startsWith)
              ? Sockets.identify(known.path())
              : Optional.ofNullable(found).map(Found::identity);
      if (!present.equals(Optional.of(known.identity()))) {
        sockets.remove(known.path());
        known.close("its socket was removed");
      }
    }
    scan.sockets().forEach((path, found) -> add(path, found, scan.ignored()));
    scanned = true;
    if (scan.ignored().isEmpty()) {
      overLimit.end();
    } else {
      overLimit.fail(
          "ignoring " + scan.ignored().get(0) + ": the limit is " + MAX_SOCKETS + " sockets");
    }
  }

  private void add(Path path, Found found, List<Path> ignored) {
    if (sockets.containsKey(path)) {
      return;
    }
    if (sockets.size() >= MAX_SOCKETS) {
      ignored.add(path);
      return;
    }
    DiscoveredSocket socket =
        new DiscoveredSocket(
            loop,
            metrics,
            transport.get(),
            path,
            found.identity(),
            found.root(),
            type -> Optional.ofNullable(hosts.get(type)),
            refusals);
    sockets.put(path, socket);
    socket.attempt();
  }

  List<PluginStatus> refused(String type) {
    return failures().filter(status -> status.type().equals(type)).toList();
  }

  public List<PluginStatus> unclaimed() {
    return failures().filter(status -> !hosts.containsKey(status.type())).toList();
  }

  private Stream<PluginStatus> failures() {
    return sockets.values().stream().flatMap(socket -> socket.failure().stream());
  }

  public ComponentHealth health() {
    if (!scanned && !blind && !closed) {
      return ComponentHealth.notReady("the plugin directories have not been listed yet");
    }
    return new ComponentHealth(
        true,
        !blind,
        Stream.concat(listing.problem().stream(), overLimit.problem().stream()).toList());
  }

  private void stop() {
    closed = true;
    scanning.close();
    listing.cancel();
    watches.values().forEach(Cancellable::cancel);
    sockets.values().forEach(socket -> socket.close("the host is stopping"));
    sockets.clear();
  }

  @Override
  public void close() {
    loop.run(this::stop);
  }
}

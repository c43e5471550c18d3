package io.davit.core.internal.discovery;

import io.davit.core.ComponentHealth;
import io.davit.core.PluginStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Backoff;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.grpc.Sockets;
import io.davit.core.internal.status.FailureState;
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
import java.util.stream.Stream;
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

  private final ComponentRuntime runtime;
  private final List<Path> roots;
  private final Map<String, EndpointRegistry<?>> hosts = new HashMap<>();
  private final Map<Path, DiscoveredSocket> sockets = new TreeMap<>();
  private final Map<Path, Cancellable> watches = new HashMap<>();
  private final FailureState outage = new FailureState(log, "plugin discovery");
  private final RefusalLog refusals = new RefusalLog();
  private final Backoff backoff = new Backoff(Duration.ofMillis(100), Duration.ofSeconds(5));
  private Cancellable retry = Cancellable.NONE;
  private boolean blind;
  private boolean scanned;
  private boolean scanning;
  private boolean dirty;
  private boolean closed;

  private record Found(Sockets.Identity identity, Path root) {}

  private record Scan(
      Map<Path, Found> sockets, Set<Path> directories, Set<Path> unlisted, List<String> problems) {}

  public Discovery(ComponentRuntime runtime, List<Path> roots) {
    this.runtime = runtime;
    this.roots = roots;
    // Not sooner: a plugin would be refused for want of a host that is about to start.
    runtime.afterStart(this::wake);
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

  private void wake() {
    dirty = scanning;
    if (scanning || closed) {
      return;
    }
    scanning = true;
    runtime
        .loop()
        .then(
            runtime.loop().blocking(this::scan),
            (scan, error) -> {
              scanning = false;
              if (closed) {
                return;
              }
              retry.cancel();
              blind = error != null || !Collections.disjoint(roots, scan.unlisted());
              if (error == null) {
                reconcile(scan);
              } else {
                outage.fail("cannot list " + roots + ": " + Errors.describe(error), error);
              }
              // No file event says that a lack of descriptors or of permission is over.
              if (error != null || !scan.unlisted().isEmpty()) {
                retry = runtime.loop().schedule(backoff.next(), this::wake);
              }
              if (dirty) {
                wake();
              }
            });
  }

  private Scan scan() {
    Scan scan = new Scan(new TreeMap<>(), new HashSet<>(), new HashSet<>(), new ArrayList<>());
    for (Path root : Sockets.distinctDirectories(roots)) {
      walk(root, root, 0, scan);
    }
    // Stale sockets must not keep a live plugin out.
    Iterator<Path> found = scan.sockets().keySet().iterator();
    while (scan.sockets().size() > MAX_SOCKETS && found.hasNext()) {
      Path socket = found.next();
      if (Sockets.isDead(socket)) {
        found.remove();
        scan.problems().add(overLimit(socket));
      }
    }
    return scan;
  }

  private static String overLimit(Path socket) {
    return "ignoring " + socket + ": the limit is " + MAX_SOCKETS + " sockets";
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
        scan.unlisted().add(dir);
        scan.problems()
            .add(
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
        runtime.watcher().refresh(dir);
      } else {
        watches.put(dir, runtime.watcher().watch(dir, this::wake));
        dirty = true; // a socket may have come between the listing and the watch
      }
    }
    for (DiscoveredSocket known : List.copyOf(sockets.values())) {
      Found found = scan.sockets().get(known.path());
      Optional<Sockets.Identity> present =
          scan.unlisted().stream().anyMatch(known.path()::startsWith)
              ? Sockets.identify(known.path())
              : Optional.ofNullable(found).map(Found::identity);
      if (!present.equals(Optional.of(known.identity()))) {
        sockets.remove(known.path());
        known.close("its socket was removed");
      }
    }
    scan.sockets().forEach((path, found) -> add(path, found, scan.problems()));
    scanned = true;
    if (scan.problems().isEmpty()) {
      outage.end();
    } else {
      outage.fail(scan.problems().get(0));
    }
  }

  private void add(Path path, Found found, List<String> problems) {
    if (sockets.containsKey(path)) {
      return;
    }
    if (sockets.size() >= MAX_SOCKETS) {
      problems.add(overLimit(path));
      return;
    }
    DiscoveredSocket socket =
        new DiscoveredSocket(
            runtime,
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
    return new ComponentHealth(true, !blind, outage.problem().stream().toList());
  }

  private void stop() {
    closed = true;
    retry.cancel();
    watches.values().forEach(Cancellable::cancel);
    sockets.values().forEach(socket -> socket.close("the host is stopping"));
    sockets.clear();
  }

  @Override
  public void close() {
    runtime.loop().run(this::stop);
  }
}

package io.davit.resource.internal.enforce;

import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.CoalescingTask;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.files.DirectoryWatcher;
import io.davit.core.internal.text.Errors;
import java.io.IOException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Learns of containers from the links that the kubelet puts in {@code /var/log/containers} as soon
 * as it has started one. The pod's status says the same, but up to a second later. Confined to the
 * loop.
 */
final class ContainerLogLinks {
  private static final Logger log = LoggerFactory.getLogger(ContainerLogLinks.class);

  // POD_NAMESPACE_CONTAINER-ID.log -> /var/log/pods/NAMESPACE_POD_UID/CONTAINER/RESTARTS.log
  private static final Pattern NAME = Pattern.compile("-([0-9a-f]{64})\\.log$");
  private static final Pattern TARGET = Pattern.compile("_([^_/]+)/([^/]+)/(\\d{1,9})\\.log$");

  /** The latest start of one container. */
  record Start(String containerId, int restartCount) {}

  private record Key(String kubeletUid, String container) {}

  private final EventLoop loop;
  private final DirectoryWatcher watcher;
  private final Path dir;
  private final Consumer<String> onStart;
  private final CoalescingTask scan;
  private @Nullable CompletableFuture<Cancellable> watch;
  private Map<Key, Start> starts = Map.of();

  /** The callback gets the kubelet's UID of each pod in which a container has started. */
  ContainerLogLinks(EventLoop loop, DirectoryWatcher watcher, Path dir, Consumer<String> onStart) {
    this.loop = loop;
    this.watcher = watcher;
    this.dir = dir;
    this.onStart = onStart;
    scan = CoalescingTask.blocking(loop, this::scan, this::scanned);
  }

  /** Begins to watch, unless it does already. */
  void start() {
    loop.check();
    if (watch == null) {
      watch = loop.blocking(() -> watcher.watch(dir, scan::request));
      loop.then(watch, (watching, error) -> scan.request());
    }
  }

  void stop() {
    loop.check();
    if (watch != null) {
      Futures.whenDone(
          watch, (watching, error) -> Optional.ofNullable(watching).ifPresent(Cancellable::cancel));
      watch = null;
    }
  }

  Optional<Start> latest(String kubeletUid, String container) {
    return Optional.ofNullable(starts.get(new Key(kubeletUid, container)));
  }

  private void scanned(Map<Key, Start> found, @Nullable Throwable error) {
    if (error != null) {
      log.debug("relying on pod statuses alone: {}", Errors.describe(error));
      return;
    }
    Map<Key, Start> previous = starts;
    starts = found;
    found.forEach((key, start) -> {
      if (!start.equals(previous.get(key))) {
        onStart.accept(key.kubeletUid());
      }
    });
  }

  private Map<Key, Start> scan() throws IOException {
    Map<Key, Start> found = new HashMap<>();
    try (DirectoryStream<Path> links = Files.newDirectoryStream(dir)) {
      for (Path link : links) {
        Matcher name = NAME.matcher(link.toString());
        Matcher target = TARGET.matcher(target(link));
        if (name.find() && target.find()) {
          found.merge(
              new Key(target.group(1), target.group(2)),
              new Start(name.group(1), Integer.parseInt(target.group(3))),
              (a, b) -> a.restartCount() > b.restartCount() ? a : b);
        }
      }
    }
    return found;
  }

  private static String target(Path link) {
    try {
      return Files.readSymbolicLink(link).toString();
    } catch (IOException goneOrNoLink) {
      return "";
    }
  }

  void close() {
    stop();
    scan.close();
  }
}

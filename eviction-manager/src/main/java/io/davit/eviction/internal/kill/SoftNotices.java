package io.davit.eviction.internal.kill;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.davit.core.PodView;
import io.davit.core.internal.concurrent.CoalescingTask;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.files.AtomicFiles;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.text.Errors;
import io.davit.core.internal.text.Names;
import java.io.IOException;
import java.nio.file.DirectoryNotEmptyException;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The files by which pods learn that they were named for a soft eviction, and their removal once
 * the pod has gone. Called on the loop; one worker at a time touches the disk.
 */
public final class SoftNotices {
  private static final Logger log = LoggerFactory.getLogger(SoftNotices.class);
  private static final String SEPARATOR = "@@__@@";
  private static final String FILE = "soft_eviction_notify";

  private final EventLoop loop;
  private final Path root;
  private final CoalescingTask task;
  private final FailureState failure = new FailureState(log, "writing soft eviction notices");
  private final Map<String, PodView> pending = new HashMap<>();
  private @Nullable List<PodView> onNode;

  // These are keyed by directory name, and belong to the worker. The first two hold UIDs.
  private final Map<String, String> noticed = new HashMap<>();
  private @Nullable Map<String, String> swept;
  private final Map<String, String> problems = new TreeMap<>();

  public SoftNotices(EventLoop loop, Path root) {
    this.loop = loop;
    this.root = root;
    task = CoalescingTask.of(loop, this::begin, this::ended);
  }

  /**
   * Writes the time into the notices of {@code named}, and clears up after pods not on the node.
   */
  public void update(List<Nomination> named, List<PodView> now) {
    loop.check();
    named.forEach(one -> pending.put(dirName(one.candidate().pod()), one.candidate().pod()));
    if (!named.isEmpty() || !now.equals(onNode) || failure.problem().isPresent()) {
      onNode = now;
      task.request();
    }
  }

  private CompletableFuture<Optional<String>> begin() {
    List<PodView> named = List.copyOf(pending.values());
    List<PodView> now = Objects.requireNonNull(onNode);
    pending.clear();
    return loop.blocking(() -> apply(named, now));
  }

  /** No recovery is logged: a failure may just as well end because its pod has gone. */
  private void ended(Optional<String> problem, @Nullable Throwable error) {
    (error != null ? Optional.of(Errors.describe(error)) : problem)
        .ifPresentOrElse(
            why -> failure.fail("cannot keep the soft eviction notices in " + root + ": " + why),
            failure::forget);
  }

  public Optional<String> problem() {
    return failure.problem();
  }

  public void close() {
    task.close();
  }

  private static String dirName(PodView pod) {
    return pod.name() + SEPARATOR + pod.namespace();
  }

  /** A pod can put anything in its directory, and that must not cost another pod its notice. */
  private Optional<String> apply(List<PodView> named, List<PodView> pods) throws IOException {
    Map<String, String> present = new HashMap<>();
    pods.forEach(pod -> present.put(dirName(pod), pod.uid()));
    if (swept == null) {
      pods.stream().filter(this::wasTold).forEach(pod -> noticed.put(dirName(pod), pod.uid()));
    }
    problems.keySet().retainAll(present.keySet());
    for (PodView pod : named) {
      try {
        if (pod.uid().equals(present.get(dirName(pod)))) {
          write(pod);
          problems.remove(dirName(pod));
        }
      } catch (IOException | IllegalArgumentException e) {
        problems.put(dirName(pod), Errors.describe(e));
      }
    }
    if (!present.equals(swept) && Files.isDirectory(root)) {
      noticed.entrySet().retainAll(present.entrySet());
      try (DirectoryStream<Path> dirs = Files.newDirectoryStream(root, "*" + SEPARATOR + "*")) {
        for (Path dir : dirs) {
          try {
            sweep(dir, present);
          } catch (IOException e) {
            problems.putIfAbsent(dir.getFileName().toString(), Errors.describe(e));
          }
        }
      }
    }
    swept = present;
    return problems.values().stream().findFirst();
  }

  /** Whether an earlier process left a notice for this very pod, not for one that had its name. */
  private boolean wasTold(PodView pod) {
    try {
      Path file = root.resolve(dirName(pod)).resolve(FILE);
      Instant written = Files.getLastModifiedTime(file, LinkOption.NOFOLLOW_LINKS).toInstant();
      // A creation time is cut to whole seconds.
      return pod.creationTime().filter(at -> written.isAfter(at.plusSeconds(1))).isPresent();
    } catch (IOException noNotice) {
      return false;
    }
  }

  private void write(PodView pod) throws IOException {
    Names.checkDnsSubdomain("pod name", pod.name());
    Names.checkDnsLabel("namespace", pod.namespace());
    Path dir = root.resolve(dirName(pod));
    AtomicFiles.SYSTEM.createDirectories(dir, "rwxr-xr-x");
    // A rename replaces a link that the pod left there, where an open would follow it as root.
    AtomicFiles.SYSTEM.write(dir.resolve(FILE), (loop.now() + "\n").getBytes(UTF_8), "rw-r--r--");
    if (!pod.uid().equals(noticed.put(dirName(pod), pod.uid()))) {
      log.info("told {} that it was named for a soft eviction", pod);
    }
  }

  private void sweep(Path dir, Map<String, String> present) throws IOException {
    String name = dir.getFileName().toString();
    if (noticed.containsKey(name) || !Files.isDirectory(dir, LinkOption.NOFOLLOW_LINKS)) {
      return;
    }
    try {
      Files.deleteIfExists(dir.resolve(FILE));
      if (!present.containsKey(name)) {
        Files.delete(dir);
      }
    } catch (DirectoryNotEmptyException e) {
      log.debug("leaving {}, which holds files of the pod's own", dir);
    }
  }
}

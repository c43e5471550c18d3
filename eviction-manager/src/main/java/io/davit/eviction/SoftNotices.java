package io.davit.eviction;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.davit.core.PodView;
import io.davit.core.internal.ComponentRuntime;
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
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The files by which pods learn that they were named for a soft eviction, and their removal once
 * the pod has gone. Called on the loop; one worker at a time touches the disk.
 */
final class SoftNotices {
  private static final Logger log = LoggerFactory.getLogger(SoftNotices.class);
  private static final String SEPARATOR = "@@__@@";
  private static final String FILE = "soft_eviction_notify";

  private final ComponentRuntime runtime;
  private final Path root;
  private final FailureState outage = new FailureState(log, "writing soft eviction notices");
  private final Map<String, PodView> pending = new HashMap<>();
  private boolean busy;

  // These two map directory names to UIDs, and belong to the worker while it is busy.
  private final Map<String, String> noticed = new HashMap<>();
  private @Nullable Map<String, String> swept;

  SoftNotices(ComponentRuntime runtime, Path root) {
    this.runtime = runtime;
    this.root = root;
  }

  /**
   * Writes the time into the notices of {@code named}, and clears up after pods not on the node.
   */
  void update(List<Nomination> named, List<PodView> onNode) {
    named.forEach(one -> pending.put(dirName(one.candidate().pod()), one.candidate().pod()));
    Map<String, String> present = new HashMap<>();
    onNode.forEach(pod -> present.put(dirName(pod), pod.uid()));
    if (busy || (pending.isEmpty() && present.equals(swept))) {
      return;
    }
    List<PodView> pods =
        pending.values().stream()
            .filter(pod -> pod.uid().equals(present.get(dirName(pod))))
            .toList();
    pending.clear();
    busy = true;
    runtime
        .loop()
        .then(
            runtime.loop().blocking(() -> apply(pods, onNode, present)),
            (problems, error) -> {
              busy = false;
              if (error == null && problems.isEmpty()) {
                outage.end();
              } else {
                String why = error != null ? Errors.describe(error) : problems.get(0);
                outage.fail("cannot keep the soft eviction notices in " + root + ": " + why);
              }
            });
  }

  Optional<String> problem() {
    return outage.problem();
  }

  private static String dirName(PodView pod) {
    return pod.name() + SEPARATOR + pod.namespace();
  }

  /** A pod can put anything in its directory, and that must not cost another pod its notice. */
  private List<String> apply(List<PodView> pods, List<PodView> onNode, Map<String, String> present)
      throws IOException {
    if (swept == null) {
      onNode.stream().filter(this::wasTold).forEach(pod -> noticed.put(dirName(pod), pod.uid()));
    }
    List<String> problems = new ArrayList<>();
    for (PodView pod : pods) {
      try {
        write(pod);
      } catch (IOException | IllegalArgumentException e) {
        problems.add(Errors.describe(e));
      }
    }
    if (!present.equals(swept) && Files.isDirectory(root)) {
      noticed.entrySet().retainAll(present.entrySet());
      try (DirectoryStream<Path> dirs = Files.newDirectoryStream(root, "*" + SEPARATOR + "*")) {
        for (Path dir : dirs) {
          try {
            sweep(dir, present);
          } catch (IOException e) {
            problems.add(Errors.describe(e));
          }
        }
      }
    }
    swept = present;
    return problems;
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
    AtomicFiles.SYSTEM.write(
        dir.resolve(FILE), (runtime.loop().now() + "\n").getBytes(UTF_8), "rw-r--r--");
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

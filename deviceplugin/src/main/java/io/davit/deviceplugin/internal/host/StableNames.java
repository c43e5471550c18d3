package io.davit.deviceplugin.internal.host;

import java.nio.file.Path;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/**
 * Names each node after the path that best follows its hardware. The kernel's numbers change with
 * the order of plugging, and the kubelet remembers a pod's devices across that.
 */
final class StableNames {
  private record Named(Path name, Set<Path> paths) {}

  private Map<Path, Named> known = Map.of();

  /** Takes the paths that have led to each node. */
  void update(Map<Path, Set<Path>> pathsByNode) {
    Set<Path> taken = new HashSet<>();
    pathsByNode.values().forEach(taken::addAll);
    Map<Path, Named> next = new HashMap<>();
    pathsByNode.forEach((node, paths) -> {
      Path best = best(node, paths);
      Named before = known.get(node);
      // A node that a pod holds must not come back under another ID as links come and go.
      boolean keep =
          before != null
              && (paths.contains(before.name())
                  ? rank(node, before.name()) <= rank(node, best)
                  : before.paths().containsAll(paths) && taken.add(before.name()));
      next.put(node, new Named(before != null && keep ? before.name() : best, paths));
    });
    known = next;
  }

  Path name(Path node) {
    return Objects.requireNonNull(known.get(node)).name();
  }

  /** The name, unless that link has gone. */
  Path hostPath(Path node) {
    Named named = Objects.requireNonNull(known.get(node));
    return named.paths().contains(named.name()) ? named.name() : best(node, named.paths());
  }

  private static Path best(Path node, Set<Path> paths) {
    return Collections.min(
        paths,
        Comparator.<Path>comparingInt(path -> rank(node, path))
            .thenComparing(Comparator.naturalOrder()));
  }

  private static int rank(Path node, Path path) {
    if (path.equals(node)) {
      return 3;
    }
    String text = path.toString();
    return text.contains("/by-id/") ? 0 : text.contains("/by-path/") ? 2 : 1;
  }
}

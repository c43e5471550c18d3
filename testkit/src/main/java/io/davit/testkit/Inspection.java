package io.davit.testkit;

import static com.google.common.base.Preconditions.checkArgument;
import static java.util.concurrent.CompletableFuture.completedFuture;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.grpc.Sockets;
import io.davit.core.internal.text.Checks;
import io.davit.core.internal.text.Errors;
import java.io.IOException;
import java.nio.file.FileVisitResult;
import java.nio.file.FileVisitor;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.SimpleFileVisitor;
import java.nio.file.attribute.BasicFileAttributes;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;

/**
 * What serves on one socket, found by calls that only read. The plugin may be written in any
 * language. Nothing is registered, allocated or removed, but a device plugin sees a second {@code
 * ListAndWatch} stream come and go.
 *
 * @param answers whether every call was answered
 * @param summary what it is, or why that is unknown
 * @param details what it offers; each is one line, whatever the plugin sent
 */
public record Inspection(Path socket, boolean answers, String summary, List<String> details) {
  /** Reaches the kubelet's sockets from its root, and stops short of what pods' volumes hold. */
  private static final int MAX_DEPTH = 4;

  /** Escapes control characters and shortens long lines. */
  public Inspection {
    summary = Errors.oneLine(summary);
    details = details.stream().map(Errors::oneLine).toList();
  }

  /**
   * Inspects a socket, or every socket up to four levels below a directory, side by side. A
   * directory that cannot be read is listed too, as not answering.
   *
   * @param timeout how long to wait for each call
   * @throws IllegalArgumentException if the path is neither
   */
  public static List<Inspection> of(Path path, Duration timeout) throws IOException {
    Checks.positive("timeout", timeout);
    try (ComponentRuntime runtime = ComponentRuntime.standalone("inspect")) {
      Map<Path, CompletableFuture<Inspection>> results = new TreeMap<>();
      FileVisitor<Path> visitor =
          new SimpleFileVisitor<>() {
            @Override
            public FileVisitResult visitFile(Path file, BasicFileAttributes attributes) {
              if (Sockets.identify(file).isPresent()) {
                results.put(
                    file,
                    runtime.loop().blocking(() -> new Inspector(runtime, file, timeout).inspect()));
              }
              return FileVisitResult.CONTINUE;
            }

            /*
             * Files come and go on a live node, and one closed directory must not hide the rest.
             */
            @Override
            public FileVisitResult visitFileFailed(Path file, IOException e) {
              if (!(e instanceof NoSuchFileException)) {
                String summary = "cannot be searched: " + Errors.describe(e);
                results.put(file, completedFuture(new Inspection(file, false, summary, List.of())));
              }
              return FileVisitResult.CONTINUE;
            }
          };
      Files.walkFileTree(startOf(path), Set.of(), MAX_DEPTH, visitor);
      return results.values().stream().map(CompletableFuture::join).toList();
    }
  }

  private static Path startOf(Path path) throws IOException {
    if (Sockets.identify(path).isPresent()) {
      return path;
    }
    checkArgument(!Files.notExists(path), "%s does not exist", Errors.quote(path.toString()));
    Path real = path.toRealPath();
    checkArgument(
        Files.isDirectory(real),
        "%s is not a socket or a directory",
        Errors.quote(path.toString()));
    return real;
  }
}

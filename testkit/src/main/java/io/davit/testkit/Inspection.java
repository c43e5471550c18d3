package io.davit.testkit;

import io.davit.core.internal.Checks;
import io.davit.core.internal.Env;
import io.davit.core.internal.Errors;
import io.davit.core.internal.Sockets;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Stream;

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
   * Inspects a socket, or every socket up to four levels below a directory, side by side.
   *
   * @param timeout how long to wait for each call
   * @throws IllegalArgumentException if the path is neither
   */
  public static List<Inspection> of(Path path, Duration timeout) throws IOException {
    Checks.positive("timeout", timeout);
    List<Path> sockets = socketsAt(path);
    try (Env env = Env.standalone("inspect")) {
      List<CompletableFuture<Inspection>> results =
          sockets.stream()
              .map(socket -> env.blocking(() -> new Inspector(env, socket, timeout).inspect()))
              .toList();
      return results.stream().map(CompletableFuture::join).toList();
    }
  }

  private static List<Path> socketsAt(Path path) throws IOException {
    if (Sockets.identify(path).isPresent()) {
      return List.of(path);
    }
    if (!Files.isDirectory(path)) {
      throw new IllegalArgumentException(
          Errors.quote(path.toString())
              + (Files.notExists(path) ? " does not exist" : " is not a socket or a directory"));
    }
    try (Stream<Path> files = Files.walk(path.toRealPath(), MAX_DEPTH)) {
      return files.filter(file -> Sockets.identify(file).isPresent()).sorted().toList();
    }
  }
}

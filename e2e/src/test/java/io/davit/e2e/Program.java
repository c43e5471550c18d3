package io.davit.e2e;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.TimeUnit;

/** A child process whose output goes to files. */
final class Program implements AutoCloseable {
  private final Process process;
  private final Path stdout;
  private final Path stderr;

  /** Starts the process; its output goes to {@code logs} with the suffixes .out and .err. */
  Program(Launch launch, Path logs) {
    stdout = Path.of(logs + ".out");
    stderr = Path.of(logs + ".err");
    ProcessBuilder builder =
        new ProcessBuilder(launch.command)
            .redirectOutput(stdout.toFile())
            .redirectError(stderr.toFile());
    builder.environment().putAll(launch.environment);
    try {
      process = builder.start();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  long pid() {
    return process.pid();
  }

  boolean isAlive() {
    return process.isAlive();
  }

  String stdout() {
    return read(stdout);
  }

  String stderr() {
    return read(stderr);
  }

  /** Standard output followed by standard error. */
  String output() {
    return stdout() + stderr();
  }

  /** Waits for text on either stream, and fails at once if the process ends without it. */
  Program awaitOutput(String text) {
    await()
        .failFast(() -> assertThat(isAlive() || output().contains(text)).as(this::output).isTrue())
        .untilAsserted(() -> assertThat(output()).contains(text));
    return this;
  }

  /** Writes a line to standard input. */
  void send(String line) {
    try {
      process.getOutputStream().write((line + "\n").getBytes(UTF_8));
      process.getOutputStream().flush();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Waits for the process to end, and returns its exit code. */
  int awaitExit() {
    return process.onExit().orTimeout(4, TimeUnit.MINUTES).join().exitValue();
  }

  /** Waits for exit code 0, and returns standard output. */
  String awaitSuccess() {
    assertThat(awaitExit()).as(this::output).isZero();
    return stdout();
  }

  /** Sends SIGTERM, and returns the exit code. */
  int terminate() {
    process.toHandle().destroy(); // Process.destroy would close standard input too
    return awaitExit();
  }

  /** Sends SIGKILL, and waits for the process to end. */
  void kill() {
    process.destroyForcibly();
    awaitExit();
  }

  /** Sends SIGSTOP. */
  void suspend() {
    signal("STOP");
  }

  /** Sends SIGCONT. */
  void resume() {
    signal("CONT");
  }

  @Override
  public void close() {
    kill();
  }

  private void signal(String name) {
    Launch kill = Launch.of("sh", "-c", "kill -" + name + " " + pid());
    new Program(kill, stdout.resolveSibling("kill")).awaitSuccess();
  }

  private static String read(Path file) {
    try {
      return new String(Files.readAllBytes(file), UTF_8);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}

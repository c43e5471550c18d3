package io.davit.e2e.bench;

import static com.google.common.base.Preconditions.checkState;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.base.Splitter;
import io.davit.e2e.bench.subject.Lines;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * A child process that takes commands on standard input and writes events to standard output, one
 * to a line, with the kind of event as the first word.
 */
final class Peer implements AutoCloseable {
  private static final Duration PATIENCE = Duration.ofMinutes(3);

  /** The rest of a line, after its kind. */
  record Event(String text) {
    List<String> words() {
      return Splitter.on(' ').splitToList(text);
    }

    long number(int index) {
      return Long.parseLong(words().get(index));
    }

    double[] numbers() {
      return words().stream().mapToDouble(Double::parseDouble).toArray();
    }
  }

  private final Map<String, BlockingQueue<Event>> events = new ConcurrentHashMap<>();
  private final Runnable checkStage;
  private final Path log;
  private final long started;
  private final Process process;
  private final Writer commands;

  /**
   * Starts the process, with its standard error in {@code log}.
   *
   * @param checkStage throws if there is no point in waiting for an event any longer
   */
  Peer(List<String> command, Path log, Runnable checkStage) throws IOException {
    this.checkStage = checkStage;
    this.log = log;
    started = Lines.now();
    process = new ProcessBuilder(command).redirectError(log.toFile()).start();
    commands = process.outputWriter(UTF_8);
    Thread reader = new Thread(this::readEvents, "bench-peer-" + process.pid());
    reader.setDaemon(true);
    reader.start();
  }

  long started() {
    return started;
  }

  void send(Object... words) throws IOException {
    commands.write(
        Arrays.stream(words).map(String::valueOf).collect(Collectors.joining(" ", "", "\n")));
    commands.flush();
  }

  /** Takes the oldest event of a kind, waiting for one if need be. */
  Event await(String kind) throws InterruptedException {
    for (long second = 0; second < PATIENCE.toSeconds(); second++) {
      Event event = queue(kind).poll(1, TimeUnit.SECONDS);
      if (event != null) {
        return event;
      }
      checkStage.run();
    }
    throw new IllegalStateException("no \"" + kind + "\" within " + PATIENCE + "; see " + log);
  }

  /** Waits until a host has accepted this many of go-plugin's plugins. */
  void awaitRegistered(int plugins) throws InterruptedException {
    for (int i = 0; i < plugins; i++) {
      Event verdict = await("notified");
      checkState(verdict.words().getFirst().equals("true"), "a plugin was refused: %s", verdict);
    }
  }

  void awaitLog(String text) throws InterruptedException {
    for (long tenth = 0; !standardError().contains(text); tenth++) {
      checkState(tenth < PATIENCE.toSeconds() * 10, "no \"%s\" in %s", text, log);
      checkStage.run();
      Thread.sleep(100);
    }
  }

  /** Takes all events of a kind that have come so far. */
  List<Event> drain(String kind) {
    List<Event> drained = new ArrayList<>();
    queue(kind).drainTo(drained);
    return drained;
  }

  /** Sends a {@code time} command and returns the samples. */
  double[] time(Object... arguments) throws IOException, InterruptedException {
    send(Stream.concat(Stream.of("time"), Stream.of(arguments)).toArray());
    return await("samples").numbers();
  }

  /** Has go-host make one call; the event holds the time and the answer. */
  Event call(String method, Object argument) throws IOException, InterruptedException {
    send("call", method, argument);
    return await("answer");
  }

  /** Asks go-host for the RPCs of its plugin, in an order in which to call them. */
  List<String> methods() throws IOException, InterruptedException {
    send("methods");
    return await("methods").words();
  }

  long residentBytes() throws IOException {
    return status("VmRSS") * 1024;
  }

  /** The resident memory that no other process could share: all but the pages of mapped files. */
  long privateBytes() throws IOException {
    return status("RssAnon") * 1024;
  }

  /**
   * Starts a measurement of CPU use. It reads each thread's time, because the total of a process
   * comes in steps of 10 ms, which would hide an idle one's use.
   */
  CpuMeter meterCpu() throws IOException {
    long start = System.nanoTime();
    Map<Path, Long> before = cpuNanosByThread("");
    return () -> {
      long used =
          cpuNanosByThread("").entrySet().stream()
              .mapToLong(thread -> thread.getValue() - before.getOrDefault(thread.getKey(), 0L))
              .sum();
      return (double) used / (System.nanoTime() - start);
    };
  }

  /** The CPU time that a JVM has spent compiling so far; none for a Go program. */
  long compilerNanos() throws IOException {
    return cpuNanosByThread("CompilerThre").values().stream().mapToLong(Long::longValue).sum();
  }

  interface CpuMeter {
    double shareOfCore() throws IOException;
  }

  void checkAlive() {
    if (!process.isAlive()) {
      throw new IllegalStateException(
          "exit code " + process.exitValue() + "; " + log + " says:\n" + standardError());
    }
  }

  String standardError() {
    try {
      return Files.readString(log);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Asks first, so that a profiler or a class archive can be written at exit. */
  @Override
  public void close() {
    process.toHandle().destroy();
    process.onExit().completeOnTimeout(process, 30, TimeUnit.SECONDS).join();
    process.destroyForcibly().onExit().join();
  }

  private Map<Path, Long> cpuNanosByThread(String namePart) throws IOException {
    Map<Path, Long> times = new HashMap<>();
    try (Stream<Path> threads = Files.list(proc("task"))) {
      for (Path thread : threads.toList()) {
        try {
          if (Files.readString(thread.resolve("comm")).contains(namePart)) {
            times.put(thread, new Event(Files.readString(thread.resolve("schedstat"))).number(0));
          }
        } catch (IOException ended) {
          // The thread ended after the listing.
        }
      }
    }
    return times;
  }

  private long status(String field) throws IOException {
    return Files.readAllLines(proc("status")).stream()
        .filter(line -> line.startsWith(field + ":"))
        .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")))
        .findFirst()
        .orElseThrow();
  }

  private Path proc(String file) {
    return Path.of("/proc", Long.toString(process.pid()), file);
  }

  private BlockingQueue<Event> queue(String kind) {
    return events.computeIfAbsent(kind, _ -> new LinkedBlockingQueue<>());
  }

  private void readEvents() {
    try (Stream<String> lines = process.inputReader(UTF_8).lines()) {
      lines.forEach(line -> {
        List<String> parts = Splitter.on(' ').limit(2).splitToList(line);
        queue(parts.getFirst()).add(new Event(parts.size() > 1 ? parts.get(1) : ""));
      });
    } catch (UncheckedIOException closed) {
      // Whoever awaits an event learns that the process has ended.
    }
  }
}

package io.davit.testkit;

import com.google.common.io.MoreFiles;
import com.google.common.io.RecursiveDeleteOption;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.Component;
import io.davit.core.internal.grpc.Sockets;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Set;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The surroundings of one test: a directory short enough for sockets, fakes in it, a clock, and the
 * things to close afterwards. Closing it fails if a thread or socket is left over. {@link
 * DavitExtension} makes one for each JUnit test; elsewhere, use try-with-resources.
 *
 * <p>Every thread that the JVM starts meanwhile counts, so tests with a sandbox must not run in
 * parallel.
 */
public final class Sandbox implements AutoCloseable {
  /** Threads of the whole JVM, and those of the JDK's HTTP client, which end with a collection. */
  private static final Pattern SHARED_THREADS =
      Pattern.compile(
          "(ForkJoinPool|process reaper|CompletableFutureDelayScheduler|Attach Listener|junit-"
              + "|awaitility|grpc-(timer|default|shared)|globalEventExecutor|HttpClient-|Keep-Alive"
              + "|CachedSingleThreadScheduler|VirtualThread-|MasterPoller|(Read|Write)-Poller).*");

  private final Set<Thread> threadsBefore = Thread.getAllStackTraces().keySet();
  private final Deque<AutoCloseable> open = new ArrayDeque<>();
  private final FakeClock clock = new FakeClock();
  private final Duration patience;
  private final Path dir;
  private @Nullable FakeKubelet kubelet;
  private @Nullable FakeKatalyst katalyst;
  private @Nullable FakeApiServer apiServer;

  /** Creates the directory. */
  public Sandbox() {
    this(Duration.ofSeconds(20));
  }

  Sandbox(Duration patience) {
    this.patience = patience;
    try {
      // Not java.io.tmpdir, which may leave no room in a socket's 106 bytes.
      dir = Files.createTempDirectory(Path.of("/tmp"), "dv");
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** The directory, which is deleted at the end. The fakes keep to subdirectories. */
  public Path dir() {
    return dir;
  }

  /** The kubelet's clock. Give it to a builder's {@code scheduler} to have a component follow. */
  public FakeClock clock() {
    return clock;
  }

  /** The kubelet, started at the first call. */
  public synchronized FakeKubelet kubelet() {
    if (kubelet == null) {
      kubelet = new FakeKubelet(dir.resolve("k"), clock);
      open.addLast(kubelet);
      kubelet.start();
    }
    return kubelet;
  }

  /** The Katalyst host, started at the first call. */
  public synchronized FakeKatalyst katalyst() {
    if (katalyst == null) {
      katalyst = FakeKatalyst.start(dir.resolve("katalyst"));
      open.addLast(katalyst);
    }
    return katalyst;
  }

  /** The API server, started at the first call. */
  public synchronized FakeApiServer apiServer() {
    if (apiServer == null) {
      apiServer = FakeApiServer.start();
      open.addLast(apiServer);
    }
    return apiServer;
  }

  /** Starts a component, and closes it at the end. */
  @CanIgnoreReturnValue
  public <C extends Component> C start(C component) {
    closeAfter(component).start();
    return component;
  }

  /** Closes this at the end: newest first, and before the fakes. */
  @CanIgnoreReturnValue
  public synchronized <T extends AutoCloseable> T closeAfter(T resource) {
    open.addFirst(resource);
    return resource;
  }

  /**
   * Closes everything and deletes the directory.
   *
   * @throws AssertionError if something fails to close, a thread started since the sandbox was made
   *     will not end, or a process still listens on a socket in the directory
   */
  @Override
  public synchronized void close() {
    List<Throwable> failures = new ArrayList<>();
    while (!open.isEmpty()) {
      attempt(open.removeFirst(), failures);
    }
    if (Files.exists(dir)) {
      attempt(() -> awaitNone("sockets", this::liveSockets), failures);
      attempt(() -> awaitNone("threads", this::newThreads), failures);
      attempt(
          () -> MoreFiles.deleteRecursively(dir, RecursiveDeleteOption.ALLOW_INSECURE), failures);
    }
    if (!failures.isEmpty()) {
      AssertionError error = new AssertionError("the test did not end cleanly: " + failures);
      failures.forEach(error::addSuppressed);
      throw error;
    }
  }

  private static void attempt(AutoCloseable step, List<Throwable> failures) {
    try {
      step.close();
    } catch (Exception | AssertionError e) {
      failures.add(e);
    }
  }

  private void awaitNone(String what, Supplier<List<String>> leftovers) {
    Waiting.until("leftover " + what + " to go", patience, leftovers, List::isEmpty);
  }

  /** A dead socket is no leak: tests make those on purpose, as does a stopped kubelet. */
  private List<String> liveSockets() {
    try (Stream<Path> files = Files.walk(dir)) {
      return files
          .filter(file -> Sockets.identify(file).isPresent() && !Sockets.isDead(file))
          .map(Path::toString)
          .toList();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private List<String> newThreads() {
    return Thread.getAllStackTraces().keySet().stream()
        .filter(thread -> !threadsBefore.contains(thread))
        .map(Thread::getName)
        .filter(name -> !SHARED_THREADS.matcher(name).matches())
        .toList();
  }
}

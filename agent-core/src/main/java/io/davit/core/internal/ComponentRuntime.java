package io.davit.core.internal;

import io.davit.core.AgentContext;
import io.davit.core.CheckpointStore;
import io.davit.core.ComponentHealth;
import io.davit.core.PluginStatus;
import io.davit.core.Scheduler;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Threads;
import io.davit.core.internal.discovery.Discovery;
import io.davit.core.internal.files.DirectoryWatcher;
import io.davit.core.internal.grpc.Transport;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.status.PrometheusText;
import io.davit.core.internal.status.StatusPages;
import io.davit.core.internal.text.Errors;
import io.davit.core.internal.text.Names;
import io.micrometer.core.instrument.MeterRegistry;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.FileSystems;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A component's view of its surroundings: its settings, and the threads and services that it shares
 * with the rest of its agent. All state machines run on the one {@link #loop()}.
 */
public final class ComponentRuntime implements AutoCloseable {
  private static final Path KATALYST_DIR = Path.of("/var/lib/katalyst/plugin-socks");
  private static final Path STATE_DIR = Path.of("/var/lib/davit");

  private final Settings settings;
  private final List<Path> ownPluginDirs;
  private final Shared shared;
  private final boolean root;
  private final EventLoop loop;
  private final Metrics metrics;

  /** What the components of one agent have in common. */
  private static final class Shared {
    final Threads threads;
    final SharedServices services;
    final List<Object> components = new CopyOnWriteArrayList<>();
    final StatusPages pages = new StatusPages();
    final CompletableFuture<Boolean> started = new CompletableFuture<>();

    Shared(Threads threads) {
      this.threads = threads;
      this.services = new SharedServices(threads.name());
    }
  }

  private ComponentRuntime(Settings own, @Nullable ComponentRuntime parent, Shared shared) {
    this.settings = parent == null ? own.copy() : own.over(parent.settings);
    this.ownPluginDirs = List.copyOf(own.pluginDirs);
    this.shared = shared;
    this.root = parent == null;
    if (settings.meterRegistry == null && settings.httpPort >= 0) {
      settings.meterRegistry = PrometheusText.newRegistry();
    }
    Scheduler scheduler = settings.scheduler != null ? settings.scheduler : shared.threads;
    this.loop = new EventLoop(shared.threads, scheduler);
    this.metrics = new Metrics(settings.meterRegistry);
  }

  /** Surroundings with threads of their own, which end with {@link #close()}. */
  public static ComponentRuntime root(String name, Settings settings, Consumer<Throwable> onFatal) {
    return new ComponentRuntime(settings, null, new Shared(new Threads("davit-" + name, onFatal)));
  }

  /** Started surroundings for something that is not a component, such as a fake or a client. */
  public static ComponentRuntime standalone(String name, Settings settings) {
    ComponentRuntime runtime = root(name, settings, fatal -> {});
    runtime.markStarted();
    return runtime;
  }

  public static ComponentRuntime standalone(String name) {
    return standalone(name, new Settings());
  }

  public static ComponentRuntime of(AgentContext context) {
    return ((OwnContext) context).runtime();
  }

  public ComponentRuntime child(Settings own) {
    return new ComponentRuntime(own, this, shared);
  }

  public void markStarted() {
    shared.started.complete(true);
  }

  /** Runs the task on the loop once every component of the agent has started. */
  public void afterStart(Runnable task) {
    loop.then(shared.started, (started, error) -> task.run());
  }

  public String nodeName() {
    if (settings.nodeName != null) {
      return settings.nodeName;
    }
    String name = System.getenv("NODE_NAME");
    if (name == null || name.isBlank()) {
      throw new IllegalStateException("the node's name is unknown; set nodeName or $NODE_NAME");
    }
    return Names.checkDnsSubdomain("$NODE_NAME", name.strip());
  }

  public Path stateDir() {
    return settings.stateDir != null ? settings.stateDir : STATE_DIR;
  }

  /** The store of Davit's own components. The first call blocks on the disk. */
  public CheckpointStore checkpoints() throws IOException {
    return store(
        "", () -> CheckpointStore.open(stateDir(), name -> metrics.count("checkpoint_damaged")));
  }

  CheckpointStore checkpoints(String owner) throws IOException {
    return store(owner, () -> checkpoints().ownedBy(owner));
  }

  private CheckpointStore store(
      String owner, CheckpointStore.Action<CheckpointStore, IOException> open) throws IOException {
    try {
      return shared(
          List.of(CheckpointStore.class, stateDir(), owner),
          () -> {
            try {
              return open.run();
            } catch (IOException e) {
              throw new UncheckedIOException(Errors.describe(e), e);
            }
          });
    } catch (UncheckedIOException e) {
      throw new IOException(e.getMessage(), e);
    }
  }

  /** Where Katalyst's kinds of plugin meet their host: as set here or on the agent. */
  public List<Path> pluginDirs() {
    return settings.pluginDirs.isEmpty() ? List.of(KATALYST_DIR) : List.copyOf(settings.pluginDirs);
  }

  /** For plugins of the kubelet, which must not inherit the directories that their agent hosts. */
  public List<Path> ownPluginDirs(Path standard) {
    return ownPluginDirs.isEmpty() ? List.of(standard) : ownPluginDirs;
  }

  public MeterRegistry meterRegistry() {
    return metrics.registry();
  }

  public Metrics metrics() {
    return metrics;
  }

  public Scheduler scheduler() {
    return settings.scheduler != null ? settings.scheduler : shared.threads;
  }

  /** Makes a component of the agent known to {@link #find}. */
  public void register(Object component) {
    shared.components.add(component);
  }

  <T> Optional<T> find(Class<T> type) {
    return shared.components.stream().filter(type::isInstance).map(type::cast).findFirst();
  }

  StatusPages pages() {
    return shared.pages;
  }

  /**
   * Says, during a component's start, how the node's pods can be watched. The agent's first offer
   * is called on a worker, if and when a plugin or component asks for pods, and again if it throws.
   */
  public void offerPods(Callable<? extends PodFeed> opener) {
    pods().offer(opener);
  }

  SharedPods wantPods() {
    SharedPods pods = pods();
    if (pods.want()) {
      afterStart(pods::open);
    }
    return pods;
  }

  private SharedPods pods() {
    return shared(SharedPods.class, () -> new SharedPods(loop));
  }

  public EventLoop loop() {
    return loop;
  }

  /**
   * The agent's one instance for a key, made on first use. If it is {@link AutoCloseable}, it is
   * closed after the components, newest first. The factory runs on the first caller's thread, and
   * others who want that key wait for it. So ask for a service that reads files during the start or
   * on a worker.
   */
  @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"})
  public <T> T shared(Object key, Supplier<T> factory) {
    return (T) shared.services.get(key, factory);
  }

  public Transport transport() {
    return shared(Transport.class, () -> new Transport(shared.threads.factory("io")));
  }

  /** Loads the transport on a worker, while the caller goes on to start what will need it. */
  public void prepareTransport() {
    // A failure here comes again, and is reported, when the transport is asked for.
    var _ = loop.blocking(Transport::load);
  }

  public DirectoryWatcher watcher() {
    return shared(
        DirectoryWatcher.class,
        () ->
            new DirectoryWatcher(
                loop(),
                shared.threads.factory("watcher"),
                FileSystems.getDefault()::newWatchService));
  }

  public Discovery discovery() {
    List<Path> dirs = pluginDirs();
    return shared(
        List.of(Discovery.class, dirs),
        () -> {
          Discovery discovery = new Discovery(loop, metrics, this::transport, this::watcher, dirs);
          // Not sooner: a socket would be passed over for want of a host that is about to start.
          afterStart(discovery::start);
          return discovery;
        });
  }

  /** Sockets that no host of this agent has claimed; the outermost component lists them. */
  public List<PluginStatus> unclaimedSockets() {
    return root
        ? shared.services.all(Discovery.class).stream()
            .flatMap(found -> found.unclaimed().stream())
            .toList()
        : List.of();
  }

  /** The health of what is shared; the outermost component reports it. */
  public ComponentHealth health() {
    ComponentHealth health = ComponentHealth.OK;
    if (root) {
      health = shared.threads.health();
      for (Discovery discovery : shared.services.all(Discovery.class)) {
        health = health.and(discovery.health());
      }
      for (SharedPods pods : shared.services.all(SharedPods.class)) {
        health = health.and(pods.health());
      }
    }
    return health;
  }

  @Override
  public void close() {
    metrics.close();
    if (root) {
      shared.services.close();
      shared.threads.close();
    }
  }
}

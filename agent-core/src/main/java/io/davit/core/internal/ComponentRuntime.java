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
import io.davit.core.internal.status.StatusServer;
import io.davit.core.internal.text.Errors;
import io.davit.core.internal.text.Names;
import io.micrometer.core.instrument.MeterRegistry;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.FileSystems;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A component's view of its surroundings: its settings, and the threads and services that it shares
 * with the rest of its agent. All state machines run on the one {@link #loop()}.
 */
public final class ComponentRuntime implements AgentContext, AutoCloseable {
  private static final Logger log = LoggerFactory.getLogger(ComponentRuntime.class);
  private static final Path KATALYST_DIR = Path.of("/var/lib/katalyst/plugin-socks");
  private static final Path STATE_DIR = Path.of("/var/lib/davit");

  private final Settings settings;
  private final List<Path> ownPluginDirs;
  private final Shared shared;
  private final boolean root;
  private final Scheduler scheduler;
  private final EventLoop loop;
  private final Metrics metrics;

  /** What the components of one agent have in common. */
  private static final class Shared {
    final Threads threads;
    final Map<Object, Object> services = new LinkedHashMap<>();
    final List<Discovery> discoveries = new CopyOnWriteArrayList<>();
    final CompletableFuture<Boolean> started = new CompletableFuture<>();
    boolean closed;

    Shared(Threads threads) {
      this.threads = threads;
    }
  }

  private ComponentRuntime(Settings own, @Nullable ComponentRuntime parent, Shared shared) {
    this.settings = parent == null ? own.copy() : own.over(parent.settings);
    this.ownPluginDirs = List.copyOf(own.pluginDirs);
    this.shared = shared;
    this.root = parent == null;
    if (settings.meterRegistry == null && settings.httpPort >= 0) {
      settings.meterRegistry = StatusServer.newRegistry();
    }
    this.scheduler = settings.scheduler != null ? settings.scheduler : shared.threads;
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
    return (ComponentRuntime) context;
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

  @Override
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

  @Override
  public CheckpointStore checkpoints() throws IOException {
    Path dir = stateDir();
    try {
      return shared(List.of(CheckpointStore.class, dir), () -> openStore(dir));
    } catch (UncheckedIOException e) {
      throw new IOException(e.getMessage(), e);
    }
  }

  private CheckpointStore openStore(Path dir) {
    try {
      return CheckpointStore.open(dir, name -> metrics.count("checkpoint_damaged"));
    } catch (IOException e) {
      throw new UncheckedIOException(Errors.describe(e), e);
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

  @Override
  public MeterRegistry meterRegistry() {
    return metrics.registry();
  }

  public Metrics metrics() {
    return metrics;
  }

  @Override
  public Scheduler scheduler() {
    return scheduler;
  }

  public EventLoop loop() {
    return loop;
  }

  /**
   * The agent's one instance for a key, made on first use. If it is {@link AutoCloseable}, it is
   * closed after the components, newest first. The factory must not wait for the loop.
   */
  @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"})
  public <T> T shared(Object key, Supplier<T> factory) {
    synchronized (shared) {
      Object service = shared.services.get(key);
      if (service == null) {
        if (shared.closed) {
          throw new IllegalStateException(shared.threads.name() + " is closed");
        }
        service = factory.get();
        shared.services.put(key, service);
      }
      return (T) service;
    }
  }

  public Transport transport() {
    return shared(Transport.class, () -> new Transport(shared.threads.factory("io")));
  }

  /** Loads the transport on a worker, while the caller goes on to start what will need it. */
  public void prepareTransport() {
    // A failure here comes again, and is reported, when the transport is asked for.
    var unused = loop.blocking(Transport::load);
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
          Discovery discovery = new Discovery(this, dirs);
          shared.discoveries.add(discovery);
          return discovery;
        });
  }

  /** Sockets that no host of this agent has claimed; the outermost component lists them. */
  public List<PluginStatus> unclaimedSockets() {
    return root
        ? shared.discoveries.stream().flatMap(found -> found.unclaimed().stream()).toList()
        : List.of();
  }

  /** The health of what is shared; the outermost component reports it. */
  public ComponentHealth health() {
    ComponentHealth health = ComponentHealth.OK;
    if (root) {
      health = shared.threads.health();
      for (Discovery discovery : shared.discoveries) {
        health = health.and(discovery.health());
      }
    }
    return health;
  }

  @Override
  public void close() {
    metrics.close();
    if (!root) {
      return;
    }
    List<Object> services;
    synchronized (shared) {
      shared.closed = true;
      services = new ArrayList<>(shared.services.values());
    }
    // Every other service may hold channels, whichever was made first.
    Collections.reverse(services);
    services.sort(Comparator.comparing(service -> service instanceof Transport));
    for (Object service : services) {
      if (service instanceof AutoCloseable closeable) {
        try {
          closeable.close();
        } catch (Exception e) {
          log.warn("cannot close {} cleanly", service.getClass().getSimpleName(), e);
        }
      }
    }
    shared.threads.close();
  }
}

package io.davit.core;

import com.google.common.util.concurrent.Uninterruptibles;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.Dependencies;
import io.davit.core.internal.HeapTrimmer;
import io.davit.core.internal.OwnContext;
import io.davit.core.internal.Settings;
import io.davit.core.internal.StatusEndpoint;
import io.davit.core.internal.grpc.NettyProperties;
import io.davit.core.internal.grpc.Sockets;
import io.davit.core.internal.text.Checks;
import io.davit.core.internal.text.Errors;
import io.davit.core.internal.text.Names;
import io.micrometer.core.instrument.MeterRegistry;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Something that runs: a plugin's wrapper or manager, a host of plugins, or a whole {@link
 * NodeAgent}. It is started once and closed once, alone or as part of an agent.
 *
 * <p>Starting does not wait for a kubelet, a host or an API server. What is absent or failing is
 * tried again until {@link #close()}, and shows in {@link #health()} meanwhile.
 */
public abstract class Component implements AutoCloseable {
  private static final Logger log = LoggerFactory.getLogger(Component.class);

  private enum State {
    NEW,
    STARTING,
    RUNNING,
    CLOSED
  }

  private final String name;
  private final Settings settings;
  private final Object lifecycle = new Object();
  private final CompletableFuture<@Nullable Throwable> ended = new CompletableFuture<>();
  private volatile State state = State.NEW;
  private volatile @Nullable ComponentRuntime runtime;
  private volatile @Nullable OwnContext context;
  private volatile @Nullable StatusEndpoint http;

  /** A component with no settings of its own. In a {@link NodeAgent} it has the agent's. */
  protected Component(String name) {
    this(name, new Settings());
  }

  /** Takes a copy of the builder's common settings. */
  protected Component(String name, Builder<?> builder) {
    this(name, builder.settings.copy());
  }

  private Component(String name, Settings settings) {
    if (name.isBlank()) {
      throw new IllegalArgumentException("a component's name must not be blank");
    }
    this.name = name;
    this.settings = settings;
  }

  /** Starts the work, on the thread that called {@link #start()}. After a throw, onClose runs. */
  protected abstract void onStart(AgentContext context) throws Exception;

  /**
   * Ends the work within a bounded time. Runs once, and only if {@link #onStart} was called. The
   * tasks of its context have been cancelled by then.
   */
  protected abstract void onClose() throws Exception;

  /** The health of the running component. Runs on the control thread, so it must not block. */
  protected ComponentHealth onHealth() {
    return ComponentHealth.OK;
  }

  /** The plugins that it serves or hosts. Runs on the control thread, so it must not block. */
  protected List<PluginStatus> onPlugins() {
    return List.of();
  }

  /** The name used in logs and thread names. */
  public final String name() {
    return name;
  }

  /**
   * Starts the component and returns. A second call does nothing.
   *
   * @throws IllegalStateException if it was closed, or cannot start; it is closed then
   */
  public final void start() {
    start(null);
  }

  /** This component and those inside it. */
  Stream<Component> withParts() {
    return Stream.of(this);
  }

  final void start(@Nullable ComponentRuntime parent) {
    synchronized (lifecycle) {
      if (state == State.CLOSED) {
        throw new IllegalStateException(name + " is closed; build a new one to start again");
      }
      if (state != State.NEW) {
        if (parent != null) {
          throw new IllegalStateException(name + " already runs, so an agent cannot start it");
        }
        return;
      }
      state = State.STARTING;
      try {
        if (parent == null) {
          Dependencies.checkCore();
        }
        if (settings.httpPort >= 0) {
          Dependencies.checkPrometheus();
        }
        ComponentRuntime own =
            parent == null
                ? ComponentRuntime.root(name, settings, ended::complete)
                : parent.child(settings);
        runtime = own;
        if (parent == null) {
          withParts().forEach(own::register);
        }
        OwnContext given = new OwnContext(own, "Component", name);
        context = given;
        onStart(given);
        if (settings.httpPort >= 0) {
          http = new StatusEndpoint(own, settings, this::health, this::plugins);
        }
        state = State.RUNNING;
        if (parent == null) {
          own.markStarted();
        }
      } catch (Throwable thrown) {
        Throwable e = Errors.printable(thrown);
        close();
        if (e instanceof IllegalArgumentException misuse) {
          throw misuse;
        }
        throw new IllegalStateException("cannot start " + name + ": " + Errors.describe(e), e);
      }
    }
  }

  /**
   * Starts the component and blocks until the JVM shuts down or it is closed. This is the only
   * method that treats the process as its own. It installs a shutdown hook, and presets the system
   * properties of gRPC's shaded Netty that shorten the start. Where the builder has set none, it
   * takes the HTTP port and address from {@code $DAVIT_HTTP_PORT} and {@code $DAVIT_HTTP_ADDRESS}.
   * While it waits, it asks for a full collection when the JVM has sized the heap far beyond the
   * live data, as it does without options.
   *
   * @throws IllegalStateException if it cannot start, or meets a fatal error such as lack of memory
   */
  public final void runUntilShutdown() throws InterruptedException {
    Runtime.getRuntime().addShutdownHook(new Thread(this::close, "davit-" + name + "-shutdown"));
    NettyProperties.tuneProcess();
    try {
      settings.fillFrom(System.getenv());
      start();
      Throwable fatal = HeapTrimmer.await(ended);
      if (fatal != null) {
        throw new IllegalStateException(name + " met a fatal error: " + fatal, fatal);
      }
    } catch (ExecutionException e) {
      throw new AssertionError("the future is never failed", e);
    } finally {
      close();
    }
  }

  /**
   * Stops the component, within a bounded time, and removes the sockets that it created. It may be
   * repeated, and may precede {@link #start()}.
   */
  @Override
  public final void close() {
    synchronized (lifecycle) {
      if (state == State.CLOSED) {
        return;
      }
      state = State.CLOSED;
      // An interrupt would cut the waits short and leave sockets behind. A plugin or listener that
      // closes its own component gets one from that very closing.
      Thread closer = new Thread(this::release, "davit-" + name + "-close");
      closer.start();
      Uninterruptibles.joinUninterruptibly(closer);
      ended.complete(null);
    }
  }

  private void release() {
    ComponentRuntime own = runtime;
    StatusEndpoint server = http;
    if (server != null) {
      server.close();
    }
    OwnContext given = context;
    if (own != null && given != null) {
      given.close();
      try {
        onClose();
      } catch (Throwable e) {
        log.warn("cannot close {} cleanly", name, Errors.printable(e));
      }
      own.close();
    }
  }

  /** Whether the component is alive and ready now, and what is wrong. */
  public final ComponentHealth health() {
    ComponentRuntime own = runtime;
    OwnContext given = context;
    if (state != State.RUNNING || own == null || given == null) {
      return state == State.CLOSED
          ? ComponentHealth.broken(name + " is closed")
          : ComponentHealth.notReady(name + " has not started");
    }
    try {
      return own.loop().call(() -> onHealth().and(given.health()).and(own.health()));
    } catch (RuntimeException e) {
      return ComponentHealth.broken(name + " cannot tell its health: " + Errors.describe(e));
    }
  }

  /** Each plugin that it serves or hosts, with whether it is registered and why not. */
  public final List<PluginStatus> plugins() {
    ComponentRuntime own = runtime;
    if (state != State.RUNNING || own == null) {
      return List.of();
    }
    return own.loop()
        .call(() -> Stream.concat(onPlugins().stream(), own.unclaimedSockets().stream()).toList());
  }

  /**
   * Blocks until {@link #health()} is ready.
   *
   * @throws TimeoutException naming the problems, if it is not ready in time
   */
  public final void awaitReady(Duration timeout) throws InterruptedException, TimeoutException {
    long start = System.nanoTime();
    for (ComponentHealth health = health(); !health.ready(); health = health()) {
      if (state == State.CLOSED || System.nanoTime() - start > timeout.toNanos()) {
        throw new TimeoutException(name + " is not ready: " + String.join("; ", health.problems()));
      }
      Thread.sleep(10);
    }
  }

  /** Where the HTTP endpoint listens, once it does. Useful with {@code httpPort(0)}. */
  public final Optional<InetSocketAddress> httpAddress() {
    return Optional.ofNullable(http).map(StatusEndpoint::address);
  }

  /**
   * The settings that every component has. Inside a {@link NodeAgent}, those left unset are the
   * agent's, except for the HTTP endpoint.
   *
   * @param <B> the concrete builder
   */
  public abstract static class Builder<B extends Builder<B>> {
    private final Settings settings = new Settings();

    /** For subclasses. */
    protected Builder() {}

    /** Creates the component, not yet started. */
    public abstract Component build();

    /**
     * Adds a directory where plugins and their host meet, as this process sees it. The default is
     * the host's standard directory.
     */
    @CanIgnoreReturnValue
    public final B pluginDir(Path dir) {
      Path absolute = Checks.directory("pluginDir", dir);
      Sockets.checkRoom(absolute);
      if (!settings.pluginDirs.contains(absolute)) {
        settings.pluginDirs.add(absolute);
      }
      return self();
    }

    /** The directory for checkpoints. The default is {@code /var/lib/davit}. */
    @CanIgnoreReturnValue
    public final B stateDir(Path dir) {
      settings.stateDir = Checks.directory("stateDir", dir);
      return self();
    }

    /** The name of this Kubernetes node. The default is {@code $NODE_NAME}. */
    @CanIgnoreReturnValue
    public final B nodeName(String name) {
      settings.nodeName = Names.checkDnsSubdomain("nodeName", name.strip());
      return self();
    }

    /**
     * Where metrics go. By default they are kept only if there is an HTTP endpoint, whose {@code
     * /metrics} needs a Prometheus registry, alone or in a composite.
     */
    @CanIgnoreReturnValue
    public final B meterRegistry(MeterRegistry registry) {
      settings.meterRegistry = Objects.requireNonNull(registry, "meterRegistry");
      return self();
    }

    /** Replaces the clock, for tests. */
    @CanIgnoreReturnValue
    public final B scheduler(Scheduler scheduler) {
      settings.scheduler = Objects.requireNonNull(scheduler, "scheduler");
      return self();
    }

    /**
     * Serves {@code /healthz}, {@code /readyz}, {@code /metrics} and {@code /plugins} on this port;
     * 0 picks a free one. Off by default.
     */
    @CanIgnoreReturnValue
    public final B httpPort(int port) {
      if (port < 0 || port > 65535) {
        throw new IllegalArgumentException("httpPort " + port + " must be from 0 to 65535");
      }
      settings.httpPort = port;
      return self();
    }

    /**
     * The address of the HTTP endpoint. The default is loopback. Clients from elsewhere get only
     * the verdicts of the probes, and metrics without the names of pods, profiles and plugins.
     */
    @CanIgnoreReturnValue
    public final B httpAddress(InetAddress address) {
      settings.httpAddress = Objects.requireNonNull(address, "httpAddress");
      return self();
    }

    /** This builder, as its own type. */
    @SuppressWarnings("unchecked")
    protected final B self() {
      return (B) this;
    }
  }
}

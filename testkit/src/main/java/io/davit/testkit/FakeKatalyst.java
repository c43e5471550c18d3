package io.davit.testkit;

import io.davit.core.PluginStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.Settings;
import io.davit.core.internal.discovery.EndpointRegistry;
import io.davit.core.internal.discovery.PluginConnection;
import io.davit.core.internal.discovery.PluginType;
import io.davit.core.internal.grpc.Sockets;
import io.davit.core.internal.grpc.Transport;
import io.davit.core.internal.text.Checks;
import io.davit.proto.qrm.ResourcePluginGrpc;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientCall;
import io.grpc.ClientInterceptor;
import io.grpc.ClientInterceptors;
import io.grpc.MethodDescriptor;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A stand-in for the Katalyst agent, on real sockets. It registers the reporter, eviction and QRM
 * plugins that appear in its directory, and lets a test call them as Katalyst does: with the
 * socket's path as authority, a 10 s deadline unless the test sets one, and a 4 MiB limit on
 * answers.
 *
 * <pre>{@code
 * try (FakeKatalyst host = FakeKatalyst.start(dir);
 *     var plugin = PluginRegistrationWrapper.builder(new KernelReporter()).pluginDir(dir).build()) {
 *   plugin.start();
 *   String labels = host.reporter("kernel-reporter").field("Labels").orElseThrow();
 * }
 * }</pre>
 *
 * <p>Methods that wait give up after a minute with an {@link AssertionError}.
 */
public final class FakeKatalyst implements AutoCloseable {

  private final Path pluginDir;
  private final Map<String, AtomicInteger> registrations = new ConcurrentHashMap<>();
  private volatile @Nullable String refusal;
  private volatile @Nullable Running running;

  private record Running(
      ComponentRuntime runtime, Map<String, EndpointRegistry<PluginConnection>> registries) {}

  private FakeKatalyst(Path pluginDir) {
    this.pluginDir = Checks.directory("pluginDir", pluginDir);
    Sockets.checkRoom(this.pluginDir);
  }

  /** Starts a host that watches the directory, whose path must be short enough for sockets. */
  public static FakeKatalyst start(Path pluginDir) {
    FakeKatalyst host = new FakeKatalyst(pluginDir);
    host.restart();
    return host;
  }

  /** The directory to give to a plugin's builder. */
  public Path pluginDir() {
    return pluginDir;
  }

  /** Waits for the reporter plugin of this name. */
  public ReporterClient reporter(String name) {
    return new ReporterClient(channel(PluginType.REPORTER, name));
  }

  /** Waits for the eviction plugin of this name. */
  public EvictionClient eviction(String name) {
    return new EvictionClient(channel(PluginType.EVICTION, name));
  }

  /** Waits for the QRM plugin of this resource, and gives a client with every QRM call. */
  public ResourcePluginGrpc.ResourcePluginBlockingStub qrm(String resourceName) {
    return ResourcePluginGrpc.newBlockingStub(channel(PluginType.QRM, resourceName));
  }

  /** Every plugin that the host knows of, registered or not. */
  public List<PluginStatus> plugins() {
    Running now = running();
    return now.runtime()
        .loop()
        .call(() ->
            Stream.concat(
                    now.registries().values().stream()
                        .flatMap(registry -> registry.plugins().stream()),
                    now.runtime().unclaimedSockets().stream())
                .toList());
  }

  /** How many times a plugin of this name has been accepted, across restarts of the host. */
  public int registrations(String name) {
    return registrations.getOrDefault(name, new AtomicInteger()).get();
  }

  /** Refuses every registration from now on, with this reason. */
  public void refuseRegistrations(String reason) {
    refusal = reason;
  }

  /** Undoes {@link #refuseRegistrations}. */
  public void acceptRegistrations() {
    refusal = null;
  }

  /** Stops the host if it runs, and starts it with no memory of its plugins. */
  public synchronized void restart() {
    stop();
    Settings settings = new Settings();
    settings.pluginDirs.add(pluginDir);
    ComponentRuntime runtime = ComponentRuntime.standalone("fake-katalyst", settings);
    Map<String, EndpointRegistry<PluginConnection>> registries = new TreeMap<>();
    runtime
        .loop()
        .run(() -> {
          for (String type : List.of(PluginType.REPORTER, PluginType.EVICTION, PluginType.QRM)) {
            var registry =
                new EndpointRegistry<>(
                    runtime.loop(), type, EndpointRegistry.DEFAULT_GRACE_PERIOD, new Handler());
            registries.put(type, registry);
            registry.discover(runtime.discovery());
          }
        });
    running = new Running(runtime, registries);
  }

  /** Drops every connection and stops watching, until {@link #restart()}. */
  public synchronized void stop() {
    Running old = running;
    running = null;
    if (old != null) {
      old.runtime().loop().run(() -> old.registries().values().forEach(EndpointRegistry::close));
      old.runtime().close();
    }
  }

  @Override
  public void close() {
    stop();
  }

  private Running running() {
    Running now = running;
    if (now == null) {
      throw new IllegalStateException("the fake host is stopped; call restart");
    }
    return now;
  }

  private Channel channel(String type, String name) {
    Running now = running();
    EndpointRegistry<PluginConnection> registry =
        Objects.requireNonNull(now.registries().get(type));
    Waiting.until(
        "a " + type + " named " + name,
        this::plugins,
        all ->
            all.stream()
                .anyMatch(
                    one -> one.registered() && one.type().equals(type) && one.name().equals(name)));
    PluginConnection connection =
        Waiting.until(
                "a connection to " + name,
                () -> now.runtime().loop().call(() -> registry.get(name)),
                Optional::isPresent)
            .orElseThrow();
    return ClientInterceptors.intercept(
        connection.channel(),
        new ClientInterceptor() {
          @Override
          public <Q, R> ClientCall<Q, R> interceptCall(
              MethodDescriptor<Q, R> method, CallOptions options, Channel next) {
            CallOptions asGo =
                options
                    .withAuthority(connection.socket().orElseThrow().toString())
                    .withMaxInboundMessageSize(Transport.GO_MAX_MESSAGE_BYTES);
            boolean unary = method.getType() == MethodDescriptor.MethodType.UNARY;
            return next.newCall(
                method,
                unary && options.getDeadline() == null
                    ? asGo.withDeadlineAfter(10, TimeUnit.SECONDS)
                    : asGo);
          }
        });
  }

  private final class Handler implements EndpointRegistry.Handler<PluginConnection> {
    @Override
    public CompletableFuture<PluginConnection> open(PluginConnection connection) {
      String reason = refusal;
      return reason == null
          ? CompletableFuture.completedFuture(connection)
          : CompletableFuture.failedFuture(new IllegalStateException(reason));
    }

    @Override
    public void activated(String name, PluginConnection connection) {
      registrations.computeIfAbsent(name, _ -> new AtomicInteger()).incrementAndGet();
    }

    @Override
    public void deactivated(String name, PluginConnection connection) {}

    @Override
    public void expired(String name) {}
  }
}

package io.davit.nri;

import static java.util.concurrent.CompletableFuture.completedFuture;

import com.google.common.base.CaseFormat;
import io.davit.core.ComponentHealth;
import io.davit.core.PluginStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.concurrent.CoalescingTask;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Retry;
import io.davit.core.internal.text.Errors;
import io.davit.nri.internal.NriClient;
import io.davit.nri.internal.NriHandler;
import io.davit.proto.nri.Container;
import io.davit.proto.nri.Event;
import io.davit.proto.nri.LinuxResources;
import io.davit.proto.nri.PodSandbox;
import io.davit.skeleton.internal.PluginService;
import io.davit.skeleton.internal.PluginTimings;
import io.davit.skeleton.internal.route.Route;
import io.grpc.ServerServiceDefinition;
import java.nio.file.Path;
import java.time.Duration;
import java.util.EnumMap;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Hands the runtime's calls to one author's plugin, in order. Confined to the loop. */
final class NriService extends PluginService {
  private static final Logger log = LoggerFactory.getLogger(NriService.class);

  private final NriPlugin plugin;
  private final int index;
  private final Path socket;
  private final EventLoop loop;
  private final Set<Event> events = EnumSet.noneOf(Event.class);
  private final Map<Event, CallGuard> eventGuards = new EnumMap<>(Event.class);
  private final CallGuard synchronizing = guard("synchronize");
  private final CallGuard updating = guard("updates");
  private final Retry updateRetry;
  private final CoalescingTask updates;
  private CompletableFuture<?> latestCall = completedFuture(true);
  private @Nullable NriClient client;
  private volatile boolean changed;

  NriService(
      ComponentRuntime runtime, NriPlugin plugin, int index, PluginTimings timings, Path socket) {
    super(runtime, NriClient.TYPE, plugin, timings);
    this.plugin = plugin;
    this.index = index;
    this.socket = socket;
    loop = runtime.loop();
    for (Event event : Event.values()) {
      String hook = CaseFormat.UPPER_UNDERSCORE.to(CaseFormat.LOWER_CAMEL, event.name());
      if (hasHook(hook)) {
        events.add(event);
        eventGuards.put(event, guard(hook));
      }
    }
    updateRetry =
        new Retry(
            loop,
            log,
            "updating containers for " + name(),
            Duration.ofMillis(200),
            Duration.ofSeconds(30));
    updates =
        CoalescingTask.of(loop, this::sendUpdates, (_, error) -> updatesSent(error))
            .whileDue(() -> changed && client != null && client.isConnected());
  }

  @Override
  public List<ServerServiceDefinition> services() {
    return List.of();
  }

  Route route() {
    NriClient fresh = new NriClient(runtime, socket, name(), index, events, new Handler());
    client = fresh;
    return new Route() {
      @Override
      public void start(Runnable onCrash) {
        fresh.warmUp(); // Also in a training run for the class cache, which has no runtime.
        fresh.start();
      }

      @Override
      public CompletableFuture<?> close() {
        return fresh.close();
      }

      @Override
      public PluginStatus status() {
        return fresh.status();
      }
    };
  }

  boolean standsBy() {
    return client != null && client.standsBy();
  }

  @Override
  public void close() {
    client = null;
    updates.cancel();
    updateRetry.forget();
  }

  @Override
  protected void changed() {
    changed = true;
    updates.request();
  }

  @Override
  protected ComponentHealth health() {
    return new ComponentHealth(
        true,
        true,
        Stream.concat(
                eventGuards.values().stream().map(CallGuard::lastFailure),
                Stream.of(updateRetry.problem()))
            .flatMap(Optional::stream)
            .toList());
  }

  private CompletableFuture<Boolean> sendUpdates() {
    changed = false;
    NriClient current = Objects.requireNonNull(client);
    return inTurn(() -> updating.call(() -> Map.copyOf(plugin.updates())))
        .thenComposeAsync(wanted -> current.update(wanted).thenApply(_ -> true), loop);
  }

  private void updatesSent(@Nullable Throwable error) {
    if (error == null) {
      updateRetry.succeeded();
    } else {
      updateRetry.failed("cannot update containers for " + name(), error, this::changed);
    }
  }

  /** Begins a call once the one before has ended, so that answers leave in the order made. */
  private <T> CompletableFuture<T> inTurn(Supplier<CompletableFuture<T>> call) {
    loop.check();
    NriClient current = client;
    CompletableFuture<T> result =
        latestCall.isDone()
            ? call.get()
            : latestCall
                .handle((_, _) -> true)
                .thenComposeAsync(
                    _ ->
                        Objects.equals(current, client)
                            ? call.get()
                            : CompletableFuture.failedFuture(
                                new RejectedExecutionException(name() + " was stopped")),
                    loop);
    latestCall = result;
    return result.copy();
  }

  /**
   * What the plugin throws fails the future. If it is late or stuck, the answer is {@code none}.
   */
  private <T> CompletableFuture<T> ask(Event event, T none, Callable<T> code) {
    CallGuard guard = Objects.requireNonNull(eventGuards.get(event));
    AtomicReference<@Nullable Throwable> thrown = new AtomicReference<>();
    Callable<T> watched =
        () -> {
          try {
            return code.call();
          } catch (RefusedException refusal) {
            thrown.set(refusal);
            return none; // The guard would count it as a failure.
          } catch (Exception | Error e) {
            thrown.set(e);
            throw e;
          }
        };
    return inTurn(() -> guard.call(watched))
        .handle((answer, error) -> {
          if (error == null && thrown.get() instanceof RefusedException refusal) {
            throw refusal;
          }
          if (error != null && !isGuards(Errors.unwrap(error), thrown.get())) {
            throw new CompletionException(error);
          }
          return error == null ? answer : none;
        });
  }

  /** The plugin's own code may throw the same kinds of exception as its guard. */
  private static boolean isGuards(Throwable error, @Nullable Throwable thrown) {
    return (error instanceof TimeoutException || error instanceof RejectedExecutionException)
        && (thrown == null || !error.equals(Errors.unwrap(thrown)));
  }

  private final class Handler implements NriHandler {
    @Override
    public CompletableFuture<Map<String, Resources>> synchronize(
        List<PodSandbox> pods, List<Container> containers, Duration budget) {
      return inTurn(
          () -> synchronizing.call(() -> Map.copyOf(plugin.synchronize(pods, containers))));
    }

    @Override
    public CompletableFuture<Adjustment> createContainer(
        PodSandbox pod, Container container, Duration budget) {
      return ask(
          Event.CREATE_CONTAINER, Adjustment.empty(), () -> plugin.createContainer(pod, container));
    }

    @Override
    public CompletableFuture<Map<String, Resources>> updateContainer(
        PodSandbox pod, Container container, LinuxResources wanted, Duration budget) {
      return ask(
          Event.UPDATE_CONTAINER,
          Map.of(),
          () -> Map.copyOf(plugin.updateContainer(pod, container, wanted)));
    }

    @Override
    public CompletableFuture<Map<String, Resources>> stopContainer(
        PodSandbox pod, Container container, Duration budget) {
      return ask(
          Event.STOP_CONTAINER, Map.of(), () -> Map.copyOf(plugin.stopContainer(pod, container)));
    }

    @Override
    public CompletableFuture<?> event(
        Event event, PodSandbox pod, Container container, Duration budget) {
      return ask(
          event,
          true,
          () -> {
            switch (event) {
              case RUN_POD_SANDBOX -> plugin.runPodSandbox(pod);
              case STOP_POD_SANDBOX -> plugin.stopPodSandbox(pod);
              case REMOVE_POD_SANDBOX -> plugin.removePodSandbox(pod);
              case POST_CREATE_CONTAINER -> plugin.postCreateContainer(pod, container);
              case START_CONTAINER -> plugin.startContainer(pod, container);
              case POST_START_CONTAINER -> plugin.postStartContainer(pod, container);
              case POST_UPDATE_CONTAINER -> plugin.postUpdateContainer(pod, container);
              case REMOVE_CONTAINER -> plugin.removeContainer(pod, container);
              default -> throw new IllegalArgumentException(event + " has a result");
            }
            return true;
          });
    }

    @Override
    public boolean readsSynchronisation() {
      return hasHook("synchronize");
    }

    @Override
    public void connectionChanged() {
      updates.request();
    }
  }
}

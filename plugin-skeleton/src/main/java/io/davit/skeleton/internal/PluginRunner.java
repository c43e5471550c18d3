package io.davit.skeleton.internal;

import io.davit.core.ComponentHealth;
import io.davit.core.PluginStatus;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.CallGuard;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.concurrent.Retry;
import io.davit.core.internal.discovery.EndpointRegistry;
import io.davit.core.internal.grpc.Sockets;
import io.davit.core.internal.text.Errors;
import io.davit.skeleton.PluginContext;
import io.davit.skeleton.internal.route.InProcessRoute;
import io.davit.skeleton.internal.route.Route;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The lifecycle of one plugin of any kind: start it, open its service, then its routes; the reverse
 * to stop; and both again after a failure or on request. Its state changes on the loop alone.
 */
public final class PluginRunner {
  private static final Logger log = LoggerFactory.getLogger(PluginRunner.class);
  private static final Duration START_TIMEOUT = Duration.ofSeconds(60);
  private static final Duration QUIET_WAIT = Duration.ofSeconds(3);
  private static final Duration STOP_TIMEOUT = Duration.ofSeconds(5);

  /** Of stop's time. After that it is called anyway, since it may be what lets start return. */
  private static final Duration START_PATIENCE = Duration.ofSeconds(2);

  private static final Duration CLOSE_TIMEOUT = Duration.ofSeconds(15);

  /**
   * As in Katalyst: past this many crashes, each within an hour of the last, restart the plugin.
   */
  private static final int MAX_CRASHES = 6;

  private enum State {
    STOPPED,
    STARTING,
    RUNNING,
    STOPPING,
    CLOSED
  }

  private final ComponentRuntime runtime;
  private final EventLoop loop;
  private final PluginService service;
  private final Callable<Supplier<List<Route>>> plan;
  private final CallGuard starting;
  private final CallGuard stopping;
  private final Retry retry;
  private final Lock inStart = new ReentrantLock();

  private final CompletableFuture<Boolean> closed = new CompletableFuture<>();
  private State state = State.STOPPED;
  private List<Route> routes = List.of();
  private @Nullable RunContext context;
  private Cancellable notice = Cancellable.NONE;
  private String problem = "starting";
  private boolean needsStop;
  private boolean closing;
  private int attempt;
  private int crashes;
  private long lastCrash;

  /** A plugin with one route in each directory that is distinct, at each start, by inode. */
  public PluginRunner(
      ComponentRuntime runtime,
      PluginService service,
      List<Path> dirs,
      Function<Path, Route> route) {
    this(
        runtime,
        service,
        () -> {
          List<Path> distinct = Sockets.distinctDirectories(dirs);
          return () -> distinct.stream().map(route).toList();
        });
  }

  /** A plugin that runs inside its host. */
  public static PluginRunner inProcess(
      ComponentRuntime runtime, PluginService service, EndpointRegistry<?> host) {
    return withRoute(runtime, service, () -> new InProcessRoute(runtime, service, host));
  }

  /** A plugin with one route, made anew at each start, that needs no directory. */
  public static PluginRunner withRoute(
      ComponentRuntime runtime, PluginService service, Supplier<Route> route) {
    return new PluginRunner(runtime, service, () -> () -> List.of(route.get()));
  }

  private PluginRunner(
      ComponentRuntime runtime, PluginService service, Callable<Supplier<List<Route>>> plan) {
    this.runtime = runtime;
    this.loop = runtime.loop();
    this.service = service;
    this.plan = plan;
    retry =
        new Retry(
            loop, log, "starting " + service.name(), Duration.ofMillis(200), Duration.ofSeconds(5));
    starting = service.newGuard("start", START_TIMEOUT, 1);
    stopping = service.newGuard("stop", STOP_TIMEOUT, 1);
  }

  /** Starts once the agent's components have, so that the plugin can find them. Any thread. */
  public void start() {
    runtime.afterStart(this::begin);
  }

  /** Restarts a running plugin without blocking. Any thread. */
  public void restart() {
    loop.execute(() -> {
      if (state == State.RUNNING) {
        problem = "restarting";
        tearDown(this::begin);
      }
    });
  }

  /** Stops for good. The future completes when the sockets are gone and the plugin has stopped. */
  public CompletableFuture<?> close() {
    loop.execute(() -> {
      closing = true;
      problem = "stopping";
      if (state != State.STOPPING && state != State.CLOSED) {
        tearDown(() -> {});
      }
    });
    return closed;
  }

  /** Closes the runners together and waits a bounded time. Not for the loop. */
  public static void closeAll(Collection<PluginRunner> runners) {
    Futures.await(Futures.all(runners.stream().map(PluginRunner::close).toList()), CLOSE_TIMEOUT);
  }

  private void begin() {
    loop.check();
    if (state != State.STOPPED) {
      return;
    }
    state = State.STARTING;
    needsStop = true;
    RunContext own = new RunContext(runtime, service);
    context = own;
    step(
        starting.run(() -> callStart(own)),
        started ->
            step(
                service.open(),
                opened ->
                    step(
                        loop.blocking(plan),
                        planned -> {
                          state = State.RUNNING;
                          routes = planned.get();
                          routes.forEach(route -> route.start(this::crashed));
                          retry.succeeded();
                          notice = loop.schedule(QUIET_WAIT, this::sayIfWaiting);
                        })));
  }

  /** Once, so that a plugin in the wrong directory does not look as if it worked. */
  private void sayIfWaiting() {
    if (!isRegistered()) {
      routes.forEach(route ->
          log.info(
              "{} is not registered yet: {}",
              service.name(),
              String.join("; ", route.status().problems())));
    }
  }

  /** One host is enough: the other directories may be for hosts that this node does not run. */
  private boolean isRegistered() {
    return routes.stream().anyMatch(route -> route.status().registered());
  }

  private void callStart(PluginContext own) throws Exception {
    inStart.lockInterruptibly();
    try {
      service.plugin().start(own);
    } finally {
      inStart.unlock();
    }
  }

  /** What an interrupted start still sets up after stop has run would never be undone. */
  private void callStop() throws Exception {
    if (inStart.tryLock(START_PATIENCE.toMillis(), TimeUnit.MILLISECONDS)) {
      inStart.unlock();
    }
    service.plugin().stop();
  }

  /** Continues the current start after a future, unless the start has been given up meanwhile. */
  private <T> void step(CompletableFuture<T> future, Consumer<T> next) {
    int current = attempt;
    loop.then(
        future,
        (value, error) -> {
          if (current != attempt) {
            return;
          }
          try {
            if (error == null) {
              next.accept(value);
            } else {
              startFailed(error);
            }
          } catch (RuntimeException e) {
            startFailed(e);
          }
        });
  }

  private void startFailed(Throwable error) {
    runtime.metrics().count("plugin_start_failed");
    String failure = "cannot start: " + Errors.describe(error);
    problem = failure;
    // The guard has logged what the plugin's own start threw.
    boolean logged = starting.lastFailure().isPresent();
    tearDown(() -> {
      Duration delay =
          logged
              ? retry.later(this::begin)
              : retry.failed(service.name() + " " + failure, this::begin);
      problem = failure + "; next try in " + Errors.describe(delay);
    });
  }

  private void crashed() {
    loop.check();
    runtime.metrics().count("plugin_restart");
    long now = loop.nanoTime();
    crashes = now - lastCrash > TimeUnit.HOURS.toNanos(1) ? 1 : crashes + 1;
    lastCrash = now;
    if (crashes > MAX_CRASHES) {
      log.warn("the server of {} crashed {} times; restarting the plugin", service.name(), crashes);
      crashes = 0;
      restart();
    }
  }

  /** Runs every step whatever fails, and then the next thing unless it is closing. */
  private void tearDown(Runnable next) {
    loop.check();
    state = State.STOPPING;
    attempt++;
    retry.cancel();
    notice.cancel();
    starting.close();
    List<CompletableFuture<?>> removals = new ArrayList<>();
    routes.forEach(route -> removals.add(route.close()));
    routes = List.of();
    loop.then(
        Futures.all(removals),
        (_, error) -> {
          try {
            if (context != null) {
              context.end();
              context = null;
            }
            service.close();
            service.guards().forEach(CallGuard::close);
          } finally {
            stopPlugin(next);
          }
        });
  }

  private void stopPlugin(Runnable next) {
    loop.then(
        needsStop ? stopping.run(this::callStop) : CompletableFuture.completedFuture(true),
        (_, error) -> {
          needsStop = error != null;
          if (error != null) {
            runtime.metrics().count("plugin_stop_failed");
            problem = "cannot stop: " + Errors.describe(error);
          }
          if (closing) {
            state = State.CLOSED;
            stopping.close();
            service.forgetMeters();
            closed.complete(true);
          } else {
            state = State.STOPPED;
            if (error != null) {
              retry.later(() -> tearDown(this::begin));
            } else {
              next.run();
            }
          }
        });
  }

  /** On the loop. */
  public ComponentHealth health() {
    ComponentHealth health = inside();
    for (Route route : routes) {
      PluginStatus status = route.status();
      health = health.and(new ComponentHealth(!route.broken(), true, status.problems()));
    }
    return new ComponentHealth(
        health.live(),
        health.ready() && isRegistered(),
        health.problems().stream().map(text -> service.name() + ": " + text).toList());
  }

  /** On the loop. */
  public List<PluginStatus> plugins() {
    List<String> problems = inside().problems();
    return routes.isEmpty()
        ? List.of(
            new PluginStatus(
                service.type(), service.registeredName(), Optional.empty(), false, problems))
        : routes.stream().map(route -> route.status().withProblems(problems)).toList();
  }

  private ComponentHealth inside() {
    ComponentHealth health =
        state == State.RUNNING ? ComponentHealth.OK : ComponentHealth.notReady(problem);
    health = health.and(service.health()).and(starting.health()).and(stopping.health());
    if (context != null) {
      health = health.and(context.health());
    }
    for (CallGuard guard : service.guards()) {
      health = health.and(guard.health());
    }
    return health;
  }
}

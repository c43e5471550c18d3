package io.davit.kube.internal;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Backoff;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.Futures;
import io.davit.kube.internal.Encoding.Event;
import io.davit.kube.internal.Encoding.Listing;
import io.davit.kube.internal.http.ApiException;
import io.davit.kube.internal.watch.Watch;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Lists, then watches in short stretches. The server ending each stretch on time is what tells a
 * quiet watch from a dead one. After any failure it lists again, because a resumed watch never says
 * when it has caught up.
 */
final class ListWatch<R, T> implements Watch<T> {
  private static final Logger log = LoggerFactory.getLogger(ListWatch.class);

  private static final Duration GRACE = Duration.ofSeconds(10);
  private static final Duration SHORTEST_STRETCH = Duration.ofSeconds(1);
  private static final int UNDECODABLE_SHOWN = 10;

  /** What other threads see. */
  private record View<T>(
      Map<String, T> items,
      Map<String, String> undecodable,
      @Nullable Long heardNanos,
      boolean live,
      @Nullable ApiException failure) {}

  private final ComponentRuntime runtime;
  private final WatchSource<R> source;
  private final String plural;
  private final ObjectStore<R, T> store;
  private final Duration period;
  private final Runnable listener;
  private final Backoff backoff = new Backoff(Duration.ofMillis(200), Duration.ofSeconds(15));

  private volatile View<T> view = new View<>(Map.of(), Map.of(), null, false, null);
  private volatile boolean closed;
  private volatile Cancellable stream = Cancellable.NONE;
  private volatile Cancellable timer = Cancellable.NONE;

  // Changed only on the loop.
  private int attempt;
  private String version = "";
  private @Nullable Long heardNanos;
  private boolean live;
  private @Nullable ApiException failure;

  ListWatch(
      ComponentRuntime runtime,
      WatchSource<R> source,
      Function<R, T> decoder,
      Duration period,
      Runnable listener) {
    this.runtime = runtime;
    this.source = source;
    this.plural = source.resource().plural();
    this.store =
        new ObjectStore<>(
            plural, source.encoding(), decoder, () -> count("kube_watch_undecodable"));
    this.period = period;
    this.listener = listener;
  }

  Watch<T> start() {
    post(0, this::list);
    return this;
  }

  private void list() {
    int current = ++attempt;
    whenDone(current, source.list(), this::listed);
  }

  private void listed(Listing<R> listing) {
    store.replace(listing.items());
    version = listing.resourceVersion();
    live = true;
    heardNanos = runtime.loop().nanoTime();
    watch();
    publish(true);
  }

  private void watch() {
    int current = ++attempt;
    long started = runtime.loop().nanoTime();
    long seconds =
        ThreadLocalRandom.current().nextLong(period.toSeconds() * 2 / 3, period.toSeconds());
    Duration due = GRACE.plusSeconds(seconds);
    after(due, () -> fail(new IOException("it went silent for " + due.toSeconds() + " s")));
    CompletableFuture<?> request =
        source.watch(
            version,
            seconds,
            () -> post(current, this::opened),
            (events, more) ->
                post(
                    current,
                    () -> {
                      more.run();
                      received(events);
                    }));
    stream = () -> request.cancel(false);
    whenDone(current, request, end -> ended(Duration.ofNanos(runtime.loop().nanoTime() - started)));
    if (closed) {
      hangUp();
    }
  }

  private void opened() {
    if (failure != null) {
      if (worthLogging(failure)) {
        log.info("watching {} again", plural);
      }
      failure = null;
      publish(false);
    }
  }

  private void received(List<Event<R>> events) {
    try {
      for (Event<R> event : events) {
        String next = store.apply(event);
        version = next.isEmpty() ? version : next;
      }
    } catch (IOException e) {
      fail(e);
      return;
    }
    backoff.reset();
    heardNanos = runtime.loop().nanoTime();
    publish(events.stream().anyMatch(event -> !event.type().equals("BOOKMARK")));
  }

  private void ended(Duration lasted) {
    if (lasted.compareTo(SHORTEST_STRETCH) < 0) {
      fail(new IOException("the server ended it at once"));
      return;
    }
    backoff.reset();
    heardNanos = runtime.loop().nanoTime();
    watch();
    publish(false);
  }

  private void fail(Throwable cause) {
    attempt++;
    hangUp();
    ApiException error = source.failed(cause);
    if (worthLogging(error) && (failure == null || failure.code() != error.code())) {
      log.warn("{}; retrying until it works", error.getMessage());
    }
    count("kube_watch_failed");
    boolean news = live || failure == null;
    failure = error;
    live = false;
    after(error.atLeastRetryAfter(backoff.next()), this::list);
    publish(news);
  }

  /**
   * A 410 only says that the server has dropped old events, which it does as a matter of course.
   */
  private static boolean worthLogging(ApiException error) {
    return error.code() != 410;
  }

  private void publish(boolean changed) {
    View<T> old = view;
    view =
        changed
            ? new View<>(store.items(), store.undecodable(), heardNanos, live, failure)
            : new View<>(old.items(), old.undecodable(), heardNanos, live, failure);
    if (changed) {
      listener.run();
    }
  }

  private <V> void whenDone(int current, CompletableFuture<V> request, Consumer<V> action) {
    Futures.whenDone(
        request,
        (value, error) ->
            post(current, error == null ? () -> action.accept(value) : () -> fail(error)));
  }

  /** Runs {@code action} on the loop, unless a later attempt has begun by then. */
  private void post(int current, Runnable action) {
    if (!closed) {
      runtime.loop().execute(ifStill(current, action));
    }
  }

  private void after(Duration delay, Runnable action) {
    timer.cancel();
    timer = runtime.loop().schedule(delay, ifStill(attempt, action));
    if (closed) {
      hangUp();
    }
  }

  private Runnable ifStill(int current, Runnable action) {
    return () -> {
      if (!closed && attempt == current) {
        action.run();
      }
    };
  }

  private void hangUp() {
    timer.cancel();
    stream.cancel();
  }

  private void count(String metric) {
    runtime.metrics().count(metric, "resource", plural);
  }

  @Override
  public Map<String, T> items() {
    return view.items();
  }

  @Override
  public boolean isSynced() {
    return view.heardNanos() != null;
  }

  @Override
  public boolean isFresh() {
    return isFresh(view);
  }

  @Override
  public boolean isFresh(String key) {
    View<T> now = view;
    return isFresh(now) && !now.undecodable().containsKey(key);
  }

  /** Reads the clock, since in a stalled process the silence timer is late too. */
  private boolean isFresh(View<T> now) {
    return !closed
        && now.live()
        && age(now).filter(age -> age.compareTo(period.plus(GRACE)) <= 0).isPresent();
  }

  @Override
  public Optional<Duration> age() {
    return age(view);
  }

  private Optional<Duration> age(View<T> now) {
    return Optional.ofNullable(now.heardNanos())
        .map(heard -> Duration.ofNanos(runtime.loop().nanoTime() - heard));
  }

  @Override
  public Optional<ApiException> failure() {
    return Optional.ofNullable(view.failure());
  }

  @Override
  public List<String> problems() {
    View<T> now = view;
    List<String> problems = new ArrayList<>();
    ApiException error = now.failure();
    if (!isFresh(now) || error != null) {
      problems.add(
          age(now)
                  .map(age -> "the view of " + plural + " is " + age.toSeconds() + " s old")
                  .orElse(plural + " have not been listed yet")
              + (error == null ? "" : ": " + error.getMessage()));
    }
    now.undecodable().values().stream().limit(UNDECODABLE_SHOWN).forEach(problems::add);
    return List.copyOf(problems);
  }

  @Override
  public void close() {
    closed = true;
    hangUp();
  }
}

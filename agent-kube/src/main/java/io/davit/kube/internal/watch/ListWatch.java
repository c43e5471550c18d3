package io.davit.kube.internal.watch;

import com.google.common.base.Throwables;
import com.google.common.collect.Comparators;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.concurrent.Retry;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import io.davit.kube.internal.http.ApiException;
import io.davit.kube.internal.http.Encoding.Event;
import io.davit.kube.internal.watch.WatchSource.UnusableEvent;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Consumer;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Lists once, then watches, and after a break resumes where it was.
 *
 * <p>Bookmarks tell a quiet watch from a dead one. The server sends one a minute, but only once its
 * cache has moved past the version at which the watch began, which on an idle cluster can take
 * long. Until then, opening the watch anew is the only proof.
 */
public final class ListWatch<R, T> implements Watch<T> {
  private static final Logger log = LoggerFactory.getLogger(ListWatch.class);

  private static final Duration BOOKMARK_DUE = Duration.ofSeconds(75);
  private static final Duration GRACE = Duration.ofSeconds(10);
  private static final Duration STRETCH = Duration.ofMinutes(20);
  private static final Duration SHORTEST_STRETCH = Duration.ofSeconds(1);

  /** A resumed watch gets what it missed at once, but is not told when that is over. */
  private static final Duration CATCH_UP = Duration.ofSeconds(1);

  /** An API server that has restarted answers every node with 410. */
  private static final Duration RELIST_SPREAD = Duration.ofSeconds(10);

  private static final Duration LONGEST_REFUSED_PAUSE = Duration.ofMinutes(5);

  /** Failures that say nothing against the version that we have. */
  private static final Set<Integer> RESUMABLE = Set.of(0, 401, 429, 502, 503, 504);

  private static final int UNDECODABLE_SHOWN = 10;

  /** What other threads see. */
  private record View<T>(
      Map<String, T> items,
      Map<String, String> undecodable,
      @Nullable Long heardNanos,
      Duration patience,
      boolean live,
      @Nullable ApiException failure) {}

  private final EventLoop loop;
  private final Metrics metrics;
  private final WatchSource<R> source;
  private final String plural;
  private final ObjectStore<R, T> store;
  private final Duration quietLimit;
  private final Runnable listener;
  private final Retry retry;

  private volatile View<T> view = new View<>(Map.of(), Map.of(), null, GRACE, false, null);
  private volatile boolean closed;

  // The rest belongs to the loop.
  private Cancellable stream = Cancellable.NONE;
  private Cancellable silence = Cancellable.NONE;
  private Cancellable catchUp = Cancellable.NONE;
  private int attempt;

  /** Where to resume; null when only a list will do. */
  private @Nullable String version;

  /** Whether the version dates from before a failure. A restored etcd may not have reached it. */
  private boolean unproven;

  private boolean bookmarksFlow;
  private boolean stretchHadEvents;
  private @Nullable Long heardNanos;
  private boolean live;
  private @Nullable ApiException failure;
  private long failingSince;

  /** Without bookmarks, the watch is opened anew after {@code quietLimit} of silence. */
  public ListWatch(
      EventLoop loop,
      Metrics metrics,
      WatchSource<R> source,
      Function<R, T> decoder,
      Duration quietLimit,
      Runnable listener) {
    this.loop = loop;
    this.metrics = metrics;
    this.source = source;
    this.plural = source.resource().plural();
    this.store =
        new ObjectStore<>(
            plural, source.encoding(), decoder, () -> count("kube_watch_undecodable"));
    this.quietLimit = quietLimit;
    this.listener = listener;
    retry =
        new Retry(loop, log, "watching " + plural, Duration.ofMillis(200), Duration.ofSeconds(15));
  }

  public Watch<T> start() {
    post(0, this::connect);
    return this;
  }

  private void connect() {
    hangUp();
    if (version == null) {
      list();
    } else {
      watch(version);
    }
  }

  private void list() {
    int current = attempt;
    Set<String> listed = new HashSet<>();
    whenDone(
        source.list(task -> post(current, task), page -> store.putAll(page, listed)),
        listVersion -> {
          store.retain(listed);
          version = listVersion;
          unproven = false;
          live = true;
          heardNanos = loop.nanoTime();
          connect();
          publish(true, true);
        });
  }

  private void watch(String from) {
    int current = attempt;
    long started = loop.nanoTime();
    stretchHadEvents = false;
    awaitWord();
    CompletableFuture<?> request =
        source.watch(
            from,
            STRETCH.plus(upTo(STRETCH)).toSeconds(),
            () -> post(current, this::opened),
            (events, more) ->
                post(
                    current,
                    () -> {
                      more.run();
                      received(events);
                    }));
    stream = () -> request.cancel(false);
    whenDone(request, end -> ended(Duration.ofNanos(loop.nanoTime() - started)));
  }

  private void opened() {
    if (isFresh()) {
      heard(false);
    } else {
      catchUp = loop.schedule(CATCH_UP, () -> heard(false));
    }
  }

  private void received(List<Event<R>> events) {
    try {
      for (Event<R> event : events) {
        String next = store.apply(event);
        version = next.isEmpty() ? version : next;
      }
    } catch (IOException e) {
      fail(new UnusableEvent(e));
      return;
    }
    unproven = false;
    bookmarksFlow = true;
    stretchHadEvents = true;
    boolean changed = events.stream().anyMatch(event -> !event.type().equals("BOOKMARK"));
    if (isFresh() || !changed) {
      heard(changed);
    } else {
      publish(true, true); // Still catching up.
    }
  }

  private void ended(Duration lasted) {
    if (lasted.compareTo(SHORTEST_STRETCH) < 0) {
      fail(new IOException("the server ended it at once"));
    } else {
      connect();
      heard(false);
    }
  }

  private void heard(boolean changed) {
    boolean news = !isFresh();
    if (failure != null) {
      failure = null;
      retry.established();
    }
    live = true;
    heardNanos = loop.nanoTime();
    awaitWord();
    publish(changed, changed || news);
  }

  private Duration patience() {
    return bookmarksFlow ? BOOKMARK_DUE : quietLimit;
  }

  private void awaitWord() {
    silence.cancel();
    silence = loop.schedule(patience(), this::wentSilent);
  }

  private void wentSilent() {
    Duration waited = patience();
    bookmarksFlow = false;
    if (stretchHadEvents) {
      fail(new IOException("it went silent for " + waited.toSeconds() + " s"));
    } else {
      version = unproven ? null : version;
      connect();
    }
  }

  private void fail(Throwable cause) {
    hangUp();
    ApiException error = source.failed(cause);
    if (!RESUMABLE.contains(error.code())
        || Throwables.getCausalChain(error).stream().anyMatch(UnusableEvent.class::isInstance)) {
      version = null;
    }
    if (failure == null || failure.code() != error.code()) {
      failingSince = loop.nanoTime();
    }
    if (error.code() == 410) {
      // The server drops old events as a matter of course, so this is not worth a line in the log.
      retry.later(upTo(RELIST_SPREAD), this::connect);
    } else {
      retry.failed(Errors.describe(error), error.atLeastRetryAfter(pause(error)), this::connect);
    }
    count("kube_watch_failed");
    boolean news = live || failure == null;
    failure = error;
    live = false;
    unproven = true;
    publish(false, news);
  }

  /** A missing right or resource type can be missing for good, so the tries thin out. */
  private Duration pause(ApiException error) {
    return error.code() == 403 || error.isNotFound()
        ? Comparators.min(
            Duration.ofNanos((loop.nanoTime() - failingSince) / 4), LONGEST_REFUSED_PAUSE)
        : Duration.ZERO;
  }

  private static Duration upTo(Duration limit) {
    return Duration.ofNanos(ThreadLocalRandom.current().nextLong(limit.toNanos()));
  }

  private void publish(boolean itemsChanged, boolean tell) {
    loop.check();
    view =
        new View<>(
            itemsChanged ? store.items() : view.items(),
            itemsChanged ? store.undecodable() : view.undecodable(),
            heardNanos,
            patience(),
            live,
            failure);
    if (tell) {
      listener.run();
    }
  }

  private <V> void whenDone(CompletableFuture<V> request, Consumer<V> action) {
    int current = attempt;
    Futures.whenDone(
        request,
        (value, error) ->
            post(current, error == null ? () -> action.accept(value) : () -> fail(error)));
  }

  /** Runs {@code action} on the loop, unless a later attempt has begun by then. */
  private void post(int current, Runnable action) {
    loop.execute(() -> {
      if (!closed && attempt == current) {
        action.run();
      }
    });
  }

  /** Ends the attempt under way. */
  private void hangUp() {
    attempt++;
    retry.cancel();
    silence.cancel();
    catchUp.cancel();
    stream.cancel();
  }

  private void count(String metric) {
    metrics.count(metric, "resource", plural);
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
        && age(now).filter(age -> age.compareTo(now.patience().plus(GRACE)) <= 0).isPresent();
  }

  @Override
  public Optional<Duration> age() {
    return age(view);
  }

  private Optional<Duration> age(View<T> now) {
    return Optional.ofNullable(now.heardNanos())
        .map(heard -> Duration.ofNanos(loop.nanoTime() - heard));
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
    if (loop.inLoop()) {
      hangUp();
    } else {
      loop.execute(this::hangUp);
    }
  }
}

package io.davit.spd.internal;

import com.google.common.collect.Lists;
import io.davit.core.ComponentHealth;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.ListenerQueue;
import io.davit.core.internal.status.Metrics;
import io.davit.kube.internal.KubeApi;
import io.davit.spd.CustomNodeConfig;
import io.davit.spd.ServiceProfileDescriptor;
import io.davit.spd.SpdListener;
import io.davit.spd.SpdLookup;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;

/**
 * The running fetcher: it ties refreshes to the disk and the listeners, expires what is unused, and
 * reports health. Runs on the loop.
 */
public final class ProfileCache {
  private static final Duration SWEEP_INTERVAL = Duration.ofSeconds(5);
  private static final Duration LISTENER_TIMEOUT = Duration.ofSeconds(10);
  private static final Duration AUDIT_INTERVAL = Duration.ofMinutes(1);
  private static final int AUDITED_PER_SWEEP = 10;
  private static final int PROBLEMS_SHOWN = 5;

  private final EventLoop loop;
  private final Metrics metrics;
  private final SpdSettings settings;
  private final ProfileTable table;
  private final ProfileCheckpoints checkpoints;
  private final List<ListenerQueue<ProfileKey, Optional<ServiceProfileDescriptor>>> subscribers =
      new ArrayList<>();
  private final Refresher refresher;
  private final Cancellable sweeper;
  private Iterator<List<ProfileKey>> unaudited = Collections.emptyIterator();
  private boolean auditing;
  private long lastAudit;
  private long lastSweep;
  private long lastRefused;

  public ProfileCache(
      EventLoop loop,
      Metrics metrics,
      KubeApi api,
      String nodeName,
      SpdSettings settings,
      ProfileTable table,
      ProfileCheckpoints checkpoints,
      List<ServiceProfileDescriptor> restored) {
    this.loop = loop;
    this.metrics = metrics;
    this.settings = settings;
    this.table = table;
    this.checkpoints = checkpoints;
    for (SpdListener listener : settings.listeners()) {
      subscribers.add(
          new ListenerQueue<>(
              loop,
              metrics,
              "profile listener " + (subscribers.size() + 1),
              LISTENER_TIMEOUT,
              (key, profile) -> listener.onChange(key.namespace(), key.name(), profile)));
    }
    refresher =
        new Refresher(
            loop, metrics, api, nodeName, settings, table, this::changed, this::expireIfUnused);
    restored.forEach(refresher::restore);
    lastSweep = loop.nanoTime();
    lastAudit = lastSweep;
    sweeper = loop.every(SWEEP_INTERVAL, this::sweep);
  }

  /** Any thread may call it. The future is shared, and completes on the loop. */
  public CompletableFuture<SpdLookup> miss(ProfileKey key) {
    return refresher.miss(key);
  }

  /** As {@link #miss}, with a future of the caller's own that never runs their code on the loop. */
  public CompletableFuture<SpdLookup> missAsync(ProfileKey key) {
    CompletableFuture<SpdLookup> shared = miss(key);
    return shared.isDone()
        ? shared.copy()
        : shared.thenApplyAsync(answer -> answer, loop.workers());
  }

  /** Any thread may call it. */
  public Optional<CustomNodeConfig> cnc() {
    return refresher.cnc().lastKnown();
  }

  private void changed(ProfileKey key, Optional<ServiceProfileDescriptor> profile) {
    checkpoints.save(key, profile);
    subscribers.forEach(subscriber -> subscriber.changed(key, profile));
  }

  private void sweep() {
    long now = loop.nanoTime();
    boolean reachable = refresher.cnc().isServerReachable();
    int cached = 0;
    int stale = 0;

    for (Entry entry : table.entries()) {
      refresher.count(entry);
      if (entry.used) {
        entry.used = false;
        entry.idleNanos = 0;
      } else if (entry.profile == null || (reachable && !entry.serverAway)) {
        // A profile does not age while it could not be fetched again.
        entry.idleNanos += now - lastSweep;
        if (expireIfUnused(entry)) {
          continue;
        }
      }
      cached += entry.profile != null ? 1 : 0;
      stale += entry.profile != null && entry.problem != null ? 1 : 0;
    }
    lastSweep = now;
    lastRefused = table.takeRefused();
    metrics.add("spd_manager_lookup_refused", (double) lastRefused);
    metrics.gauge("spd_manager_cached_profiles", cached);
    metrics.gauge("spd_manager_stale_profiles", stale);

    audit(now);
  }

  /**
   * Saves again the profiles whose checkpoints have gone, a few at a time. Another process on the
   * same state directory deletes those that it does not use itself.
   */
  private void audit(long now) {
    if (!unaudited.hasNext() && now - lastAudit >= AUDIT_INTERVAL.toNanos()) {
      lastAudit = now;
      List<ProfileKey> keys =
          table.entries().stream()
              .filter(entry -> entry.profile != null)
              .map(entry -> entry.key)
              .toList();
      unaudited = Lists.partition(keys, AUDITED_PER_SWEEP).iterator();
    }
    if (auditing || !unaudited.hasNext()) {
      return;
    }
    auditing = true;
    List<ProfileKey> keys = unaudited.next();
    loop.then(
        loop.blocking(() -> checkpoints.missing(keys)),
        (missing, error) -> {
          auditing = false;
          if (error == null) {
            missing.forEach(this::saveAgain);
          }
        });
  }

  private void saveAgain(ProfileKey key) {
    Entry entry = table.find(key.namespace(), key.name());
    if (entry != null && entry.profile != null) {
      checkpoints.save(key, Optional.of(entry.profile));
    }
  }

  /** Never before the TTL is up, since the entry is what remembers it. */
  private boolean expireIfUnused(Entry entry) {
    if (entry.used
        || entry.idleNanos < settings.unusedTimeout().toNanos()
        || entry.requested
        || loop.nanoTime() - entry.earliestRequest < 0) {
      return false;
    }
    entry.timer.cancel();
    table.remove(entry);
    if (entry.profile != null) {
      checkpoints.save(entry.key, Optional.empty());
    }
    return true;
  }

  public ComponentHealth health() {
    List<Entry> entries = table.entries();
    List<String> problems = new ArrayList<>(refresher.cnc().problems());
    long stale =
        entries.stream().filter(entry -> entry.profile != null && entry.problem != null).count();
    if (stale > 0) {
      problems.add("serving " + stale + (stale == 1 ? " stale profile" : " stale profiles"));
    }
    entries.stream()
        .map(entry -> entry.problem)
        .filter(Objects::nonNull)
        .limit(PROBLEMS_SHOWN)
        .forEach(problems::add);
    if (lastRefused > 0) {
      problems.add("the profile cache is full, and has just refused " + lastRefused + " lookups");
    }
    checkpoints.problem().ifPresent(problems::add);
    // A stuck listener is no reason to restart the agent, which still serves lookups.
    subscribers.forEach(subscriber -> problems.addAll(subscriber.health().problems()));
    boolean ready =
        refresher.cnc().isServerReachable()
            || entries.stream().anyMatch(entry -> entry.profile != null);
    return new ComponentHealth(true, ready, problems);
  }

  /** Stops everything. The future completes when the last checkpoints are written. */
  public CompletableFuture<?> close() {
    loop.check();
    sweeper.cancel();
    refresher.close();
    subscribers.forEach(ListenerQueue::close);
    return checkpoints.close();
  }
}

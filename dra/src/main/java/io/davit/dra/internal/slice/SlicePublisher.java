package io.davit.dra.internal.slice;

import io.davit.core.ComponentHealth;
import io.davit.core.internal.concurrent.CoalescingTask;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Retry;
import io.davit.core.internal.files.InstanceLock;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import io.davit.dra.internal.device.DeviceList;
import io.davit.dra.internal.slice.SliceWriter.Outcome;
import io.davit.dra.internal.slice.SliceWriter.Result;
import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.http.ApiException;
import io.davit.kube.internal.watch.Watch;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Decides when slices are written: when the devices change or the watch shows a difference, and at
 * each {@link #tick} while the watch cannot vouch for them. Runs on the loop.
 */
public final class SlicePublisher {
  /** How many passes may follow each other at once. After that there is one a second. */
  public static final int BURST = 10;

  /** How often a cluster that lacks a feature is asked again. */
  public static final Duration FEATURE_CHECK = Duration.ofMinutes(10);

  private static final Logger log = LoggerFactory.getLogger(SlicePublisher.class);

  private final EventLoop loop;
  private final String driver;
  private final SliceWriter writer;
  private final Retry retry;
  private final CoalescingTask passes;
  private final Watch<StoredSlice> watch;
  private @Nullable DeviceList list;
  private Set<Feature> missing = Set.of();
  private boolean stale;
  private boolean allowed;
  private boolean due;
  private boolean watchChanged;
  private boolean watchWasFresh;
  private boolean everPublished;
  private boolean standingBy;
  private boolean passedSinceTick;
  private int repairs;
  private long nextFeatureCheck;

  /** Starts to watch. Only the instance that holds the lock changes slices. */
  public SlicePublisher(
      EventLoop loop, Metrics metrics, KubeApi api, String driver, String node, InstanceLock lock) {
    this.loop = loop;
    this.driver = driver;
    writer = new SliceWriter(api, new SliceJson(driver, node), lock, metrics);
    String subject = "publishing the devices of " + driver;
    retry = new Retry(loop, log, subject, Duration.ofMillis(250), Duration.ofSeconds(30));
    passes =
        CoalescingTask.of(loop, this::pass, this::passed)
            .paced(Duration.ofSeconds(1), BURST)
            .whileDue(this::isDue);
    nextFeatureCheck = loop.nanoTime() + FEATURE_CHECK.toNanos();
    watch = api.watch(SliceWriter.SLICES, writer.selector(), StoredSlice::of, this::watched);
  }

  /**
   * Lets writes begin, now that the kubelet knows the driver. A pod that is scheduled any earlier
   * fails its prepare, and waits more than a minute for the next try.
   */
  public void allow() {
    allowed = true;
    sync();
  }

  /** The devices of a stale list are all published as unhealthy. */
  public void publish(DeviceList next, boolean stale) {
    list = next;
    this.stale = stale;
    repairs = 0;
    sync();
  }

  public void tick() {
    loop.check();
    repairs = passedSinceTick ? repairs : 0;
    passedSinceTick = false;
    if (!missing.isEmpty() && loop.nanoTime() - nextFeatureCheck >= 0) {
      nextFeatureCheck = loop.nanoTime() + FEATURE_CHECK.toNanos();
      writer.features().forget();
      sync();
    } else if (standingBy || !watch.isFresh() || !writer.isAsLastSeen(watch.items().values())) {
      sync();
    }
  }

  private void watched() {
    if (watch.isFresh() && !watchWasFresh) {
      retry.cancel();
      if (everPublished) {
        writer.features().forget();
        due |= !missing.isEmpty();
      }
    }
    watchWasFresh = watch.isFresh();
    watchChanged = true;
    passes.request();
  }

  private void sync() {
    loop.check();
    due = true;
    passes.request();
  }

  private boolean isDue() {
    return allowed
        && list != null
        && !retry.isWaiting()
        && (due || (watchChanged && !writer.isAsLastSeen(watch.items().values())));
  }

  private CompletableFuture<Result> pass() {
    due = false;
    watchChanged = false;
    DeviceList wanted = Objects.requireNonNull(list);
    boolean aged = stale;
    Collection<StoredSlice> watched = watch.isFresh() ? watch.items().values() : null;
    return loop.blocking(() -> writer.write(wanted, aged, watched));
  }

  private void passed(Result result, @Nullable Throwable error) {
    if (error != null) {
      due = true;
      retry.failed(
          "cannot publish the devices of " + driver + ": " + Errors.describe(error),
          ApiException.of(error).retryAfter().orElse(Duration.ZERO),
          this::sync);
      return;
    }
    for (Feature feature : result.missing()) {
      if (!missing.contains(feature)) {
        log.warn(feature.describeAbsence(driver));
      }
    }
    missing = result.missing();
    standingBy = result.outcome() == Outcome.STANDING_BY;
    if (result.outcome() == Outcome.WRITTEN || result.outcome() == Outcome.RACED) {
      passedSinceTick = true;
      repairs++;
    }
    if (result.outcome() == Outcome.RACED) {
      due = true;
    } else {
      everPublished = true;
      retry.succeeded();
    }
  }

  public ComponentHealth health() {
    List<String> problems = new ArrayList<>(watch.problems());
    missing.forEach(feature -> problems.add(feature.describeAbsence(driver)));
    if (repairs >= BURST) {
      problems.add("something keeps changing the ResourceSlices of " + driver);
    }
    ComponentHealth health = new ComponentHealth(true, true, problems);
    if (retry.problem().isPresent()) {
      return ComponentHealth.notReady(retry.problem().get()).and(health);
    }
    return everPublished
        ? health
        : ComponentHealth.notReady(driver + " has not published its devices yet").and(health);
  }

  public void close() {
    passes.close();
    retry.cancel();
    watch.close();
    writer.close();
  }
}

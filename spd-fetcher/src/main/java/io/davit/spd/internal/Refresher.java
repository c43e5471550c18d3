package io.davit.spd.internal;

import com.google.common.collect.Comparators;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.http.ApiException;
import io.davit.kube.internal.http.Resource;
import io.davit.spd.ServiceProfileDescriptor;
import io.davit.spd.SpdLookup;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.BiConsumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import tools.jackson.databind.node.ObjectNode;

/**
 * Decides when each profile is fetched, and applies the answers. An entry has a request queued or
 * under way, or a timer for the next one, or rests: because the CNC vouches for its profile, or
 * because it has none and nobody is asking. Runs on the loop, except for {@link #miss}.
 */
public final class Refresher {
  private static final Logger log = LoggerFactory.getLogger(Refresher.class);
  private static final Resource PROFILES =
      new Resource("workload.katalyst.kubewharf.io", "v1alpha1", "serviceprofiledescriptors");
  private static final Duration CHANGE_JITTER = Duration.ofMillis(50);

  /** Of profiles that fail at one time, as all do in an outage. Health counts the rest. */
  private static final int MAX_LOGGED = 20;

  private final EventLoop loop;
  private final Metrics metrics;
  private final KubeApi api;
  private final SpdSettings settings;
  private final ProfileTable table;
  private final BiConsumer<ProfileKey, Optional<ServiceProfileDescriptor>> onChange;
  private final Predicate<Entry> expireIfUnused;
  private final RequestQueue queue;
  private final CncView cnc;
  private final Map<ProfileKey, FailureState> failures = new HashMap<>();
  private boolean closed;

  Refresher(
      EventLoop loop,
      Metrics metrics,
      KubeApi api,
      String nodeName,
      SpdSettings settings,
      ProfileTable table,
      BiConsumer<ProfileKey, Optional<ServiceProfileDescriptor>> onChange,
      Predicate<Entry> expireIfUnused) {
    this.loop = loop;
    this.metrics = metrics;
    this.api = api.withTimeout(Comparators.max(KubeApi.DEFAULT_TIMEOUT, settings.lookupTimeout()));
    this.settings = settings;
    this.table = table;
    this.onChange = onChange;
    this.expireIfUnused = expireIfUnused;
    this.queue = new RequestQueue(loop, settings.requestsPerSecond(), table, this::send);
    this.cnc = new CncView(api, nodeName, settings.configs(), this::cncChanged);
    table.onRemoved(this::removed);
  }

  CncView cnc() {
    return cnc;
  }

  void restore(ServiceProfileDescriptor profile) {
    loop.check();
    Entry entry = table.add(new ProfileKey(profile.namespace(), profile.name()), loop.nanoTime());
    entry.profile = profile;
    entry.problem = "profile " + entry.key + " is from a checkpoint, and not yet confirmed";
    publish(entry);
    plan(entry, settings.cacheTtl());
  }

  /** Joins or starts the wait for a name that has no answer. Any thread may call it. */
  CompletableFuture<SpdLookup> miss(ProfileKey key) {
    return table.await(
        key,
        cnc.hash(key).isPresent(),
        loop.nanoTime(),
        entry -> loop.execute(() -> wanted(entry)));
  }

  /** An entry has no answer only when its TTL has passed, so it may be fetched at once. */
  private void wanted(Entry entry) {
    if (closed || entry.answer != null) {
      return;
    }
    entry.cncHash = cnc.hash(entry.key).orElse(null);
    entry.timer.cancel();
    entry.timer =
        loop.schedule(
            settings.lookupTimeout(),
            () -> {
              entry.problem = settings.timedOut(entry.key);
              publish(entry);
            });
    request(entry);
  }

  private void cncChanged() {
    // When the API server goes away, every node loses its CNC at the same moment.
    Duration jitter = cnc.isReadable() ? CHANGE_JITTER : settings.cacheTtl();
    for (Entry entry : table.entries()) {
      String hash = cnc.hash(entry.key).orElse(null);
      if (!Objects.equals(hash, entry.cncHash)) {
        entry.cncHash = hash;
        if (entry.isVouchedFor()) {
          entry.problem = null;
          entry.serverAway = false;
          recovered(entry);
          publish(entry);
        }
        plan(entry, jitter);
      }
    }
  }

  private void plan(Entry entry, Duration jitter) {
    if (entry.requested) {
      queue.reconsider(entry);
      return;
    }
    entry.timer.cancel();
    if (!entry.isVouchedFor()) {
      long wait = Math.max(entry.earliestRequest - loop.nanoTime(), upTo(jitter));
      entry.timer = loop.schedule(Duration.ofNanos(wait), () -> due(entry));
    }
  }

  private void due(Entry entry) {
    // No sweep finds an entry that is fetched once per TTL with its TTL up.
    if (expireIfUnused.test(entry)) {
      return;
    }
    if (entry.isKnown() || entry.askedAgain) {
      request(entry);
      return;
    }
    count(entry);
    entry.answer = null;
    entry.knownAbsent = false;
    entry.problem = null;
    if (table.isCrowded()) {
      table.remove(entry);
    }
  }

  private void request(Entry entry) {
    if (!entry.requested) {
      entry.requested = true;
      queue.add(entry);
    }
  }

  private CompletableFuture<?> send(Entry entry) {
    if (entry.isVouchedFor()) {
      entry.requested = false;
      return CompletableFuture.completedFuture(true);
    }
    if (entry.cncHash == null) {
      ProfileMeter.GET_CNC_TARGET_FAILED.add(metrics, entry.key, 1);
    }
    CompletableFuture<ServiceProfileDescriptor> answer =
        api.getCached(PROFILES, entry.key.namespace(), entry.key.name())
            .thenApply(tree -> decode(entry.key, tree));
    loop.then(answer, (profile, error) -> answered(entry, profile, error));
    return answer;
  }

  private ServiceProfileDescriptor decode(ProfileKey key, ObjectNode tree) {
    ServiceProfileDescriptor profile = settings.profiles().apply(tree);
    if (!key.equals(new ProfileKey(profile.namespace(), profile.name()))) {
      throw new IllegalArgumentException("the answer is some other object");
    }
    return profile;
  }

  private void answered(
      Entry entry, @Nullable ServiceProfileDescriptor fetched, @Nullable Throwable error) {
    if (closed) {
      return;
    }
    ServiceProfileDescriptor before = entry.profile;
    // Counted from the answer, so that the server never sees two requests within one TTL.
    Duration pause = settings.cacheTtl().plusNanos(upTo(settings.cacheTtl().dividedBy(5)));
    entry.serverAway = false;

    if (error == null || saysAbsent(error)) {
      recovered(entry);
      entry.profile = fetched;
      entry.knownAbsent = fetched == null;
      entry.problem = null;
    } else if (error instanceof ApiException failure) {
      pause = failure.atLeastRetryAfter(pause);
      entry.serverAway = CncView.isOutage(failure);
      String hint = failure.isNotFound() ? "; is the ServiceProfileDescriptor CRD installed?" : "";
      failed(entry, Errors.describe(failure) + hint);
    } else {
      entry.knownAbsent = false;
      failed(entry, "cannot decode profile " + entry.key + ": " + Errors.describe(error));
    }
    entry.requested = false;
    entry.askedAgain = false;
    entry.earliestRequest = loop.nanoTime() + pause.toNanos();
    plan(entry, Duration.ZERO);
    publish(entry);
    if (!Objects.equals(before, entry.profile)) {
      (fetched == null ? ProfileMeter.DELETE_CACHE : ProfileMeter.UPDATE_CACHE_SUCCESS)
          .add(metrics, entry.key, 1);
      onChange.accept(entry.key, Optional.ofNullable(fetched));
    }
  }

  /** A 404 without a Status is from a proxy or for a missing CRD, and must not empty the cache. */
  private static boolean saysAbsent(Throwable error) {
    return error instanceof ApiException failure
        && failure.isNotFound()
        && failure.status().path("kind").asString("").equals("Status");
  }

  private void failed(Entry entry, String problem) {
    entry.problem = entry.isVouchedFor() ? null : problem;
    ProfileMeter.UPDATE_CACHE_FAILED.add(metrics, entry.key, 1);
    if (failures.size() < MAX_LOGGED) {
      failures
          .computeIfAbsent(entry.key, key -> new FailureState(log, "fetching profile " + key))
          .fail(problem);
    }
  }

  private void recovered(Entry entry) {
    FailureState failure = failures.remove(entry.key);
    if (failure != null) {
      failure.end();
    }
  }

  private void removed(ProfileKey key) {
    failures.remove(key);
    ProfileMeter.forget(metrics, key);
  }

  private void publish(Entry entry) {
    count(entry);
    table.publish(entry);
  }

  /** Moves an entry's count of poor answers into the metrics, whose lock lookups must not take. */
  void count(Entry entry) {
    SpdLookup answer = entry.answer;
    long fresh = entry.poorAnswers.sum() - entry.poorAnswersCounted;
    if (answer != null && fresh > 0) {
      entry.poorAnswersCounted += fresh;
      boolean found = answer.status() == SpdLookup.Status.FOUND;
      (found ? ProfileMeter.STALE_SERVED : ProfileMeter.CACHE_NOT_FOUND)
          .add(metrics, entry.key, fresh);
    }
  }

  private static long upTo(Duration limit) {
    return ThreadLocalRandom.current().nextLong(limit.toNanos() + 1);
  }

  void close() {
    closed = true;
    cnc.close();
    queue.close();
    table.entries().forEach(entry -> entry.timer.cancel());
  }
}

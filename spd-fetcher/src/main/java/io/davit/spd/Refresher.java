package io.davit.spd;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.text.Errors;
import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.http.ApiException;
import io.davit.kube.internal.http.Resource;
import java.time.Duration;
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
final class Refresher {
  private static final Logger log = LoggerFactory.getLogger(Refresher.class);
  private static final Resource PROFILES =
      new Resource("workload.katalyst.kubewharf.io", "v1alpha1", "serviceprofiledescriptors");
  private static final Duration CHANGE_JITTER = Duration.ofMillis(50);

  private final ComponentRuntime runtime;
  private final KubeApi api;
  private final SpdSettings settings;
  private final ProfileTable table;
  private final BiConsumer<ProfileKey, Optional<ServiceProfileDescriptor>> onChange;
  private final Predicate<Entry> expireIfUnused;
  private final RequestQueue queue;
  private final CncView cnc;
  private final FailureState outage = new FailureState(log, "fetching profiles");
  private boolean succeededLast;
  private boolean closed;

  Refresher(
      ComponentRuntime runtime,
      KubeApi api,
      SpdSettings settings,
      ProfileTable table,
      BiConsumer<ProfileKey, Optional<ServiceProfileDescriptor>> onChange,
      Predicate<Entry> expireIfUnused) {
    this.runtime = runtime;
    this.api = api;
    this.settings = settings;
    this.table = table;
    this.onChange = onChange;
    this.expireIfUnused = expireIfUnused;
    this.queue = new RequestQueue(runtime, settings.requestsPerSecond(), table, this::send);
    this.cnc = new CncView(api, runtime.nodeName(), this::cncChanged);
  }

  CncView cnc() {
    return cnc;
  }

  void restore(ServiceProfileDescriptor profile) {
    Entry entry =
        table.add(new ProfileKey(profile.namespace(), profile.name()), runtime.loop().nanoTime());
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
        runtime.loop().nanoTime(),
        entry -> runtime.loop().execute(() -> wanted(entry)));
  }

  /** An entry has no answer only when its TTL has passed, so it may be fetched at once. */
  private void wanted(Entry entry) {
    if (closed || entry.answer != null) {
      return;
    }
    entry.cncHash = cnc.hash(entry.key).orElse(null);
    entry.timer.cancel();
    entry.timer =
        runtime
            .loop()
            .schedule(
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
          entry.requestFailed = false;
          succeededLast = true;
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
      long wait = Math.max(entry.earliestRequest - runtime.loop().nanoTime(), upTo(jitter));
      entry.timer = runtime.loop().schedule(Duration.ofNanos(wait), () -> due(entry));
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
      runtime.metrics().count("spd_manager_get_cnc_target_failed", entry.key.tags());
    }
    CompletableFuture<ServiceProfileDescriptor> answer =
        api.getCached(PROFILES, entry.key.namespace(), entry.key.name())
            .thenApply(tree -> decode(entry.key, tree));
    runtime.loop().then(answer, (profile, error) -> answered(entry, profile, error));
    return answer;
  }

  private static ServiceProfileDescriptor decode(ProfileKey key, ObjectNode tree) {
    ServiceProfileDescriptor profile = new ServiceProfileDescriptor(tree);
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
    entry.requestFailed = error instanceof ApiException && !saysAbsent(error);
    succeededLast = !entry.requestFailed;
    if (error == null || saysAbsent(error)) {
      entry.undecodable = null;
      entry.profile = fetched;
      entry.knownAbsent = fetched == null;
      entry.problem = null;
    } else if (error instanceof ApiException failure) {
      pause = failure.atLeastRetryAfter(pause);
      entry.serverAway = CncView.isOutage(failure);
      String hint = failure.isNotFound() ? "; is the ServiceProfileDescriptor CRD installed?" : "";
      outage.fail(failed(entry, failure.getMessage() + hint));
    } else {
      String problem = "cannot decode profile " + entry.key + ": " + Errors.describe(error);
      if (!problem.equals(entry.undecodable)) {
        entry.undecodable = problem;
        log.warn("{}; keeping any earlier version", problem);
      }
      entry.knownAbsent = false;
      failed(entry, problem);
    }
    entry.requested = false;
    entry.askedAgain = false;
    entry.earliestRequest = runtime.loop().nanoTime() + pause.toNanos();
    plan(entry, Duration.ZERO);
    publish(entry);
    if (!Objects.equals(before, entry.profile)) {
      String metric =
          fetched == null ? "spd_manager_delete_cache" : "spd_manager_update_cache_success";
      runtime.metrics().count(metric, entry.key.tags());
      onChange.accept(entry.key, Optional.ofNullable(fetched));
    }
  }

  /** A 404 without a Status is from a proxy or for a missing CRD, and must not empty the cache. */
  private static boolean saysAbsent(Throwable error) {
    return error instanceof ApiException failure
        && failure.isNotFound()
        && failure.status().path("kind").asString("").equals("Status");
  }

  private String failed(Entry entry, String problem) {
    entry.problem = entry.isVouchedFor() ? null : problem;
    runtime.metrics().count("spd_manager_update_cache_failed", entry.key.tags());
    return problem;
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
      String metric = found ? "spd_manager_stale_served" : "spd_manager_cache_not_found";
      runtime.metrics().add(metric, (double) fresh, entry.key.tags());
    }
  }

  /** For when no entry's request has failed. Entries that merely expired do not end an outage. */
  void allWell() {
    if (succeededLast) {
      outage.end();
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

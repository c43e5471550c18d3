package io.davit.eviction.internal.round;

import io.davit.core.MalformedPodException;
import io.davit.core.PodView;
import io.davit.core.internal.concurrent.Cancellable;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.text.Errors;
import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.http.ApiException;
import io.davit.kube.internal.http.Resource;
import io.davit.proto.eviction.EvictionRecord;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/**
 * The PodDisruptionBudgets of this node's pods. They are listed only while a threshold is met, by
 * namespace: a watch would have every node follow every budget of the cluster. Loop only.
 */
public final class DisruptionBudgets {
  private static final Logger log = LoggerFactory.getLogger(DisruptionBudgets.class);
  private static final Resource BUDGETS = new Resource("policy", "v1", "poddisruptionbudgets");
  private static final Duration REREAD = Duration.ofSeconds(30);
  private static final Duration KEPT = Duration.ofMinutes(2);

  /** Relief does not wait longer for what only informs it. */
  private static final Duration LONGEST_WAIT = Duration.ofSeconds(1);

  /** A pod's tightest budget, or none, as it was at a moment. */
  record Reading(EvictionRecord record, long nanos) {}

  private record Budget(JsonNode selector, EvictionRecord record) {}

  private record Listing(long nanos, CompletableFuture<List<Budget>> budgets) {}

  private final EventLoop loop;
  private final KubeApi api;
  private final Map<String, Listing> byNamespace = new HashMap<>();
  private final FailureState refusal = new FailureState(log, "listing disruption budgets");

  public DisruptionBudgets(EventLoop loop, KubeApi api) {
    this.loop = loop;
    this.api = api;
  }

  void refresh(Set<String> namespaces, Runnable next) {
    loop.check();
    List<CompletableFuture<?>> pending = new ArrayList<>();
    for (String namespace : namespaces) {
      Listing known = byNamespace.get(namespace);
      if (known == null || isOlder(known, REREAD)) {
        known = list(namespace);
        byNamespace.put(namespace, known);
      }
      if (!isOlder(known, LONGEST_WAIT)) {
        pending.add(known.budgets());
      }
    }
    CompletableFuture<Boolean> enough = new CompletableFuture<>();
    Cancellable timer = loop.schedule(LONGEST_WAIT, () -> enough.complete(true));
    Futures.whenDone(Futures.all(pending), (all, error) -> enough.complete(true));
    loop.then(
        enough,
        (_, error) -> {
          timer.cancel();
          next.run();
        });
  }

  private Listing list(String namespace) {
    Listing listing =
        new Listing(loop.nanoTime(), api.list(BUDGETS, namespace, "", DisruptionBudgets::decode));
    loop.then(
        listing.budgets(),
        (budgets, error) -> {
          if (error != null && !ApiException.of(error).isTransient()) {
            refusal.fail(
                Errors.describe(error) + "; plugins learn of a budget only by its refusal");
          }
        });
    return listing;
  }

  private boolean isOlder(Listing listing, Duration age) {
    return loop.nanoTime() - listing.nanos() >= age.toNanos();
  }

  /** Empty if the pod's namespace could not be listed. */
  Optional<Reading> of(PodView pod) {
    Listing listing = byNamespace.get(pod.namespace());
    if (listing == null
        || !listing.budgets().isDone()
        || listing.budgets().isCompletedExceptionally()) {
      return Optional.empty();
    }
    try {
      Map<String, String> labels = pod.labels();
      EvictionRecord tightest =
          listing.budgets().join().stream()
              .filter(budget -> selects(budget.selector(), labels))
              .map(Budget::record)
              .min(Comparator.comparingInt(EvictionRecord::getDisruptionsAllowed))
              .orElse(EvictionRecord.getDefaultInstance());
      return Optional.of(new Reading(tightest, listing.nanos()));
    } catch (MalformedPodException e) {
      return Optional.empty();
    }
  }

  /** Forgets what no threshold has needed for a while, and its failures. */
  public void prune() {
    loop.check();
    byNamespace.values().removeIf(listing -> isOlder(listing, KEPT));
    if (byNamespace.values().stream()
        .map(Listing::budgets)
        .allMatch(read -> read.isDone() && !read.isCompletedExceptionally())) {
      refusal.forget();
    }
  }

  public Optional<String> problem() {
    return refusal.problem();
  }

  private static Budget decode(ObjectNode budget) {
    JsonNode status = budget.path("status");
    return new Budget(
        budget.at("/spec/selector"),
        EvictionRecord.newBuilder()
            .setHasPdb(true)
            .setDisruptionsAllowed(status.path("disruptionsAllowed").asInt(0))
            .setCurrentHealthy(status.path("currentHealthy").asInt(0))
            .setDesiredHealthy(status.path("desiredHealthy").asInt(0))
            .setExpectedPods(status.path("expectedPods").asInt(0))
            .build());
  }

  /** No selector selects no pod, and an empty one selects all. */
  private static boolean selects(JsonNode selector, Map<String, String> labels) {
    return selector.isObject()
        && selector
            .path("matchLabels")
            .propertyStream()
            .allMatch(label -> label.getValue().asString("").equals(labels.get(label.getKey())))
        && selector.path("matchExpressions").valueStream().allMatch(rule -> holds(rule, labels));
  }

  private static boolean holds(JsonNode rule, Map<String, String> labels) {
    String value = labels.get(rule.path("key").asString(""));
    boolean listed =
        rule.path("values").valueStream().anyMatch(one -> one.asString("").equals(value));
    return switch (rule.path("operator").asString("")) {
      case "In" -> listed;
      case "NotIn" -> !listed;
      case "Exists" -> value != null;
      case "DoesNotExist" -> value == null;
      default -> false;
    };
  }
}

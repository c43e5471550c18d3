package io.davit.reporter.internal.cnr;

import static io.davit.kube.internal.http.Resource.CUSTOM_NODE_RESOURCES;
import static io.davit.reporter.internal.cnr.JsonSchema.NODES;

import com.google.common.base.Strings;
import com.google.common.collect.EvictingQueue;
import com.google.common.collect.Maps;
import com.google.common.collect.Queues;
import com.google.errorprone.annotations.CanIgnoreReturnValue;
import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.http.ApiException;
import io.davit.skeleton.Reports;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/**
 * Brings the node's CustomNodeResource in line with what is reported. Its methods block, and are
 * for one thread at a time unless they say otherwise.
 */
final class CnrWriter {
  private static final int TRIES = 3;
  // 403 is also how admission plugins say no.
  private static final Set<Integer> REFUSALS = Set.of(400, 403, 413, 422);

  private record Rejection(List<ReportedValue> values, String why) {}

  private final KubeApi api;
  private final String name;
  private final ObjectNode defaultLabels = NODES.objectNode();
  private final Ownership ownership;
  private final ReporterMetrics metrics;

  private final Map<Source.Field, List<ReportedValue>> accepted = new HashMap<>();
  private final Map<Source.Field, Rejection> rejected = new HashMap<>();
  private final Map<CnrField, CnrPatch.Echo> echoes = new EnumMap<>(CnrField.class);
  private final Queue<String> versions = Queues.synchronizedQueue(EvictingQueue.create(32));
  private volatile JsonNode stored = NODES.missingNode();
  private volatile CompletableFuture<ObjectNode> request = new CompletableFuture<>();
  private volatile boolean closed;
  private boolean stale = true;
  private boolean withheld;

  CnrWriter(
      KubeApi api,
      String name,
      Map<String, String> defaultLabels,
      Ownership ownership,
      ReporterMetrics metrics) {
    this.api = api;
    this.name = name;
    this.ownership = ownership;
    this.metrics = metrics;
    defaultLabels.forEach(this.defaultLabels::put);
  }

  /** Whether this version of the object is one that we have lately read or written. Any thread. */
  boolean knows(String resourceVersion) {
    return versions.contains(resourceVersion);
  }

  /** The object as last read or written. Any thread. */
  Optional<String> json() {
    return stored.asOptional().map(JsonNode::toString);
  }

  /** A live view of the values that the server last took, which stand in for those it refuses. */
  Map<Source.Field, List<ReportedValue>> accepted() {
    return accepted;
  }

  /** Has the next write read the object first. */
  void invalidate() {
    stale = true;
  }

  /** Whether the server has refused or amended something, and so is worth asking again. */
  boolean hasVerdicts() {
    return !rejected.isEmpty() || echoes.values().stream().anyMatch(CnrPatch.Echo::differs);
  }

  /** Whether the last write left something unsaved, or held it back while the disk was failing. */
  boolean awaitsDisk() {
    return withheld || !ownership.isSaved();
  }

  /** Has the next write try again what the server refused or pruned, as its rules may change. */
  void forgetVerdicts() {
    rejected.clear();
    echoes.clear();
    stale = true;
  }

  /**
   * Writes what differs, and adds to {@code problems} the values that the API server refuses.
   *
   * @throws ApiException if it failed for a reason that is no plugin's fault
   */
  void write(Map<Source.Field, List<ReportedValue>> values, List<RejectedField> problems) {
    withheld = false;
    accepted.keySet().retainAll(values.keySet());
    rejected.entrySet().removeIf(e -> !e.getValue().values().equals(values.get(e.getKey())));
    try {
      ownership.exclusively(
          this::invalidate, () -> metrics.time("update_cnr_cost", () -> writeWithRetries(values)));
    } finally {
      rejected.forEach(
          (key, r) -> problems.addAll(key.setAside(RejectedField.Reason.REJECTED, r.why())));
    }
  }

  private void writeWithRetries(Map<Source.Field, List<ReportedValue>> values) {
    for (int tries = 1; ; tries++) {
      try {
        if (stale) {
          metrics.time("refresh_cnr_cost", this::readOrCreate);
        }
        writePart(false, values);
        writePart(true, values);
        return;
      } catch (ApiException e) {
        stale = true;
        if (tries == TRIES || !(e.isConflict() || e.isNotFound())) {
          metrics.countWriter("reporter_update_failed");
          throw e;
        }
        metrics.countWriter("reporter_update_retry");
      }
    }
  }

  private void readOrCreate() {
    try {
      remember(await(() -> api.get(CUSTOM_NODE_RESOURCES, "", name)));
      ownership.adoptNoted(stored);
    } catch (ApiException e) {
      if (!e.isNotFound()) {
        metrics.countWriter("reporter_update_get_failed");
        throw e;
      }
      stored = NODES.missingNode();
      echoes.clear();
      // Reported values follow as a patch, so that a bad one cannot keep the object from existing.
      ObjectNode object =
          NODES
              .objectNode()
              .put("apiVersion", CUSTOM_NODE_RESOURCES.apiVersion())
              .put("kind", Reports.NODE_RESOURCE.getKind());
      object.putObject("metadata").put("name", name).set("labels", defaultLabels);
      remember(await(() -> api.create(CUSTOM_NODE_RESOURCES, object)));
    }
  }

  private void writePart(boolean status, Map<Source.Field, List<ReportedValue>> values) {
    Map<Source.Field, List<ReportedValue>> lastGood =
        Maps.filterKeys(accepted, key -> key.field().isStatus() == status);
    Map<Source.Field, List<ReportedValue>> wanted = new LinkedHashMap<>(lastGood);
    values.forEach((key, each) -> {
      if (key.field().isStatus() == status && !rejected.containsKey(key)) {
        wanted.put(key, each);
      }
    });
    Map<Source.Field, List<ReportedValue>> written = wanted;
    try {
      apply(status, wanted);
    } catch (ApiException e) {
      if (!REFUSALS.contains(e.code())) {
        throw e;
      }
      written = sift(status, lastGood, wanted);
      apply(status, written);
    }
    lastGood.clear();
    accepted.putAll(written);
  }

  /**
   * Finds, by dry runs, what the server accepts. Values that it took before go first, so that in a
   * clash between two plugins the newcomer is the one set aside.
   */
  private Map<Source.Field, List<ReportedValue>> sift(
      boolean status,
      Map<Source.Field, List<ReportedValue>> lastGood,
      Map<Source.Field, List<ReportedValue>> wanted) {
    Map<Source.Field, List<ReportedValue>> good = new HashMap<>(lastGood);
    if (refusal(status, good) != null) {
      good.clear();
      dryRun(status, good); // Throws if no value is to blame.
    }
    List<Map.Entry<Source.Field, List<ReportedValue>>> doubtful =
        new ArrayList<>(wanted.entrySet());
    doubtful.removeAll(good.entrySet());
    admit(status, good, doubtful);
    return good;
  }

  private void admit(
      boolean status,
      Map<Source.Field, List<ReportedValue>> good,
      List<Map.Entry<Source.Field, List<ReportedValue>>> doubtful) {
    if (doubtful.isEmpty()) {
      return;
    }
    Map<Source.Field, List<ReportedValue>> trial = new HashMap<>(good);
    doubtful.forEach(each -> trial.put(each.getKey(), each.getValue()));
    ApiException refusal = refusal(status, trial);
    if (refusal == null) {
      good.putAll(trial);
    } else if (doubtful.size() == 1) {
      if (refusal.code() == 403) {
        // An API server that has just started forbids everything for a moment. Then this throws.
        dryRun(status, good);
      }
      String why = refusal.status().path("message").asString("status " + refusal.code());
      rejected.put(
          doubtful.getFirst().getKey(),
          new Rejection(doubtful.getFirst().getValue(), "the API server refuses it: " + why));
    } else {
      int half = doubtful.size() / 2;
      admit(status, good, doubtful.subList(0, half));
      admit(status, good, doubtful.subList(half, doubtful.size()));
    }
  }

  private @Nullable ApiException refusal(
      boolean status, Map<Source.Field, List<ReportedValue>> values) {
    try {
      dryRun(status, values);
      return null;
    } catch (ApiException e) {
      if (!REFUSALS.contains(e.code())) {
        throw e;
      }
      return e;
    }
  }

  private void dryRun(boolean status, Map<Source.Field, List<ReportedValue>> values) {
    var _ = send(api.dryRun(), status, patch(status, values));
  }

  private void apply(boolean status, Map<Source.Field, List<ReportedValue>> values) {
    CnrPatch patch = patch(status, values);
    Map<CnrField, Set<String>> before = ownership.claim(patch.owned());
    try {
      if (updateNote()) {
        patch = patch(status, values);
      }
      withheld |= !ownership.isSaved();
      patch.withholdUnrecorded(ownership);
      if (!patch.isEmpty()) {
        store(status, patch);
      }
    } catch (ApiException e) {
      metrics.countUpdate(status, false);
      if (e.code() / 100 == 4) {
        // Certainly not written, so an entry of that name is still someone else's.
        ownership.set(before);
      }
      throw e;
    }
    ownership.set(patch.owned());
    updateNote();
  }

  private void store(boolean status, CnrPatch patch) {
    metrics.time(
        status ? "update_cnr_status_cost" : "update_cnr_spec_metadata_cost",
        () -> remember(send(api, status, patch)));
    metrics.countUpdate(status, true);
    patch
        .changed()
        .forEach((field, sent) -> echoes.put(field, new CnrPatch.Echo(sent, field.in(stored))));
  }

  /** Keeps on the object what the disk has no record of, and says whether that took a write. */
  @CanIgnoreReturnValue
  private boolean updateNote() {
    String note = ownership.note();
    if (note.equals(Ownership.noteIn(stored))) {
      return false;
    }
    ObjectNode body = CnrPatch.emptyBody(stored);
    body.withObject("/metadata/annotations").put(Ownership.NOTE, Strings.emptyToNull(note));
    remember(await(() -> api.patch(CUSTOM_NODE_RESOURCES, "", name, body)));
    return true;
  }

  private CnrPatch patch(boolean status, Map<Source.Field, List<ReportedValue>> values) {
    return new CnrPatch(status, stored, values, defaultLabels, ownership, echoes);
  }

  private ObjectNode send(KubeApi via, boolean status, CnrPatch patch) {
    return await(() ->
        status
            ? via.patchStatus(CUSTOM_NODE_RESOURCES, "", name, patch.body())
            : via.patch(CUSTOM_NODE_RESOURCES, "", name, patch.body()));
  }

  private void remember(ObjectNode object) {
    stored = object;
    stale = false;
    versions.add(CnrPatch.version(object));
  }

  /** Makes a write under way give up, and sends nothing more. Any thread. */
  void close() {
    closed = true;
    request.cancel(true);
  }

  private ObjectNode await(Supplier<CompletableFuture<ObjectNode>> send) {
    if (!closed) {
      request = send.get();
    }
    if (closed) {
      request.cancel(true);
      throw new CancellationException("the reporter manager is closing");
    }
    try {
      return request.join();
    } catch (CompletionException e) {
      throw ApiException.of(e);
    }
  }
}

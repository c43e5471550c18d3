package io.davit.dra.internal.slice;

import com.google.common.collect.Lists;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.files.InstanceLock;
import io.davit.core.internal.status.Metrics;
import io.davit.dra.internal.device.DeviceList;
import io.davit.dra.internal.slice.SlicePlanner.Plan;
import io.davit.dra.internal.slice.SlicePlanner.Write;
import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.http.ApiException;
import io.davit.kube.internal.http.Resource;
import java.io.IOException;
import java.util.Collection;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutionException;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/** Makes the API server's slices of one driver and node match its devices. One pass at a time. */
final class SliceWriter {
  static final Resource SLICES = new Resource("resource.k8s.io", "v1", "resourceslices");

  /** Only so many slices are in memory as trees. */
  private static final int PARALLEL_WRITES = 4;

  enum Outcome {
    UNCHANGED,
    WRITTEN,
    /** A slice, or a feature gate, changed between our read and our write. */
    RACED,
    /** A newer instance of the driver publishes. */
    STANDING_BY
  }

  record Result(Outcome outcome, Set<Feature> missing) {}

  private static final class FieldsDroppedException extends RuntimeException {
    private static final long serialVersionUID = 1;
  }

  private final KubeApi api;
  private final SliceJson json;
  private final InstanceLock lock;
  private final Metrics metrics;
  private final SlicePlanner planner;
  private final ClusterFeatures features;
  // The resource versions that we last read or wrote, by name.
  private final Map<String, String> versions = new ConcurrentHashMap<>();
  private boolean unsure;
  private volatile boolean closed;

  SliceWriter(KubeApi api, SliceJson json, InstanceLock lock, Metrics metrics) {
    this.api = api;
    this.json = json;
    this.lock = lock;
    this.metrics = metrics;
    planner = new SlicePlanner(json);
    features = new ClusterFeatures(api, json);
  }

  String selector() {
    return "spec.driver=" + json.driver() + ",spec.nodeName=" + json.node();
  }

  ClusterFeatures features() {
    return features;
  }

  /**
   * Blocks.
   *
   * @param watched the slices as the watch has them, unless it is down
   */
  Result write(DeviceList list, boolean stale, @Nullable Collection<StoredSlice> watched)
      throws IOException, ExecutionException, InterruptedException {
    boolean newest = lock.tryAcquire();
    // A watch that differs from what we last saw may just not show our own writes yet.
    Collection<StoredSlice> existing =
        watched != null && !unsure && isAsLastSeen(watched) ? watched : list();
    // The newest may be frozen or unable to write, so any instance restores a pool that is gone.
    if (!newest && !existing.isEmpty()) {
      return new Result(Outcome.STANDING_BY, Set.of());
    }
    Set<Feature> missing = features.missingAmong(needs(list, stale));
    Plan plan = planner.plan(new PoolLayout(json, list, missing, stale), existing);
    unsure = true;
    String nodeUid = plan.writes().stream().allMatch(this::isOwned) ? "" : nodeUid();
    try {
      inBatches(plan.deletions(), this::delete);
      inBatches(plan.writes(), write -> put(write, nodeUid));
    } catch (ExecutionException e) {
      ApiException failure = ApiException.of(e);
      if (failure.isConflict()
          || failure.isNotFound()
          || e.getCause() instanceof FieldsDroppedException) {
        return new Result(Outcome.RACED, missing);
      }
      throw e;
    }
    unsure = false;
    planner.done(plan);
    return new Result(plan.isEmpty() ? Outcome.UNCHANGED : Outcome.WRITTEN, missing);
  }

  /** Whether these are the slices that the last pass read or left. */
  boolean isAsLastSeen(Collection<StoredSlice> slices) {
    return slices.size() == versions.size()
        && slices.stream().allMatch(slice -> slice.version().equals(versions.get(slice.name())));
  }

  private static Set<Feature> needs(DeviceList list, boolean stale) {
    Set<Feature> needed = stale ? EnumSet.of(Feature.TAINTS) : EnumSet.noneOf(Feature.class);
    for (Feature feature : Feature.values()) {
      if (list.devices().stream().anyMatch(feature::isNeededBy)) {
        needed.add(feature);
      }
    }
    return needed;
  }

  private List<StoredSlice> list() throws IOException, ExecutionException, InterruptedException {
    try {
      List<StoredSlice> slices = api.list(SLICES, "", selector(), StoredSlice::of).get();
      versions.clear();
      slices.forEach(slice -> versions.put(slice.name(), slice.version()));
      return slices;
    } catch (ExecutionException e) {
      if (ApiException.of(e).isNotFound()) {
        throw new IOException(
            "the cluster does not serve resource.k8s.io/v1, which came with Kubernetes 1.34", e);
      }
      throw e;
    }
  }

  private boolean isOwned(Write write) {
    return write.old() != null && write.old().isOwnedBy(json.node());
  }

  private String nodeUid() throws ExecutionException, InterruptedException {
    return api.get(Resource.NODES, "", json.node()).get().at("/metadata/uid").asString();
  }

  private CompletableFuture<?> put(Write write, String nodeUid) {
    ObjectNode slice = planner.build(write);
    if (!isOwned(write)) {
      // So that the slice goes when the Node does.
      ObjectNode owner =
          slice.withObjectProperty("metadata").putArray("ownerReferences").addObject();
      owner.put("apiVersion", "v1").put("kind", "Node").put("name", json.node());
      owner.put("uid", nodeUid).put("controller", true);
    }
    count(write.old() == null ? "create" : "update");
    return (write.old() == null ? api.create(SLICES, slice) : api.update(SLICES, slice))
        .thenAccept(answer -> check(slice, answer));
  }

  private void check(ObjectNode sent, ObjectNode answer) {
    StoredSlice stored = StoredSlice.of(answer);
    versions.put(stored.name(), stored.version());
    if (features.noteDropped(sent, answer)) {
      throw new FieldsDroppedException();
    }
    if (!stored.digest().equals(StoredSlice.digest(sent))) {
      throw new IllegalStateException("the API server altered the devices of " + stored.name());
    }
  }

  private CompletableFuture<?> delete(StoredSlice slice) {
    count("delete");
    ObjectNode options = JsonNodeFactory.instance.objectNode();
    options
        .putObject("preconditions")
        .put("uid", slice.metadata().path("uid").asString())
        .put("resourceVersion", slice.version());
    versions.remove(slice.name());
    return api.delete(SLICES, "", slice.name(), options);
  }

  private <T> void inBatches(List<T> items, Function<T, CompletableFuture<?>> send)
      throws ExecutionException, InterruptedException {
    for (List<T> batch : Lists.partition(items, PARALLEL_WRITES)) {
      if (closed) {
        throw new InterruptedException("closed");
      }
      Futures.all(batch.stream().map(send).toList()).get();
    }
  }

  private void count(String verb) {
    metrics.count("dra_slice_writes", "driver", json.driver(), "verb", verb);
  }

  /** Leaves the slices: a successor takes them over, or the kubelet deletes them. */
  void close() {
    closed = true;
    lock.close();
  }
}

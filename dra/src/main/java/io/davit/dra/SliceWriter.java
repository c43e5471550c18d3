package io.davit.dra;

import com.google.common.collect.Lists;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.status.Metrics;
import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.http.ApiException;
import io.davit.kube.internal.http.Resource;
import java.io.IOException;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Function;
import org.slf4j.LoggerFactory;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/** Makes the API server's slices of one driver and node equal to a {@link Pool}. */
final class SliceWriter {
  static final Resource SLICES = new Resource("resource.k8s.io", "v1", "resourceslices");

  private static final int PARALLEL_WRITES = 8;

  enum Outcome {
    UNCHANGED,
    WRITTEN,
    /** Someone changed a slice between our read and our write. */
    RACED,
    /** A newer instance of the driver publishes. */
    STANDING_BY
  }

  private final KubeApi api;
  private final String driver;
  private final String node;
  private final Seniority seniority;
  private final Metrics metrics;
  private final AtomicLong generation = new AtomicLong();
  private volatile boolean closed;

  SliceWriter(KubeApi api, String driver, String node, Seniority seniority, Metrics metrics) {
    this.api = api;
    this.driver = driver;
    this.node = node;
    this.seniority = seniority;
    this.metrics = metrics;
  }

  String selector() {
    return "spec.driver=" + driver + ",spec.nodeName=" + node;
  }

  /** Whether these slices need no write. Does not block. */
  boolean isPublished(Pool pool, Collection<ObjectNode> slices) {
    return pool.plan(slices, generation.get()).isEmpty();
  }

  /** Blocks. Reads the slices afresh: a watch may not yet show our own last writes. */
  Outcome write(Pool pool) throws IOException, ExecutionException, InterruptedException {
    boolean newest = seniority.isNewest();
    List<ObjectNode> existing = list();
    // The newest may be frozen or unable to write, so any instance restores a pool that is gone.
    if (!newest && !existing.isEmpty()) {
      return Outcome.STANDING_BY;
    }
    Pool.Plan plan = pool.plan(existing, generation.get());
    if (!plan.isEmpty()) {
      String nodeUid = api.get(Resource.NODES, "", node).get().at("/metadata/uid").asString();
      try {
        // Deletions come last: until then, the higher generation already hides those slices.
        inBatches(plan.writes(), slice -> put(pool, pool.own(slice, nodeUid)));
        inBatches(plan.deletions(), this::delete);
      } catch (ExecutionException e) {
        ApiException failure = ApiException.of(e);
        if (failure.isConflict() || failure.isNotFound()) {
          return Outcome.RACED;
        }
        throw e;
      }
    }
    generation.set(plan.generation());
    return plan.isEmpty() ? Outcome.UNCHANGED : Outcome.WRITTEN;
  }

  private List<ObjectNode> list() throws IOException, ExecutionException, InterruptedException {
    try {
      return api.list(SLICES, "", selector()).get();
    } catch (ExecutionException e) {
      if (ApiException.of(e).isNotFound()) {
        throw new IOException(
            "the cluster does not serve resource.k8s.io/v1, which came with Kubernetes 1.34", e);
      }
      throw e;
    }
  }

  private CompletableFuture<?> put(Pool pool, ObjectNode slice) {
    boolean exists = slice.path("metadata").has("resourceVersion");
    count(exists ? "update" : "create");
    return (exists ? api.update(SLICES, slice) : api.create(SLICES, slice))
        .thenAccept(
            stored -> {
              if (!pool.matches(stored)) {
                throw new IllegalStateException(
                    "the API server altered the devices of " + Pool.name(stored));
              }
            });
  }

  private CompletableFuture<?> delete(ObjectNode slice) {
    count("delete");
    ObjectNode options = JsonNodeFactory.instance.objectNode();
    options
        .putObject("preconditions")
        .put("uid", slice.at("/metadata/uid").asString())
        .put("resourceVersion", slice.at("/metadata/resourceVersion").asString());
    return api.delete(SLICES, "", Pool.name(slice), options);
  }

  private void inBatches(List<ObjectNode> slices, Function<ObjectNode, CompletableFuture<?>> send)
      throws ExecutionException, InterruptedException {
    for (List<ObjectNode> batch : Lists.partition(slices, PARALLEL_WRITES)) {
      if (closed) {
        throw new InterruptedException("closed");
      }
      Futures.all(batch.stream().map(send).toList()).get();
    }
  }

  private void count(String verb) {
    metrics.count("dra_slice_writes", "driver", driver, "verb", verb);
  }

  /** Leaves the slices: a successor takes them over, or the kubelet deletes them. */
  void close() {
    closed = true;
    try {
      seniority.close();
    } catch (IOException e) {
      LoggerFactory.getLogger(SliceWriter.class)
          .warn("cannot close the lock file of {}", driver, e);
    }
  }
}

package io.davit.resource.internal.admission;

import static java.util.concurrent.CompletableFuture.completedFuture;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toList;

import com.google.common.collect.Maps;
import com.google.common.collect.Table;
import com.google.common.collect.TreeBasedTable;
import io.davit.core.PodView;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.text.Errors;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.proto.qrm.ResourceRequest;
import io.davit.resource.ResourceEndpoint;
import io.davit.resource.TopologyPolicy;
import io.davit.resource.internal.admission.PodState.Grant;
import io.davit.resource.internal.admission.Pods.Demand;
import io.davit.resource.internal.topology.Hint;
import io.davit.resource.internal.topology.HintMerger;
import io.davit.resource.internal.topology.NumaNodes;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.function.Function;

/**
 * One attempt to get a pod what it lacks: for each container in turn, hints, merge and Allocate.
 *
 * <p>It commits the grants only if all of them succeed. Otherwise the plugins that it called remain
 * holders without grants, and the host sends them RemovePod.
 */
public final class Admission {
  private final ComponentRuntime runtime;
  private final Placement placement;
  private final PodCheckpoints checkpoints;
  private final Map<String, ResourceEndpoint> endpoints;
  private final TrackedPod pod;
  private final PodView view;
  private final PodState before;
  private final Table<String, String, Grant> granted = TreeBasedTable.create();

  /** This machine's nodes, and the policy for choosing among them. */
  public record Placement(NumaNodes nodes, HintMerger merger) {}

  Admission(
      ComponentRuntime runtime,
      Placement placement,
      PodCheckpoints checkpoints,
      Map<String, ResourceEndpoint> endpoints,
      TrackedPod pod) {
    this.runtime = runtime;
    this.placement = placement;
    this.checkpoints = checkpoints;
    this.endpoints = endpoints;
    this.pod = pod;
    this.view = Objects.requireNonNull(pod.view);
    this.before = pod.state;
  }

  CompletableFuture<Boolean> run() {
    CompletableFuture<Boolean> chain = completedFuture(true);
    for (List<Demand> container :
        pod.demands.stream()
            .collect(groupingBy(Demand::container, LinkedHashMap::new, toList()))
            .values()) {
      chain = then(chain, done -> admit(container));
    }
    return then(chain, done -> commit())
        .exceptionallyComposeAsync(
            error -> {
              // RemovePod would also take what a plugin granted earlier, which a running container
              // is using. So what such a plugin has just added is kept instead.
              granted.columnKeySet().retainAll(before.grants().columnKeySet());
              return commit()
                  .exceptionally(unsaved -> false)
                  .thenCompose(done -> CompletableFuture.failedFuture(error));
            },
            runtime.loop());
  }

  private CompletableFuture<Boolean> commit() {
    return checkpoints.commit(pod, pod.state.withGrants(grants -> grants.putAll(granted)));
  }

  private CompletableFuture<Boolean> admit(List<Demand> container) {
    List<Demand> lacking =
        container.stream()
            .filter(demand -> endpoints.containsKey(demand.plugin()) && !before.covers(demand))
            .toList();
    if (lacking.isEmpty()) {
      return completedFuture(true);
    }
    Map<String, Demand> byPlugin = new HashMap<>();
    for (Demand demand : container) {
      Demand rival = byPlugin.put(demand.plugin(), demand);
      if (rival != null) {
        throw new IllegalArgumentException(
            "container %s requests both %s and %s, which are one resource here"
                .formatted(demand.container(), rival.resource(), demand.resource()));
      }
    }
    return then(
        place(container),
        hints -> {
          CompletableFuture<Boolean> chain = completedFuture(true);
          for (Demand demand : lacking) {
            chain = then(chain, done -> allocate(demand, hints));
          }
          return chain;
        });
  }

  private CompletableFuture<Map<String, Hint>> place(List<Demand> container) {
    TopologyPolicy policy = placement.merger().policy();
    if (policy == TopologyPolicy.NONE) {
      return completedFuture(Map.of());
    }
    Map<String, CompletableFuture<List<Hint>>> asked = new TreeMap<>();
    for (Demand demand : container) {
      if (demand.quantity() != 0) {
        hints(demand).ifPresent(hints -> asked.put(demand.plugin(), hints));
      }
    }
    return Futures.all(asked.values())
        .handleAsync(
            (all, error) -> {
              Map<String, List<Hint>> hints =
                  Maps.transformValues(
                      asked,
                      answer -> answer.isCompletedExceptionally() ? List.of() : answer.join());
              return placement
                  .merger()
                  .merge(hints)
                  .orElseThrow(
                      () ->
                          new IllegalStateException(
                              "the %s policy finds no NUMA nodes for container %s%s"
                                  .formatted(
                                      policy,
                                      container.get(0).container(),
                                      error == null ? "" : ": " + Errors.describe(error))));
            },
            runtime.loop().workers());
  }

  /** Nothing for a resource that takes no part in the alignment. */
  private Optional<CompletableFuture<List<Hint>>> hints(Demand demand) {
    if (before.covers(demand)) {
      var stored =
          before
              .grant(demand)
              .flatMap(grant -> grant.info(demand.plugin()))
              .map(ResourceAllocationInfo::getResourceHints)
              .filter(hints -> hints.getHintsCount() > 0);
      if (stored.isPresent()) {
        return Optional.of(completedFuture(stored.get()).thenApply(placement.nodes()::fromWire));
      }
    }
    return Optional.ofNullable(endpoints.get(demand.plugin()))
        .filter(endpoint -> endpoint.options().getWithTopologyAlignment())
        .map(
            endpoint ->
                endpoint.hints(demand.request(view, demand.resource()).build(), placement.nodes()));
  }

  private CompletableFuture<Boolean> allocate(Demand demand, Map<String, Hint> hints) {
    ResourceEndpoint endpoint = Objects.requireNonNull(endpoints.get(demand.plugin()));
    ResourceRequest.Builder request = demand.request(view, demand.plugin());
    if (endpoint.options().getWithTopologyAlignment()) {
      request.setHint(
          placement.nodes().toWire(hints.getOrDefault(demand.plugin(), new Hint(0, false))));
    }
    return checkpoints
        .commit(pod, pod.state.withHolders(Set.of(demand.plugin())))
        .thenCompose(saved -> endpoint.allocate(request.build()))
        .thenApplyAsync(
            allocation -> {
              granted.put(
                  demand.container(), demand.plugin(), new Grant(demand.quantity(), allocation));
              return true;
            },
            runtime.loop());
  }

  private <T> CompletableFuture<Boolean> then(
      CompletableFuture<T> first, Function<T, CompletableFuture<Boolean>> next) {
    return first.thenComposeAsync(next, runtime.loop());
  }
}

package io.davit.resource.internal.admission;

import static java.util.concurrent.CompletableFuture.completedFuture;
import static java.util.concurrent.CompletableFuture.failedFuture;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toList;

import com.google.common.collect.Sets;
import com.google.common.collect.Table;
import com.google.common.collect.TreeBasedTable;
import io.davit.core.PodView;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.concurrent.Futures;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.text.Errors;
import io.davit.proto.qrm.ContainerResources;
import io.davit.proto.qrm.GetResourcesAllocationResponse;
import io.davit.proto.qrm.ResourceAllocation;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.proto.qrm.ResourceRequest;
import io.davit.proto.qrm.TopologyHint;
import io.davit.resource.TopologyPolicy;
import io.davit.resource.internal.admission.CallFailure.Kind;
import io.davit.resource.internal.admission.PodState.Grant;
import io.davit.resource.internal.admission.TrackedPod.Decision;
import io.davit.resource.internal.topology.Placement;
import io.davit.skeleton.CpuSet;
import io.davit.skeleton.QrmResponses;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One attempt to get a pod what it lacks: for the pod as a whole and then for each container,
 * hints, merge and Allocate. Its steps run on the loop.
 *
 * <p>A new pod gets all or nothing: after a failure the plugins that it called remain holders
 * without grants, and the ledger sends them RemovePod. That call frees a whole pod, so a pod that
 * may be running on what a plugin holds keeps whatever that plugin has granted instead.
 */
final class Admission {
  private static final int CRITICAL_PRIORITY = 2_000_000_000;

  private final EventLoop loop;
  private final Placement placement;
  private final TopologyHint anywhere;
  private final PodCheckpoints checkpoints;
  private final Map<String, PluginClient> clients;
  private final TrackedPod pod;
  private final PodView view;
  private final List<Demand> demands;
  private final PodState before;
  private final Table<String, String, Grant> granted = TreeBasedTable.create();
  private @Nullable Throwable failure;

  /** The demand whose call failed, if it was a call. */
  private @Nullable Demand culprit;

  Admission(
      EventLoop loop,
      Placement placement,
      CpuSet nodes,
      PodCheckpoints checkpoints,
      Map<String, PluginClient> clients,
      TrackedPod pod) {
    this.loop = loop;
    this.placement = placement;
    // What Katalyst sends for a request that takes no part in the choice.
    anywhere =
        switch (placement.policy()) {
          case NONE -> TopologyHint.getDefaultInstance();
          case SINGLE_NUMA_NODE -> QrmResponses.hint(CpuSet.of(), true);
          default -> QrmResponses.hint(nodes, true);
        };
    this.checkpoints = checkpoints;
    this.clients = clients;
    this.pod = pod;
    view = Objects.requireNonNull(pod.view);
    demands = pod.demands;
    before = pod.state;
  }

  /** Fails with the first thing that went wrong. */
  CompletableFuture<Boolean> run() {
    CompletableFuture<Boolean> chain = completedFuture(true);
    for (List<Demand> container :
        demands.stream()
            .collect(groupingBy(Demand::container, LinkedHashMap::new, toList()))
            .values()) {
      chain = noting(then(chain, done -> goesOn() ? admit(container) : completedFuture(false)));
    }
    chain = then(chain, done -> failure == null ? completedFuture(true) : salvage());
    chain = noting(then(chain, done -> commit()));
    return then(chain, done -> failure == null ? completedFuture(true) : failedFuture(failure));
  }

  private CompletableFuture<Boolean> commit() {
    PodState next = pod.state.withHolders(granted.columnKeySet());
    return checkpoints.commit(pod, next.withGrants(grants -> grants.putAll(granted)));
  }

  private boolean goesOn() {
    return failure == null || (pod.inherited && CallFailure.classify(failure) != Kind.NO_VERDICT);
  }

  /**
   * Whether the failure should keep the pod from starting. The node cannot do without its critical
   * pods. A plain error may be the plugin's own defect, so it stops neither the DaemonSets that
   * would bring the cure, nor a pod that asked for nothing.
   */
  boolean holdsBack(Throwable error) {
    Kind kind = CallFailure.classify(error);
    boolean requested = culprit == null || culprit.quantity() != 0;
    return !pod.isStatic()
        && view.priority() < CRITICAL_PRIORITY
        && (kind == Kind.REFUSED || (kind == Kind.ERROR && requested && !Demand.isDaemon(view)));
  }

  private CompletableFuture<Boolean> admit(List<Demand> container) {
    List<Demand> lacking = new ArrayList<>();
    for (Demand demand : container) {
      if (clients.containsKey(demand.plugin()) && !before.covers(demand)) {
        if (livesOnPodsGrant(demand)) {
          grant(demand, ResourceAllocation.getDefaultInstance());
        } else {
          lacking.add(demand);
        }
      }
    }
    if (lacking.isEmpty()) {
      return completedFuture(true);
    }
    Map<String, Demand> byPlugin = new HashMap<>();
    for (Demand demand : container) {
      Demand rival = byPlugin.put(demand.plugin(), demand);
      if (rival != null) {
        throw CallFailure.refusal(
            "container %s requests both %s and %s, which are one resource here"
                .formatted(demand.container(), rival.resource(), demand.resource()));
      }
    }
    lacking.forEach(pod.decisions::remove);
    return then(
        place(container),
        choices -> {
          CompletableFuture<Boolean> chain = completedFuture(true);
          for (Demand demand : lacking) {
            chain = then(chain, done -> allocate(demand, choices));
          }
          return chain;
        });
  }

  private boolean livesOnPodsGrant(Demand demand) {
    return demand.quantity() == 0
        && !demand.isWholePod()
        && Stream.of(granted, before.grants())
            .map(grants -> grants.get(Demand.WHOLE_POD, demand.plugin()))
            .anyMatch(grant -> grant != null && !grant.isEmpty());
  }

  /** The nodes for each plugin. One whose demand is to be allocated without a hint is left out. */
  private CompletableFuture<Map<String, TopologyHint>> place(List<Demand> container) {
    Map<String, TopologyHint> choices = new HashMap<>();
    Map<Demand, CompletableFuture<List<TopologyHint>>> asked = new LinkedHashMap<>();
    for (Demand demand : container) {
      choices.put(demand.plugin(), anywhere);
      if (demand.quantity() != 0 && placement.policy() != TopologyPolicy.NONE) {
        hints(demand).ifPresent(hints -> asked.put(demand, hints));
      }
    }
    if (asked.isEmpty()) {
      return completedFuture(choices);
    }
    return Futures.all(asked.values())
        .handle((all, error) -> true)
        .thenComposeAsync(done -> choose(asked, choices), loop);
  }

  private CompletableFuture<Map<String, TopologyHint>> choose(
      Map<Demand, CompletableFuture<List<TopologyHint>>> asked, Map<String, TopologyHint> choices) {
    Map<String, List<TopologyHint>> offers = new TreeMap<>();
    List<Throwable> errors = new ArrayList<>();
    asked.forEach((demand, answer) -> {
      Throwable error = answer.handle((hints, thrown) -> thrown).join();
      if (error == null) {
        offers.put(demand.plugin(), answer.join());
        pod.decisions.putIfAbsent(demand, Decision.among(answer.join()));
      } else if (goesWithoutHints(demand, CallFailure.classify(error))) {
        choices.remove(demand.plugin());
      } else {
        offers.put(demand.plugin(), List.of());
        errors.add(error);
      }
    });
    Demand any = asked.keySet().iterator().next();
    return loop.blocking(() -> placement.choose(offers))
        .thenApply(chosen -> {
          choices.putAll(chosen.orElseThrow(() -> noNodes(any, errors)));
          return choices;
        });
  }

  /** Katalyst's plugins give hints neither for an alias nor for a whole pod. */
  private static boolean goesWithoutHints(Demand demand, Kind failure) {
    return demand.isWholePod()
        ? failure == Kind.UNSUPPORTED
        : demand.isAliased() && failure == Kind.ERROR;
  }

  private CallFailure noNodes(Demand demand, List<Throwable> errors) {
    String problem =
        "the %s policy finds no NUMA nodes for %s"
            .formatted(
                placement.policy(),
                demand.isWholePod() ? "the pod" : "container " + demand.container());
    if (errors.isEmpty()) {
      return CallFailure.refusal(problem);
    }
    Throwable cause = errors.get(0);
    return new CallFailure(
        CallFailure.classify(cause),
        Rpc.status(cause).withDescription(problem + ": " + Errors.describe(cause)));
  }

  /** Nothing for a resource that takes no part in the alignment. */
  private Optional<CompletableFuture<List<TopologyHint>>> hints(Demand demand) {
    return before
        .grant(demand)
        .filter(grant -> before.covers(demand))
        .flatMap(grant -> grant.info(demand.plugin()))
        .map(ResourceAllocationInfo::getResourceHints)
        .filter(stored -> stored.getHintsCount() > 0)
        .map(stored -> completedFuture(stored).thenApply(placement::check))
        .or(() ->
            Optional.ofNullable(clients.get(demand.plugin()))
                .filter(client -> client.options().getWithTopologyAlignment())
                .map(client ->
                    client.hints(
                        demand,
                        demand.request(pod.uid, view, demand.resource()).build(),
                        placement)));
  }

  private CompletableFuture<Boolean> allocate(Demand demand, Map<String, TopologyHint> choices) {
    PluginClient client = Objects.requireNonNull(clients.get(demand.plugin()));
    ResourceRequest.Builder request = demand.request(pod.uid, view, demand.plugin());
    TopologyHint choice = choices.get(demand.plugin());
    if (choice != null && client.options().getWithTopologyAlignment()) {
      request.setHint(choice);
      pod.decisions.put(
          demand, new Decision(pod.decision(demand).flatMap(Decision::hints), Optional.of(choice)));
    }
    return checkpoints
        .commit(pod, pod.state.withHolders(Set.of(demand.plugin())))
        .thenCompose(saved -> client.allocate(demand, request.build()))
        .handleAsync(
            (allocation, error) -> {
              if (error == null) {
                grant(demand, allocation);
              } else if (demand.isWholePod() && CallFailure.classify(error) == Kind.UNSUPPORTED) {
                grant(demand, ResourceAllocation.getDefaultInstance());
              } else {
                culprit = demand;
                throw new CompletionException(Errors.unwrap(error));
              }
              return true;
            },
            loop);
  }

  private void grant(Demand demand, ResourceAllocation allocation) {
    granted.put(demand.container(), demand.plugin(), new Grant(demand.quantity(), allocation));
  }

  /** Leaves in {@link #granted} what the pod keeps in spite of the failure. */
  private CompletableFuture<Boolean> salvage() {
    if (!pod.inherited) {
      granted
          .columnKeySet()
          .retainAll(Sets.union(before.grants().columnKeySet(), before.lost().columnKeySet()));
      return completedFuture(true);
    }
    List<Demand> bare =
        demands.stream()
            .filter(d -> before.grant(d).isEmpty() && !granted.contains(d.container(), d.plugin()))
            .toList();
    List<CompletableFuture<?>> reports = new ArrayList<>();
    for (PluginClient client : clients.values()) {
      List<Demand> own =
          bare.stream().filter(d -> d.plugin().equals(client.resourceName())).toList();
      if (!own.isEmpty() && client.options().getNeedReconcile()) {
        reports.add(
            client.resourcesAllocation().thenAcceptAsync(report -> adopt(own, report), loop));
      }
    }
    return Futures.all(reports).handle((all, unreported) -> true);
  }

  /** Takes as granted what the plugin holds from another manager's time. */
  private void adopt(List<Demand> bare, GetResourcesAllocationResponse report) {
    ContainerResources held =
        report.getPodResourcesOrDefault(pod.uid, ContainerResources.getDefaultInstance());
    for (Demand demand : bare) {
      ResourceAllocation allocation = held.getContainerResourcesMap().get(demand.reportedAs());
      if (allocation != null && allocation.getResourceAllocationCount() > 0) {
        PluginClient.check(allocation);
        grant(demand, allocation);
      }
    }
  }

  private CompletableFuture<Boolean> noting(CompletableFuture<Boolean> step) {
    return step.exceptionallyAsync(
        error -> {
          failure = failure == null ? Errors.unwrap(error) : failure;
          return false;
        },
        loop);
  }

  private <T> CompletableFuture<Boolean> then(
      CompletableFuture<T> first, Function<T, CompletableFuture<Boolean>> next) {
    return first.thenComposeAsync(next, loop);
  }
}

package io.davit.resource.internal.admission;

import com.google.common.collect.Maps;
import com.google.common.collect.Sets;
import com.google.common.collect.Table;
import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.text.Errors;
import io.davit.proto.qrm.ContainerResources;
import io.davit.proto.qrm.ContainerType;
import io.davit.proto.qrm.ResourceAllocation;
import io.davit.resource.ResourceEndpoint;
import io.davit.resource.internal.admission.PodState.Grant;
import io.davit.resource.internal.admission.Pods.Demand;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.BooleanSupplier;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Asks one plugin what it holds, and lines its answer up with the pods. Confined to the loop. */
public final class Reconciler {
  private static final Logger log = LoggerFactory.getLogger(Reconciler.class);
  private static final int MAX_STRAYS_PER_ROUND = 100;

  private final ComponentRuntime runtime;
  private final ResourceEndpoint endpoint;
  private final Map<String, TrackedPod> pods;
  private final BooleanSupplier podsAreFresh;
  private final Runnable onAnswer;
  private final FailureState outage;
  private Set<String> strays = Set.of();
  private boolean asking;
  private boolean closed;

  public Reconciler(
      ComponentRuntime runtime,
      ResourceEndpoint endpoint,
      Map<String, TrackedPod> pods,
      BooleanSupplier podsAreFresh,
      Runnable onAnswer) {
    this.runtime = runtime;
    this.endpoint = endpoint;
    this.pods = pods;
    this.podsAreFresh = podsAreFresh;
    this.onAnswer = onAnswer;
    this.outage = new FailureState(log, "reconciling with plugin " + endpoint.resourceName());
  }

  public void ask() {
    if (asking || !endpoint.options().getNeedReconcile()) {
      return;
    }
    asking = true;
    Map<String, Integer> admissions = Map.copyOf(Maps.transformValues(pods, pod -> pod.admissions));
    runtime
        .loop()
        .then(
            endpoint.resourcesAllocation(),
            (answer, error) -> {
              asking = false;
              if (closed) {
                return;
              }
              if (error != null) {
                outage.fail(Errors.describe(error));
                return;
              }
              Map<String, ContainerResources> held = answer.getPodResourcesMap();
              Optional<String> malformed = distribute(held, admissions);
              releaseStrays(Sets.difference(held.keySet(), admissions.keySet()))
                  .or(() -> malformed)
                  .ifPresentOrElse(this::refuse, outage::end);
              onAnswer.run();
            });
  }

  private void refuse(String what) {
    runtime.metrics().count("qrm_report_refused", "plugin", endpoint.resourceName());
    outage.fail("ignoring what plugin " + endpoint.resourceName() + " reports for " + what);
  }

  private Optional<String> distribute(
      Map<String, ContainerResources> held, Map<String, Integer> admissions) {
    String problem = null;
    for (TrackedPod pod : pods.values()) {
      // An answer that overlaps an admission may or may not include it.
      if (pod.ended
          || pod.admissions % 2 == 1
          || admissions.getOrDefault(pod.uid, -1) != pod.admissions) {
        continue;
      }
      ContainerResources report =
          held.getOrDefault(pod.uid, ContainerResources.getDefaultInstance());
      if (!pod.state.grants().containsColumn(endpoint.resourceName())) {
        if (held.containsKey(pod.uid)
            && pod.demands.stream().noneMatch(d -> d.plugin().equals(endpoint.resourceName()))) {
          problem = "pod " + pod + ", which it was not offered";
        }
        continue;
      }
      if (report.equals(pod.absorbed.get(endpoint.resourceName()))) {
        pod.reported.remove(endpoint.resourceName());
        continue;
      }
      try {
        report.getContainerResourcesMap().values().forEach(ResourceEndpoint::check);
        pod.reported.put(endpoint.resourceName(), report);
      } catch (IllegalArgumentException e) {
        problem = "pod " + pod + ": " + Errors.describe(e);
      }
    }
    return Optional.ofNullable(problem);
  }

  /**
   * A plugin that was away, or outlived the host's state, may hold pods that have left the node.
   * Each must be absent twice running, in case another host has seen it arrive before we have.
   */
  private Optional<String> releaseStrays(Set<String> unknown) {
    Set<String> previous = strays;
    strays = new HashSet<>();
    if (podsAreFresh.getAsBoolean() && !unknown.isEmpty()) {
      strays.addAll(unknown);
      for (TrackedPod pod : pods.values()) {
        strays.remove(pod.uid);
        if (pod.view != null) {
          strays.remove(Pods.kubeletUid(pod.view));
        }
      }
    }
    Sets.intersection(strays, previous).stream()
        .limit(MAX_STRAYS_PER_ROUND)
        .forEach(endpoint::removePodOnce);
    return strays.stream()
        .findAny()
        .map(uid -> "pod " + Errors.quote(uid) + ", which is not active on this node");
  }

  /** The pod's state with its plugins' reports taken over. */
  static PodState absorb(TrackedPod pod) {
    PodState next =
        pod.state.withReportedGrants(
            grants -> pod.demands.forEach(demand -> absorb(pod, demand, grants)));
    if (next.equals(pod.state)) {
      pod.absorbed.putAll(pod.reported);
    }
    pod.reported.clear();
    return next;
  }

  private static void absorb(TrackedPod pod, Demand demand, Table<String, String, Grant> grants) {
    ContainerResources report = pod.reported.get(demand.plugin());
    Grant grant = grants.get(demand.container(), demand.plugin());
    if (report == null || grant == null) {
      return;
    }
    ResourceAllocation held = report.getContainerResourcesMap().get(demand.container());
    if (held != null && held.getResourceAllocationCount() > 0) {
      // A report need not repeat the resources that accompanied the plugin's own.
      ResourceAllocation merged = grant.allocation().toBuilder().mergeFrom(held).build();
      boolean fits = merged.getSerializedSize() <= ResourceEndpoint.MAX_ALLOCATION_BYTES;
      grants.put(
          demand.container(), demand.plugin(), new Grant(grant.requested(), fits ? merged : held));
    } else if (grant.allocation().getResourceAllocationCount() > 0
        && demand.type() != ContainerType.INIT) {
      grants.remove(demand.container(), demand.plugin());
    }
  }

  public Optional<String> problem() {
    return outage.problem();
  }

  public void close() {
    closed = true;
  }
}

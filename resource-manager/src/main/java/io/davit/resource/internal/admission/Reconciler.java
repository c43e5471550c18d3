package io.davit.resource.internal.admission;

import com.google.common.collect.Iterables;
import com.google.common.collect.Maps;
import com.google.common.collect.Sets;
import com.google.common.collect.Table;
import io.davit.core.internal.concurrent.CoalescingTask;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.core.internal.status.FailureState;
import io.davit.core.internal.status.Metrics;
import io.davit.core.internal.text.Errors;
import io.davit.proto.qrm.ContainerResources;
import io.davit.proto.qrm.ContainerType;
import io.davit.proto.qrm.GetResourcesAllocationResponse;
import io.davit.proto.qrm.ResourceAllocation;
import io.davit.resource.internal.admission.PodState.Grant;
import java.time.Duration;
import java.util.HashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Asks one plugin what it holds, and lines its answer up with the pods. Confined to the loop. */
final class Reconciler {
  private static final Logger log = LoggerFactory.getLogger(Reconciler.class);
  private static final int MAX_STRAYS_PER_ROUND = 100;

  /** A plugin may say at any rate that its allocations have changed. */
  private static final Duration PACE = Duration.ofMillis(100);

  private static final int BURST = 10;

  private final Metrics metrics;
  private final PluginClient client;
  private final PodTable pods;
  private final Consumer<TrackedPod> onReport;
  private final FailureState outage;
  private final CoalescingTask task;

  /** Each pod's count of admissions when the plugin was last asked. */
  private Map<TrackedPod, Integer> admissions = Map.of();

  private Set<String> holds = Set.of();
  private Set<String> strays = Set.of();

  Reconciler(
      EventLoop loop,
      Metrics metrics,
      PluginClient client,
      PodTable pods,
      Consumer<TrackedPod> onReport) {
    this.metrics = metrics;
    this.client = client;
    this.pods = pods;
    this.onReport = onReport;
    outage = new FailureState(log, "reconciling with plugin " + client.resourceName());
    task = CoalescingTask.of(loop, this::call, this::answered).paced(PACE, BURST);
  }

  void ask() {
    if (client.options().getNeedReconcile()) {
      task.request();
    }
  }

  /** Whether the plugin's latest report named the pod. */
  boolean holds(String podUid) {
    return holds.contains(podUid);
  }

  private CompletableFuture<GetResourcesAllocationResponse> call() {
    admissions = Maps.toMap(pods.all(), pod -> pod.admissions);
    return client.resourcesAllocation();
  }

  private void answered(GetResourcesAllocationResponse answer, @Nullable Throwable error) {
    if (error != null) {
      outage.fail(Errors.describe(error));
      return;
    }
    holds = Set.copyOf(answer.getPodResourcesMap().keySet());
    Optional<String> malformed = distribute(answer.getPodResourcesMap());
    releaseStrays().or(() -> malformed).ifPresentOrElse(this::refuse, outage::end);
    admissions = Map.of();
  }

  private void refuse(String what) {
    metrics.count("qrm_report_refused", "plugin", client.resourceName());
    outage.fail("ignoring what plugin " + client.resourceName() + " reports for " + what);
  }

  private Optional<String> distribute(Map<String, ContainerResources> held) {
    String problem = null;
    for (TrackedPod pod : pods.all()) {
      // An answer that overlaps an admission may or may not include it.
      if (pod.ended
          || pod.admissions % 2 == 1
          || admissions.getOrDefault(pod, -1) != pod.admissions) {
        continue;
      }
      ContainerResources report =
          held.getOrDefault(pod.uid, ContainerResources.getDefaultInstance());
      if (!pod.state.grants().containsColumn(client.resourceName())) {
        if (held.containsKey(pod.uid)
            && pod.demands.stream().noneMatch(d -> d.plugin().equals(client.resourceName()))) {
          problem = "pod " + pod + ", which it was not offered";
        }
        continue;
      }
      if (report.equals(pod.absorbed.get(client.resourceName()))) {
        pod.reported.remove(client.resourceName());
        continue;
      }
      try {
        report.getContainerResourcesMap().values().forEach(PluginClient::check);
        pod.reported.put(client.resourceName(), report);
        onReport.accept(pod);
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
  private Optional<String> releaseStrays() {
    Set<String> previous = strays;
    strays = new HashSet<>(pods.isFresh() ? holds : Set.of());
    for (TrackedPod pod : Iterables.concat(admissions.keySet(), pods.all())) {
      strays.remove(pod.uid);
      strays.remove(pod.kubeletUid);
      pod.view().ifPresent(view -> strays.remove(view.uid()));
    }
    Sets.intersection(strays, previous).stream()
        .limit(MAX_STRAYS_PER_ROUND)
        .forEach(client::removePodOnce);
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
    ResourceAllocation held = report.getContainerResourcesMap().get(demand.reportedAs());
    if (held != null && held.getResourceAllocationCount() > 0) {
      // A report need not repeat the resources that accompanied the plugin's own.
      ResourceAllocation merged = grant.allocation().toBuilder().mergeFrom(held).build();
      boolean fits = merged.getSerializedSize() <= PluginClient.MAX_ALLOCATION_BYTES;
      grants.put(
          demand.container(), demand.plugin(), new Grant(grant.requested(), fits ? merged : held));
    } else if (!grant.isEmpty() && demand.type() != ContainerType.INIT && !demand.isWholePod()) {
      grants.remove(demand.container(), demand.plugin());
    }
  }

  Optional<String> problem() {
    return outage.problem();
  }

  void close() {
    task.close();
  }
}

package io.davit.resource.internal.report;

import io.davit.core.PodView;
import io.davit.resource.internal.admission.PluginClient;
import io.davit.resource.internal.admission.PodState;
import io.davit.resource.internal.admission.PodTable;
import io.davit.resource.internal.admission.TrackedPod;
import io.davit.resource.internal.enforce.Enforcement;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * What the node's pods hold at one moment.
 *
 * @param clients the plugins that serve now
 * @param known those and the ones that have not been away for long
 */
public record Holdings(List<Pod> pods, Map<String, PluginClient> clients, Set<String> known) {
  /**
   * A pod with grants.
   *
   * @param uid the UID by which its plugins know it
   * @param ownsCpus whether it has CPUs to itself
   */
  record Pod(String uid, PodView view, PodState state, boolean ownsCpus) {}

  /** On the loop. */
  public static Holdings of(
      PodTable table,
      Enforcement enforcement,
      Map<String, PluginClient> clients,
      Set<String> known) {
    List<Pod> pods = new ArrayList<>();
    for (TrackedPod pod : table.all()) {
      pod.view()
          .filter(_ -> !pod.isGone() && !pod.state().grants().isEmpty())
          .ifPresent(
              view -> pods.add(new Pod(pod.uid(), view, pod.state(), enforcement.ownsCpus(pod))));
    }
    return new Holdings(pods, clients, known);
  }
}

package io.davit.resource.internal.report;

import io.davit.core.PodView;
import io.davit.proto.qrm.ContainerType;
import io.davit.proto.qrm.TopologyHint;
import io.davit.resource.TopologyPolicy;
import io.davit.resource.internal.admission.Demand;
import io.davit.resource.internal.admission.PodState;
import io.davit.resource.internal.admission.TrackedPod;
import io.davit.resource.internal.enforce.Enforcement;
import io.davit.resource.internal.enforce.Standing;
import io.davit.skeleton.CpuSet;
import java.util.Collection;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/** Tells for each container the hints, the choice, the grant and whether it is in force. */
public final class AllocationsPage {
  private final Enforcement enforcement;
  private final Set<String> plugins;

  /** Requests for resources that none of these plugins serves are left out. */
  public AllocationsPage(Enforcement enforcement, Set<String> plugins) {
    this.enforcement = enforcement;
    this.plugins = plugins;
  }

  /**
   * On the loop. Variables may be secret, so a grant shows only its property.
   *
   * @param only the one pod to show, as {@code NAMESPACE/NAME}
   */
  public ObjectNode render(
      TopologyPolicy policy,
      boolean standingBy,
      Collection<TrackedPod> pods,
      Optional<String> only) {
    ObjectNode page = JsonNodeFactory.instance.objectNode();
    page.put("policy", policy.toString());
    page.put("enforcing", enforcement.way()).put("standingBy", standingBy);
    ArrayNode list = page.putArray("pods");
    pods.stream()
        .filter(pod -> only.map(String::strip).map(pod.toString()::equals).orElse(true))
        .sorted(Comparator.comparing(TrackedPod::toString))
        .forEach(pod -> pod.view().ifPresent(view -> pod(list.addObject(), pod, view)));
    return page;
  }

  private void pod(ObjectNode json, TrackedPod pod, PodView view) {
    json.put("namespace", view.namespace()).put("name", view.name()).put("uid", pod.uid());
    pod.problems().findFirst().ifPresent(problem -> json.put("problem", problem));
    ArrayNode containers = json.putArray("containers");
    Map<String, Standing> standings = new LinkedHashMap<>();
    Map<String, ContainerType> types = Demand.containers(view);
    types.keySet().forEach(name -> standings.put(name, enforcement.standing(pod, name)));
    if (demands(pod, Demand.WHOLE_POD).findAny().isPresent()) {
      ObjectNode whole = containers.addObject().put("name", Demand.WHOLE_POD).put("type", "POD");
      whole.put("inForce", standings.values().stream().anyMatch(Standing::inForce));
      resources(whole, pod, Demand.WHOLE_POD);
    }
    types.forEach((name, type) -> {
      Standing standing = Objects.requireNonNull(standings.get(name));
      ObjectNode container = containers.addObject().put("name", name).put("type", type.name());
      container.put("inForce", standing.inForce());
      if (!standing.cpus().isEmpty()) {
        container.put("cpus", standing.cpus().toString());
      }
      whyNone(pod, name).or(standing::note).ifPresent(note -> container.put("note", note));
      resources(container, pod, name);
    });
  }

  private Optional<String> whyNone(TrackedPod pod, String container) {
    if (!pod.state().allocations(container).isEmpty()) {
      return Optional.empty();
    }
    List<Demand> demands = demands(pod, container).toList();
    if (demands.isEmpty()) {
      return Optional.of(
          pod.view().filter(Demand::isLeftOut).isPresent()
              ? "a DaemonSet's pod is offered to plugins only if it is system_cores"
              : "it requests nothing that a registered plugin serves");
    }
    if (demands.stream().allMatch(pod.state()::covers)) {
      return Optional.of("its plugins granted nothing");
    }
    return Optional.of(pod.isRefused() ? "its admission failed" : "it waits for a plugin");
  }

  private Stream<Demand> demands(TrackedPod pod, String container) {
    return pod.demands().stream()
        .filter(demand -> demand.container().equals(container))
        .filter(d -> plugins.contains(d.plugin()) || pod.state().grant(d).isPresent());
  }

  private void resources(ObjectNode container, TrackedPod pod, String name) {
    ArrayNode list = container.putArray("resources");
    demands(pod, name).forEach(demand -> resource(list.addObject(), pod, demand));
  }

  private static void resource(ObjectNode json, TrackedPod pod, Demand demand) {
    json.put("resource", demand.resource()).put("plugin", demand.plugin());
    json.put("requested", demand.quantity());
    Optional<TrackedPod.Decision> decision = pod.decision(demand);
    decision
        .flatMap(TrackedPod.Decision::hints)
        .ifPresent(hints -> {
          ArrayNode offered = json.putArray("hints");
          hints.forEach(hint -> hint(offered.addObject(), hint));
        });
    decision
        .flatMap(TrackedPod.Decision::choice)
        .ifPresent(choice -> hint(json.putObject("choice"), choice));
    pod.state().grant(demand).ifPresent(grant -> grant(json.putArray("grant"), grant));
  }

  private static void hint(ObjectNode json, TopologyHint hint) {
    int[] nodes = hint.getNodesList().stream().mapToInt(Long::intValue).toArray();
    json.put("nodes", CpuSet.of(nodes).toString()).put("preferred", hint.getPreferred());
  }

  private static void grant(ArrayNode json, PodState.Grant grant) {
    new TreeMap<>(grant.allocation().getResourceAllocationMap())
        .forEach((resource, info) ->
            json.addObject()
                .put("resource", resource)
                .put("property", info.getOciPropertyName())
                .put("value", info.getAllocationResult())
                .put("quantity", info.getAllocatedQuantity()));
  }
}

package io.davit.resource.internal.admission;

import io.davit.core.PodView;
import io.davit.core.PodView.Container;
import io.davit.proto.qrm.ContainerType;
import io.davit.proto.qrm.ResourceRequest;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/**
 * One container's request for one resource, or that of a pod as a whole.
 *
 * @param container {@link #WHOLE_POD} for a pod-level request
 * @param resource the name in the pod's spec
 * @param plugin the resource name that its plugin registers, which differs under an alias
 * @param quantity what the kubelet has granted
 */
public record Demand(
    String container,
    ContainerType type,
    int index,
    String resource,
    String plugin,
    double quantity) {

  /** No container has this name. */
  public static final String WHOLE_POD = "*";

  private record Member(Container container, ContainerType type, int index) {}

  /**
   * The pod's requests in the order of admission.
   *
   * @param seeAll the plugins that are asked about every container
   */
  static List<Demand> of(PodView pod, Map<String, String> aliases, Set<String> seeAll) {
    List<Demand> demands = new ArrayList<>();
    new TreeMap<>(pod.grantedPodRequests())
        .forEach((resource, amount) ->
            demands.add(
                new Demand(
                    WHOLE_POD, ContainerType.MAIN, 0, resource, resource, amount.doubleValue())));
    for (Member member : members(pod)) {
      Map<String, Double> requests = new TreeMap<>();
      pod.grantedRequests(member.container())
          .forEach((resource, amount) -> requests.put(resource, amount.doubleValue()));
      Set<String> unasked = new HashSet<>(seeAll);
      requests.keySet().forEach(name -> unasked.remove(aliases.getOrDefault(name, name)));
      unasked.forEach(plugin -> requests.putIfAbsent(plugin, 0.0));
      requests.forEach((resource, quantity) ->
          demands.add(
              new Demand(
                  member.container().name(),
                  member.type(),
                  member.index(),
                  resource,
                  aliases.getOrDefault(resource, resource),
                  quantity)));
    }
    if (isLeftOut(pod)) {
      demands.removeIf(demand -> !seeAll.contains(demand.plugin()));
    }
    return demands;
  }

  /**
   * Native sidecars come late, since Katalyst's plugins put a sidecar beside its main container.
   */
  private static List<Member> members(PodView pod) {
    List<Member> members = new ArrayList<>();
    List<Member> sidecars = new ArrayList<>();
    List<Container> lasting = pod.sidecars();
    List<Container> init = pod.initContainers();
    for (int i = 0; i < init.size(); i++) {
      if (lasting.contains(init.get(i))) {
        sidecars.add(new Member(init.get(i), ContainerType.SIDECAR, i));
      } else {
        members.add(new Member(init.get(i), ContainerType.INIT, i));
      }
    }
    List<Container> containers = pod.containers();
    String named = pod.annotation("kubernetes.io/main-container-name").orElse("").strip();
    int main = Math.max(0, containers.stream().map(Container::name).toList().indexOf(named));
    for (int i = 0; i < containers.size(); i++) {
      members.add(
          new Member(containers.get(i), i == main ? ContainerType.MAIN : ContainerType.SIDECAR, i));
    }
    members.addAll(sidecars);
    List<Container> ephemeral = pod.ephemeralContainers();
    for (int i = 0; i < ephemeral.size(); i++) {
      members.add(new Member(ephemeral.get(i), ContainerType.EPHEMERAL, i));
    }
    return members;
  }

  /** The names of the pod's containers of every kind, with their types. */
  public static Map<String, ContainerType> containers(PodView pod) {
    Map<String, ContainerType> types = new LinkedHashMap<>();
    members(pod).forEach(member -> types.put(member.container().name(), member.type()));
    return types;
  }

  /** Whether only plugins that see every container are asked about the pod. */
  public static boolean isLeftOut(PodView pod) {
    return isDaemon(pod) && !pod.qosLevel().equals("system_cores");
  }

  static boolean isDaemon(PodView pod) {
    return pod.ownerReferences().stream().anyMatch(owner -> owner.kind().equals("DaemonSet"));
  }

  boolean isWholePod() {
    return container.equals(WHOLE_POD);
  }

  boolean isAliased() {
    return !resource.equals(plugin);
  }

  /** The name under which a plugin reports what it holds for this demand. */
  String reportedAs() {
    return isWholePod() ? "" : container;
  }

  /** The request, in which GetTopologyHints and Allocate name the quantity differently. */
  ResourceRequest.Builder request(String podUid, PodView pod, String quantityKey) {
    return ResourceRequest.newBuilder()
        .setPodUid(podUid)
        .setPodNamespace(pod.namespace())
        .setPodName(pod.name())
        .setContainerName(reportedAs())
        .setContainerType(type)
        .setContainerIndex(index)
        .setPodRole(pod.label("katalyst.kubewharf.io/pod_role").orElse(""))
        .setPodType(pod.annotation("katalyst.kubewharf.io/pod_type").orElse(""))
        .setResourceName(plugin)
        .putResourceRequests(quantityKey, quantity)
        .putAllLabels(pod.labels())
        .putAllAnnotations(pod.annotations())
        .setNativeQosClass(pod.qosClass());
  }
}

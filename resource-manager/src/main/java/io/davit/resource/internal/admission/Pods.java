package io.davit.resource.internal.admission;

import io.davit.core.PodView;
import io.davit.core.PodView.Container;
import io.davit.core.Quantity;
import io.davit.proto.qrm.ContainerType;
import io.davit.proto.qrm.ResourceRequest;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** What QRM reads from a pod. */
public final class Pods {
  private Pods() {}

  /**
   * One container's request for one resource.
   *
   * @param resource the name in the pod's spec
   * @param plugin the resource name that its plugin registers, which differs under an alias
   */
  record Demand(
      String container,
      ContainerType type,
      int index,
      String resource,
      String plugin,
      double quantity) {

    /** The request, in which GetTopologyHints and Allocate name the quantity differently. */
    ResourceRequest.Builder request(PodView pod, String quantityKey) {
      return ResourceRequest.newBuilder()
          .setPodUid(pod.uid())
          .setPodNamespace(pod.namespace())
          .setPodName(pod.name())
          .setContainerName(container)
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

  static boolean isActive(PodView pod) {
    return !pod.phase().equals("Succeeded") && !pod.phase().equals("Failed");
  }

  /** The UID in cgroup and log paths. For a static pod it is not that of the API server's copy. */
  public static String kubeletUid(PodView pod) {
    return pod.annotation("kubernetes.io/config.mirror").orElse(pod.uid());
  }

  /** The pod's requests in the order of admission: init containers first. */
  static List<Demand> demands(PodView pod, Map<String, String> aliases) {
    List<Demand> demands = new ArrayList<>();
    if (pod.ownerReferences().stream().anyMatch(owner -> owner.kind().equals("DaemonSet"))
        && !pod.annotation("katalyst.kubewharf.io/qos_level").orElse("").equals("system_cores")) {
      return demands;
    }
    List<Container> init = pod.initContainers();
    for (int i = 0; i < init.size(); i++) {
      add(demands, init.get(i), ContainerType.INIT, i, aliases);
    }
    List<Container> containers = pod.containers();
    String named = pod.annotation("kubernetes.io/main-container-name").orElse("").strip();
    int main = Math.max(0, containers.stream().map(Container::name).toList().indexOf(named));
    for (int i = 0; i < containers.size(); i++) {
      add(
          demands,
          containers.get(i),
          i == main ? ContainerType.MAIN : ContainerType.SIDECAR,
          i,
          aliases);
    }
    return demands;
  }

  private static void add(
      List<Demand> demands,
      Container container,
      ContainerType type,
      int index,
      Map<String, String> aliases) {
    for (Map.Entry<String, Quantity> request : new TreeMap<>(container.requests()).entrySet()) {
      String resource = request.getKey();
      demands.add(
          new Demand(
              container.name(),
              type,
              index,
              resource,
              aliases.getOrDefault(resource, resource),
              request.getValue().doubleValue()));
    }
  }
}

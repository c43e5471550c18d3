package io.davit.deviceplugin.internal.release;

import io.davit.proto.podresources.ContainerResources;
import io.davit.proto.podresources.PodResources;
import io.davit.skeleton.DeviceHolder;
import io.davit.skeleton.internal.PodResourcesConnection;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;

/** What one answer of the kubelet says about the holders of one resource. */
public final class PodListing {
  private record Entry(DeviceHolder holder, List<String> deviceIds) {}

  private final String kubelet;
  private final Set<Entry> entries = new LinkedHashSet<>();
  private final Set<String> inUse = new HashSet<>();
  private final Set<String> nameEndings = new HashSet<>();

  public PodListing(String kubelet, List<PodResources> pods, String resourceName) {
    this.kubelet = kubelet;
    for (PodResources pod : pods) {
      nameEndings.add(pod.getName().substring(pod.getName().lastIndexOf('-') + 1));
      for (ContainerResources container : pod.getContainersList()) {
        List<String> ids = PodResourcesConnection.deviceIds(container, resourceName);
        if (!ids.isEmpty()) {
          entries.add(
              new Entry(
                  new DeviceHolder(pod.getNamespace(), pod.getName(), container.getName()), ids));
          inUse.addAll(ids);
        }
      }
    }
  }

  /** The run of the kubelet that answered. */
  String kubelet() {
    return kubelet;
  }

  /**
   * Whether this kubelet has certainly heard from the API server. Until then it lists static pods
   * only, for as long as the API server is away, and their names all end in {@code -<node name>}.
   */
  boolean provesApiServerContact() {
    return nameEndings.size() > 1;
  }

  boolean shows(Holding holding) {
    return entries.contains(new Entry(holding.holder(), holding.deviceIds()));
  }

  /** The holdings with the listed ones added or confirmed. The missing ones stay until released. */
  public List<Holding> mergeInto(List<Holding> known) {
    Set<Entry> fresh = new LinkedHashSet<>(entries);
    List<Holding> merged = new ArrayList<>();
    for (Holding holding : known) {
      if (fresh.remove(new Entry(holding.holder(), holding.deviceIds()))) {
        merged.add(holding.listedBy(kubelet));
        continue;
      }
      // A device that some other plugin has handed on must not be reset under its new holder.
      List<String> free = holding.deviceIds().stream().filter(id -> !inUse.contains(id)).toList();
      if (!free.isEmpty()) {
        merged.add(new Holding(holding.token(), holding.holder(), free, holding.kubelet()));
      }
    }
    for (Entry entry : fresh) {
      merged.add(
          new Holding(
              ThreadLocalRandom.current().nextLong(), entry.holder(), entry.deviceIds(), kubelet));
    }
    return merged;
  }
}

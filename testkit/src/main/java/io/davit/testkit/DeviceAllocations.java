package io.davit.testkit;

import static com.google.common.base.Preconditions.checkArgument;
import static io.davit.testkit.KubeletException.calling;
import static java.util.concurrent.TimeUnit.SECONDS;

import io.davit.proto.deviceplugin.AllocateRequest;
import io.davit.proto.deviceplugin.AllocateResponse;
import io.davit.proto.deviceplugin.ContainerAllocateRequest;
import io.davit.proto.deviceplugin.ContainerPreferredAllocationRequest;
import io.davit.proto.deviceplugin.Device;
import io.davit.proto.deviceplugin.PreStartContainerRequest;
import io.davit.proto.deviceplugin.PreferredAllocationRequest;
import io.davit.proto.deviceplugin.PreferredAllocationResponse;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;

/** Which container holds which device: the kubelet's checkpoint, so it outlasts restarts. */
final class DeviceAllocations {
  record Held(
      String pod, boolean init, String resource, List<Device> devices, Admission admission) {}

  private final List<Held> held = new CopyOnWriteArrayList<>();

  /** One admission at a time, with no deadline: a call that hangs stalls the whole node. */
  synchronized Admission admit(
      DeviceManager manager, String pod, boolean init, String name, int count) {
    try {
      return allocate(manager, pod, init, name, count);
    } catch (KubeletException e) {
      release(pod);
      throw new KubeletException(
          "Pod was rejected: Allocate failed due to " + e.reason() + ", which is unexpected", e);
    }
  }

  private Admission allocate(
      DeviceManager manager, String pod, boolean init, String name, int count) {
    if (!manager.known().contains(name)) {
      throw new KubeletException("cannot allocate unregistered device " + name);
    }
    DeviceResource resource = manager.resource(name);
    Set<String> free = new LinkedHashSet<>(resource.healthyIds());
    String unhealthy = "; cannot allocate unhealthy devices " + name;
    if (free.isEmpty()) {
      throw new KubeletException("no healthy devices present" + unhealthy);
    }
    Set<String> chosen = new LinkedHashSet<>();
    for (Held other : held) {
      List<String> ids = other.admission().deviceIds();
      if (!other.resource().equals(name)) {
        continue;
      }
      if (other.pod().equals(pod) && other.init() == init) {
        checkArgument(
            ids.size() == count,
            "pod %s holds %s of %s, and cannot ask for %s",
            pod,
            ids.size(),
            name,
            count);
        if (!free.containsAll(ids)) {
          throw new KubeletException(
              "previously allocated devices are no longer healthy" + unhealthy);
        }
        return other.admission();
      }
      if (other.pod().equals(pod) && other.init()) {
        ids.stream().limit(count).forEach(chosen::add);
      }
    }
    held.stream()
        .filter(other -> other.resource().equals(name))
        .forEach(other -> other.admission().deviceIds().forEach(free::remove));
    int needed = count - chosen.size();
    if (free.size() < needed) {
      throw new KubeletException(
          "requested number of devices unavailable for %s. Requested: %d, Available: %d"
              .formatted(name, needed, free.size()));
    }
    List<String> preferred =
        needed > 0 && resource.options().getGetPreferredAllocationAvailable()
            ? preference(manager, name, free, chosen, count)
            : List.of();
    Stream.concat(preferred.stream().filter(free::contains), free.stream())
        .distinct()
        .limit(needed)
        .forEach(chosen::add);

    AllocateRequest request =
        AllocateRequest.newBuilder()
            .addContainerRequests(ContainerAllocateRequest.newBuilder().addAllDevicesIds(chosen))
            .build();
    AllocateResponse response = calling("", () -> manager.plugin(name).allocate(request));
    if (response.getContainerResponsesCount() == 0) {
      throw new KubeletException("no containers return in allocation response ");
    }
    Admission admission = new Admission(List.copyOf(chosen), response.getContainerResponses(0));
    List<Device> devices =
        resource.devices().stream().filter(device -> chosen.contains(device.getID())).toList();
    held.add(new Held(pod, init, name, devices, admission));
    return admission;
  }

  private static List<String> preference(
      DeviceManager manager, String name, Set<String> free, Set<String> reused, int count) {
    PreferredAllocationRequest request =
        PreferredAllocationRequest.newBuilder()
            .addContainerRequests(
                ContainerPreferredAllocationRequest.newBuilder()
                    .addAllAvailableDeviceIDs(free)
                    .addAllAvailableDeviceIDs(reused)
                    .addAllMustIncludeDeviceIDs(reused)
                    .setAllocationSize(count))
            .build();
    PreferredAllocationResponse response =
        calling(
            "device plugin GetPreferredAllocation rpc failed with err: ",
            () -> manager.plugin(name).getPreferredAllocation(request));
    return response.getContainerResponsesCount() == 0
        ? List.of()
        : response.getContainerResponses(0).getDeviceIDsList();
  }

  /** Skips a resource whose plugin has not registered since the restart: its options are lost. */
  void preStart(DeviceManager manager, String pod) {
    for (Held one : of(pod)) {
      if (manager.resource(one.resource()).options().getPreStartRequired()) {
        PreStartContainerRequest request =
            PreStartContainerRequest.newBuilder()
                .addAllDevicesIds(one.admission().deviceIds())
                .build();
        var plugin = manager.plugin(one.resource()).withDeadlineAfter(30, SECONDS);
        calling(
            "device plugin PreStartContainer rpc failed with err: ",
            () -> plugin.preStartContainer(request));
      }
    }
  }

  void release(String pod) {
    held.removeIf(one -> one.pod().equals(pod));
  }

  /** What the pod's main container holds. */
  List<Held> of(String pod) {
    return held.stream().filter(one -> one.pod().equals(pod) && !one.init()).toList();
  }

  Stream<String> pods() {
    return held.stream().map(Held::pod);
  }
}

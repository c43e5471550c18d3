package io.davit.e2e;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.collect.Maps;
import io.davit.core.CheckpointStore;
import io.davit.core.PodView;
import io.davit.deviceplugin.Device;
import io.davit.deviceplugin.DevicePlugin;
import io.davit.dra.DraClaim;
import io.davit.dra.DraDevice;
import io.davit.dra.DraDriver;
import io.davit.dra.HeldClaim;
import io.davit.dra.Preparation;
import io.davit.node.Machine;
import io.davit.nri.NriPlugin;
import io.davit.nri.Resources;
import io.davit.proto.nri.Container;
import io.davit.proto.nri.ContainerState;
import io.davit.proto.nri.PodSandbox;
import io.davit.proto.qrm.GetResourcesAllocationResponse;
import io.davit.proto.qrm.ResourceAllocationInfo;
import io.davit.proto.qrm.ResourceAllocationResponse;
import io.davit.proto.qrm.ResourceRequest;
import io.davit.proto.reporter.ReportContent;
import io.davit.skeleton.CdiEdits;
import io.davit.skeleton.DeviceHolder;
import io.davit.skeleton.Eviction;
import io.davit.skeleton.EvictionPlugin;
import io.davit.skeleton.Evictions;
import io.davit.skeleton.Health;
import io.davit.skeleton.PluginContext;
import io.davit.skeleton.QrmPlugin;
import io.davit.skeleton.QrmResponses;
import io.davit.skeleton.ReporterPlugin;
import io.davit.skeleton.Reports;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.IntStream;

/**
 * One plugin of each kind. They state a {@link FaultSite}'s truth, and record what they are told.
 */
final class FaultPlugins {
  static final String CARD = "example.com/card";

  /** The resource of {@code go-device-plugin} too, which so can be a rival. */
  static final String GAUGE = "example.com/bench";

  static final String DRIVER = "faults.example.com";
  static final String QRM_RESOURCE = "memory";
  static final String QOS_LEVEL = "katalyst.kubewharf.io/qos_level";
  static final int DEVICES = 16;

  private FaultPlugins() {}

  /** Devices for pods. */
  record Cards(FaultSite site) implements DevicePlugin {
    @Override
    public String resourceName() {
      return CARD;
    }

    @Override
    public List<Device> devices() {
      return Device.of("card").shares(DEVICES);
    }

    @Override
    public void released(DeviceHolder holder, List<String> deviceIds) throws IOException {
      site.record("released", holder.pod());
    }
  }

  /** Devices whose number and health keep changing. */
  record Gauges(FaultSite site) implements DevicePlugin {
    @Override
    public String resourceName() {
      return GAUGE;
    }

    @Override
    public List<Device> devices() throws IOException {
      FaultSite.Truth truth = site.truth();
      return IntStream.range(0, truth.gauges())
          .mapToObj(i ->
              Device.of("g" + i, i < truth.healthyGauges() ? Health.HEALTHY : Health.UNHEALTHY))
          .toList();
    }
  }

  record Driver(FaultSite site) implements DraDriver {
    @Override
    public String name() {
      return DRIVER;
    }

    @Override
    public List<DraDevice> devices() throws IOException {
      int epoch = site.truth().epoch();
      return IntStream.range(0, DEVICES)
          .mapToObj(i -> DraDevice.of("dev-" + i).withAttribute("epoch", epoch))
          .toList();
    }

    @Override
    public Preparation prepare(DraClaim claim) {
      return Preparation.of(claim, device -> CdiEdits.none().withEnv("DEVICE", device.name()));
    }

    @Override
    public void unprepare(HeldClaim claim) throws IOException {
      site.record("unprepared", claim.name());
    }
  }

  record Labels(FaultSite site) implements ReporterPlugin {
    @Override
    public String name() {
      return "labels";
    }

    @Override
    public List<ReportContent> report() throws IOException {
      return List.of(Reports.nodeResourceLabels(site.truth().labels()));
    }
  }

  /** Names the doomed pod, and also the protected one, which the agent must spare. */
  record Doom(FaultSite site, Machine machine) implements EvictionPlugin {
    @Override
    public String name() {
      return "doom";
    }

    @Override
    public Evictions evictPods(List<PodView> activePods) throws IOException {
      String doomed = site.truth().doomed();
      for (PodView pod : activePods) {
        machine.usage(pod); // as real plugins do, so that a soak covers it
      }
      return Evictions.of(
          activePods.stream()
              .filter(pod -> pod.uid().equals(doomed) || pod.annotation(QOS_LEVEL).isPresent())
              .map(pod -> Eviction.forced(pod, "doomed"))
              .toList());
    }
  }

  /** Knows the pods that have a container, from the runtime's events alone. */
  record Census(Map<String, String> podsByContainer) implements NriPlugin {
    @Override
    public String name() {
      return "census";
    }

    @Override
    public Map<String, Resources> synchronize(List<PodSandbox> pods, List<Container> containers) {
      Map<String, PodSandbox> byId = Maps.uniqueIndex(pods, PodSandbox::getId);
      podsByContainer.clear();
      containers.stream()
          .filter(container -> container.getState() != ContainerState.CONTAINER_STOPPED)
          .forEach(
              container -> postStartContainer(byId.get(container.getPodSandboxId()), container));
      return Map.of();
    }

    @Override
    public void postStartContainer(PodSandbox pod, Container container) {
      if (pod != null && pod.getName().startsWith("holder")) {
        podsByContainer.put(container.getId(), pod.getName());
      }
    }

    @Override
    public Map<String, Resources> stopContainer(PodSandbox pod, Container container) {
      removeContainer(pod, container);
      return Map.of();
    }

    @Override
    public void removeContainer(PodSandbox pod, Container container) {
      podsByContainer.remove(container.getId());
    }
  }

  /**
   * Gives each pod a ticket, which is a random memory limit, so an allocation that was lost and
   * made again shows.
   */
  static final class Tickets implements QrmPlugin {
    private static final String PREFIX = "tickets/";

    private final FaultSite site;
    private volatile CheckpointStore store;

    Tickets(FaultSite site) {
      this.site = site;
    }

    @Override
    public String resourceName() {
      return QRM_RESOURCE;
    }

    @Override
    public void start(PluginContext context) throws IOException {
      store = context.checkpoints();
    }

    @Override
    public ResourceAllocationResponse allocate(ResourceRequest request) throws IOException {
      String uid = request.getPodUid();
      return store.locked(
          PREFIX + uid,
          () -> {
            if (held(uid).isEmpty()) {
              long mib = ThreadLocalRandom.current().nextLong(64, 1 << 20);
              store.write(PREFIX + uid, 1, Long.toString(mib << 20).getBytes(UTF_8));
            }
            return QrmResponses.allocation(request, held(uid).orElseThrow());
          });
    }

    @Override
    public void removePod(String podUid) throws IOException {
      store.delete(PREFIX + podUid);
    }

    @Override
    public GetResourcesAllocationResponse resourcesAllocation() throws IOException {
      Map<String, Map<String, ResourceAllocationInfo>> all = new HashMap<>();
      for (String uid : holders()) {
        held(uid).ifPresent(info -> all.put(uid, Map.of("main", info)));
      }
      return QrmResponses.allocations(QRM_RESOURCE, all);
    }

    List<String> holders() throws IOException {
      return store == null
          ? List.of()
          : store.names(PREFIX).stream().map(name -> name.substring(PREFIX.length())).toList();
    }

    private Optional<ResourceAllocationInfo> held(String uid) throws IOException {
      String epoch = Integer.toString(site.truth().epoch());
      return store
          .read(PREFIX + uid, 1)
          .map(saved ->
              ResourceAllocationInfo.newBuilder()
                  .setOciPropertyName("MemoryLimitInBytes")
                  .setAllocationResult(new String(saved.payload(), UTF_8))
                  .putAnnotations("epoch", epoch)
                  .build());
    }
  }
}

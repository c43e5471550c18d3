package io.davit.e2e;

import com.google.common.util.concurrent.Futures;
import io.davit.core.PodView;
import io.davit.proto.dra.Claim;
import io.davit.proto.nri.Container;
import io.davit.proto.nri.PodSandbox;
import io.davit.testkit.DeviceResource;
import io.davit.testkit.FakeApiServer;
import io.davit.testkit.FakeKubelet;
import io.davit.testkit.FakeRuntime;
import io.davit.testkit.KubeletException;
import io.davit.testkit.PodBuilder;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/** The test kit's kubelet, runtime and API server, and a thread that does a kubelet's work. */
final class FakeCluster implements Cluster {
  private static final String NAMESPACE = "default";

  /** A holder from its creation until the kubelet has finished with it. */
  private static final class Holder {
    final PodBuilder pod;
    final Claim claim;
    boolean admitted;
    PodSandbox sandbox;
    volatile String container;
    volatile boolean running;
    volatile boolean deleted;

    Holder(PodBuilder pod, Claim claim) {
      this.pod = pod;
      this.claim = claim;
    }
  }

  private final FakeApiServer api = FakeApiServer.start();
  private final FakeRuntime runtime = FakeRuntime.start(Path.of("/var/run/nri"));
  private final FakeKubelet kubelet;
  private final Path kubeconfig;
  private final Map<String, Holder> holders = new ConcurrentHashMap<>();
  private final ScheduledExecutorService worker = Executors.newScheduledThreadPool(2);
  private final Future<?> syncing;
  private volatile boolean kubeletUp;
  private volatile boolean runtimeUp = true;
  private volatile String lastRefusal = "none";

  FakeCluster(Path dir, int speed) throws IOException {
    api.put("nodes", "{\"metadata\": {\"name\": \"%s\"}}".formatted(RealNode.NAME));
    kubeconfig =
        Files.writeString(Files.createDirectories(dir).resolve("config"), api.kubeconfig());
    kubelet = new FakeKubelet(dir);
    kubelet.onSliceWipe(drivers ->
        slices().stream()
            .filter(slice -> drivers.test(slice.at("/spec/driver").asString()))
            .forEach(slice -> api.delete("resourceslices", "", nameOf(slice))));
    startKubelet();
    syncing =
        worker.scheduleWithFixedDelay(
            () -> holders.forEach(this::sync), 0, 20, TimeUnit.MILLISECONDS);
    // A watch's time is up by the clients' fast clock. They would take a longer one for dead.
    long watchMillis = 15_000 / speed;
    var _ =
        worker.scheduleAtFixedRate(
            api::endWatches, watchMillis, watchMillis, TimeUnit.MILLISECONDS);
  }

  /** What fails is tried again, as if the pod's owner replaced a rejected pod. */
  private void sync(String name, Holder holder) {
    try {
      if (!kubeletUp || !runtimeUp) {
        return;
      }
      if (holder.deleted) {
        if (holder.sandbox != null) {
          runtime.removePod(holder.sandbox);
          holder.sandbox = null;
        }
        kubelet.deletePod(name);
        api.delete("pods", NAMESPACE, name);
        holders.remove(name);
        return;
      }
      if (!holder.admitted) {
        kubelet.admit(name, FaultPlugins.CARD, 1);
        holder.admitted = true;
      }
      kubelet.prepare(name, FaultPlugins.DRIVER, holder.claim);
      if (holder.sandbox == null) {
        holder.sandbox = runtime.runPod(holder.pod.build().uid(), NAMESPACE, name);
      }
      if (holder.container == null) {
        holder.container = runtime.run(holder.sandbox, "main").getId();
      }
      synchronized (holder) {
        if (!holder.running && !holder.deleted) {
          holder.pod.containerStatus(
              "main", "containerd://" + holder.container, PodView.ContainerState.RUNNING);
          api.put(holder.pod.phase("Running").build());
          holder.running = true;
        }
      }
    } catch (KubeletException | FakeRuntime.Failure | IllegalStateException e) {
      lastRefusal = name + ": " + e.getMessage();
    }
  }

  @Override
  public String toString() {
    return "the fakes, whose kubelet's last failure was " + lastRefusal;
  }

  @Override
  public Path kubeletDir() {
    return kubelet.rootDir();
  }

  @Override
  public Path kubeconfig() {
    return kubeconfig;
  }

  @Override
  public void stopKubelet() {
    kubeletUp = false;
    kubelet.stop();
  }

  @Override
  public void startKubelet() {
    kubelet.start();
    kubeletUp = true;
  }

  @Override
  public void stopRuntime() {
    runtimeUp = false;
    runtime.stop();
  }

  @Override
  public void startRuntime() {
    runtime.start();
    runtimeUp = true;
  }

  @Override
  public void stopApiServer() {
    api.stop();
  }

  @Override
  public void startApiServer() {
    api.resume();
  }

  /** An outage here is a partition: the objects go on changing, unseen. */
  @Override
  public boolean isWritable() {
    return true;
  }

  @Override
  public String createPod(String name, Map<String, String> annotations) {
    PodBuilder pod = pod(name).container("main", Map.of()).phase("Running");
    annotations.forEach(pod::annotation);
    api.put(pod.build());
    return pod.build().uid();
  }

  @Override
  public String createHolder(String name, String device) {
    PodBuilder pod =
        pod(name).container("main", Map.of(FaultPlugins.QRM_RESOURCE, "16Mi")).phase("Pending");
    String uid = pod.build().uid();
    JsonNode claim = api.put("resourceclaims", Cluster.claim(name, uid, device));
    api.put(pod.build());
    Claim.Builder reference = Claim.newBuilder().setNamespace(NAMESPACE).setName(name);
    holders.put(name, new Holder(pod, reference.setUid(uidOf(claim)).build()));
    return uid;
  }

  private static PodBuilder pod(String name) {
    return PodBuilder.pod(name).uid(UUID.randomUUID().toString()).nodeName(RealNode.NAME);
  }

  @Override
  public void deletePod(String name, boolean forced) {
    Holder holder = holders.get(name);
    if (holder != null) {
      synchronized (holder) {
        holder.deleted = true;
      }
    }
    if (holder == null || forced) {
      api.delete("pods", NAMESPACE, name);
    }
  }

  @Override
  public void deleteClaim(String name) {
    api.delete("resourceclaims", NAMESPACE, name);
  }

  @Override
  public void publishProfile(String hash) {
    api.put("serviceprofiledescriptors", Cluster.profile(hash));
    api.put("customnodeconfigs", Cluster.nodeConfig(hash));
    api.clearRequests();
  }

  @Override
  public void editSlices() {
    for (ObjectNode slice : api.list("resourceslices")) {
      ((ObjectNode) slice.at("/spec/devices/0")).put("allowMultipleAllocations", true);
      api.put("resourceslices", slice);
    }
  }

  @Override
  public long memoryLimit(String name) {
    Container container = runtime.container(holders.get(name).container);
    return container.getLinux().getResources().getMemory().getLimit().getValue();
  }

  @Override
  public Map<String, Pod> pods() {
    if (syncing.isDone()) {
      Futures.getUnchecked(syncing);
    }
    Map<String, Pod> pods = new HashMap<>();
    for (JsonNode pod : api.list("pods")) {
      Holder holder = holders.get(nameOf(pod));
      String phase = holder == null || holder.running ? "Running" : "Pending";
      pods.put(nameOf(pod), new Pod(uidOf(pod), phase, holder != null && holder.deleted));
    }
    return pods;
  }

  @Override
  public Supply supply(String resource) {
    DeviceResource known = kubelet.resource(resource);
    return new Supply(known.capacity(), known.allocatable());
  }

  @Override
  public List<JsonNode> slices() {
    return List.copyOf(api.list("resourceslices"));
  }

  @Override
  public JsonNode nodeResource() {
    return api.get("customnoderesources", "", RealNode.NAME).orElse(Cluster.json("{}"));
  }

  @Override
  public void close() {
    worker.shutdownNow();
    kubelet.close();
    runtime.close();
    api.close();
  }

  private static String nameOf(JsonNode object) {
    return object.at("/metadata/name").asString();
  }

  private static String uidOf(JsonNode object) {
    return object.at("/metadata/uid").asString();
  }
}

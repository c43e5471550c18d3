package io.davit.e2e;

import static com.google.common.base.Preconditions.checkState;

import io.davit.core.PodView;
import io.davit.kube.KubeClients;
import io.davit.node.Machine;
import io.davit.testkit.PodBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.awaitility.Awaitility;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/** The real node. The run itself plays the scheduler, which would back off after an outage. */
final class RealCluster implements Cluster {
  private static final String NODE = "/api/v1/nodes/" + RealNode.NAME;
  private static final String PODS = "/api/v1/namespaces/default/pods";
  private static final String CLAIMS = "/apis/resource.k8s.io/v1/namespaces/default/resourceclaims";
  private static final String SLICES = "/apis/resource.k8s.io/v1/resourceslices";
  private static final String PROFILES =
      "/apis/workload.katalyst.kubewharf.io/v1alpha1/namespaces/default/serviceprofiledescriptors";
  private static final String CONFIGS =
      "/apis/config.katalyst.kubewharf.io/v1alpha1/customnodeconfigs";

  private final RealNode node;
  private final KubernetesClient client = KubeClients.create();
  private final Machine machine = Machine.local();
  private boolean apiServerUp = true;

  RealCluster(RealNode node) {
    this.node = node;
    node.installKatalystCrds();
    send("POST", PROFILES, Cluster.profile("none"));
    send("POST", CONFIGS, Cluster.nodeConfig("none"));
    stopKubelet();
    startKubelet();
  }

  @Override
  public String toString() {
    return "the real node";
  }

  @Override
  public Path kubeletDir() {
    return RealNode.KUBELET_DIR;
  }

  @Override
  public Path kubeconfig() {
    return Path.of(System.getenv("KUBECONFIG"));
  }

  @Override
  public void stopKubelet() {
    node.nodectl("stop", "kubelet");
  }

  @Override
  public void startKubelet() {
    // A claim that could not be prepared waits for the pod's next sync, by default a minute.
    node.nodectl("start", "kubelet", "--sync-frequency=1s");
  }

  @Override
  public void stopRuntime() {
    node.nodectl("stop", "containerd");
  }

  @Override
  public void startRuntime() {
    node.nodectl("start", "containerd");
  }

  @Override
  public void stopApiServer() {
    apiServerUp = false;
    node.nodectl("stop", "apiserver");
  }

  @Override
  public void startApiServer() {
    node.nodectl("start", "apiserver");
    Awaitility.await().untilAsserted(() -> node.kubectl("get", "kcnr,cnc,spd"));
    apiServerUp = true;
  }

  @Override
  public boolean isWritable() {
    return apiServerUp;
  }

  @Override
  public String createPod(String name, Map<String, String> annotations) {
    TestPod pod = TestPod.named(name).boundTo(RealNode.NAME);
    annotations.forEach(pod::annotation);
    return create(pod);
  }

  @Override
  public String createHolder(String name, String device) {
    String uid =
        create(
            TestPod.named(name)
                .limit(FaultPlugins.CARD, 1)
                .request(FaultPlugins.QRM_RESOURCE, "16Mi")
                .claim(name)
                .edit(pod -> pod.withObject("/spec").put("schedulerName", "none")));
    ObjectNode claim = Cluster.claim(name, uid, device);
    send("POST", CLAIMS, claim);
    // The claim controller writes it too.
    Awaitility.await()
        .ignoreException(KubernetesClientException.class)
        .untilAsserted(() -> replace(CLAIMS + "/" + name + "/status", claim));

    send(
        "POST",
        PODS + "/" + name + "/binding",
        Cluster.json(
            "{\"metadata\": {\"name\": \"%s\"}, \"target\": {\"name\": \"%s\"}}"
                .formatted(name, RealNode.NAME)));
    return uid;
  }

  private String create(TestPod pod) {
    return send("POST", PODS, Cluster.json(pod.manifest())).at("/metadata/uid").asString();
  }

  @Override
  public void deletePod(String name, boolean forced) {
    String grace = forced ? "--force" : "--wait=false";
    node.kubectl("delete", "pod", name, grace, "--ignore-not-found");
  }

  @Override
  public void deleteClaim(String name) {
    send("DELETE", CLAIMS + "/" + name, Cluster.json("{}"));
  }

  @Override
  public void publishProfile(String hash) {
    replace(PROFILES + "/web", Cluster.profile(hash));
    replace(CONFIGS + "/" + RealNode.NAME + "/status", Cluster.nodeConfig(hash));
  }

  @Override
  public void editSlices() {
    for (JsonNode slice : slices()) {
      ((ObjectNode) slice.at("/spec/devices/0")).put("allowMultipleAllocations", true);
      try {
        send("PUT", SLICES + "/" + slice.at("/metadata/name").asString(), (ObjectNode) slice);
      } catch (KubernetesClientException e) {
        // The driver or the kubelet may have come first.
        checkState(e.getCode() == 404 || e.getCode() == 409, e);
      }
    }
  }

  @Override
  public long memoryLimit(String name) throws IOException {
    JsonNode pod = get(PODS + "/" + name);
    String id = pod.at("/status/containerStatuses/0/containerID").asString("");
    PodView view =
        PodBuilder.pod(name)
            .uid(pod.at("/metadata/uid").asString())
            .container("main", Map.of())
            .containerStatus("main", id, PodView.ContainerState.RUNNING)
            .build();
    return machine.usage(view, "main").map(usage -> usage.memoryLimit().orElse(0)).orElse(0L);
  }

  @Override
  public Map<String, Pod> pods() {
    Map<String, Pod> pods = new HashMap<>();
    for (JsonNode pod : get(PODS).path("items")) {
      JsonNode meta = pod.path("metadata");
      pods.put(
          meta.path("name").asString(),
          new Pod(
              meta.path("uid").asString(),
              pod.at("/status/phase").asString(),
              meta.has("deletionTimestamp")));
    }
    return pods;
  }

  @Override
  public Supply supply(String resource) {
    JsonNode status = get(NODE).path("status");
    return new Supply(
        status.path("capacity").path(resource).asInt(0),
        status.path("allocatable").path(resource).asInt(0));
  }

  @Override
  public List<JsonNode> slices() {
    return get(SLICES).path("items").valueStream().toList();
  }

  @Override
  public JsonNode nodeResource() {
    return get("/apis/node.katalyst.kubewharf.io/v1alpha1/customnoderesources/" + RealNode.NAME);
  }

  @Override
  public void close() {
    client.close();
  }

  private void replace(String path, ObjectNode object) {
    object
        .withObject("/metadata")
        .set("resourceVersion", get(path).at("/metadata/resourceVersion"));
    send("PUT", path, object);
  }

  private JsonNode get(String path) {
    return Cluster.json(Objects.requireNonNullElse(client.raw(path), "{}"));
  }

  private JsonNode send(String method, String path, ObjectNode body) {
    return Cluster.json(client.raw(path, method, body.toString()));
  }
}

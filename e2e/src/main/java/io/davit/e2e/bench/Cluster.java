package io.davit.e2e.bench;

import static com.google.common.base.Preconditions.checkState;

import io.davit.e2e.bench.subject.BenchProfiles;
import io.davit.kube.KubeClients;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.http.HttpRequest;
import io.fabric8.kubernetes.client.http.HttpResponse;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CompletableFuture;
import java.util.function.IntConsumer;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** The real node's API server, and the objects that rows need in it. */
final class Cluster implements AutoCloseable {
  /** A node without a kubelet, so that its 250 pods cost nothing. */
  static final String CROWDED_NODE = "crowded";

  static final int PODS = 250;
  private static final String PROFILES =
      "/apis/workload.katalyst.kubewharf.io/v1alpha1/namespaces/bench/serviceprofiledescriptors";
  private static final String CONFIGS =
      "/apis/config.katalyst.kubewharf.io/v1alpha1/customnodeconfigs";
  private static final String BENCH_PODS = "/api/v1/namespaces/bench/pods";
  private static final String CLAIMS = "/apis/resource.k8s.io/v1/namespaces/bench/resourceclaims";
  private static final Pattern WRITE = Pattern.compile("\"verb\":\"(create|update|patch)\"");
  private static final int WRITERS = 8;

  private final KubernetesClient client = KubeClients.create();
  private final Path root;

  Cluster(Programs programs) throws IOException, InterruptedException {
    root = programs.root();
    installCrds(programs);
    if (!exists("/api/v1/namespaces/bench")) {
      create("/api/v1/namespaces", "{\"metadata\": {\"name\": \"bench\"}}");
    }
  }

  static void installCrds(Programs programs) throws IOException, InterruptedException {
    kubectl("apply", "-f", programs.root().resolve("e2e/src/test/resources/crds").toString());
    kubectl("wait", "--for=condition=Established", "crd", "--all");
  }

  /** How many writes of CustomNodeResources the API server's audit log holds so far. */
  static long nodeResourceWrites() throws IOException {
    try (Stream<String> log = Files.lines(Path.of(System.getenv("NODE_DIR"), "audit.jsonl"))) {
      return log.filter(line -> line.contains("\"resource\":\"customnoderesources\""))
          .filter(line -> line.contains("\"stage\":\"ResponseComplete\""))
          .filter(WRITE.asPredicate())
          .count();
    }
  }

  /** Makes {@link #CROWDED_NODE}, with running pods like the one that the Go host sends. */
  void crowdNode() throws IOException {
    if (exists("/api/v1/nodes/" + CROWDED_NODE)) {
      return;
    }
    create(
        "/api/v1/nodes",
        "{metadata: {name: %s}, spec: {unschedulable: true}}".formatted(CROWDED_NODE));
    JsonNode template =
        JsonMapper.shared()
            .readTree(Files.readString(root.resolve("e2e/katalyst/cmd/go-katalyst-host/pod.json")));
    inParallel(
        0,
        PODS,
        i -> {
          ObjectNode pod = (ObjectNode) template.deepCopy();
          pod.withObject("/metadata")
              .put("name", "pod-" + i)
              .put("namespace", "bench")
              .remove(List.of("uid", "resourceVersion", "managedFields"));
          pod.withObject("/spec").put("nodeName", CROWDED_NODE);
          create(BENCH_PODS, pod.toString());
          patch(BENCH_PODS + "/pod-" + i + "/status", pod.retain("status").toString());
        });
  }

  /** Makes a CNC for a node that lists the first {@code count} profiles, and those profiles. */
  void listProfiles(String node, int count) {
    JsonNode page = send("GET", PROFILES + "?limit=1", "");
    int existing = page.path("items").size() + page.at("/metadata/remainingItemCount").asInt(0);
    inParallel(existing, count, i -> create(PROFILES, profile(i)));
    if (!exists(CONFIGS + "/" + node)) {
      create(
          CONFIGS,
          "{apiVersion: config.katalyst.kubewharf.io/v1alpha1, kind: CustomNodeConfig, metadata: {name: %s}}"
              .formatted(node));
    }
    setFirstTarget(node, count, hash(0)).run();
  }

  /** Gives the first profile another hash, as the controller does before it tells the nodes. */
  void setFirstHash(String hash) {
    patch(
        PROFILES + "/" + BenchProfiles.name(0),
        "{\"metadata\": {\"annotations\": {\"spd.katalyst.kubewharf.io/config.hash\": \"%s\"}}}"
            .formatted(hash));
  }

  /** Prepares the write that gives a node's CNC this hash for the first profile. */
  Runnable setFirstTarget(String node, int count, String hash) {
    ObjectNode cnc = JsonMapper.shared().createObjectNode();
    for (int i = 0; i < count; i++) {
      cnc.withArray("/status/serviceProfileConfigList")
          .addObject()
          .put("configNamespace", BenchProfiles.NAMESPACE)
          .put("configName", BenchProfiles.name(i))
          .put("hash", i == 0 ? hash : hash(i))
          .putObject("configType")
          .put("group", "")
          .put("version", "")
          .put("resource", "");
    }
    String body = cnc.toString();
    return () -> patch(CONFIGS + "/" + node + "/status", body);
  }

  static String hash(int number) {
    return String.format(Locale.ROOT, "%012x", number);
  }

  /** Makes a new claim that holds the driver's device, and returns it as NAMESPACE/NAME/UID. */
  String allocatedClaim() {
    JsonNode claim =
        create(
            CLAIMS,
            """
            metadata: {generateName: claim-}
            spec: {devices: {requests: [{name: one, exactly: {deviceClassName: bench}}]}}
            """);
    String name = claim.at("/metadata/name").asString();
    patch(
        CLAIMS + "/" + name + "/status",
        """
        {"status": {"allocation": {"devices": {"results": [
          {"request": "one", "driver": "bench.example.com", "pool": "%s", "device": "dev-0"}]}}}}
        """
            .formatted(System.getenv("NODE_NAME")));
    return String.join("/", "bench", name, claim.at("/metadata/uid").asString());
  }

  /** Takes YAML or JSON. */
  private JsonNode create(String collection, String object) {
    return send("POST", collection, object);
  }

  private void patch(String object, String mergePatch) {
    send("PATCH", object, mergePatch);
  }

  @Override
  public void close() {
    client.close();
  }

  private static String profile(int number) {
    return """
        apiVersion: workload.katalyst.kubewharf.io/v1alpha1
        kind: ServiceProfileDescriptor
        metadata: {name: %1$s, annotations: {spd.katalyst.kubewharf.io/config.hash: "%2$s"}}
        spec:
          targetRef: {apiVersion: apps/v1, kind: Deployment, name: %1$s}
          baselinePercent: 10
          businessIndicator:
          - name: RPCLatency
            indicators: [{indicatorLevel: LowerBound, value: 10}, {indicatorLevel: UpperBound, value: 90}]
          systemIndicator:
          - {name: cpu_sched_wait, indicators: [{indicatorLevel: UpperBound, value: 460}]}
          - {name: cpi, indicators: [{indicatorLevel: UpperBound, value: 1.4}]}
        """
        .formatted(BenchProfiles.name(number), hash(number));
  }

  private boolean exists(String object) {
    return client.raw(object) != null;
  }

  private JsonNode send(String method, String path, String body) {
    HttpRequest.Builder request = client.getHttpClient().newHttpRequestBuilder();
    request.uri(client.getMasterUrl() + path.substring(1));
    if (!body.isEmpty()) {
      request.method(
          method,
          method.equals("PATCH") ? "application/merge-patch+json" : "application/yaml",
          body);
    }
    HttpResponse<String> response =
        client.getHttpClient().sendAsync(request.build(), String.class).join();
    checkState(response.isSuccessful(), "%s %s: %s", method, path, response.body());
    return JsonMapper.shared().readTree(response.body());
  }

  private static void inParallel(int from, int to, IntConsumer write) {
    IntStream.range(0, WRITERS)
        .mapToObj(
            writer ->
                CompletableFuture.runAsync(
                    () ->
                        IntStream.iterate(from + writer, i -> i < to, i -> i + WRITERS)
                            .forEach(write),
                    task -> new Thread(task).start()))
        .toList()
        .forEach(CompletableFuture::join);
  }

  private static void kubectl(String... args) throws IOException, InterruptedException {
    Process kubectl =
        new ProcessBuilder(Programs.join(List.of("kubectl"), (Object[]) args))
            .redirectOutput(ProcessBuilder.Redirect.DISCARD)
            .redirectError(ProcessBuilder.Redirect.INHERIT)
            .start();
    checkState(kubectl.waitFor() == 0, "kubectl %s failed", args[0]);
  }
}

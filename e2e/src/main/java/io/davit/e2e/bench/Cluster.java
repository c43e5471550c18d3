package io.davit.e2e.bench;

import static com.google.common.base.Preconditions.checkState;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.errorprone.annotations.CanIgnoreReturnValue;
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
  private static final String PROFILES =
      "/apis/workload.katalyst.kubewharf.io/v1alpha1/namespaces/bench/serviceprofiledescriptors";
  private static final String CONFIGS =
      "/apis/config.katalyst.kubewharf.io/v1alpha1/customnodeconfigs";
  private static final String PODS = "/api/v1/namespaces/default/pods";
  private static final String CLAIMS = "/apis/resource.k8s.io/v1/namespaces/bench/resourceclaims";
  private static final Pattern WRITE = Pattern.compile("\"verb\":\"(create|update|patch)\"");
  private static final int WRITERS = 8;

  private final KubernetesClient client = KubeClients.create();

  Cluster(Programs programs) throws IOException, InterruptedException {
    installCrds(programs);
    if (!exists("/api/v1/namespaces/bench")) {
      create("/api/v1/namespaces", "{\"metadata\": {\"name\": \"bench\"}}");
    }
  }

  static void installCrds(Programs programs) throws IOException, InterruptedException {
    kubectl("apply", "-f", programs.root().resolve("e2e/src/test/resources/crds").toString());
    kubectl("wait", "--for=condition=Established", "crd", "--all");
  }

  static Path auditLog() {
    return Path.of(System.getenv("NODE_DIR"), "audit.jsonl");
  }

  /** How many writes of CustomNodeResources the API server's audit log holds so far. */
  static long nodeResourceWrites() throws IOException {
    try (Stream<String> log = Files.lines(auditLog())) {
      return log.filter(line -> line.contains("\"resource\":\"customnoderesources\""))
          .filter(line -> line.contains("\"stage\":\"ResponseComplete\""))
          .filter(WRITE.asPredicate())
          .count();
    }
  }

  /** Creates a pod on the real node, with the labels, variables and mounts of an ordinary one. */
  void createPod(String name) {
    create(
        PODS,
        """
        metadata:
          name: %s
          labels: {bench: pod, app: web, pod-template-hash: 5d8c7b9f64}
          annotations: {env.example.com/A: b}
        spec:
          nodeName: %s
          hostNetwork: true
          terminationGracePeriodSeconds: 0
          containers:
          - name: main
            image: localhost/busybox:test
            imagePullPolicy: Never
            env: [{name: PORT, value: "8080"}]
            resources: {requests: {cpu: 10m, memory: 8Mi}}
        """
            .formatted(name, System.getenv("NODE_NAME")));
  }

  /** Creates pods, and waits until they all run. */
  void runPods(int count) throws InterruptedException {
    inParallel(0, count, i -> createPod("web-" + i));
    String running = PODS + "?labelSelector=bench&fieldSelector=status.phase%3DRunning";
    while (send("GET", running, "").path("items").size() < count) {
      Thread.sleep(2000);
    }
  }

  void deletePods() throws IOException, InterruptedException {
    kubectl("delete", "pods", "--selector", "bench");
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
        .mapToObj(writer ->
            CompletableFuture.runAsync(
                () ->
                    IntStream.iterate(from + writer, i -> i < to, i -> i + WRITERS).forEach(write),
                task -> new Thread(task).start()))
        .toList()
        .forEach(CompletableFuture::join);
  }

  @CanIgnoreReturnValue
  static String kubectl(String... args) throws IOException, InterruptedException {
    return run(Programs.join(List.of("kubectl"), (Object[]) args));
  }

  /** Returns the command's standard output. */
  @CanIgnoreReturnValue
  static String run(List<String> command) throws IOException, InterruptedException {
    Process process =
        new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
    String output = process.inputReader(UTF_8).readAllAsString();
    checkState(process.waitFor() == 0, "%s failed", command);
    return output;
  }
}

package io.davit.dra;

import static org.awaitility.Awaitility.await;

import io.davit.core.CheckpointStore;
import io.davit.kube.KubeClients;
import io.davit.proto.dra.Claim;
import io.davit.proto.dra.NodePrepareResourceResponse;
import io.davit.proto.dra.NodePrepareResourcesRequest;
import io.davit.proto.dra.NodeUnprepareResourcesRequest;
import io.davit.testkit.ApiRequest;
import io.davit.testkit.DraClaimBuilder;
import io.davit.testkit.FakeApiServer;
import io.davit.testkit.FakeClock;
import io.davit.testkit.FakeKubelet;
import io.davit.testkit.Sandbox;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.awaitility.core.ConditionFactory;
import org.awaitility.core.ThrowingRunnable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** A fake kubelet, API server and clock, around a recording driver. */
abstract class Rig {
  static final String DRIVER = "dra.example.com";
  static final String NODE = "node-1";
  static final String SLICES = "resourceslices";
  static final String CLAIMS = "resourceclaims";

  final Sandbox sandbox = new Sandbox();
  final Path dir = sandbox.dir();
  final FakeClock clock = sandbox.clock();
  final SimpleMeterRegistry meters = new SimpleMeterRegistry();
  final RecordingDriver driver = new RecordingDriver(DRIVER);
  final FakeApiServer api = sandbox.closeAfter(FakeApiServer.start());
  FakeKubelet kubelet = sandbox.kubelet();

  private final KubernetesClient client = sandbox.closeAfter(KubeClients.forUrl(api.url()));

  @BeforeEach
  void createNode() {
    api.put("nodes", "{\"metadata\": {\"name\": \"node-1\", \"uid\": \"node-uid\"}}");
  }

  @AfterEach
  void stopAll() {
    sandbox.close();
  }

  /** Its calls cannot time out, however slow the machine or fast the fake clock. */
  DraDriverManager.Builder builder(DraDriver first) {
    return withDefaultTimeout(first).callTimeout(Duration.ofDays(1000));
  }

  DraDriverManager.Builder withDefaultTimeout(DraDriver first) {
    return DraDriverManager.builder()
        .add(first)
        .client(client)
        .nodeName(NODE)
        .pluginDir(kubelet.pluginRegistryDir())
        .stateDir(dir.resolve("state"))
        .cdiDir(dir.resolve("cdi"))
        .cgroupDir(dir.resolve("cgroup"))
        .meterRegistry(meters)
        .scheduler(clock);
  }

  DraDriverManager launch(DraDriverManager.Builder builder) {
    return sandbox.start(builder.build());
  }

  /** Starts an instance, and waits until it is ready and the kubelet's calls go to it. */
  DraDriverManager start(DraDriver instance) {
    DraDriverManager manager = launch(builder(instance));
    soon().until(() -> manager.health().ready());
    awaitConnected(manager);
    return manager;
  }

  void awaitConnected(DraDriverManager manager) {
    soon()
        .until(() ->
            manager.plugins().stream()
                .allMatch(plugin ->
                    plugin
                        .socket()
                        .filter(kubelet.draEndpoints(plugin.name())::contains)
                        .isPresent()));
  }

  static ConditionFactory soon() {
    return await()
        .atMost(Duration.ofSeconds(60))
        .pollDelay(Duration.ZERO)
        .pollInterval(Duration.ofMillis(5));
  }

  /** Awaits an assertion while time passes. */
  void inTime(ThrowingRunnable assertion) {
    soon()
        .untilAsserted(() -> {
          clock.advance(Duration.ofSeconds(1));
          assertion.run();
        });
  }

  /** Creates an allocated claim whose UID is {@code uid-NAME}. */
  Claim claim(String name, String... devices) {
    String results =
        Stream.of(devices).map(device -> result("req", device)).collect(Collectors.joining(","));
    return claimWith(name, "uid-" + name, "{'results': [" + results + "]}");
  }

  static String result(String request, String device) {
    return "{'request': '%s', 'driver': '%s', 'pool': '%s', 'device': '%s'}"
        .formatted(request, DRIVER, NODE, device);
  }

  Claim claimWith(String name, String uid, String allocation) {
    String json =
        "{'apiVersion': 'resource.k8s.io/v1', 'kind': 'ResourceClaim', 'metadata': {'namespace': 'ns', 'name': '%s', 'uid': '%s'}, 'status': {'allocation': {'devices': %s}}}"
            .formatted(name, uid, allocation);
    api.delete(CLAIMS, "ns", name);
    api.put(CLAIMS, json.replace('\'', '"'));
    return ref(name, uid);
  }

  static Claim ref(String name, String uid) {
    return Claim.newBuilder().setNamespace("ns").setName(name).setUid(uid).build();
  }

  Map<String, NodePrepareResourceResponse> prepareAll(Claim... claims) {
    return kubelet
        .draPlugin(DRIVER)
        .nodePrepareResources(
            NodePrepareResourcesRequest.newBuilder().addAllClaims(List.of(claims)).build())
        .getClaimsMap();
  }

  NodePrepareResourceResponse prepare(Claim claim) {
    return prepareAll(claim).get(claim.getUid());
  }

  /** Returns the claim's error, which is empty after a success. */
  String unprepare(Claim claim) {
    return kubelet
        .draPlugin(DRIVER)
        .nodeUnprepareResources(NodeUnprepareResourcesRequest.newBuilder().addClaims(claim).build())
        .getClaimsOrThrow(claim.getUid())
        .getError();
  }

  static <T> CompletableFuture<T> inBackground(Supplier<T> call) {
    return CompletableFuture.supplyAsync(call, task -> new Thread(task).start());
  }

  List<String> cdiFiles() {
    String[] names = dir.resolve("cdi").toFile().list();
    return names == null ? List.of() : List.of(names);
  }

  List<ObjectNode> slices() {
    return api.list(SLICES);
  }

  List<String> published() {
    return slices().stream()
        .flatMap(slice -> slice.at("/spec/devices").valueStream())
        .map(device -> device.path("name").asString())
        .toList();
  }

  List<ApiRequest> writes() {
    return api.requests().stream()
        .filter(request -> request.isWrite() && !request.isDryRun())
        .toList();
  }

  void wipeSlices() {
    slices().forEach(slice -> api.delete(SLICES, "", name(slice)));
  }

  static String name(ObjectNode slice) {
    return slice.at("/metadata/name").asString();
  }

  static List<DraDevice> devices(int count) {
    return IntStream.range(0, count).mapToObj(i -> DraDevice.of("d" + i)).toList();
  }

  static DraClaimBuilder allocated(String name) {
    return DraClaimBuilder.of(name, DRIVER, NODE);
  }

  JsonNode cdiFile(Claim claim) {
    return JsonMapper.shared()
        .readTree(dir.resolve("cdi/k8s." + DRIVER + "-claim_" + claim.getUid() + ".json"));
  }

  /** What is on disk about the claim. */
  String record(Claim claim) throws IOException {
    return CheckpointStore.open(dir.resolve("state"))
        .read("dra/" + DRIVER + "/claim/" + claim.getUid(), 1)
        .map(saved -> new String(saved.payload(), StandardCharsets.UTF_8))
        .orElse("");
  }

  /** Takes single quotes. */
  static JsonNode json(String text) {
    return JsonMapper.shared().readTree(text.replace('\'', '"'));
  }
}

package io.davit.testkit.contract;

import static io.davit.testkit.contract.ScriptedPlugin.device;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.grpc.Rpc;
import io.davit.proto.deviceplugin.AllocateResponse;
import io.davit.proto.deviceplugin.DevicePluginOptions;
import io.davit.proto.podresources.AllocatableResourcesRequest;
import io.davit.proto.podresources.ContainerResources;
import io.davit.proto.podresources.GetPodResourcesRequest;
import io.davit.proto.podresources.ListPodResourcesRequest;
import io.davit.proto.podresources.PodResourcesListerGrpc;
import io.davit.testkit.KubeletVersion;
import io.grpc.ManagedChannel;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.awaitility.Awaitility;
import org.awaitility.core.ConditionFactory;
import org.awaitility.core.ThrowingRunnable;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/**
 * What a kubelet does, run against both the fake and the real one. To show that something does not
 * happen, a test registers another plugin afterwards: by then the kubelet has had its chance.
 */
public abstract class KubeletContract {
  /** A resource as the Node object shows it. */
  public record Counts(int capacity, int allocatable) {}

  private static final AtomicInteger SERIAL = new AtomicInteger();
  private static final String REJECTED = "Pod was rejected: Allocate failed due to ";

  private final ComponentRuntime runtime = ComponentRuntime.standalone("contract");
  private final List<AutoCloseable> open = new ArrayList<>();

  // The real kubelet outlives a test, and remembers names and paths.
  private final String id = "t" + SERIAL.incrementAndGet();
  private final String resource = "example.com/" + id;
  private final String driver = id + ".example.com";

  protected abstract KubeletVersion version();

  protected abstract Path root();

  protected abstract void restartKubelet();

  protected abstract Counts counts(String resource);

  /** Admits and starts a pod, whose init container may ask too. Returns why not, or nothing. */
  protected abstract String runPod(String pod, String resource, int initCount, int count);

  /** Starts a pod with a claim of the same name. Returns why it cannot be prepared, or nothing. */
  protected abstract String runPodWithClaim(String pod, String driver);

  protected abstract void deletePod(String pod);

  @AfterEach
  void closePlugins() throws Exception {
    for (AutoCloseable resource : open) {
      resource.close();
    }
    runtime.close();
  }

  @Test
  void dialsBackBeforeAnsweringAndCountsOnlyTheExactWordHealthy() throws IOException {
    ScriptedPlugin plugin = direct("");
    plugin.devices =
        List.of(
            device("a", "Healthy"),
            device("a", "Healthy"),
            device("b", "healthy"),
            device("c", ""));

    plugin.register();

    assertThat(plugin.authorities).containsEntry("GetDevicePluginOptions", "localhost");
    awaitCounts(3, 1);
    plugin.send(List.of(device("z", "Healthy")));
    awaitCounts(1, 1);
  }

  @Test
  void refusesAWrongVersionOrName() throws IOException {
    ScriptedPlugin old = plugin("DevicePlugin", resource, "v1alpha").serve(inDevicePlugins("old"));
    assertThatThrownBy(old::register)
        .hasMessage(
            "UNKNOWN: requested API version \"v1alpha\" is not supported by kubelet."
                + " Supported version is [\"v1beta1\"]");

    ScriptedPlugin plugin = direct("");
    for (String name :
        List.of(
            "fuse", "x.kubernetes.io/a", "requests.a/b", "A.com/b", "a.com/" + "b".repeat(64))) {
      plugin.info = plugin.info.toBuilder().setName(name).build();
      assertThatThrownBy(plugin::register)
          .hasMessage("UNKNOWN: the ResourceName \"" + name + "\" is invalid");
    }
  }

  @Test
  void hangsUpForGoodWhenAStreamEndsEvenCleanly() throws IOException {
    ScriptedPlugin plugin = watched(inRegistry(""));
    awaitCounts(2, 2);

    eventually(() -> assertThat(plugin.streams).hasSize(1));
    plugin.streams.get(0).onCompleted();

    awaitCounts(2, 0);
    letTheKubeletCatchUp();
    eventually(() -> assertThat(plugin.connections()).isZero());
    assertThat(plugin.calls).containsOnlyOnce("ListAndWatch");
  }

  @Test
  void endsTheStreamAtAListOverFourMebibytes() throws IOException {
    ScriptedPlugin plugin = direct("").register();
    awaitCounts(2, 2);

    plugin.send(List.of(device("x".repeat(4 << 20), "Healthy")));

    awaitCounts(2, 0);
    eventually(() -> assertThat(plugin.streams).isEmpty());
  }

  @Test
  void promotesTheSurvivorAndKeepsTheLeaversList() throws IOException {
    assumeTrue(version() == KubeletVersion.V1_37);
    ScriptedPlugin older = direct("older").register();
    awaitCounts(2, 2);
    ScriptedPlugin newer = direct("newer");
    newer.devices = List.of(device("z", "Healthy"));
    newer.register();
    awaitCounts(1, 1);

    newer.kill();
    letTheKubeletCatchUp();

    assertThat(runPod(id, resource, 0, 1)).isEmpty();
    assertThat(older.subjects.get("Allocate")).containsExactly("z");
    older.kill();
    awaitCounts(1, 0);
  }

  @Test
  void refusesASocketThatIsStillConnectedAndThenMissesItsEnd() throws IOException {
    assumeTrue(version() == KubeletVersion.V1_37);
    ScriptedPlugin plugin = direct("").register();
    awaitCounts(2, 2);

    assertThatThrownBy(plugin::register)
        .hasMessage("UNKNOWN: device plugin already connected: " + plugin.socket());

    plugin.kill();
    letTheKubeletCatchUp();
    assertThat(runPod(id, resource, 0, 1)).startsWith(REJECTED + "rpc error");
  }

  @Test
  void keepsAnOlderStreamButGivesUpTheResourceWhenTheNewestInstanceLeaves() throws IOException {
    assumeTrue(version() == KubeletVersion.V1_34);
    ScriptedPlugin older = direct("older").register();
    awaitCounts(2, 2);
    ScriptedPlugin newer = direct("newer");
    newer.devices = List.of(device("z", "Healthy"));
    newer.register();
    awaitCounts(1, 1);

    newer.kill();

    awaitCounts(1, 0);
    assertThat(older.streams).hasSize(1);
  }

  @Test
  void disconnectsTheNewestInstanceWhenAnOlderOneLeaves() throws IOException {
    assumeTrue(version() == KubeletVersion.V1_34);
    ScriptedPlugin older = direct("older").register();
    awaitCounts(2, 2);
    ScriptedPlugin newer = direct("newer");
    newer.devices = List.of(device("a", "Healthy"));
    newer.register();
    awaitCounts(1, 1);
    older.send(List.of(device("a", "Healthy"), device("b", "Healthy"), device("c", "Healthy")));
    awaitCounts(3, 3);

    older.kill();

    awaitCounts(3, 0);
    eventually(() -> assertThat(newer.streams).isEmpty());
  }

  @Test
  void aRestartDeletesDevicePluginSocketsAndFindsTheRegistrysAgain() throws IOException {
    ScriptedPlugin direct = direct("");
    ScriptedPlugin nested = draDriver("n" + driver).serve(inDevicePlugins("/nested"));
    Path file = Files.writeString(inDevicePlugins("file"), "kept");
    ScriptedPlugin hidden = draDriver("h" + driver).serve(registry().resolve("." + id + "/h.sock"));
    ScriptedPlugin dotted = draDriver("d" + driver).serve(registry().resolve("." + id + ".sock"));
    Files.createSymbolicLink(inRegistry("link"), nested.socket());
    open.add(() -> Files.delete(inRegistry("link")));
    ScriptedPlugin plain = watched(inRegistry("/deep/er"));
    awaitStatuses(plain, "registered");
    awaitStatuses(nested, "registered");
    assertThat(hidden.calls).isEmpty();

    restartKubelet();

    awaitStatuses(plain, "registered", "registered");
    awaitStatuses(hidden, "registered");
    awaitStatuses(nested, "registered", "registered");
    letTheKubeletCatchUp();
    assertThat(dotted.calls).isEmpty();
    assertThat(direct.socket()).doesNotExist();
    assertThat(List.of(nested.socket(), file)).allMatch(Files::exists);
  }

  @Test
  void sendsTheEncodedPathAsAuthorityAndDeregistersAtUnlink() throws IOException {
    ScriptedPlugin plugin = watched(inRegistry(""));
    awaitStatuses(plugin, "registered");
    awaitCounts(2, 2);
    assertThat(plugin.authorities)
        .containsEntry("GetInfo", plugin.socket().toString().replace("/", "%2F"))
        .containsEntry("ListAndWatch", "localhost");

    Files.delete(plugin.socket());

    awaitCounts(2, 0);
  }

  @Test
  void keepsASocketThatIsRenamedAway() throws IOException {
    ScriptedPlugin plugin = watched(inRegistry(""));
    awaitCounts(2, 2);

    Files.move(plugin.socket(), registry().resolve("." + id));

    letTheKubeletCatchUp();
    assertThat(plugin.streams).hasSize(1);
  }

  @Test
  void saysWhyAPluginIsInvalidAndAsksAgain() throws IOException {
    String invalid = "RegisterPlugin error -- plugin validation failed with err: ";
    Map<ScriptedPlugin, String> errors =
        Map.of(
            plugin("Odd", id, "v1").serve(inRegistry("type")),
            "RegisterPlugin error -- no handler registered for plugin type: Odd at socket "
                + inRegistry("type"),
            plugin("DevicePlugin", resource, "v1", "v2").serve(inRegistry("version")),
            invalid + "manager version, v1beta1, is not among plugin supported versions [v1 v2]",
            plugin("DevicePlugin", "fuse", "v1beta1").serve(inRegistry("name")),
            invalid + "invalid name of device plugin socket: the ResourceName \"fuse\" is invalid",
            plugin("DRAPlugin", driver, "v1").serve(inRegistry("dra")),
            invalid
                + ("invalid supported gRPC versions of DRA driver plugin " + driver)
                + (" at endpoint " + inRegistry("dra"))
                + ": none of services supported by the plugin ([\"v1\"]) are supported by the"
                + " kubelet ([\"v1.DRAPlugin\" \"v1beta1.DRAPlugin\"])");

    errors.forEach((plugin, error) -> {
      eventually(() -> assertThat(plugin.statuses).hasSizeGreaterThan(1));
      assertThat(plugin.statuses).containsOnly(error);
    });
  }

  @Test
  void triesAFailedRegistrationAgain() throws IOException {
    assumeTrue(version() == KubeletVersion.V1_37);
    ScriptedPlugin plugin = plugin("DevicePlugin", resource, "v1beta1");
    plugin.options =
        () -> {
          throw Status.INTERNAL.withDescription("cold").asRuntimeException();
        };
    plugin.serve(inRegistry(""));
    eventually(() -> assertThat(plugin.statuses).isNotEmpty());

    plugin.options = DevicePluginOptions::getDefaultInstance;

    eventually(() -> assertThat(plugin.statuses).endsWith("registered"));
  }

  @Test
  void aFailedRegistrationIsFinalUntilTheSocketIsCreatedAgain() throws IOException {
    assumeTrue(version() == KubeletVersion.V1_34);
    ScriptedPlugin plugin = plugin("DevicePlugin", resource, "v1beta1");
    plugin.options =
        () -> {
          throw Status.INTERNAL.withDescription("cold").asRuntimeException();
        };
    plugin.serve(inRegistry(""));
    String error =
        "RegisterPlugin error -- plugin registration failed with err: failed to get device plugin"
            + " options: rpc error: code = Internal desc = cold";
    awaitStatuses(plugin, error);

    // Refused twice, so a back-off has passed in which the first could have been tried again.
    ScriptedPlugin retried = plugin("Odd", id).serve(inRegistry("odd"));
    eventually(() -> assertThat(retried.statuses).hasSizeGreaterThan(1));
    assertThat(plugin.statuses).containsExactly(error);

    plugin.close();
    awaitStatuses(watched(inRegistry("")), "registered");
  }

  @Test
  void followsAPreferenceAsFarAsItCanThenAllocatesAndPreStarts() throws IOException {
    ScriptedPlugin plugin = direct("");
    plugin.devices =
        List.of(device("a", "Healthy"), device("b", "Healthy", 0, 1), device("c", "Unhealthy"));
    plugin.preferred = List.of("c", "unknown", "b");
    plugin.options =
        () ->
            DevicePluginOptions.newBuilder()
                .setGetPreferredAllocationAvailable(true)
                .setPreStartRequired(true)
                .build();
    plugin.register();
    awaitCounts(3, 2);

    assertThat(runPod(id, resource, 0, 1)).isEmpty();

    assertThat(plugin.calls).endsWith("GetPreferredAllocation", "Allocate", "PreStartContainer");
    assertThat(plugin.subjects.values()).containsExactly(List.of("b"), List.of("b"));
    assertThat(containerOf(id).getDevicesList())
        .extracting(held -> held.getDeviceIdsList() + "@" + held.getTopology().getNodes(0).getID())
        .containsExactlyInAnyOrder("[b]@0", "[b]@1");
    eventually(() ->
        assertThat(
                podResources()
                    .getAllocatableResources(AllocatableResourcesRequest.getDefaultInstance())
                    .getDevicesList())
            .filteredOn(offered -> offered.getResourceName().equals(resource))
            .flatExtracting(offered -> offered.getDeviceIdsList())
            .containsExactlyInAnyOrder("a", "b", "b"));
  }

  @Test
  void reusesAnInitContainersDevicesAndFreesThemWithoutACall() throws IOException {
    ScriptedPlugin plugin = direct("").register();
    awaitCounts(2, 2);

    assertThat(runPod(id, resource, 1, 2)).isEmpty();
    assertThat(plugin.calls).endsWith("Allocate", "Allocate");
    assertThat(plugin.subjects.get("Allocate")).containsExactlyInAnyOrder("a", "b");
    assertThat(runPod(id + "-more", resource, 0, 1))
        .isEqualTo(
            REJECTED
                + ("requested number of devices unavailable for " + resource)
                + ". Requested: 1, Available: 0, which is unexpected");

    plugin.calls.clear();
    deletePod(id);
    assertThat(runPod(id + "-next", resource, 0, 2)).isEmpty();
    assertThat(plugin.calls).containsExactly("Allocate");
  }

  @Test
  void rejectsAPodWhenAllocateFailsOrIsEmptyOrNothingIsHealthy() throws IOException {
    ScriptedPlugin plugin = direct("").register();
    awaitCounts(2, 2);

    plugin.allocation =
        () -> {
          throw new IllegalStateException("busy");
        };
    assertThat(runPod(id + "-failed", resource, 0, 1))
        .isEqualTo(REJECTED + "rpc error: code = Unknown desc = busy, which is unexpected");
    plugin.allocation = AllocateResponse::getDefaultInstance;
    assertThat(runPod(id + "-empty", resource, 0, 1))
        .startsWith(REJECTED + "no containers return in allocation response");
    plugin.kill();
    awaitCounts(2, 0);
    assertThat(runPod(id + "-dead", resource, 0, 1))
        .isEqualTo(
            REJECTED
                + "no healthy devices present; cannot allocate unhealthy devices "
                + (resource + ", which is unexpected"));
  }

  @Test
  void oneDraInstanceMayPrepareAndAnotherUnprepare() throws IOException {
    ScriptedPlugin older = connectedDraDriver("older");
    ScriptedPlugin newer = connectedDraDriver("newer");

    assertThat(runPodWithClaim(id, driver)).isEmpty();
    assertThat(newer.subjects).containsEntry("NodePrepareResources", List.of(id));
    assertThat(newer.authorities).containsEntry("NodePrepareResources", "localhost");
    assertThat(containerOf(id).getDynamicResourcesList())
        .singleElement()
        .satisfies(claim -> {
          assertThat(claim.getClaimName()).isEqualTo(id);
          assertThat(claim.getClaimResources(0).getDriverName()).isEqualTo(driver);
          assertThat(claim.getClaimResources(0).getDeviceName()).isEqualTo("gpu");
        });

    newer.kill();
    letTheKubeletCatchUp();
    deletePod(id);
    assertThat(older.subjects).isEqualTo(Map.of("NodeUnprepareResources", List.of(id)));
  }

  @Test
  void aClaimThatFailedOrWasSkippedIsStillUnprepared() throws IOException {
    ScriptedPlugin plugin = connectedDraDriver("");

    plugin.claimError = "no firmware";
    assertThat(runPodWithClaim(id, driver))
        .endsWith("NodePrepareResources failed for ResourceClaim " + id + ": no firmware");
    plugin.claimError = null;
    assertThat(runPodWithClaim(id + "-skipped", driver))
        .endsWith("NodePrepareResources skipped 1 ResourceClaims");

    plugin.claimError = "";
    deletePod(id);
    eventually(() -> assertThat(plugin.subjects.get("NodeUnprepareResources")).contains(id));
    deletePod(id + "-skipped");
  }

  @Test
  void acceptsAnUnreachableDraEndpointButOnlyOnce() throws IOException {
    List<ScriptedPlugin> both = List.of(draDriver(driver), draDriver(driver));
    Path endpoint = root().resolve("absent.sock");
    both.forEach(one -> one.info = one.info.toBuilder().setEndpoint(endpoint.toString()).build());

    awaitStatuses(both.get(0).serve(inRegistry("first")), "registered");
    ScriptedPlugin second = both.get(1).serve(inRegistry("second"));
    eventually(() -> assertThat(second.statuses).isNotEmpty());
    assertThat(second.statuses)
        .containsOnly(
            "RegisterPlugin error -- plugin registration failed with err: endpoint "
                + (endpoint + " already registered for DRA driver plugin " + driver));
  }

  @Test
  void podResourcesCallsAnAbsentPodUnknownAndLimitsBursts() {
    eventually(() ->
        assertThatThrownBy(() -> podResources().get(requestFor("absent")))
            .hasMessage("UNKNOWN: pod absent in namespace default not found"));

    eventually(() -> {
      var channel = podResources().getChannel();
      var request = ListPodResourcesRequest.getDefaultInstance();
      var outcomes =
          IntStream.range(0, 100)
              .mapToObj(i ->
                  Rpc.call(
                          channel,
                          PodResourcesListerGrpc.getListMethod(),
                          request,
                          Duration.ofMinutes(1))
                      .handle((list, error) -> error == null ? "OK" : error.getMessage()))
              .toList();
      assertThat(outcomes)
          .extracting(outcome -> outcome.join())
          .containsOnly("OK", "RESOURCE_EXHAUSTED: rejected by rate limit");
    });
  }

  private ScriptedPlugin plugin(String type, String name, String... versions) {
    ScriptedPlugin plugin = new ScriptedPlugin(runtime, type, name, versions);
    open.add(plugin);
    return plugin;
  }

  private ScriptedPlugin direct(String suffix) throws IOException {
    return plugin("DevicePlugin", resource, "v1beta1").serve(inDevicePlugins(suffix));
  }

  private ScriptedPlugin watched(Path socket) throws IOException {
    return plugin("DevicePlugin", resource, "v1beta1").serve(socket);
  }

  private ScriptedPlugin draDriver(String name) {
    return plugin("DRAPlugin", name, "v2.DRAPlugin", "v1.DRAPlugin", "v1beta1.DRAPlugin");
  }

  private ScriptedPlugin connectedDraDriver(String suffix) throws IOException {
    ScriptedPlugin plugin = draDriver(driver).serve(inRegistry(suffix));
    awaitStatuses(plugin, "registered");
    letTheKubeletCatchUp();
    eventually(() -> assertThat(plugin.connections()).isEqualTo(1));
    return plugin;
  }

  private void letTheKubeletCatchUp() throws IOException {
    String name = "marker" + SERIAL.incrementAndGet();
    awaitStatuses(draDriver(name).serve(inRegistry(name)), "registered");
  }

  private Path registry() {
    return root().resolve("plugins_registry");
  }

  private Path inRegistry(String suffix) {
    return registry().resolve(id + suffix + ".sock");
  }

  private Path inDevicePlugins(String suffix) {
    return root().resolve("device-plugins/" + id + suffix + ".sock");
  }

  private PodResourcesListerGrpc.PodResourcesListerBlockingStub podResources() {
    ManagedChannel channel = runtime.transport().dial(root().resolve("pod-resources/kubelet.sock"));
    open.add(channel::shutdownNow);
    return PodResourcesListerGrpc.newBlockingStub(channel);
  }

  private ContainerResources containerOf(String pod) {
    return patiently()
        .until(() -> podResources().get(requestFor(pod)), found -> true)
        .getPodResources()
        .getContainers(0);
  }

  private static GetPodResourcesRequest requestFor(String pod) {
    return GetPodResourcesRequest.newBuilder().setPodNamespace("default").setPodName(pod).build();
  }

  private void awaitCounts(int capacity, int allocatable) {
    eventually(() -> assertThat(counts(resource)).isEqualTo(new Counts(capacity, allocatable)));
  }

  private static void awaitStatuses(ScriptedPlugin plugin, String... statuses) {
    eventually(() -> assertThat(plugin.statuses).hasSizeGreaterThanOrEqualTo(statuses.length));
    assertThat(plugin.statuses).containsExactly(statuses);
  }

  protected static void eventually(ThrowingRunnable assertion) {
    patiently().untilAsserted(assertion);
  }

  /** Outlasts the rate limit, which an earlier test may have used up. */
  private static ConditionFactory patiently() {
    return Awaitility.await()
        .atMost(Duration.ofMinutes(1))
        .pollInSameThread()
        .pollDelay(Duration.ZERO)
        .pollInterval(Duration.ofMillis(10))
        .ignoreException(StatusRuntimeException.class);
  }
}

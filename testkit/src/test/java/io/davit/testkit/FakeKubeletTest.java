package io.davit.testkit;

import static io.davit.testkit.contract.ScriptedPlugin.device;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.grpc.Sockets;
import io.davit.proto.deviceplugin.DevicePluginOptions;
import io.davit.proto.dra.Claim;
import io.davit.proto.drahealth.HealthStatus;
import io.davit.proto.drahealth.NodeWatchResourcesResponse;
import io.davit.proto.podresources.ListPodResourcesRequest;
import io.davit.proto.podresources.PodResourcesListerGrpc;
import io.davit.testkit.contract.ScriptedPlugin;
import io.grpc.ManagedChannel;
import io.grpc.Status;
import java.io.IOException;
import java.nio.file.Files;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

/** What the contract cannot ask of a real kubelet: long timers, and faults. */
@ExtendWith(DavitExtension.class)
class FakeKubeletTest {
  private static final String RESOURCE = "example.com/thing";
  private static final String DRIVER = "dra.example.com";
  private static final Claim CLAIM = Claim.newBuilder().setName("claim").setUid("uid").build();

  private Sandbox sandbox;
  private FakeKubelet kubelet;
  private ComponentRuntime runtime;

  @BeforeEach
  void setUp(Sandbox given) {
    sandbox = given;
    kubelet = sandbox.kubelet();
    runtime = sandbox.closeAfter(ComponentRuntime.standalone("test"));
  }

  @Test
  void aStoppedKubeletLeavesStaleSocketsAndAdmitsNothing() {
    kubelet.stop();

    assertThat(Sockets.isDead(kubelet.devicePluginDir().resolve("kubelet.sock"))).isTrue();
    assertThat(Sockets.isDead(kubelet.podResourcesSocket())).isTrue();
    assertThatThrownBy(() -> kubelet.admit("pod", RESOURCE, 1))
        .hasMessage("the kubelet is not running");
  }

  @Test
  void forgetsAResourceFiveMinutesAfterItsStreamEnded(FakeClock clock) throws IOException {
    direct("a").register();
    kubelet.awaitAllocatable(RESOURCE, 2);
    clock.advance(Duration.ofHours(1));

    kubelet.cancelStreams(RESOURCE);
    kubelet.awaitResource(RESOURCE, resource -> resource.streams() == 0);
    clock.advance(Duration.ofMinutes(5));
    assertThat(kubelet.resource(RESOURCE).ids()).containsExactly("a", "b");
    clock.advance(Duration.ofSeconds(1));

    assertThat(kubelet.resource(RESOURCE).capacity()).isZero();
    assertThatThrownBy(() -> kubelet.admit("pod", RESOURCE, 1))
        .hasMessageContaining("cannot allocate unregistered device " + RESOURCE);
  }

  @Test
  void afterARestartReplaysAllocationsOnlyToPodsWhoseDevicesAreBack() throws IOException {
    ScriptedPlugin before = direct("before");
    before.options = () -> DevicePluginOptions.newBuilder().setPreStartRequired(true).build();
    before.devices = Stream.of("a", "b", "c").map(id -> device(id, "Healthy")).toList();
    before.register();
    kubelet.awaitAllocatable(RESOURCE, 3);
    Admission holdsA = kubelet.admit("holds-a", RESOURCE, 1);
    kubelet.admit("holds-b", RESOURCE, 1);
    kubelet.admit("holds-c", RESOURCE, 1);

    kubelet.restart();

    kubelet.startContainer("holds-a");
    assertThat(before.calls).doesNotContain("PreStartContainer");
    assertThatThrownBy(() -> kubelet.admit("holds-b", RESOURCE, 1))
        .hasMessageContaining("no healthy devices present");
    ScriptedPlugin after = direct("after").register();
    kubelet.awaitAllocatable(RESOURCE, 2);
    assertThatThrownBy(() -> kubelet.admit("holds-c", RESOURCE, 1))
        .hasMessageContaining("previously allocated devices are no longer healthy");
    assertThat(kubelet.admit("holds-a", RESOURCE, 1)).isEqualTo(holdsA);
    assertThat(after.calls).doesNotContain("Allocate");
  }

  @Test
  void awaitingDevicesWaitsOutAStreamThatIsEnding() throws IOException {
    ScriptedPlugin first = direct("first").register();
    kubelet.awaitAllocatable(RESOURCE, 2);

    Files.delete(first.socket());

    // An interrupt ends the wait after one look.
    Thread.currentThread().interrupt();
    assertThatThrownBy(() -> kubelet.awaitAllocatable(RESOURCE, 2))
        .hasMessageStartingWith("interrupted");
    assertThat(Thread.interrupted()).isTrue();
    first.kill();
    kubelet.awaitResource(RESOURCE, resource -> resource.streams() == 0);
    direct("second").register();
    kubelet.awaitAllocatable(RESOURCE, 2);

    kubelet.cancelStreams(RESOURCE);

    Thread.currentThread().interrupt();
    assertThatThrownBy(() -> kubelet.awaitAllocatable(RESOURCE, 2))
        .hasMessageStartingWith("interrupted");
    assertThat(Thread.interrupted()).isTrue();
  }

  @Test
  void aPodCannotChangeItsRequest() throws IOException {
    direct("a").register();
    kubelet.awaitAllocatable(RESOURCE, 2);
    kubelet.admit("pod", RESOURCE, 1);

    assertThatThrownBy(() -> kubelet.admit("pod", RESOURCE, 2))
        .hasMessage("pod pod holds 1 of " + RESOURCE + ", and cannot ask for 2");
  }

  @Test
  void aFailedSecondRegistrationHidesTheFirstPluginsExit() throws IOException {
    kubelet.behaveAs(KubeletVersion.V1_34);
    ScriptedPlugin first = direct("first").register();
    kubelet.awaitAllocatable(RESOURCE, 2);
    ScriptedPlugin second = direct("second");
    second.options =
        () -> {
          throw new IllegalStateException("broken");
        };
    assertThatThrownBy(second::register)
        .hasMessageContaining("failed to get device plugin options");

    first.kill();

    assertThat(kubelet.awaitResource(RESOURCE, now -> now.streams() == 0).allocatable())
        .isEqualTo(2);
    assertThat(kubelet.registrations())
        .extracting(RegistrationAttempt::succeeded)
        .containsExactly(true, false);
  }

  @Test
  void refusesHangsAndWithholdsTheStreamOnRequest() throws IOException {
    ScriptedPlugin plugin = direct("a");
    kubelet.inject(KubeletFault.REFUSE_REGISTRATION);
    assertThatThrownBy(plugin::register).hasMessageContaining("refused by the fake kubelet");

    kubelet.inject(KubeletFault.HANG_REGISTRATION);
    kubelet.inject(KubeletFault.NEVER_LIST);
    CompletableFuture<ScriptedPlugin> held = CompletableFuture.supplyAsync(plugin::register);
    draDriver("marker");
    eventually(() -> kubelet.registrations().size() == 2);
    assertThat(held).isNotDone();
    kubelet.clear(KubeletFault.REFUSE_REGISTRATION);
    kubelet.clear(KubeletFault.HANG_REGISTRATION);

    assertThat(held.join().calls).containsExactly("GetDevicePluginOptions");
    assertThat(kubelet.resource(RESOURCE).streams()).isZero();
  }

  @Test
  void stopsReadingAndRefusesDuplicatesOnRequest() throws IOException {
    kubelet.inject(KubeletFault.STOP_READING);
    kubelet.inject(KubeletFault.REFUSE_DUPLICATES);
    ScriptedPlugin plugin = direct("a").register();
    eventually(() -> !plugin.streams.isEmpty());

    assertThatThrownBy(plugin::register)
        .hasMessageEndingWith("device plugin already connected: " + plugin.socket());
    assertThat(kubelet.resource(RESOURCE).lists()).isZero();
    kubelet.clear(KubeletFault.STOP_READING);
    kubelet.awaitAllocatable(RESOURCE, 2);
  }

  @Test
  void withholdsTheNotificationAndTheHealthStreamOnRequest() throws IOException {
    kubelet.inject(KubeletFault.NEVER_NOTIFY);
    kubelet.inject(KubeletFault.NEVER_WATCH_HEALTH);

    ScriptedPlugin driver = draDriver("a");

    eventually(() -> !kubelet.registrations().isEmpty());
    kubelet.prepare("pod", DRIVER, CLAIM);
    assertThat(driver.statuses).isEmpty();
    assertThat(driver.healthStreams).isEmpty();
  }

  @Test
  void podResourcesFailsThrottlesAndForgetsOnRequest() throws IOException {
    direct("a").register();
    kubelet.awaitAllocatable(RESOURCE, 2);
    kubelet.admit("pod", RESOURCE, 1);
    ManagedChannel channel = runtime.transport().dial(kubelet.podResourcesSocket());
    sandbox.closeAfter(channel::shutdownNow);
    var lister = PodResourcesListerGrpc.newBlockingStub(channel);
    var request = ListPodResourcesRequest.getDefaultInstance();

    assertThat(lister.list(request).getPodResourcesCount()).isEqualTo(1);
    kubelet.inject(KubeletFault.LIST_NO_PODS);
    assertThat(lister.list(request).getPodResourcesCount()).isZero();
    kubelet.inject(KubeletFault.THROTTLE_POD_RESOURCES);
    assertThatThrownBy(() -> lister.list(request)).hasMessageEndingWith("rejected by rate limit");
    kubelet.inject(KubeletFault.FAIL_POD_RESOURCES);
    assertThatThrownBy(() -> lister.list(request)).hasMessageStartingWith("UNAVAILABLE");

    assertThat(kubelet.podResourcesCalls())
        .containsExactly(
            Status.Code.OK,
            Status.Code.OK,
            Status.Code.RESOURCE_EXHAUSTED,
            Status.Code.UNAVAILABLE);
  }

  @Test
  void preparesASharedClaimOncePerRunAndUnpreparesItAfterItsLastPod() throws IOException {
    assertThatThrownBy(() -> kubelet.prepare("one", DRIVER, CLAIM))
        .hasMessage("DRA driver " + DRIVER + " is not registered");
    ScriptedPlugin driver = draDriver("a");
    kubelet.awaitDraDriver(DRIVER, 1);

    kubelet.prepare("one", DRIVER, CLAIM);
    assertThat(kubelet.prepare("two", DRIVER, CLAIM).get("uid")).hasSize(1);
    assertThat(driver.calls).containsOnlyOnce("NodePrepareResources");
    kubelet.restart();
    kubelet.awaitDraDriver(DRIVER, 1);
    kubelet.prepare("two", DRIVER, CLAIM);
    assertThat(driver.calls).filteredOn("NodePrepareResources"::equals).hasSize(2);

    kubelet.deletePod("one");
    assertThat(driver.calls).doesNotContain("NodeUnprepareResources");
    driver.claimError = "busy";
    assertThatThrownBy(() -> kubelet.deletePod("two"))
        .hasMessage("NodeUnprepareResources failed for ResourceClaim claim: busy");
    driver.claimError = "";
    kubelet.deletePod("two");
    assertThat(driver.calls).filteredOn("NodeUnprepareResources"::equals).hasSize(2);
  }

  @Test
  void callsTheFirstDraVersionThatThePluginLists() throws IOException {
    sandbox
        .closeAfter(
            new ScriptedPlugin(runtime, "DRAPlugin", DRIVER, "v1beta1.DRAPlugin", "v1.DRAPlugin"))
        .serve(kubelet.pluginRegistryDir().resolve("a.sock"));
    kubelet.awaitDraDriver(DRIVER, 1);

    assertThatThrownBy(() -> kubelet.prepare("pod", DRIVER, CLAIM))
        .hasMessageContainingAll("Unimplemented", "dra.v1beta1.DRAPlugin/NodePrepareResources");
  }

  @Test
  void draHealthGoesStaleAndEndsWithItsStream(FakeClock clock) throws IOException {
    ScriptedPlugin driver = draDriver("a");
    eventually(() -> !driver.healthStreams.isEmpty());
    var message = NodeWatchResourcesResponse.newBuilder();
    message
        .addDevicesBuilder()
        .setHealth(HealthStatus.UNHEALTHY)
        .getDeviceBuilder()
        .setPoolName("pool")
        .setDeviceName("gpu");

    driver.healthStreams.get(0).onNext(message.build());
    eventually(() -> kubelet.draHealth(DRIVER).equals(Map.of("pool/gpu", HealthStatus.UNHEALTHY)));
    clock.advance(Duration.ofSeconds(31));
    assertThat(kubelet.draHealth(DRIVER)).containsEntry("pool/gpu", HealthStatus.UNKNOWN);

    driver.healthStreams.remove(0).onCompleted();
    eventually(() -> !driver.healthStreams.isEmpty());
    assertThat(kubelet.draHealth(DRIVER)).isEmpty();
  }

  @Test
  void reconnectsToADraDriverWithoutRegisteringItAgain() throws IOException {
    ScriptedPlugin driver = draDriver("a");
    eventually(() -> !driver.healthStreams.isEmpty() && !driver.statuses.isEmpty());
    eventually(() -> driver.connections() == 1);

    kubelet.reconnectDraDriver(DRIVER);

    eventually(() -> driver.connections() == 2);
    assertThat(kubelet.prepare("pod", DRIVER, CLAIM)).containsKey("uid");
    assertThat(driver.statuses).hasSize(1);
  }

  @Test
  void wipesAllSlicesAtStartAndADriversAfterItHasBeenAway(FakeClock clock) throws IOException {
    List<List<String>> wipes = new CopyOnWriteArrayList<>();
    kubelet.stop();
    kubelet.onSliceWipe(test -> wipes.add(Stream.of(DRIVER, "other").filter(test).toList()));
    kubelet.start();
    eventually(() -> wipes.equals(List.of(List.of(DRIVER, "other"))));
    ScriptedPlugin driver = draDriver("a");
    kubelet.awaitDraDriver(DRIVER, 1);
    clock.advance(Duration.ofMinutes(1));

    driver.kill();

    eventually(() -> {
      clock.advance(Duration.ofSeconds(30));
      return wipes.size() > 1;
    });
    assertThat(wipes.get(1)).containsExactly(DRIVER);
  }

  private ScriptedPlugin direct(String file) throws IOException {
    return sandbox
        .closeAfter(new ScriptedPlugin(runtime, "DevicePlugin", RESOURCE, "v1beta1"))
        .serve(kubelet.devicePluginDir().resolve(file));
  }

  private ScriptedPlugin draDriver(String file) throws IOException {
    return sandbox
        .closeAfter(
            new ScriptedPlugin(
                runtime, "DRAPlugin", DRIVER, "v1.DRAPlugin", "v1alpha1.DRAResourceHealth"))
        .serve(kubelet.pluginRegistryDir().resolve(file));
  }

  private static void eventually(BooleanSupplier condition) {
    Waiting.until("the condition", condition::getAsBoolean, met -> met);
  }
}

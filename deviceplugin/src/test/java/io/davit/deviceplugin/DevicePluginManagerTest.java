package io.davit.deviceplugin;

import static io.davit.deviceplugin.TestPlugin.RESOURCE;
import static io.davit.deviceplugin.TestPlugin.advanceUntil;
import static io.davit.deviceplugin.TestPlugin.awaitProblem;
import static io.davit.deviceplugin.TestPlugin.eventually;
import static io.davit.deviceplugin.TestPlugin.managerFor;
import static io.davit.deviceplugin.TestPlugin.numbered;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.util.concurrent.Uninterruptibles;
import io.davit.core.ComponentHealth;
import io.davit.core.PluginStatus;
import io.davit.proto.deviceplugin.AllocateRequest;
import io.davit.proto.deviceplugin.CDIDevice;
import io.davit.proto.deviceplugin.ContainerAllocateRequest;
import io.davit.proto.deviceplugin.ContainerAllocateResponse;
import io.davit.proto.deviceplugin.DevicePluginOptions;
import io.davit.proto.deviceplugin.DeviceSpec;
import io.davit.proto.deviceplugin.Mount;
import io.davit.skeleton.Health;
import io.davit.testkit.Admission;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.DeviceResource;
import io.davit.testkit.FakeKubelet;
import io.davit.testkit.Sandbox;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(DavitExtension.class)
class DevicePluginManagerTest {
  private Sandbox sandbox;
  private FakeKubelet kubelet;

  @BeforeEach
  void setUp(Sandbox sandbox) {
    this.sandbox = sandbox;
    kubelet = sandbox.kubelet();
  }

  private DeviceResource serve(DevicePlugin plugin) {
    sandbox.start(managerFor(kubelet).add(plugin).build());
    return kubelet.awaitResource(RESOURCE, r -> r.lists() > 0);
  }

  private ContainerAllocateResponse allocate(String... ids) {
    var container = ContainerAllocateRequest.newBuilder().addAllDevicesIds(List.of(ids));
    return kubelet
        .devicePlugin(RESOURCE)
        .allocate(AllocateRequest.newBuilder().addContainerRequests(container).build())
        .getContainerResponses(0);
  }

  @Test
  void aContainerGetsWhatItsDevicesDeclare() {
    Device a =
        Device.of("a")
            .withNode(Path.of("/dev/a"), Path.of("/dev/x"), "r")
            .withEnv("IDS", "a")
            .withMount(Path.of("/lib"), Path.of("/l"));
    Device b =
        Device.of("b")
            .withEnv("IDS", "b")
            .withAnnotation("k", "é")
            .withCdiDevice("example.com/gpu=b")
            .withWritableMount(Path.of("/run"), Path.of("/r"));
    DeviceResource resource = serve(new TestPlugin(RESOURCE, List.of(a, b)));

    assertThat(resource.options()).isEqualTo(DevicePluginOptions.getDefaultInstance());
    assertThat(allocate("b", "a"))
        .isEqualTo(
            ContainerAllocateResponse.newBuilder()
                .addDevices(
                    DeviceSpec.newBuilder()
                        .setHostPath("/dev/a")
                        .setContainerPath("/dev/x")
                        .setPermissions("r"))
                .addMounts(
                    Mount.newBuilder().setHostPath("/lib").setContainerPath("/l").setReadOnly(true))
                .addMounts(Mount.newBuilder().setHostPath("/run").setContainerPath("/r"))
                .putEnvs("IDS", "a,b")
                .putAnnotations("k", "é")
                .addCdiDevices(CDIDevice.newBuilder().setName("example.com/gpu=b"))
                .build());
  }

  @Test
  void refusesToAllocateAnUnknownOrUnhealthyDevice() {
    serve(new TestPlugin(RESOURCE, List.of(Device.of("a"), Device.of("b", Health.UNHEALTHY))));
    assertThatThrownBy(() -> allocate("a", "c"))
        .hasMessage("NOT_FOUND: device \"c\" of example.com/widget is not offered");
    assertThatThrownBy(() -> allocate("b"))
        .hasMessage("FAILED_PRECONDITION: device \"b\" of example.com/widget is unhealthy");
  }

  @Test
  void overriddenHooksAreAdvertisedAndCalledOnlyForTheKubelet() {
    List<String> calls = new CopyOnWriteArrayList<>();
    serve(
        new TestPlugin(4) {
          @Override
          public List<Device> preferredAllocation(
              List<Device> available, List<Device> required, int size) {
            calls.add("prefer " + size + " of " + available.size());
            return List.of(available.get(3), available.get(2), available.get(0));
          }

          @Override
          public Allocation allocate(List<Device> devices) {
            calls.add("allocate " + devices.size());
            return Allocation.of(devices).withEnv("FIRST", devices.get(0).id());
          }

          @Override
          public void preStart(List<Device> devices) {
            calls.add("start " + devices.size());
          }
        });
    Admission admission = kubelet.admit("pod", RESOURCE, 2);
    kubelet.startContainer("pod");
    assertThat(admission.deviceIds()).containsExactlyInAnyOrder("w2", "w3");
    assertThat(admission.response().getEnvsMap()).isEqualTo(Map.of("FIRST", "w2"));
    assertThat(calls).containsExactly("prefer 2 of 4", "allocate 2", "start 2");
  }

  @Test
  void aHookThatThrowsOrHangsGetsAnErrorAndBlocksNothingElse() {
    Semaphore stuck = new Semaphore(0);
    TestPlugin faulty =
        new TestPlugin(3) {
          @Override
          public Allocation allocate(List<Device> devices) {
            switch (devices.get(0).id()) {
              case "w0" -> throw new AssertionError("no firmware");
              case "w1" -> stuck.acquireUninterruptibly();
              default -> {}
            }
            return Allocation.empty().withEnv("OK", "1");
          }
        };
    DevicePluginManager manager =
        sandbox.start(
            managerFor(kubelet)
                .scheduler(sandbox.clock())
                .callTimeout(Duration.ofSeconds(4))
                .add(faulty)
                .build());
    kubelet.awaitAllocatable(RESOURCE, 3);
    assertThatThrownBy(() -> allocate("w0")).hasMessageContaining("no firmware");

    CompletableFuture<?> hung = CompletableFuture.supplyAsync(() -> allocate("w1"));
    eventually().until(stuck::hasQueuedThreads);
    assertThat(allocate("w2").getEnvsMap()).containsKey("OK");
    advanceUntil(sandbox.clock(), Duration.ofSeconds(1), hung::isDone);
    assertThatThrownBy(hung::join)
        .hasMessageContaining(
            "DEADLINE_EXCEEDED: allocate of example.com/widget for w1 did not return within 4s");
    awaitProblem(manager, "allocate of example.com/widget is stuck");
    stuck.release();
  }

  @Test
  void closingLetsAnAllocationThatIsUnderWayFinish() {
    CountDownLatch began = new CountDownLatch(1);
    TestPlugin slow =
        new TestPlugin(1) {
          @Override
          public Allocation allocate(List<Device> devices) throws InterruptedException {
            began.countDown();
            // Gives a close that does not wait the time to overtake.
            var _ = new CountDownLatch(1).await(300, TimeUnit.MILLISECONDS);
            return Allocation.empty().withEnv("STOPS", stops.toString());
          }
        };
    DevicePluginManager manager = sandbox.start(managerFor(kubelet).add(slow).build());
    kubelet.awaitAllocatable(RESOURCE, 1);
    var answer = CompletableFuture.supplyAsync(() -> allocate("w0"));
    Uninterruptibles.awaitUninterruptibly(began);

    manager.close();

    assertThat(answer.join().getEnvsMap()).containsEntry("STOPS", "0");
    assertThat(slow.stops).hasValue(1);
  }

  @Test
  void resourcesComeAndGoAtRunTime() {
    TestPlugin first = new TestPlugin(1);
    DevicePluginManager manager = sandbox.start(managerFor(kubelet).add(first).build());
    manager.add(new TestPlugin("example.com/other", numbered(2)));
    kubelet.awaitAllocatable(RESOURCE, 1);
    kubelet.awaitAllocatable("example.com/other", 2);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> manager.add(new TestPlugin(5)))
        .withMessageContaining("plugin example.com/widget was added twice");

    assertThat(manager.remove(RESOURCE)).isTrue();
    assertThat(manager.remove(RESOURCE)).isFalse();
    assertThat(first.stops).hasValue(1);
    kubelet.awaitResource(RESOURCE, r -> r.allocatable() == 0);
    assertThat(manager.plugins()).map(PluginStatus::name).containsExactly("example.com/other");

    manager.add(new TestPlugin(5));
    kubelet.awaitAllocatable(RESOURCE, 5);
    assertThat(kubelet.resource("example.com/other").registrations()).isEqualTo(1);
    manager.close();
    assertThatIllegalStateException().isThrownBy(() -> manager.add(first));
  }

  @Test
  void aDryRunTouchesNothing() {
    Path dir = sandbox.dir().resolve("dry");
    TestPlugin plugin = new TestPlugin(1);
    DevicePluginManager manager =
        sandbox.start(
            DevicePluginManager.builder().pluginDir(dir).dryRun(true).add(plugin).build());
    assertThat(manager.health()).isEqualTo(ComponentHealth.OK);
    assertThat(manager.plugins()).flatMap(PluginStatus::problems).containsExactly("dry run");
    manager.close();
    assertThat(plugin.polls).hasValue(0);
    assertThat(plugin.stops).hasValue(0);
    assertThat(dir).doesNotExist();
  }

  @Test
  void namesTheRuleThatASettingBreaks() {
    Map.of(
            "fuse",
            "needs a domain",
            "Example.com/fuse",
            "lower-case domain",
            "example.com/" + "n".repeat(64),
            "1 to 63",
            "d".repeat(245) + "/fuse",
            "at most 244",
            "node.kubernetes.io/fuse",
            "reserves",
            "requests.example.com/fuse",
            "reserves")
        .forEach((name, rule) ->
            assertThatIllegalArgumentException()
                .isThrownBy(
                    () -> DevicePluginManager.builder().add(new TestPlugin(name, List.of())))
                .withMessageContainingAll(name, rule));
    Path deep = Path.of("/" + "x".repeat(106));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> DevicePluginManager.builder().podResourcesSocket(deep))
        .withMessageContaining("107 bytes");
  }
}

package io.davit.deviceplugin;

import static io.davit.deviceplugin.TestPlugin.RESOURCE;
import static io.davit.deviceplugin.TestPlugin.advanceUntil;
import static io.davit.deviceplugin.TestPlugin.awaitProblem;
import static io.davit.deviceplugin.TestPlugin.eventually;
import static io.davit.deviceplugin.TestPlugin.managerFor;
import static io.davit.deviceplugin.TestPlugin.numbered;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.util.concurrent.Uninterruptibles;
import io.davit.core.ComponentHealth;
import io.davit.skeleton.Health;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.DeviceResource;
import io.davit.testkit.FakeClock;
import io.davit.testkit.FakeKubelet;
import io.davit.testkit.KubeletFault;
import io.davit.testkit.Sandbox;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(DavitExtension.class)
class InventoryTest {
  private final TestPlugin plugin = new TestPlugin(2);
  private final SimpleMeterRegistry meters = new SimpleMeterRegistry();
  private Sandbox sandbox;
  private FakeKubelet kubelet;
  private FakeClock clock;

  @BeforeEach
  void setUp(Sandbox sandbox) {
    this.sandbox = sandbox;
    kubelet = sandbox.kubelet();
    clock = sandbox.clock();
  }

  private DevicePluginManager start(DevicePluginManager.Builder builder) {
    return sandbox.start(builder.scheduler(clock).meterRegistry(meters).add(plugin).build());
  }

  private DevicePluginManager serve() {
    DevicePluginManager manager = start(managerFor(kubelet));
    kubelet.awaitAllocatable(RESOURCE, 2);
    return manager;
  }

  @Test
  void followsHealthHotPlugAndTopology() {
    Device a = Device.of("a", Health.UNHEALTHY);
    plugin.offer(List.of(a));
    start(managerFor(kubelet));
    kubelet.awaitResource(RESOURCE, r -> r.capacity() == 1 && r.allocatable() == 0);
    plugin.offer(List.of(a.withHealth(Health.HEALTHY)));
    kubelet.awaitAllocatable(RESOURCE, 1);
    plugin.offer(List.of(a, Device.of("b").withNumaNodes(1, 0)));
    DeviceResource both = kubelet.awaitResource(RESOURCE, r -> r.healthyIds().equals(List.of("b")));
    assertThat(both.devices().get(0).getHealth()).isEqualTo("Unhealthy");
    assertThat(both.devices().get(1).getTopology().getNodesList())
        .map(node -> node.getID())
        .containsExactly(0L, 1L);
    eventually()
        .until(() ->
            meters.get("device_plugin_devices").tag("health", "unhealthy").gauge().value() == 1);
    plugin.offer(List.of());
    kubelet.awaitResource(RESOURCE, r -> r.capacity() == 0);
  }

  @Test
  void pollsAndSendsOnlyWhatDiffers() {
    AtomicInteger count = new AtomicInteger(2);
    plugin.probe(() -> numbered(count.get()));
    serve();
    advanceUntil(clock, Duration.ofSeconds(5), () -> plugin.polls.get() > 4);
    count.set(3);
    advanceUntil(clock, Duration.ofSeconds(5), () -> kubelet.resource(RESOURCE).capacity() == 3);
    assertThat(kubelet.resource(RESOURCE).lists()).isEqualTo(2);
  }

  @Test
  void registersOnlyOnceItHasARealList() {
    plugin.probe(() -> {
      throw new IOException("the bus is not up");
    });
    DevicePluginManager manager = start(managerFor(kubelet));
    awaitProblem(manager, "the bus is not up");
    assertThat(manager.health().live()).isTrue();
    assertThat(manager.health().ready()).isFalse();
    assertThat(kubelet.devicePluginDir().toFile().list()).containsExactly("kubelet.sock");
    plugin.offer(numbered(2));
    assertThat(kubelet.awaitAllocatable(RESOURCE, 2).lists()).isEqualTo(1);
  }

  @Test
  void aFailingProbeMakesDevicesUnhealthyAfterTheStaleTimeout() {
    DevicePluginManager manager = serve();
    plugin.probe(() -> {
      throw new UnsatisfiedLinkError("no driver");
    });
    awaitProblem(manager, "no driver");
    clock.advance(Duration.ofSeconds(14));
    assertThat(manager.health().problems().toString()).doesNotContain("unhealthy");
    advanceUntil(clock, Duration.ofSeconds(1), () -> kubelet.resource(RESOURCE).allocatable() == 0);
    assertThat(kubelet.resource(RESOURCE).capacity()).isEqualTo(2);
    assertThat(manager.health().ready()).isFalse();

    plugin.offer(numbered(2));
    kubelet.awaitAllocatable(RESOURCE, 2);
    eventually().until(() -> manager.health().equals(ComponentHealth.OK));
  }

  @Test
  void probingGoesOnPastACallThatNeverReturns() {
    DevicePluginManager manager =
        start(
            managerFor(kubelet)
                .callTimeout(Duration.ofSeconds(8))
                .pollInterval(Duration.ofDays(1)));
    kubelet.awaitAllocatable(RESOURCE, 2);
    Semaphore stuck = new Semaphore(0);
    plugin.probe(() -> {
      stuck.acquireUninterruptibly();
      return List.of();
    });
    eventually().until(stuck::hasQueuedThreads);
    advanceUntil(clock, Duration.ofSeconds(4), () -> kubelet.resource(RESOURCE).allocatable() == 0);
    awaitProblem(manager, "stuck in 1 of its 4 threads");
    plugin.offer(numbered(3));
    kubelet.awaitAllocatable(RESOURCE, 3);
    stuck.release();
  }

  @Test
  void theLastGoodListOutlastsInvalidOnesForAWhile() {
    DevicePluginManager manager = serve();
    plugin.offer(List.of(Device.of("twin"), Device.of("twin")));
    awaitProblem(manager, "device ID \"twin\" appears twice");
    List<Device> tooMany = DeviceListTest.wideDevices(65_537);
    plugin.offer(tooMany);
    awaitProblem(
        manager,
        "a list of 65537 devices takes 4194368 bytes, and the kubelet accepts at most 4194304");
    clock.advance(Duration.ofSeconds(14));
    assertThat(manager.health().ready()).isTrue();
    assertThat(meters.get("device_plugin_list_refused").counter().count())
        .isGreaterThanOrEqualTo(2);

    plugin.offer(tooMany.subList(0, 65_536));
    DeviceResource resource = kubelet.awaitResource(RESOURCE, r -> r.capacity() == 65_536);
    assertThat(resource.lists()).isEqualTo(2);
    assertThat(resource.registrations()).isEqualTo(1);
  }

  @Test
  void aRefusedListAgesLikeAFailedCall() {
    DevicePluginManager manager = serve();
    plugin.offer(List.of(Device.of("w0"), Device.of("w0")));
    awaitProblem(manager, "appears twice");

    advanceUntil(clock, Duration.ofSeconds(5), () -> kubelet.resource(RESOURCE).allocatable() == 0);

    assertThat(manager.health().ready()).isFalse();
    plugin.offer(numbered(1));
    kubelet.awaitAllocatable(RESOURCE, 1);
    eventually().until(() -> manager.health().equals(ComponentHealth.OK));
  }

  @Test
  void concurrentChangesAndCancelledStreamsEndOnTheLastState() {
    sandbox.start(managerFor(kubelet).add(plugin).build());
    List<Thread> publishers =
        IntStream.range(0, 8)
            .mapToObj(n ->
                new Thread(
                    () -> IntStream.range(0, 2000).forEach(i -> plugin.offer(numbered(i % 7)))))
            .toList();
    publishers.forEach(Thread::start);
    for (int i = 0; i < 4; i++) {
      int before = kubelet.awaitResource(RESOURCE, r -> r.streams() > 0).registrations();
      kubelet.cancelStreams(RESOURCE);
      kubelet.awaitResource(RESOURCE, r -> r.registrations() > before);
    }
    publishers.forEach(Uninterruptibles::joinUninterruptibly);
    plugin.offer(numbered(9));
    kubelet.awaitAllocatable(RESOURCE, 9);
  }

  @Test
  void aSlowReaderSkipsToTheNewestList() {
    serve();
    kubelet.inject(KubeletFault.STOP_READING);
    List<Device> many = DeviceListTest.wideDevices(8_000);
    AtomicInteger left = new AtomicInteger(200);
    plugin.probe(
        new Callable<>() {
          @Override
          public List<Device> call() {
            int size = left.updateAndGet(n -> Math.max(0, n - 1));
            if (size > 0) {
              plugin.probe(this);
            }
            return many.subList(size, many.size());
          }
        });
    eventually().until(() -> left.get() == 0);
    kubelet.clear(KubeletFault.STOP_READING);
    // Only what fits in the reader's 4 MiB window was sent meanwhile.
    assertThat(kubelet.awaitResource(RESOURCE, r -> r.capacity() == 8_000).lists()).isLessThan(30);
  }
}

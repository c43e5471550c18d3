package io.davit.deviceplugin;

import static io.davit.deviceplugin.TestPlugin.RESOURCE;
import static io.davit.deviceplugin.TestPlugin.eventually;
import static io.davit.deviceplugin.TestPlugin.managerFor;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.collect.Maps;
import io.davit.core.Scheduler;
import io.davit.core.internal.ComponentRuntime;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeKubelet;
import io.davit.testkit.KubeletFault;
import io.davit.testkit.KubeletVersion;
import io.davit.testkit.Sandbox;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Several programs offer one resource, and some leave. */
@ExtendWith(DavitExtension.class)
class HandoverTest {
  private final Map<DevicePluginManager, Looks> instances = new HashMap<>();
  private Sandbox sandbox;
  private FakeKubelet kubelet;
  private ComponentRuntime runtime;

  @BeforeEach
  void setUp(Sandbox sandbox) {
    this.sandbox = sandbox;
    kubelet = sandbox.kubelet();
    runtime = sandbox.closeAfter(ComponentRuntime.standalone("other"));
  }

  /** Real time. It counts an instance's looks that found a neighbour, by the timer of the next. */
  private final class Looks implements Scheduler {
    private static final Set<Duration> INTERVALS =
        Set.of(Duration.ofMillis(250), Duration.ofSeconds(2));

    final AtomicInteger count = new AtomicInteger();

    @Override
    public long nanoTime() {
      return System.nanoTime();
    }

    @Override
    public Instant now() {
      return Instant.now();
    }

    @Override
    public Future<?> schedule(Duration delay, Runnable task) {
      if (INTERVALS.contains(delay)) {
        count.incrementAndGet();
      }
      FutureTask<Boolean> timer = new FutureTask<>(task, true);
      runtime.loop().schedule(delay, timer);
      return timer;
    }
  }

  /** An instance cannot notice that a program has left if it never saw it there. */
  private void awaitEachHasSeenTheOthers() {
    for (Looks looks : Maps.filterKeys(instances, each -> each.health().live()).values()) {
      int wanted = looks.count.get() + 2; // the first may have begun too early
      eventually()
          .until(() -> {
            // Any change in the directory brings the next look forward.
            Files.delete(Files.createFile(kubelet.devicePluginDir().resolve("nudge")));
            return looks.count.get() >= wanted;
          });
    }
  }

  private DevicePluginManager serve(int count) {
    Looks looks = new Looks();
    var manager =
        sandbox.start(managerFor(kubelet).scheduler(looks).add(new TestPlugin(count)).build());
    instances.put(manager, looks);
    eventually().until(() -> manager.health().ready());
    kubelet.awaitAllocatable(RESOURCE, count);
    if (instances.size() > 1) {
      awaitEachHasSeenTheOthers();
    }
    return manager;
  }

  private OtherPlugin other(String resource) throws IOException {
    var other = sandbox.closeAfter(new OtherPlugin(runtime, kubelet.devicePluginDir(), resource));
    kubelet.awaitResource(resource, r -> r.healthyIds().equals(List.of(OtherPlugin.ID)));
    awaitEachHasSeenTheOthers();
    return other;
  }

  /** Runs the steps, and fails if the resource has no healthy device at any look meanwhile. */
  private void withoutAGap(Steps steps) throws IOException {
    AtomicBoolean done = new AtomicBoolean();
    var gap =
        CompletableFuture.supplyAsync(() -> {
          while (!done.get()) {
            if (kubelet.resource(RESOURCE).allocatable() == 0) {
              return true;
            }
            LockSupport.parkNanos(100_000);
          }
          return false;
        });
    try {
      steps.run();
    } finally {
      done.set(true);
    }
    assertThat(gap.join()).as("a gap").isFalse();
  }

  private interface Steps {
    void run() throws IOException;
  }

  @ParameterizedTest
  @CsvSource({"V1_34, true", "V1_34, false", "V1_37, true", "V1_37, false"})
  void theSurvivorOfTwoInstancesServes(KubeletVersion version, boolean olderLeaves) {
    kubelet.behaveAs(version);
    DevicePluginManager older = serve(1);
    DevicePluginManager newer = serve(2);
    Path socket = (olderLeaves ? newer : older).plugins().get(0).socket().orElseThrow();

    (olderLeaves ? older : newer).close();

    kubelet.awaitResource(
        RESOURCE, r -> r.registrations() > 2 && r.allocatable() == (olderLeaves ? 2 : 1));
    assertThat(socket).exists();
    eventually().ignoreExceptions().until(() -> kubelet.admit("pod", RESOURCE, 1) != null);
  }

  @ParameterizedTest
  @EnumSource
  void theLastOfThreeInstancesServes(KubeletVersion version) {
    kubelet.behaveAs(version).inject(KubeletFault.REFUSE_DUPLICATES);
    serve(1);
    DevicePluginManager second = serve(2);
    serve(3).close();
    kubelet.awaitResource(RESOURCE, r -> r.allocatable() == 1 || r.allocatable() == 2);

    second.close();

    kubelet.awaitAllocatable(RESOURCE, 1);
  }

  @Test
  void rollingUpdatesLeaveNoGap() throws IOException {
    DevicePluginManager first = serve(1);

    withoutAGap(() -> {
      DevicePluginManager old = first;
      for (int count = 2; count <= 4; count++) {
        DevicePluginManager next = serve(count);
        int before = kubelet.resource(RESOURCE).registrations();
        old.close();
        kubelet.awaitResource(RESOURCE, r -> r.registrations() > before);
        kubelet.admit("pod" + count, RESOURCE, 1);
        old = next;
      }
    });

    assertThat(kubelet.registrations()).allMatch(attempt -> attempt.succeeded());
  }

  @ParameterizedTest
  @CsvSource({"V1_34, true", "V1_34, false", "V1_37, true", "V1_37, false"})
  void offersItsOwnDevicesAgainAfterAnotherProgramHasComeAndGone(
      KubeletVersion version, boolean killed) throws IOException {
    kubelet.behaveAs(version);
    serve(2);
    OtherPlugin other = other(RESOURCE);

    other.leave(killed);

    kubelet.awaitResource(RESOURCE, r -> r.healthyIds().equals(List.of("w0", "w1")));
    eventually().ignoreExceptions().until(() -> kubelet.admit("pod", RESOURCE, 2) != null);
  }

  @ParameterizedTest
  @EnumSource
  void anUnrelatedPluginThatLeavesCausesNoGap(KubeletVersion version) throws IOException {
    kubelet.behaveAs(version);
    DevicePluginManager manager = serve(2);

    withoutAGap(() -> {
      other("example.com/unrelated").leave(true);
      kubelet.awaitResource(RESOURCE, r -> r.lists() == 2);
      assertThat(manager.health().ready()).isTrue();
    });

    manager.close();
    kubelet.awaitResource(RESOURCE, r -> r.streams() == 0 && r.allocatable() == 0);
    assertThat(kubelet.devicePluginDir()).isDirectoryNotContaining("glob:**/.*");
  }
}

package io.davit.deviceplugin;

import static io.davit.deviceplugin.TestPlugin.advanceUntil;
import static io.davit.deviceplugin.TestPlugin.managerFor;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatNullPointerException;

import io.davit.deviceplugin.internal.DeviceList;
import io.davit.proto.deviceplugin.ContainerAllocateResponse;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeClock;
import io.davit.testkit.FakeKubelet;
import io.davit.testkit.Sandbox;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;

@ExtendWith(DavitExtension.class)
class EniPluginTest {
  private static final String ENI = "vke.volcengine.com/eni";
  private static final String IP = "vke.volcengine.com/eni-ip";
  private static final String BRANCH = "vke.volcengine.com/branch-eni";

  @Test
  void offersCellosResourcesAndUpdatesEachOnItsOwn(Sandbox sandbox, FakeKubelet kubelet) {
    EniPlugin shared = EniPlugin.shared(() -> 1);
    EniPlugin branch = EniPlugin.branch(() -> -4);
    sandbox.start(
        managerFor(kubelet).add(EniPlugin.exclusive(() -> 2)).add(shared).add(branch).build());
    assertThat(kubelet.awaitAllocatable(ENI, 2).ids()).containsExactly(ENI + "-0", ENI + "-1");
    assertThat(kubelet.awaitAllocatable(IP, 1).ids()).containsExactly(IP + "-0");
    kubelet.awaitAllocatable(BRANCH, 0);
    assertThat(kubelet.admit("pod", ENI, 1).response())
        .isEqualTo(ContainerAllocateResponse.getDefaultInstance());

    IntStream.rangeClosed(-1, 100).forEach(shared::update);
    branch.update(5);
    kubelet.awaitAllocatable(IP, 100);
    kubelet.awaitAllocatable(BRANCH, 5);
    assertThat(kubelet.resource(ENI).lists()).isEqualTo(1);
    kubelet.restart();
    kubelet.awaitAllocatable(IP, 100);
  }

  @Test
  void anUpdateSkipsTheListerAndHoldsUntilItsAnswerChanges() {
    AtomicInteger listed = new AtomicInteger(2);
    AtomicInteger asked = new AtomicInteger();
    EniPlugin plugin =
        EniPlugin.shared(() -> {
          asked.incrementAndGet();
          return listed.get();
        });
    plugin.update(7);
    assertThat(plugin.devices()).hasSize(7);
    assertThat(asked).hasValue(0);
    assertThat(plugin.devices()).hasSize(7);
    listed.set(3);
    assertThat(plugin.devices()).hasSize(3);
  }

  @Test
  void anUpdateLastsThreeMinutes(Sandbox sandbox, FakeKubelet kubelet, FakeClock clock) {
    EniPlugin plugin = EniPlugin.shared(() -> 2);
    sandbox.start(managerFor(kubelet).scheduler(clock).add(plugin).build());
    kubelet.awaitAllocatable(IP, 2);
    plugin.update(7);
    kubelet.awaitAllocatable(IP, 7);
    clock.advance(Duration.ofSeconds(179));
    assertThat(plugin.devices()).hasSize(7);
    advanceUntil(clock, Duration.ofSeconds(5), () -> kubelet.resource(IP).capacity() == 2);
  }

  @Test
  void refusesAMissingListerAndAWildCount() {
    assertThatNullPointerException()
        .isThrownBy(() -> EniPlugin.branch(null))
        .withMessage(BRANCH + " needs a lister");
    List<Device> wild = EniPlugin.shared(() -> Integer.MAX_VALUE).devices();
    assertThatIllegalArgumentException()
        .isThrownBy(() -> DeviceList.EMPTY.update(wild))
        .withMessageContaining("2147483647 devices");
  }
}

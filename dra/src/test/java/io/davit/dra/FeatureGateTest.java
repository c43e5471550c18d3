package io.davit.dra;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.dra.internal.slice.SlicePublisher;
import io.davit.skeleton.Health;
import io.davit.testkit.FakeApiServer;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Clusters that drop the fields of a feature without a word. */
class FeatureGateTest extends Rig {
  private static final DraDevice TAINTED =
      DraDevice.of("tainted").withTaint("example.com/hot", "", TaintEffect.NO_SCHEDULE);

  @Test
  void aDeviceThatNeedsItsTaintIsNeverWrittenWithoutIt() {
    FakeApiServer.Fault gate = api.disableFeatureGate("DRADeviceTaints");

    DraDriverManager manager =
        startWith(
            "DRADeviceTaints",
            List.of(
                TAINTED,
                DraDevice.of("broken", Health.UNHEALTHY),
                DraDevice.of("noted").withTaint("example.com/old", "", TaintEffect.NONE)));

    assertThat(published()).containsExactly("noted");
    gate.close();
    clock.advance(SlicePublisher.FEATURE_CHECK);
    inTime(() -> assertThat(published()).containsExactly("tainted", "broken", "noted"));
    inTime(() -> assertThat(manager.health().problems()).isEmpty());
  }

  @Test
  void withoutCountersOnlyDevicesThatFitTogetherAreOffered() {
    api.disableFeatureGate("DRAPartitionableDevices");

    startWith("DRAPartitionableDevices", SharingTest.PARTITIONED.reversed());

    assertThat(published()).containsExactly("right", "left");
  }

  @Test
  void withoutConsumableCapacityASharedDeviceIsExclusive() {
    api.disableFeatureGate("DRAConsumableCapacity");

    startWith("DRAConsumableCapacity", List.of(SharingTest.NIC));

    assertThat(slices().getFirst().at("/spec/devices"))
        .isEqualTo(json("[{'name': 'nic', 'capacity': {'bandwidth': {'value': '10G'}}}]"));
  }

  @Test
  void withoutBindingConditionsADeviceThatHasThemIsWithdrawn() {
    api.disableFeatureGate("DRADeviceBindingConditions");

    startWith("DRADeviceBindingConditions", List.of(BindingTest.REMOTE, DraDevice.of("local")));

    assertThat(published()).containsExactly("local");
  }

  @Test
  void aGateThatIsTurnedOffLaterIsNoticedAtTheNextWrite() {
    driver.devices = () -> List.of(TAINTED);
    start(driver);
    api.disableFeatureGate("DRADeviceTaints");

    driver.offer(() -> List.of(TAINTED, DraDevice.of("good")));

    inTime(() -> assertThat(published()).containsExactly("good"));
  }

  @Test
  void droppedDeviceStatusIsNamedAndThePodStillStarts() {
    api.disableFeatureGate("DRAResourceClaimDeviceStatus");
    DeviceStatus status = DeviceStatus.none().withNetwork("net1", "");
    driver.onPrepare = claim -> Preparation.none().withStatus(claim.devices().getFirst(), status);
    DraDriverManager manager = start(driver);

    assertThat(prepare(claim("a", "d0")).getError()).isEmpty();

    assertThat(manager.health().problems().toString()).contains("DRAResourceClaimDeviceStatus");
  }

  /** The driver is ready, names the gate, and writes once however long it runs. */
  private DraDriverManager startWith(String gate, List<DraDevice> devices) {
    driver.devices = () -> devices;
    DraDriverManager manager = start(driver);
    inTime(() -> assertThat(driver.listings).hasValueGreaterThan(5));
    assertThat(manager.health().problems().toString()).contains(gate + " is off");
    assertThat(writes()).hasSize(1);
    return manager;
  }
}

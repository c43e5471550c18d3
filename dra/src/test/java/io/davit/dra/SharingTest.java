package io.davit.dra;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.Quantity;
import io.davit.proto.dra.Claim;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Partitions, shares and pools: how they are published, and who may hold them together. */
class SharingTest extends Rig {
  static final CounterSet CARD = CounterSet.of("card").withCounter("memory", "80Gi");
  static final List<DraDevice> PARTITIONED =
      List.of(
          DraDevice.of("whole").consumingAll(CARD),
          DraDevice.of("left").consuming(CARD, "memory", "40Gi"),
          DraDevice.of("right").consuming(CARD, "memory", "40Gi"));
  static final DraDevice NIC =
      DraDevice.of("nic")
          .withSharedCapacity(
              "bandwidth", "10G", RequestPolicy.defaultOf("1G").withRange("1G", "8G", "1G"));

  @Test
  void counterSetsGoIntoSlicesOfTheirOwn() {
    driver.devices =
        () ->
            IntStream.range(0, 9)
                .mapToObj(i ->
                    DraDevice.of("d" + i).consumingAll(CounterSet.of("s" + i).withCounter("c", 1)))
                .toList();

    start(driver);

    assertThat(slices())
        .extracting(slice -> slice.at("/spec/sharedCounters").size())
        .containsExactly(0, 8, 1);
    assertThat(slices()).allMatch(slice -> slice.at("/spec/pool/resourceSliceCount").asInt() == 3);
    assertThat(slices().getFirst().at("/spec/devices/0/consumesCounters"))
        .isEqualTo(json("[{'counterSet': 's0', 'counters': {'c': {'value': '1'}}}]"));
  }

  @Test
  void overlappingDevicesAreNeverHeldTogetherEvenIfOneIsNoLongerListed() {
    driver.devices = () -> PARTITIONED;
    DraDriverManager first = start(driver);
    assertThat(prepareAll(claim("left", "left"), claim("right", "right")).values())
        .allMatch(result -> result.getError().isEmpty());
    assertThat(prepare(claim("whole", "whole")).getError()).contains("overlaps", "card/memory");
    first.close();
    driver.devices = () -> PARTITIONED.subList(0, 1);
    start(driver);
    unprepare(ref("left", "uid-left"));

    assertThat(prepare(ref("whole", "uid-whole")).getError()).contains("held by claim ns/right");
    unprepare(ref("right", "uid-right"));
    assertThat(prepare(ref("whole", "uid-whole")).getError()).isEmpty();
  }

  @Test
  void anOrphanThatHoldsAPartitionIsReleasedBeforeTheWholeIsPrepared() {
    driver.devices = () -> PARTITIONED;
    start(driver);
    prepare(claim("old", "left"));
    api.delete(CLAIMS, "ns", "old");
    Claim next = claim("new", "whole");

    inTime(() -> assertThat(prepare(next).getError()).isEmpty());

    assertThat(driver.calls).containsExactly("prepare old", "unprepare old", "prepare new");
  }

  @Test
  void sharesHaveTheirIdAndAmountAndNeverPassTheCapacity() throws IOException {
    driver.devices = () -> List.of(NIC);
    DraDriverManager manager = start(driver);
    assertThat(slices().getFirst().at("/spec/devices/0"))
        .isEqualTo(
            json(
                """
                {'name': 'nic', 'allowMultipleAllocations': true, 'capacity': {'bandwidth': {'value': '10G',
                 'requestPolicy': {'default': '1G', 'validRange': {'min': '1G', 'max': '8G', 'step': '1G'}}}}}
                """));
    Claim first = share("first", "6G");
    Claim third = share("third", "1G");

    String shareId = prepare(first).getDevices(0).getShareId();

    AllocatedDevice held = manager.heldClaims(DRIVER).getFirst().allocated().getFirst();
    assertThat(held.shareId()).contains(shareId);
    assertThat(held.consumedCapacity()).isEqualTo(Map.of("bandwidth", Quantity.parse("6G")));
    assertThat(prepare(share("second", "4G")).getError()).isEmpty();
    assertThat(prepare(third).getError()).contains("too little bandwidth");
    assertThat(prepare(claim("whole", "nic")).getError()).contains("only one holder");
    unprepare(first);
    assertThat(prepare(third).getError()).isEmpty();
  }

  @Test
  void poolsAreWrittenApartAndMayRepeatAName() {
    List<DraDevice> devices =
        new ArrayList<>(List.of(DraDevice.of("d0"), DraDevice.of("d0").inPool("fast")));
    driver.devices = () -> devices;
    start(driver);
    assertThat(slices())
        .extracting(slice -> slice.at("/spec/pool/name").asString())
        .containsExactlyInAnyOrder("node-1", "node-1/fast");

    assertThat(prepare(claim("a", "d0")).getError()).isEmpty();
    Claim pooled = allocated("b").device("req", "d0").inPool("fast").putInto(api);
    assertThat(prepare(pooled).getDevices(0).getPoolName()).isEqualTo("node-1/fast");

    api.clearRequests();
    driver.offer(() -> devices.subList(0, 1));
    soon().until(() -> slices().size() == 1);
    assertThat(writes()).extracting(write -> write.verb()).containsExactly("delete");
  }

  @Test
  void aCounterSetInTwoPoolsIsRefused() {
    driver.devices = () -> List.of(PARTITIONED.get(0), PARTITIONED.get(1).inPool("other"));

    DraDriverManager manager = launch(builder(driver));

    soon().until(() -> manager.health().problems().toString().contains("used in another pool"));
    assertThat(slices()).isEmpty();
  }

  private Claim share(String name, String bandwidth) {
    return allocated(name).device("req", "nic").share(Map.of("bandwidth", bandwidth)).putInto(api);
  }
}

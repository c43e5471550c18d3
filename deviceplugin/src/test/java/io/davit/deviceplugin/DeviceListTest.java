package io.davit.deviceplugin;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.davit.deviceplugin.internal.DeviceList;
import io.davit.proto.deviceplugin.ListAndWatchResponse;
import io.davit.proto.deviceplugin.NUMANode;
import io.davit.skeleton.Health;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DeviceListTest {
  /** Each takes 64 bytes on the wire. */
  static List<Device> wideDevices(int count) {
    return IntStream.range(0, count)
        .mapToObj(i -> Device.of("d".repeat(45) + (100_000 + i)))
        .toList();
  }

  private static List<Device> decode(DeviceList list) throws IOException {
    return ListAndWatchResponse.parseFrom(list.message()).getDevicesList().stream()
        .map(d ->
            Device.of(
                    d.getID(), d.getHealth().equals("Healthy") ? Health.HEALTHY : Health.UNHEALTHY)
                .withNumaNodes(
                    d.getTopology().getNodesList().stream()
                        .mapToLong(NUMANode::getID)
                        .mapToInt(Math::toIntExact)
                        .toArray()))
        .toList();
  }

  @Test
  void anySeriesOfEditsDecodesToTheCurrentDevices() throws IOException {
    Random random = new Random(7);
    List<Device> truth = new ArrayList<>();
    DeviceList list = DeviceList.EMPTY;
    for (int step = 0; step < 1000; step++) {
      int at = random.nextInt(truth.size() + 1);
      switch (at == truth.size() ? 0 : random.nextInt(5)) {
        case 0 -> truth.add(at, Device.of("gerät-" + step));
        case 1 -> truth.remove(at);
        case 2 ->
            truth.set(
                at,
                truth.get(at).withHealth(random.nextBoolean() ? Health.HEALTHY : Health.UNHEALTHY));
        case 3 ->
            truth.set(
                at, truth.get(at).withNumaNodes(random.nextInt(3) - 1, random.nextInt(3) - 1));
        default -> Collections.swap(truth, 0, at);
      }
      list = list.update(truth);
      assertThat(decode(list)).isEqualTo(truth);
      assertThat(list.select(truth.stream().map(Device::id).sorted().toList())).isEqualTo(truth);
    }
  }

  @Test
  void equalDevicesGiveTheSameList() {
    DeviceList list = DeviceList.EMPTY.update(List.of(Device.of("a").withEnv("A", "1")));
    assertThat(list.update(List.of(Device.of("a").withEnv("A", "1")))).isSameAs(list);
    assertThat(list.update(List.of(Device.of("a").withEnv("A", "2")))).isNotSameAs(list);
  }

  @Test
  void aChangedListKeepsTheObjectsOfUnchangedDevicesOnly() {
    Device a = Device.of("a").withEnv("A", "1");
    DeviceList list = DeviceList.EMPTY.update(List.of(Device.of("b"), a, Device.of("c-0")));

    List<Device> now =
        list.update(
                List.of(
                    Device.of("b").withEnv("B", "1"),
                    Device.of("a").withEnv("A", "1"),
                    Device.of("c").shares(1).getFirst()))
            .select(List.of("a", "b", "c-0"));

    assertThat(now.get(0).allocation()).isEqualTo(Allocation.empty().withEnv("B", "1"));
    assertThat(now.get(1)).isSameAs(a);
    assertThat(now.get(2).hardwareId()).isEqualTo("c");
  }

  @Test
  void aListThatJustFitsStillFitsWhenItFails() throws IOException {
    DeviceList full = DeviceList.EMPTY.update(wideDevices(65_536));
    assertThat(full.message()).hasSize(DeviceList.MAX_BYTES);
    assertThat(decode(full.allUnhealthy()))
        .hasSize(65_536)
        .allMatch(d -> d.health() == Health.UNHEALTHY);
  }

  @Test
  void spellsUnhealthyOutAgainOnceThereIsRoom() throws IOException {
    List<Device> devices = new ArrayList<>(wideDevices(65_536));
    devices.set(5, devices.get(5).withHealth(Health.UNHEALTHY));
    DeviceList full = DeviceList.EMPTY.update(devices);
    DeviceList roomy = full.update(devices.subList(0, 10));
    assertThat(ListAndWatchResponse.parseFrom(full.message()).getDevices(5).getHealth()).isEmpty();
    assertThat(ListAndWatchResponse.parseFrom(roomy.message()).getDevices(5).getHealth())
        .isEqualTo("Unhealthy");
  }

  @Test
  void refusesDuplicateAndNullEntries() {
    DeviceList list = DeviceList.EMPTY.update(List.of(Device.of("a"), Device.of("b")));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> list.update(List.of(Device.of("a"), Device.of("a"))))
        .withMessageContaining("\"a\" appears twice");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> list.update(Arrays.asList(Device.of("a"), null)))
        .withMessageContaining("entry 1");
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "",
        " ",
        "serial\n",
        "a\ud800",
        "0123456789012345678901234567890123456789012345678901234567890123"
      })
  void refusesAnIdThatBreaksTheRules(String id) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Device.of(id))
        .withMessageContaining("device ID");
  }

  @Test
  void refusesSharesWhoseIdsWouldBeTooLong() {
    assertThat(Device.of("x".repeat(61)).shares(10)).hasSize(10);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Device.of("x".repeat(61)).shares(11))
        .withMessageContaining("Device.idFor");
  }

  @Test
  void makesAStableIdOfAnyName() {
    assertThat(Device.idFor("/dev/ttyUSB0")).isEqualTo("/dev/ttyUSB0");
    assertThat(Device.idFor("")).isEqualTo("e3b0c44298fc1c149afbf4c8996fb924");
    assertThat(List.of("/dev/c\n", " ", "x".repeat(66) + 1, "x".repeat(66) + 2))
        .map(Device::idFor)
        .doesNotHaveDuplicates()
        .allMatch(id -> id.matches("[0-9a-f]{32}"));
  }
}

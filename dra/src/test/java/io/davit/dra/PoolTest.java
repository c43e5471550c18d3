package io.davit.dra;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.davit.core.internal.text.Names;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.node.ObjectNode;

class PoolTest {
  private final Map<String, ObjectNode> server = new TreeMap<>();

  @Test
  void splitsAt128Devices() {
    assertThat(sizes(0)).containsExactly(0);
    assertThat(sizes(128)).containsExactly(128);
    assertThat(sizes(129)).containsExactly(128, 1);
  }

  @Test
  void anotherOrderIsNoChange() {
    List<DraDevice> devices = devices(300);
    apply(pool(devices), 0);
    Collections.shuffle(devices, new Random(1));

    assertThat(pool(devices).plan(server.values(), 0).isEmpty()).isTrue();
  }

  @Test
  void oneChangedDeviceRaisesTheGenerationOfEverySlice() {
    List<DraDevice> devices = devices(300);
    apply(pool(devices), 0);
    devices.set(0, devices.get(0).withAttribute("new", true));

    assertThat(pool(devices).plan(server.values(), 1).writes())
        .extracting(slice -> slice.at("/spec/pool/generation").asLong())
        .containsExactly(2L, 2L, 2L);
  }

  @Test
  void aMissingSliceRejoinsItsGenerationAndAWipeNeverLowersIt() {
    Pool pool = pool(devices(300));
    apply(pool, 4);
    server.remove(server.keySet().iterator().next());

    Pool.Plan plan = pool.plan(server.values(), 5);

    assertThat(plan.writes()).hasSize(1);
    assertThat(plan.generation()).isEqualTo(5);
    assertThat(pool.plan(List.of(), 5).generation()).isEqualTo(6);
  }

  @Test
  void convergesFromAnyHalfFinishedState() {
    Random random = new Random(6);
    long generation = 0;
    for (int round = 0; round < 200; round++) {
      Pool abandoned = pool(devices(random.nextInt(500)));
      for (ObjectNode slice : abandoned.plan(server.values(), generation).writes()) {
        if (random.nextBoolean()) {
          server.put(Pool.name(slice), slice);
        }
      }
      server.values().removeIf(unused -> random.nextInt(4) == 0);
      int count = random.nextInt(500);
      Pool pool = pool(devices(count));

      long published = apply(pool, random.nextBoolean() ? generation : 0);

      assertThat(server.values().stream().flatMap(slice -> slice.at("/spec/devices").valueStream()))
          .hasSize(count);
      for (ObjectNode slice : server.values()) {
        assertThat(slice.at("/spec/pool/generation").asLong()).isEqualTo(published);
        assertThat(slice.at("/spec/pool/resourceSliceCount").asInt()).isEqualTo(server.size());
      }
      assertThat(pool.plan(server.values(), published).isEmpty()).isTrue();
      generation = published;
    }
  }

  @Test
  void sliceNamesAreValidAndDistinctAcrossNodesAndDrivers() {
    String longNode = "n.".repeat(126);
    List<String> names =
        List.of(
            name("a-b", "c"),
            name("a", "b-c"),
            name(longNode + "1", "d".repeat(63)),
            name(longNode + "2", "d".repeat(63)));

    assertThat(names).doesNotHaveDuplicates().allMatch(Names::isDnsSubdomain);
  }

  @Test
  void refusesRepeatedNamesAndTooManyDevices() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Pool.inventory(List.of(DraDevice.of("a"), DraDevice.of("a"))))
        .withMessageContaining("\"a\" is listed twice");
    assertThat(Pool.inventory(devices(10_000))).hasSize(10_000);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Pool.inventory(devices(10_001)))
        .withMessageContaining("the limit is 10000");
  }

  private long apply(Pool pool, long lastGeneration) {
    Pool.Plan plan = pool.plan(server.values(), lastGeneration);
    for (ObjectNode slice : plan.writes()) {
      pool.own(slice, "uid");
      server.put(Pool.name(slice), slice);
    }
    plan.deletions().forEach(slice -> server.remove(Pool.name(slice)));
    return plan.generation();
  }

  private static String name(String node, String driver) {
    Pool.Plan plan = new Pool(driver, node, List.of()).plan(List.of(), 0);
    return Pool.name(plan.writes().get(0));
  }

  private static List<Integer> sizes(int count) {
    return pool(devices(count)).plan(List.of(), 0).writes().stream()
        .map(slice -> slice.at("/spec/devices").size())
        .toList();
  }

  private static Pool pool(List<DraDevice> devices) {
    return new Pool("dra.example.com", "node-1", Pool.inventory(devices));
  }

  static List<DraDevice> devices(int count) {
    return new ArrayList<>(IntStream.range(0, count).mapToObj(i -> DraDevice.of("d" + i)).toList());
  }
}

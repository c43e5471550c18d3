package io.davit.dra.internal.slice;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.davit.core.internal.text.Names;
import io.davit.dra.internal.device.DeviceList;
import io.davit.dra.internal.device.DeviceSpec;
import io.davit.dra.internal.slice.SlicePlanner.Plan;
import io.davit.dra.internal.slice.SlicePlanner.Write;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.node.ObjectNode;

class SlicePlannerTest {
  private static final SliceJson JSON = new SliceJson("dra.example.com", "node-1");

  private final Map<String, StoredSlice> server = new TreeMap<>();
  private SlicePlanner planner = new SlicePlanner(JSON);

  @Test
  void splitsAt64Devices() {
    assertThat(sizes(0)).containsExactly(0);
    assertThat(sizes(64)).containsExactly(64);
    assertThat(sizes(65)).containsExactly(64, 1);
  }

  @Test
  void slicesSortedByNameHaveTheDriversOrder() {
    List<DeviceSpec> devices = devices(10_000);
    apply(devices);
    assertThat(published()).isEqualTo(names(devices));

    Collections.shuffle(devices, new Random(1));
    apply(devices);

    assertThat(published()).isEqualTo(names(devices));
    assertThat(plan(devices).isEmpty()).isTrue();
  }

  @Test
  void aDeviceThatChangesLeavesOrReturnsCostsOneWrite() {
    List<DeviceSpec> devices = devices(300);
    apply(devices);

    devices.set(70, device("d70", Map.of("new", true)));
    assertThat(apply(devices).writes()).hasSize(1);
    DeviceSpec gone = devices.remove(0);
    assertThat(apply(devices).writes()).hasSize(1);
    devices.addFirst(gone);
    assertThat(apply(devices).writes()).hasSize(1);
  }

  @Test
  void changesInTwoSlicesRaiseTheGenerationOfEverySlice() {
    List<DeviceSpec> devices = devices(150);
    apply(devices);
    devices.set(0, device("d0", Map.of("new", true)));
    devices.set(70, device("d70", Map.of("new", true)));

    assertThat(plan(devices).writes()).extracting(Write::generation).containsExactly(2L, 2L, 2L);
  }

  @Test
  void aMissingSliceRejoinsItsGenerationAndAWipeNeverLowersIt() {
    List<DeviceSpec> devices = devices(300);
    apply(devices);
    server.remove(server.keySet().iterator().next());

    assertThat(apply(devices).writes()).extracting(Write::generation).containsExactly(1L);
    server.clear();
    assertThat(plan(devices).generations()).containsEntry("", 2L);
  }

  @Test
  void convergesFromAnyHalfFinishedState() {
    Random random = new Random(6);
    for (int round = 0; round < 200; round++) {
      for (Write write : plan(devices(random.nextInt(500))).writes()) {
        if (random.nextBoolean()) {
          store(write);
        }
      }
      server.values().removeIf(_ -> random.nextInt(4) == 0);
      List<DeviceSpec> devices = devices(random.nextInt(500));
      devices.removeIf(_ -> random.nextInt(50) == 0);
      planner = random.nextBoolean() ? planner : new SlicePlanner(JSON);

      long generation = apply(devices).generations().get("");

      assertThat(published()).isEqualTo(names(devices));
      for (StoredSlice slice : server.values()) {
        assertThat(slice.generation()).isEqualTo(generation);
        assertThat(slice.count()).isEqualTo(server.size());
      }
      assertThat(plan(devices).isEmpty()).isTrue();
    }
  }

  @Test
  void sliceNamesAreValidAndDistinctAcrossNodesDriversAndPools() {
    String longNode = "n.".repeat(126);
    List<String> prefixes =
        List.of(
            new SliceJson("c", "a-b").namePrefix(""),
            new SliceJson("b-c", "a").namePrefix(""),
            new SliceJson("b-c", "a").namePrefix("pool"),
            new SliceJson("d".repeat(63), longNode + "1").namePrefix(""),
            new SliceJson("d".repeat(63), longNode + "2").namePrefix(""));

    assertThat(prefixes)
        .doesNotHaveDuplicates()
        .allMatch(prefix -> Names.isDnsSubdomain(prefix + "sets-2500"));
  }

  @Test
  void refusesRepeatedNamesAndTooManyDevices() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> plan(List.of(device("a", Map.of()), device("a", Map.of()))))
        .withMessageContaining("\"a\" is listed twice");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> plan(devices(10_001)))
        .withMessageContaining("the limit is 10000");
  }

  private Plan plan(List<DeviceSpec> devices) {
    DeviceList list = new DeviceList(JSON.node(), devices);
    return planner.plan(new PoolLayout(JSON, list, Set.of(), false), server.values());
  }

  private Plan apply(List<DeviceSpec> devices) {
    Plan plan = plan(devices);
    plan.deletions().forEach(slice -> server.remove(slice.name()));
    plan.writes().forEach(this::store);
    planner.done(plan);
    return plan;
  }

  private void store(Write write) {
    ObjectNode slice = planner.build(write);
    ObjectNode owner = slice.withObject("/metadata").putArray("ownerReferences").addObject();
    owner.put("kind", "Node").put("name", JSON.node());
    server.put(write.content().name(), StoredSlice.of(slice));
  }

  private List<String> published() {
    return server.values().stream().flatMap(slice -> slice.devices().stream()).toList();
  }

  private List<Integer> sizes(int count) {
    return plan(devices(count)).writes().stream()
        .map(one -> one.content().devices().size())
        .toList();
  }

  private static List<String> names(List<DeviceSpec> devices) {
    return devices.stream().map(DeviceSpec::name).toList();
  }

  private static List<DeviceSpec> devices(int count) {
    return new ArrayList<>(
        IntStream.range(0, count).mapToObj(i -> device("d" + i, Map.of())).toList());
  }

  private static DeviceSpec device(String name, Map<String, Object> attributes) {
    return new DeviceSpec(
        "",
        name,
        attributes,
        Map.of(),
        false,
        List.of(),
        List.of(),
        List.of(),
        List.of(),
        true,
        "");
  }
}

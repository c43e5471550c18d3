package io.davit.deviceplugin;

import static io.davit.deviceplugin.AllocationPolicy.PACKED;
import static io.davit.deviceplugin.AllocationPolicy.SPREAD;
import static io.davit.deviceplugin.TestPlugin.RESOURCE;
import static io.davit.deviceplugin.TestPlugin.managerFor;
import static org.assertj.core.api.Assertions.assertThat;

import io.davit.testkit.DavitExtension;
import io.davit.testkit.FakeKubelet;
import io.davit.testkit.Sandbox;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

@ExtendWith(DavitExtension.class)
class AllocationPolicyTest {
  private static List<Device> free(String id, int shares, int numaNode) {
    return Device.of(id).withNumaNodes(numaNode).shares(shares);
  }

  private static List<Device> camera(String id, String inside, int shares) {
    return Device.of(id)
        .withNode(Path.of("/dev", id), Path.of("/dev", inside), "rw")
        .shares(shares);
  }

  @SafeVarargs
  @SuppressWarnings("varargs")
  private static List<Device> all(List<Device>... lists) {
    return Stream.of(lists).flatMap(List::stream).toList();
  }

  private static List<String> choice(AllocationPolicy policy, List<Device> available, int size) {
    return policy.choose(available, List.of(), size).stream().map(Device::hardwareId).toList();
  }

  @Test
  void spreadTakesDifferentDevicesAndTheLeastUsed() {
    var available = all(free("a", 1, -1), free("b", 3, -1), free("c", 2, -1));

    assertThat(choice(SPREAD, available, 1)).containsExactly("b");
    assertThat(choice(SPREAD, available, 2)).containsExactly("b", "c");
    assertThat(choice(SPREAD, available, 4)).containsExactly("b", "c", "a", "b");
  }

  @Test
  void packedTakesTheTightestFit() {
    var available = all(free("a", 4, -1), free("b", 1, -1), free("c", 2, -1));

    assertThat(choice(PACKED, available, 1)).containsExactly("b");
    assertThat(choice(PACKED, available, 2)).containsExactly("c", "c");
    assertThat(choice(PACKED, available, 6)).containsOnly("a", "c");
  }

  @Test
  void bothKeepAContainerOnOneNumaNode() {
    var available =
        all(
            free("a", 1, 0),
            free("b", 1, 1),
            free("c", 1, 1),
            free("d", 1, 2),
            free("e", 1, 2),
            free("f", 1, 2));

    assertThat(choice(PACKED, available, 2)).containsExactly("b", "c");
    assertThat(choice(SPREAD, available, 2)).containsExactly("d", "e");
    assertThat(choice(PACKED, available, 5)).doesNotContain("a");
  }

  @Test
  void requiredSharesCountAsTaken() {
    var available = all(free("a", 3, 0), free("b", 1, 1), free("c", 1, 0));
    var required = available.subList(0, 1);

    assertThat(SPREAD.choose(available, required, 2)).map(Device::id).containsExactly("a-0", "c-0");
    assertThat(PACKED.choose(available, required, 2)).map(Device::id).containsExactly("a-0", "a-1");
  }

  @ParameterizedTest
  @EnumSource
  void choosesWhatCanBeAllocatedTogether(AllocationPolicy policy) {
    Random random = new Random(3);
    for (int round = 0; round < 300; round++) {
      List<Device> available = new ArrayList<>();
      int[] mostAtPath = new int[2];
      for (int i = 0; i < 4; i++) {
        int path = random.nextInt(2);
        int shares = 1 + random.nextInt(3);
        mostAtPath[path] = Math.max(mostAtPath[path], shares);
        available.addAll(camera("video" + i, "camera" + path, shares));
      }
      int size = 1 + random.nextInt(mostAtPath[0] + mostAtPath[1]);

      List<Device> chosen = policy.choose(available, List.of(), size);

      assertThat(chosen).as("%s of %s", size, available).hasSize(size).doesNotHaveDuplicates();
      assertThat(Allocation.of(chosen)).isNotEqualTo(Allocation.empty());
    }
  }

  @Test
  void byDefaultTwoSharesAreTwoCamerasEvenIfOneCameLater(Sandbox sandbox, FakeKubelet kubelet) {
    var plugin = new TestPlugin(RESOURCE, camera("video0", "video0", 4));
    sandbox.start(managerFor(kubelet).add(plugin).build());
    assertThat(kubelet.awaitAllocatable(RESOURCE, 4).options().getGetPreferredAllocationAvailable())
        .isFalse();

    plugin.offer(all(camera("video0", "video0", 4), camera("video1", "video1", 4)));

    kubelet.awaitResource(
        RESOURCE, r -> r.allocatable() == 8 && r.options().getGetPreferredAllocationAvailable());
    assertThat(kubelet.admit("pod", RESOURCE, 2).response().getDevicesList())
        .map(node -> node.getHostPath())
        .containsExactly("/dev/video0", "/dev/video1");
  }
}

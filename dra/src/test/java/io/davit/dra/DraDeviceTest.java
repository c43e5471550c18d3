package io.davit.dra;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.entry;

import io.davit.node.Machine;
import io.davit.node.PciDevice;
import io.davit.skeleton.Health;
import io.davit.testkit.FakeMachine;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DraDeviceTest {
  private static final DraDevice GPU = DraDevice.of("gpu-0");

  @Test
  void refusesBadNames() {
    for (String name : List.of("", "GPU", "gpu_0", "gpu.0", "-a", "a".repeat(64))) {
      refused(() -> DraDevice.of(name), "must be 1 to 63 of a-z");
    }
    for (String key :
        List.of("", "a-b", "0a", "a".repeat(33), "/a", "A.com/a", "a/b/c", "a".repeat(64) + "/a")) {
      refused(() -> GPU.withAttribute(key, 1), "must be a C identifier");
      refused(() -> GPU.withCapacity(key, 1), "must be a C identifier");
    }
  }

  @Test
  void refusesBadValues() {
    refused(() -> GPU.withAttribute("a", "é".repeat(33)), "has 66 bytes; the limit is 64");
    for (String version : List.of("1.2", "v1.2.3", "01.2.3", "1.2.3-01", "1.2.3+")) {
      refused(() -> GPU.withVersionAttribute("a", version), "semantic version");
    }
    for (String quantity : List.of("", "-1", "80GB", "1K", "0.0001", "8Ei", "1e99")) {
      refused(() -> GPU.withCapacity("a", quantity), "capacity a of device gpu-0");
    }
  }

  @Test
  void takes32PropertiesAndRefusesOneMore() {
    DraDevice device = GPU;
    for (int i = 0; i < 16; i++) {
      device = device.withAttribute("example.com/a" + i, i).withCapacity("c" + i, i);
    }
    DraDevice full = device;

    assertThat(full.withCapacity("c0", 7).spec.capacities()).hasSize(16);
    refused(() -> full.withAttribute("more", true), "at most 32 attributes and capacities");
  }

  @Test
  void valuesReadFromFilesAndRespelledQuantitiesAreTheSameDevice() {
    DraDevice clean = GPU.withCapacity("memory", "1Gi").withVersionAttribute("v", "1.0.0-rc.1+b");
    DraDevice read =
        GPU.withVersionAttribute("v", "1.0.0-rc.1+b\n").withCapacity("memory", " 1024Mi\r\n");

    assertThat(read.health()).isEqualTo(Health.HEALTHY);
    assertThat(read).isEqualTo(clean).isNotEqualTo(clean.withHealth(Health.UNHEALTHY));
    assertThat(read).isNotEqualTo(clean.withCapacity("memory", "1G"));
  }

  @Test
  void checksTaintsAndBindingConditions() {
    refused(() -> GPU.withTaint("a b", "", TaintEffect.NONE), "taint key");
    refused(() -> GPU.withTaint("a", "a b", TaintEffect.NONE), "at most 63");
    limit(16, GPU, (device, i) -> device.withTaint("t" + i, "", TaintEffect.NONE));
    List<String> one = List.of("a");
    refused(() -> GPU.withBindingConditions(one, List.of()), "1 to 4");
    refused(() -> GPU.withBindingConditions(one, List.of("b", "c", "d", "e", "f")), "1 to 4");
    refused(() -> GPU.withBindingConditions(one, one), "named twice");
    refused(() -> GPU.inPool("a//b"), "pool name");
    assertThat(GPU.withHealth(Health.UNHEALTHY, "x".repeat(2000)).spec.healthMessage())
        .hasSize(1024);
  }

  @Test
  void checksCounters() {
    CounterSet set = CounterSet.of("set").withCounter("c", 2);

    limit(32, CounterSet.of("set"), (counters, i) -> counters.withCounter("c" + i, 1));
    limit(2, GPU, (device, i) -> device.consumingAll(CounterSet.of("s" + i).withCounter("c", 1)));
    refused(() -> set.withCounter("C", 1), "counter name");
    refused(() -> GPU.consuming(set, "c", 3), "consumes 3 of counter \"c\"");
    refused(() -> GPU.consuming(set, "other", 1), "counter \"other\"");
    refused(() -> GPU.consumingAll(CounterSet.of("empty")), "needs a counter");
  }

  @Test
  void checksRequestPolicies() {
    RequestPolicy two = RequestPolicy.defaultOf("2");

    refused(() -> two.withValues("1", "3"), "default 2 among them");
    refused(() -> two.withValues("1 2 3 4 5 6 7 8 9 10 11".split(" ")), "at most 10");
    refused(() -> two.withRange("3", "4"), "from 3 to 4");
    refused(() -> two.withRange("1", "5", "2"), "whole number of steps");
    refused(() -> two.withRange("2", "4", "0"), "above 0");
    refused(() -> GPU.withSharedCapacity("c", "4", two.withRange("1", "5")), "reaches 5");
  }

  @Test
  void checksStatus() {
    DeviceStatus none = DeviceStatus.none();

    limit(8, none, (status, i) -> status.withCondition("T" + i, true, "Set", ""));
    refused(() -> none.withCondition("Ready", true, "link up", ""), "must be a word");
    refused(() -> none.withData(Map.of("a", "x".repeat(10 * 1024))), "the limit is 10240");
    refused(() -> none.withNetwork("x".repeat(257), ""), "the limit is 256");
    refused(() -> none.withNetwork("", "x".repeat(129)), "the limit is 128");
    for (String ip : List.of("192.0.2.5", "192.0.2.5/33", "example.com/24")) {
      refused(() -> none.withNetwork("", "", ip), "an address and a prefix length");
    }
  }

  @Test
  void takesTheStandardPciAttributesFromTheMachine(@TempDir Path dir) throws IOException {
    FakeMachine machine = FakeMachine.in(dir);
    machine.pci("0000:3b:00.0", "10de", "2330").numaNode(1);
    PciDevice pci = Machine.at(machine.root()).pciDevices().getFirst();

    assertThat(GPU.withPciAttributes(pci).spec.attributes())
        .containsOnly(
            entry("resource.kubernetes.io/pciBusID", "0000:3b:00.0"),
            entry("resource.kubernetes.io/pcieRoot", pci.pcieRoot().orElseThrow()),
            entry("resource.kubernetes.io/numaNode", 1L));
  }

  private static <T> void limit(int most, T empty, BiFunction<T, Integer, T> addOne) {
    T value = empty;
    for (int i = 0; i < most; i++) {
      value = addOne.apply(value, i);
    }
    T full = value;
    refused(() -> assertThat(addOne.apply(full, most)).isNotNull(), "at most " + most);
  }

  private static void refused(ThrowingCallable call, String rule) {
    assertThatIllegalArgumentException().isThrownBy(call).withMessageContaining(rule);
  }
}

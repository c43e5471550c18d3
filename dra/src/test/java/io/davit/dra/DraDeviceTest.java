package io.davit.dra;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.davit.skeleton.Health;
import java.util.List;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;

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

    assertThat(full.withCapacity("c0", 7).toJson().path("capacity")).hasSize(16);
    refused(() -> full.withAttribute("more", true), "at most 32 attributes and capacities");
  }

  @Test
  void valuesReadFromFilesAndRespelledQuantitiesAreTheSameDevice() {
    DraDevice clean = GPU.withCapacity("memory", "1Gi").withVersionAttribute("v", "1.0.0-rc.1+b");
    DraDevice read =
        GPU.withVersionAttribute("v", "1.0.0-rc.1+b\n").withCapacity("memory", " 1024Mi\r\n");

    assertThat(read.health()).isEqualTo(Health.HEALTHY);
    assertThat(read).isEqualTo(clean).isNotEqualTo(clean.withHealth(Health.UNHEALTHY));
    assertThat(read.isPublishedAs(clean.toJson())).isTrue();
    assertThat(read.isPublishedAs(clean.withCapacity("memory", "1G").toJson())).isFalse();
  }

  private static void refused(ThrowingCallable call, String rule) {
    assertThatIllegalArgumentException().isThrownBy(call).withMessageContaining(rule);
  }
}

package io.davit.nri;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.davit.proto.nri.ContainerAdjustment;
import io.davit.proto.nri.KeyValue;
import io.davit.proto.nri.LinuxDevice;
import io.davit.proto.nri.LinuxResources;
import io.davit.skeleton.CpuSet;
import java.io.IOException;
import java.nio.file.Path;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;

class AdjustmentTest {
  private static final Adjustment NONE = Adjustment.empty();

  @Test
  void aSecondEntryOfOneNameReplacesTheFirst() {
    ContainerAdjustment edits =
        NONE.withEnv("A", "old")
            .withEnv("A", "b=c")
            .withMount(Path.of("/old"), Path.of("/in"))
            .withWritableMount(Path.of("/new"), Path.of("/x/../in"))
            .withCdiDevice("example.com/gpu=0")
            .withCdiDevice("example.com/gpu=0")
            .toProto();

    assertThat(edits.getEnvList()).map(KeyValue::getValue).containsExactly("b=c");
    assertThat(edits.getMountsCount()).isOne();
    assertThat(edits.getMounts(0).getSource()).isEqualTo("/new");
    assertThat(edits.getMounts(0).getOptionsList()).contains("rw");
    assertThat(edits.getCDIDevicesCount()).isOne();
  }

  @Test
  void aNodeTakesTheNumbersOfTheOneThatItCopies() throws IOException {
    LinuxDevice node =
        NONE.withNode(Path.of("/dev/zero"), Path.of("/dev/gpu0"))
            .toProto()
            .getLinux()
            .getDevices(0);

    assertThat(node)
        .extracting(
            LinuxDevice::getPath,
            LinuxDevice::getType,
            LinuxDevice::getMajor,
            LinuxDevice::getMinor)
        .containsExactly("/dev/gpu0", "c", 1L, 5L);
    assertThatIOException()
        .isThrownBy(() -> NONE.withNode(Path.of("/"), Path.of("/dev/gpu0")))
        .withMessage("/ is not a device node");
  }

  @Test
  void laterSettingsWinAndLeaveTheOthers() {
    LinuxResources settings =
        Resources.empty()
            .withCpus(CpuSet.of(0))
            .withMems(CpuSet.of(1))
            .withCpuLimit(0.001)
            .and(Resources.empty().withCpus(CpuSet.of(2, 3)).withUnified("memory.high", "max"))
            .toProto();

    assertThat(settings.getCpu().getCpus()).isEqualTo("2-3");
    assertThat(settings.getCpu().getMems()).isEqualTo("1");
    assertThat(settings.getCpu().getQuota().getValue()).isEqualTo(1000);
    assertThat(settings.getUnifiedMap()).containsEntry("memory.high", "max");
  }

  @Test
  void whatTheRuntimeWouldMisreadIsRefused() {
    refused("must not be blank, begin with -", () -> NONE.withEnv("-PATH", ""));
    refused("or contain =", () -> NONE.withEnv("A=b", ""));
    refused("must not contain NUL", () -> NONE.withEnv("A", "\0"));
    refused("must be absolute", () -> NONE.withMount(Path.of("/a"), Path.of("-b")));
    refused("must not be empty", () -> Resources.empty().withCpus(CpuSet.of()));
    refused("CPU limit NaN", () -> Resources.empty().withCpuLimit(Double.NaN));
    refused("such as memory.high", () -> Resources.empty().withUnified("../cpu.max", "1"));
  }

  private static void refused(String why, ThrowingCallable call) {
    assertThatIllegalArgumentException().isThrownBy(call).withMessageContaining(why);
  }
}

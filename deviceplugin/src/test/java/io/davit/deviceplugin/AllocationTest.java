package io.davit.deviceplugin;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.nio.file.Path;
import java.util.List;
import org.assertj.core.api.ThrowableAssert.ThrowingCallable;
import org.junit.jupiter.api.Test;

class AllocationTest {
  private static final Path CONTROL = Path.of("/dev/ctl");
  private static final Path LIB = Path.of("/opt/lib");
  private static final Device A = Device.of("a");
  private static final Device B = Device.of("b");

  @Test
  void whatDevicesShareAppearsOnceAndDifferentValuesAreJoined() {
    Allocation merged =
        Allocation.of(
            List.of(
                A.withNode(CONTROL, CONTROL, "mr")
                    .withMount(LIB, LIB)
                    .withEnv("CARDS", "0")
                    .withEnv("MODE", "x")
                    .withAnnotation("k", "a"),
                B.withNode(CONTROL)
                    .withMount(LIB, LIB)
                    .withEnv("CARDS", "1")
                    .withEnv("MODE", "x")
                    .withAnnotation("k", "b")));
    assertThat(merged)
        .isEqualTo(
            Allocation.empty()
                .withNode(CONTROL, CONTROL, "rwm")
                .withMount(LIB, LIB)
                .withEnv("CARDS", "0,1")
                .withEnv("MODE", "x")
                .withAnnotation("k", "a,b"));
  }

  @Test
  void devicesThatShareNothingGiveAllThatEachDeclares() {
    Allocation joined =
        Allocation.of(
            List.of(
                Device.of("a").withNode(Path.of("/dev/a")).withEnv("A", "1"),
                Device.of("b"),
                Device.of("c").withEnv("C", "3")));
    Allocation expected =
        Allocation.empty().withNode(Path.of("/dev/a")).withEnv("A", "1").withEnv("C", "3");

    assertThat(joined).isEqualTo(expected);
    assertThat(joined.toResponse().toByteArray()).isEqualTo(expected.toResponse().toByteArray());
  }

  @Test
  void aLaterValueReplacesAnEarlierOne() {
    assertThat(A.withEnv("X", "1").withEnv("X", "2")).isEqualTo(A.withEnv("X", "2"));
  }

  @Test
  void spellingsOfAContainerPathMeanOnePlace() {
    for (String spelling : List.of("/dev//ctl/", "/dev/./ctl", "/dev/x/../ctl", "/dev/ctl/.")) {
      assertThat(A.withNode(CONTROL, Path.of(spelling), "rw")).isEqualTo(A.withNode(CONTROL));
    }
  }

  @Test
  void refusesTwoThingsAtOneContainerPath() {
    refuses(
        () ->
            Allocation.of(
                List.of(A.withNode(CONTROL), B.withNode(Path.of("/dev/other"), CONTROL, "rw"))),
        "/dev/ctl: one for /dev/ctl (rw), one for /dev/other");
    refuses(
        () -> Allocation.of(List.of(A.withMount(LIB, LIB), B.withWritableMount(LIB, LIB))),
        "(read-only), one for /opt/lib (writable)");
  }

  @Test
  void refusesWhatARuntimeCouldNotApply() {
    refuses(() -> A.withNode(Path.of("fuse")), "\"fuse\" must be absolute");
    refuses(() -> A.withMount(LIB, Path.of("lib")), "\"lib\" must be absolute");
    refuses(() -> A.withNode(CONTROL, CONTROL, "rx"), "\"rx\"");
    refuses(() -> A.withNode(CONTROL, CONTROL, ""), "one or more of r, w and m");
    refuses(() -> A.withEnv("A=B", "c"), "\"A=B\"");
    refuses(() -> A.withEnv("A", "\0"), "NUL");
    refuses(() -> A.withAnnotation("", "c"), "blank");
    refuses(() -> A.withCdiDevice("card0"), "card0");
    refuses(() -> A.withNumaNodes(-2), "NUMA node -2");
  }

  private static void refuses(ThrowingCallable call, String message) {
    assertThatIllegalArgumentException().isThrownBy(call).withMessageContaining(message);
  }
}

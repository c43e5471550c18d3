package io.davit.core;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.common.primitives.Ints;
import io.davit.core.internal.files.AtomicFiles;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Several threads and processes on one directory. {@code -Ddavit.kills=N} sets the kill count. */
class CheckpointSharingTest {
  private static final int INCREMENTS = 25;
  private static final int PAYLOAD_BYTES = 256 << 10;

  @TempDir Path dir;

  @Test
  void noUpdateIsLostBetweenThreadsInstancesAndProcesses() throws Exception {
    Process other = spawn("count");
    try {
      List<FutureTask<Boolean>> threads =
          List.of(inThread(() -> count(dir)), inThread(() -> count(dir.resolve("."))));
      for (FutureTask<Boolean> thread : threads) {
        thread.get();
      }
      assertThat(other.waitFor()).isZero();
    } finally {
      other.destroyForcibly();
    }
    byte[] total = CheckpointStore.open(dir).read("n", 1).orElseThrow().payload();
    assertThat(Ints.fromByteArray(total)).isEqualTo(3 * INCREMENTS);
  }

  @Test
  void aHeldNameBlocksOnlyItselfAndIsFreedWhenItsHolderDies() throws Exception {
    CheckpointStore impatient =
        new CheckpointStore(dir.toRealPath(), name -> {}, "b", AtomicFiles.SYSTEM, Duration.ZERO);
    Process other = spawn("hold");
    try {
      assertThatThrownBy(() -> impatient.read("held", 1)).hasMessageContaining("held its lock");
      assertThat(impatient.read("free", 1)).isEmpty();
    } finally {
      other.destroyForcibly().waitFor();
    }
    impatient.locked(
        "held",
        () -> {
          assertThat(inThread(() -> impatient.delete("free")).get()).isFalse();
          return assertThatThrownBy(() -> inThread(() -> impatient.delete("held")).get())
              .hasMessageContaining("held its lock");
        });
  }

  @Test
  @Timeout(7200)
  void aKillDuringAWriteLeavesOldOrNewState() throws Exception {
    Random random = new Random(1);
    for (int i = Integer.getInteger("davit.kills", 2); i > 0; i--) {
      Process writer = spawn("write");
      LockSupport.parkNanos(random.nextInt(10_000_000)); // Varies the step that the kill lands in.
      writer.destroyForcibly().waitFor();
      byte[] payload = CheckpointStore.open(dir).read("big", 1).orElseThrow().payload();
      assertThat(Arrays.mismatch(payload, filled(payload[0]))).isEqualTo(-1);
    }
  }

  /** The other process. It prints one byte when it is under way. */
  public static void main(String[] args) throws IOException {
    Path dir = Path.of(args[1]);
    CheckpointStore store = CheckpointStore.open(dir);
    switch (args[0]) {
      case "count" -> {
        store.read("n", 1);
        System.out.println();
        count(dir);
      }
      case "hold" ->
          store.locked(
              "held",
              () -> {
                store.read("unrelated", 1); // Its unlocking must not drop the outer lock.
                System.out.println();
                return System.in.read();
              });
      default -> {
        store.write("big", 1, filled(0));
        System.out.println();
        for (int i = 1; i < 10_000; i++) {
          store.write("big", 1, filled(i));
        }
      }
    }
  }

  private static boolean count(Path dir) throws IOException {
    CheckpointStore store = CheckpointStore.open(dir);
    for (int i = 0; i < INCREMENTS; i++) {
      store.update(
          "n",
          1,
          old ->
              Optional.of(
                  Ints.toByteArray(old.map(c -> Ints.fromByteArray(c.payload())).orElse(0) + 1)));
    }
    return true;
  }

  private static byte[] filled(int value) {
    byte[] payload = new byte[PAYLOAD_BYTES];
    Arrays.fill(payload, (byte) value);
    return payload;
  }

  private static FutureTask<Boolean> inThread(Callable<Boolean> work) {
    FutureTask<Boolean> task = new FutureTask<>(work);
    new Thread(task).start();
    return task;
  }

  private Process spawn(String role) throws IOException {
    Process process =
        new ProcessBuilder(
                System.getProperty("java.home") + "/bin/java",
                "-XX:TieredStopAtLevel=1",
                "-XX:+UseSerialGC",
                "-XX:-UsePerfData",
                "-Dslf4j.provider=org.slf4j.helpers.NOP_FallbackServiceProvider",
                "-cp",
                System.getProperty("java.class.path"),
                CheckpointSharingTest.class.getName(),
                role,
                dir.toString())
            .redirectError(ProcessBuilder.Redirect.DISCARD)
            .start();
    assertThat(process.getInputStream().read()).isEqualTo('\n');
    return process;
  }
}

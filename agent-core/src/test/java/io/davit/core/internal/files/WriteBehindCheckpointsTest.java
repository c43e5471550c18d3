package io.davit.core.internal.files;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.CheckpointStore;
import io.davit.core.internal.WithRuntime;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

class WriteBehindCheckpointsTest extends WithRuntime {
  private final AtomicInteger failures = new AtomicInteger();

  private WriteBehindCheckpoints behind(CheckpointStore store) {
    return new WriteBehindCheckpoints(
        runtime.loop(), store, 1, "saving", failures::incrementAndGet);
  }

  @Test
  void aFailedWriteStopsNoOtherAndIsTriedAgain() throws Exception {
    CheckpointStore store = CheckpointStore.open(dir);
    store.write("newer", 2, new byte[0]);
    WriteBehindCheckpoints behind = behind(store);
    behind.save("newer", () -> new byte[] {1});
    behind.save("other", () -> new byte[] {2});
    eventually().until(() -> behind.problem().isPresent() && store.read("other", 1).isPresent());
    assertThat(failures).hasPositiveValue();

    store.delete("newer");
    eventually().until(() -> behind.problem().isEmpty());
    assertThat(store.read("newer", 1).orElseThrow().payload()).containsExactly(1);
  }

  @Test
  void closingWritesWhatThePaceHeldBack() throws Exception {
    CheckpointStore store = CheckpointStore.open(dir);
    WriteBehindCheckpoints behind = behind(store).paced(Duration.ofHours(1), 1);
    behind.save("a", () -> new byte[0]);
    eventually().until(() -> store.read("a", 1).isPresent());
    behind.delete("a");
    behind.save("b", () -> new byte[0]);

    assertThat(runtime.loop().call(behind::close).get()).isTrue();
    assertThat(store.names("")).containsExactly("b");
  }
}

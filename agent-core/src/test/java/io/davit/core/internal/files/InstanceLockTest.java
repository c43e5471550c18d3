package io.davit.core.internal.files;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.internal.WithRuntime;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.Test;

class InstanceLockTest extends WithRuntime {
  @Test
  void theSecondStandsByUntilTheFirstCloses() throws IOException {
    InstanceLock first = keep(InstanceLock.first(dir.resolve("new/lock")));
    InstanceLock second = keep(InstanceLock.first(dir.resolve("new/../new/lock")));
    assertThat(first.tryAcquire()).isTrue();
    List<Boolean> answers = new CopyOnWriteArrayList<>();
    second.standBy(runtime.loop(), (acts, error) -> answers.add(acts));
    eventually().until(() -> !answers.isEmpty());
    assertThat(second.isHeld()).isFalse();

    first.close();
    eventually().until(() -> answers.contains(true));
    assertThat(second.isHeld()).isTrue();
    assertThat(answers).containsOnlyOnce(true);
  }

  @Test
  void theNewestLivingInstanceActs() throws IOException {
    InstanceLock older = keep(InstanceLock.newest(dir.resolve("lock")));
    InstanceLock newer = keep(InstanceLock.newest(dir.resolve("lock")));
    assertThat(List.of(older.tryAcquire(), newer.tryAcquire(), older.tryAcquire()))
        .containsExactly(true, true, false);
    newer.close();
    assertThat(older.tryAcquire()).isTrue();
  }

  @Test
  void yieldsToTheFirstReleasesLockOfTheWholeFile() throws IOException {
    InstanceLock lock = keep(InstanceLock.first(dir.resolve("lock")));
    try (FileChannel file = FileChannel.open(dir.resolve("lock"), CREATE, WRITE)) {
      assertThat(file.tryLock()).isNotNull();
      assertThat(lock.tryAcquire()).isFalse();
    }
    assertThat(lock.tryAcquire()).isTrue();
  }
}

package io.davit.core.internal.concurrent;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.internal.WithRuntime;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class WorkersTest extends WithRuntime {
  private static final Duration PATIENCE = Duration.ofSeconds(60);

  private Thread runAndAwaitIdle(Runnable task) {
    CompletableFuture<Thread> ran = new CompletableFuture<>();
    runtime
        .loop()
        .workers()
        .execute(() -> {
          ran.complete(Thread.currentThread());
          task.run();
        });
    Thread thread = Futures.await(ran, PATIENCE);
    eventually()
        .until(() ->
            LockSupport.getBlocker(thread) != null
                && thread.getState() == Thread.State.TIMED_WAITING);
    return thread;
  }

  @Test
  void closingStillRunsTheTasksThatWereAccepted() {
    CountDownLatch never = new CountDownLatch(1);
    List<CompletableFuture<Boolean>> tasks =
        IntStream.range(0, 100)
            .mapToObj(i -> runtime.loop().blocking(() -> i < 4 && never.await(1, TimeUnit.SECONDS)))
            .toList();
    runtime.close();
    eventually().untilAsserted(() -> assertThat(tasks).allMatch(CompletableFuture::isDone));
  }

  @Test
  void tasksThatComeOneByOneShareOneThread() {
    Thread first = runAndAwaitIdle(() -> {});
    for (int i = 0; i < 5; i++) {
      assertThat(runAndAwaitIdle(() -> {})).isSameAs(first);
    }
  }

  @Test
  void aThrowAndAnInterruptDoNotReachTheNextTask() {
    Thread first =
        runAndAwaitIdle(() -> {
          Thread.currentThread().interrupt();
          throw new IllegalStateException("expected");
        });
    assertThat(Futures.await(runtime.loop().blocking(Thread::interrupted), PATIENCE)).isFalse();
    assertThat(first.isAlive()).isTrue();
  }

  @Test
  void growsPastTasksThatHangAndInterruptsThemOnClose() {
    AtomicInteger started = new AtomicInteger();
    CountDownLatch never = new CountDownLatch(1);
    List<CompletableFuture<Boolean>> hung =
        IntStream.range(0, 10)
            .mapToObj(i ->
                runtime
                    .loop()
                    .blocking(() -> {
                      started.incrementAndGet();
                      never.await();
                      return true;
                    }))
            .toList();

    assertThat(Futures.await(runtime.loop().blocking(() -> "ran"), PATIENCE)).isEqualTo("ran");

    eventually().until(() -> started.get() == 10);
    runtime.close();
    eventually().until(() -> hung.stream().filter(CompletableFuture::isDone).count() == 10);
  }

  @Test
  void runsEachTaskOnceWhenManyThreadsSubmit() {
    AtomicInteger runs = new AtomicInteger();
    for (int submitter = 0; submitter < 8; submitter++) {
      runtime
          .loop()
          .workers()
          .execute(() -> {
            for (int i = 0; i < 200; i++) {
              runtime.loop().workers().execute(runs::incrementAndGet);
            }
          });
    }
    eventually().until(() -> runs.get() >= 1600);
    runtime.close();
    assertThat(runs).hasValue(1600);
  }
}

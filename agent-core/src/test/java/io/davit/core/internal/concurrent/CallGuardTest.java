package io.davit.core.internal.concurrent;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.ManualClock;
import io.davit.core.internal.Settings;
import io.davit.core.internal.WithRuntime;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeoutException;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class CallGuardTest extends WithRuntime {
  private final Semaphore gate = new Semaphore(0);

  private String hang() {
    gate.acquireUninterruptibly();
    return "late";
  }

  @AfterEach
  void release() {
    gate.release(10_000);
  }

  @Test
  void onlyTheSubjectThatFailedIsSaidToWorkAgain() throws Exception {
    CallGuard guard =
        new CallGuard(runtime.loop(), runtime.metrics(), "prepare", Duration.ofMinutes(1), 1);
    List<String> logged = captureLog();
    for (int i = 0; i < 2; i++) {
      assertThatThrownBy(guard.call("bad", () -> null)::get).hasMessageContaining("null");
      guard.run("good", () -> {}).get();
    }
    assertThat(logged).containsExactly("prepare for bad failed: it returned null");

    guard.run("bad", () -> {}).get();
    assertThat(logged).hasSize(2).endsWith("prepare for bad works again");
  }

  @Test
  void aHungCallFailsAtTheDeadlineAndItsThreadsAreBounded() throws Exception {
    ManualClock clock = new ManualClock();
    Settings settings = new Settings();
    settings.scheduler = clock;
    EventLoop loop = keep(ComponentRuntime.standalone("manual", settings)).loop();
    CallGuard guard =
        new CallGuard(loop, runtime.metrics(), "allocate of p", Duration.ofMillis(500), 2);
    List<CompletableFuture<String>> calls =
        List.of(guard.call(this::hang), guard.call(this::hang), guard.call(this::hang));
    eventually().until(() -> gate.getQueueLength() == 2);

    clock.advance(Duration.ofMillis(500));

    for (CompletableFuture<String> call : calls) {
      assertThatThrownBy(call::get)
          .hasCauseInstanceOf(TimeoutException.class)
          .hasMessageContaining("allocate of p did not return within 500ms");
    }
    assertThat(gate.getQueueLength()).isEqualTo(2);
    assertThat(guard.health().live()).isFalse();
    assertThat(guard.call(() -> "refused")).isCompletedExceptionally();

    gate.release(2);
    eventually().until(() -> guard.health().problems().isEmpty());
    assertThat(guard.call(() -> "again").get()).isEqualTo("again");
  }

  @Test
  void manyHungPluginsLeaveThreadsForAnother() throws Exception {
    List<CompletableFuture<String>> hung = new ArrayList<>();
    for (int i = 0; i < 12; i++) {
      hung.add(
          new CallGuard(runtime.loop(), runtime.metrics(), "hung", Duration.ofMinutes(5), 1)
              .call(this::hang));
    }
    assertThat(
            new CallGuard(runtime.loop(), runtime.metrics(), "good", Duration.ofMinutes(5), 1)
                .call(() -> "served")
                .get())
        .isEqualTo("served");
    assertThat(hung).noneMatch(CompletableFuture::isDone);
  }

  @Test
  void errorsAndNullsBecomeFailuresOfThatCallAlone() throws Exception {
    CallGuard guard =
        new CallGuard(runtime.loop(), runtime.metrics(), "devices of p", Duration.ofMinutes(1), 1);
    assertThatThrownBy(
            guard.call(() -> {
              throw new StackOverflowError();
            })
                ::get)
        .hasCauseInstanceOf(StackOverflowError.class);
    assertThatThrownBy(guard.call(() -> null)::get).hasMessageContaining("returned null");
    assertThat(guard.lastFailure()).contains("devices of p failed: it returned null");
    assertThat(guard.call(() -> 1).get()).isEqualTo(1);
    assertThat(guard.lastFailure()).isEmpty();
    assertThat(runtime.health().live()).isTrue();
  }

  @Test
  void refusesPastItsQueueAndRunsTheQueueInOrder() throws Exception {
    CallGuard guard =
        new CallGuard(runtime.loop(), runtime.metrics(), "report of p", Duration.ofMinutes(1), 1);
    List<CompletableFuture<?>> calls = new ArrayList<>(List.of(guard.call(this::hang)));
    List<Integer> order = new CopyOnWriteArrayList<>();
    IntStream.range(0, CallGuard.MAX_WAITING)
        .forEach(i -> calls.add(guard.call(() -> order.add(i))));
    assertThatThrownBy(guard.call(() -> 1)::get)
        .hasMessageContaining("already has 1024 calls waiting");

    gate.release();
    Futures.all(calls).get();
    assertThat(order).hasSize(CallGuard.MAX_WAITING).isSorted();
  }
}

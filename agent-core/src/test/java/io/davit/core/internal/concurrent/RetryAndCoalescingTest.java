package io.davit.core.internal.concurrent;

import static java.time.Duration.ofMillis;
import static java.time.Duration.ofSeconds;
import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.ManualClock;
import io.davit.core.internal.Settings;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.slf4j.helpers.NOPLogger;

class RetryAndCoalescingTest {
  private final ManualClock clock = new ManualClock();
  private final ComponentRuntime runtime = open();
  private final EventLoop loop = runtime.loop();
  private final Retry retry =
      new Retry(loop, NOPLogger.NOP_LOGGER, "x", ofSeconds(1), ofSeconds(4));
  private final AtomicInteger tries = new AtomicInteger();
  private final List<CompletableFuture<String>> runs = new CopyOnWriteArrayList<>();
  private final List<String> results = new CopyOnWriteArrayList<>();
  private final CoalescingTask task =
      CoalescingTask.of(loop, this::begin, (value, error) -> results.add(value));

  private ComponentRuntime open() {
    Settings settings = new Settings();
    settings.scheduler = clock;
    return ComponentRuntime.standalone("test", settings);
  }

  @AfterEach
  void close() {
    runtime.close();
  }

  private CompletableFuture<String> begin() {
    runs.add(new CompletableFuture<>());
    return runs.get(runs.size() - 1);
  }

  /** Lets a result, and then the run that follows it, pass through the loop. */
  private void settle() {
    for (int i = 0; i < 3; i++) {
      loop.run(() -> {});
    }
  }

  private void advance(Duration amount) {
    clock.advance(amount);
    settle();
  }

  private void finish(int run) {
    runs.get(run).complete("run " + run);
    settle();
  }

  private Duration fail() {
    return loop.call(
        () -> retry.failed("cannot open", new IOException("no disk"), tries::incrementAndGet));
  }

  @Test
  void delaysDoubleToTheCapAndOnlyTheLatestTryIsPending() {
    for (int seconds : List.of(1, 2, 4, 4)) {
      assertThat(fail()).isBetween(ofMillis(800L * seconds), ofSeconds(seconds));
    }
    assertThat(retry.problem().orElseThrow()).matches("cannot open: no disk; next try in [34]s");
    advance(ofSeconds(4));
    assertThat(tries).hasValue(1);

    loop.run(retry::succeeded);
    assertThat(retry.problem()).isEmpty();
    assertThat(fail()).isLessThanOrEqualTo(ofSeconds(1));
    assertThat(loop.call(() -> retry.failed("busy", ofSeconds(9), () -> {})))
        .isEqualTo(ofSeconds(9));
  }

  @Test
  void whatIsLostAtOnceKeepsBackingOff() {
    fail();
    loop.run(retry::established);
    assertThat(fail()).isGreaterThan(ofSeconds(1));
    loop.run(retry::established);
    advance(ofSeconds(11));
    assertThat(tries).hasValue(0);
    assertThat(fail()).isLessThanOrEqualTo(ofSeconds(1));
  }

  @Test
  void requestsDuringARunLeadToOneMore() {
    loop.run(() -> List.of(1, 2, 3).forEach(_ -> task.request()));
    assertThat(runs).hasSize(1);
    finish(0);
    finish(1);
    assertThat(results).containsExactly("run 0", "run 1");
    assertThat(runs).hasSize(2);
  }

  @Test
  void aPacedTaskRunsABurstAndThenOnceAnInterval() {
    task.paced(ofSeconds(5), 2).whileDue(() -> true);
    loop.run(task::request);
    finish(0);
    finish(1);
    advance(ofSeconds(4));
    assertThat(runs).hasSize(2);
    advance(ofSeconds(1));
    assertThat(runs).hasSize(3);
  }

  @Test
  void aCancelledRunsResultIsDroppedAndAClosedTaskNeverRuns() {
    loop.run(task::request);
    loop.run(task::cancel);
    loop.run(task::request);
    finish(0);
    finish(1);
    assertThat(results).containsExactly("run 1");
    loop.run(task::close);
    loop.run(task::request);
    assertThat(runs).hasSize(2);
  }
}

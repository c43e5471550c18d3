package io.davit.core.internal.concurrent;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.internal.ComponentRuntime;
import java.time.Duration;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

class PollerTest {
  private static final Duration PATIENCE = Duration.ofSeconds(60);

  private final ComponentRuntime runtime = ComponentRuntime.standalone("test");
  private final BlockingQueue<String> values = new LinkedBlockingQueue<>();
  private final BlockingQueue<String> published = new LinkedBlockingQueue<>();
  private final Poller<String> poller =
      new Poller<String>(
              runtime.loop(),
              new CallGuard(runtime.loop(), runtime.metrics(), "probe", PATIENCE, 1),
              Duration.ofHours(1),
              values::take,
              (value, error) -> {})
          .publishing(published::add);

  @AfterEach
  void close() {
    runtime.close();
  }

  @Test
  void publishesWhileTheLoopIsBusy() throws InterruptedException {
    CompletableFuture<Boolean> free = new CompletableFuture<>();
    runtime.loop().execute(free::join);
    poller.start();
    values.add("first");
    try {
      assertThat(published.poll(PATIENCE.toSeconds(), TimeUnit.SECONDS)).isEqualTo("first");
    } finally {
      free.complete(true);
    }
  }

  @Test
  void aReadThatEndsAfterTheStopIsNotPublished() {
    CompletableFuture<String> stale = poller.start();
    poller.stop();
    CompletableFuture<String> fresh = poller.start();
    values.add("stale");
    values.add("fresh");

    assertThat(Futures.await(stale, PATIENCE)).isEqualTo("stale");
    assertThat(Futures.await(fresh, PATIENCE)).isEqualTo("fresh");
    assertThat(published).containsExactly("fresh");
  }
}

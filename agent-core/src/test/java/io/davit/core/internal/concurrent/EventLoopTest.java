package io.davit.core.internal.concurrent;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.davit.core.internal.WithRuntime;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.text.Errors;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

class EventLoopTest extends WithRuntime {
  private static final Duration LONG = Duration.ofSeconds(60);

  @SuppressWarnings("serial")
  private static final class Unprintable extends RuntimeException {
    @Override
    public String getMessage() {
      throw new Unprintable();
    }
  }

  private CallGuard guard() {
    return keep(new CallGuard(runtime.loop(), runtime.metrics(), "report of p", LONG, 1));
  }

  @Test
  void refusesOtherThreads() {
    runtime.loop().run(runtime.loop()::check);
    assertThatThrownBy(runtime.loop()::check).hasMessageStartingWith("only the loop of davit-test");
  }

  @Test
  void aThrowOnTheLoopShowsInHealth() {
    runtime
        .loop()
        .execute(() -> {
          throw new Unprintable();
        });
    var health = runtime.loop().call(runtime::health);
    assertThat(health.live()).isTrue();
    assertThat(health.problems())
        .singleElement()
        .asString()
        .contains("unexpected failure in davit-test", "Unprintable");
  }

  @Test
  void pollingGoesOnAfterAThrowThatCannotBePrinted() {
    AtomicInteger failures = new AtomicInteger();
    Poller<String> poller =
        new Poller<>(
            runtime.loop(),
            guard(),
            Duration.ofMillis(1),
            () -> {
              throw failures.get() % 2 == 0
                  ? new Unprintable()
                  : new IllegalStateException("outer", new Unprintable());
            },
            (value, error) -> failures.incrementAndGet());
    keep(poller::stop);
    assertThatThrownBy(() -> Futures.await(poller.start(), LONG))
        .hasMessageEndingWith("Unprintable, whose message cannot be read");
    eventually().until(() -> failures.get() > 3);
    assertThat(Rpc.status(new Unprintable()).getDescription()).contains("Unprintable");
  }

  @Test
  void describesEndlessChainsOfCauses() {
    Throwable deep = new IllegalStateException("root");
    for (int i = 0; i < 10_000; i++) {
      deep = new CompletionException("wrapper", deep);
    }
    assertThat(Errors.printable(deep)).hasMessage("wrapper").hasNoCause();
    Exception ordinary = new Exception("a", new Exception("b"));
    assertThat(Errors.printable(ordinary)).isSameAs(ordinary);
  }

  @Test
  void workFailsWhenTheLoopIsOrGetsClosed() {
    CallGuard guard = guard();
    EventLoop loop = runtime.loop();
    CompletableFuture<String> underWay = loop.submit(CompletableFuture::new);
    runtime.close();
    assertThat(
            List.of(
                underWay,
                loop.submit(CompletableFuture::new),
                loop.blocking(() -> "late"),
                guard.call(() -> "late")))
        .allMatch(CompletableFuture::isCompletedExceptionally);
    assertThatThrownBy(() -> loop.run(() -> {})).hasMessage("davit-test is closed");
  }

  @Test
  void aSlowFactoryHoldsUpNoOtherService() throws Exception {
    CompletableFuture<Boolean> entered = new CompletableFuture<>();
    CompletableFuture<String> disk = new CompletableFuture<>();
    CompletableFuture<String> slow =
        runtime
            .loop()
            .blocking(
                () -> runtime.shared("slow", () -> entered.complete(true) ? disk.join() : ""));
    entered.get();
    String quick = runtime.loop().call(() -> runtime.shared("quick", () -> "made"));
    assertThat(quick).isEqualTo("made");
    disk.complete("read");
    assertThat(slow.get()).isEqualTo("read");
  }
}

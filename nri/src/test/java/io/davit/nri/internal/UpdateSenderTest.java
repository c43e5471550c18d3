package io.davit.nri.internal;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.concurrent.EventLoop;
import io.davit.nri.Resources;
import io.davit.proto.nri.Container;
import io.davit.proto.nri.ContainerState;
import io.davit.proto.nri.Event;
import io.davit.skeleton.CpuSet;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class UpdateSenderTest {
  private record Sent(Map<String, Resources> updates, CompletableFuture<Boolean> answer) {}

  @AutoClose private final ComponentRuntime runtime = ComponentRuntime.standalone("updates");
  private final EventLoop loop = runtime.loop();
  private final BlockingQueue<Sent> sent = new LinkedBlockingQueue<>();
  private final UpdateSender sender =
      new UpdateSender(
          loop,
          updates -> {
            Sent call = new Sent(Map.copyOf(updates), new CompletableFuture<>());
            sent.add(call);
            return call.answer();
          });

  @BeforeEach
  void synchronise() {
    Container running =
        Container.newBuilder().setId("running").setState(ContainerState.CONTAINER_RUNNING).build();
    loop.run(() -> sender.synchronised(List.of(running), Map.of()));
  }

  @Test
  void anUpdateThatAnAnswerMayHaveOvertakenIsPutRight() throws InterruptedException {
    var _ = loop.call(() -> sender.send(Map.of("running", cpus(1))));
    Sent first = sent.take();

    loop.run(() -> sender.answered(Event.CREATE_CONTAINER, "new", Map.of("running", cpus(2))));
    first.answer().complete(true);

    assertThat(sent.take().updates()).isEqualTo(Map.of("running", cpus(2)));
  }

  @Test
  void anUpdateOfAContainerThatIsStartingIsSentAgainOnceItRuns() throws InterruptedException {
    loop.run(() -> sender.answered(Event.CREATE_CONTAINER, "new", Map.of("starting", cpus(1))));

    loop.run(() -> sender.answered(Event.POST_START_CONTAINER, "starting", Map.of()));

    assertThat(sent.take().updates()).isEqualTo(Map.of("starting", cpus(1)));
  }

  @Test
  void updatesThatWaitGoTogetherAndShareTheirFate() throws InterruptedException {
    CompletableFuture<?> early = loop.call(() -> sender.send(Map.of("running", cpus(1))));
    Sent first = sent.take();
    var _ = loop.call(() -> sender.send(Map.of("running", cpus(2).withMemoryLimit(9))));
    CompletableFuture<?> late = loop.call(() -> sender.send(Map.of("running", cpus(3))));

    first.answer().complete(true);
    Sent second = sent.take();
    second.answer().completeExceptionally(new IOException("no such CPU"));

    assertThat(second.updates()).isEqualTo(Map.of("running", cpus(3).withMemoryLimit(9)));
    assertThat(early.join()).isEqualTo(true);
    assertThat(late.handle((value, error) -> error).join()).hasRootCauseMessage("no such CPU");
  }

  private static Resources cpus(int cpu) {
    return Resources.empty().withCpus(CpuSet.of(cpu));
  }
}

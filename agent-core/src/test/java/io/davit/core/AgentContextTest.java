package io.davit.core;

import static io.davit.core.internal.WithRuntime.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.davit.core.internal.ComponentRuntime;
import io.davit.core.internal.PodFeed;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Future;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class AgentContextTest {
  @TempDir Path dir;
  private final Bare a = new Bare("a");
  private final Bare b = new Bare("b");
  private NodeAgent agent;

  private void start(Component... components) {
    NodeAgent.Builder builder = NodeAgent.builder().stateDir(dir);
    List.of(components).forEach(builder::add);
    agent = builder.build();
    agent.start();
  }

  @AfterEach
  void close() {
    agent.close();
  }

  @Test
  void tasksThatBlockHoldUpNobodyElseAndEndAtTheStop() throws Exception {
    start(a, b);
    AtomicInteger blocked = new AtomicInteger();
    AtomicInteger interrupted = new AtomicInteger();
    Runnable block =
        () -> {
          blocked.incrementAndGet();
          try {
            new CountDownLatch(1).await();
          } catch (InterruptedException e) {
            interrupted.incrementAndGet();
          }
        };
    for (int i = 0; i < 40; i++) {
      var _ = a.context.scheduler().schedule(Duration.ofMillis(1), block);
    }
    Future<?> later = a.context.scheduler().schedule(Duration.ofHours(1), block);
    eventually().until(() -> blocked.get() == 16);

    assertThat(agent.health()).isEqualTo(ComponentHealth.OK);
    assertThat(CompletableFuture.supplyAsync(() -> "ran", b.context.executor()).get())
        .isEqualTo("ran");

    a.close();
    eventually().until(() -> interrupted.get() == blocked.get());
    assertThat(blocked).hasValue(16);
    assertThat(later).isCancelled();
    assertThat(a.context.scheduler().schedule(Duration.ZERO, block)).isCancelled();
    assertThatThrownBy(() -> a.context.executor().execute(block))
        .isInstanceOf(RejectedExecutionException.class);
  }

  @Test
  void aTaskThatThrowsShowsInHealthUntilThatTaskWorks() throws Exception {
    start(a);
    AtomicBoolean broken = new AtomicBoolean(true);
    Runnable task =
        () -> {
          if (broken.get()) {
            throw new AssertionError("no lease");
          }
        };
    assertThatThrownBy(a.context.scheduler().schedule(Duration.ZERO, task)::get)
        .hasMessageContaining("no lease");
    a.context.scheduler().schedule(Duration.ZERO, () -> {}).get();
    assertThat(agent.health())
        .isEqualTo(ComponentHealth.degraded("a task of a failed: AssertionError: no lease"));

    broken.set(false);
    a.context.scheduler().schedule(Duration.ZERO, task).get();
    assertThat(agent.health()).isEqualTo(ComponentHealth.OK);
  }

  @Test
  void findsAComponentThatWasAddedLaterOrDeeper() {
    CompletableFuture<Optional<Watcher>> found = new CompletableFuture<>();
    Watcher watcher = new Watcher();
    start(
        new Bare("first") {
          @Override
          protected void onStart(AgentContext context) {
            found.complete(context.find(Watcher.class));
          }
        },
        NodeAgent.builder().add(watcher).add(a).build());
    assertThat(found.join()).contains(watcher);
    assertThat(a.context.find(Runnable.class)).isEmpty();
  }

  @Test
  void opensThePodWatchOnDemandAndTellsListenersUntilTheStop() {
    Watcher watcher = new Watcher();
    start(a, b, watcher);
    assertThat(agent.health()).isEqualTo(ComponentHealth.OK);
    assertThat(watcher.listener).isNull();

    PodCache pods = a.context.pods();
    AtomicInteger heardByA = new AtomicInteger();
    AtomicInteger heardByB = new AtomicInteger();
    pods.listen(heardByA::incrementAndGet);
    eventually().until(() -> watcher.listener != null);
    assertThat(pods.isStale()).isTrue();
    assertThat(agent.health().ready()).isFalse();

    watcher.fresh = true;
    watcher.listener.run();
    eventually().until(() -> heardByA.get() == 1);
    assertThat(pods.isStale()).isFalse();
    assertThat(agent.health()).isEqualTo(ComponentHealth.OK);
    b.context.pods().listen(heardByB::incrementAndGet);
    eventually().until(() -> heardByB.get() == 1);

    a.close();
    watcher.listener.run();
    eventually().until(() -> heardByB.get() == 2);
    assertThat(heardByA).hasValue(1);
  }

  @Test
  void saysWhichComponentToAddForPods() {
    start(a);
    assertThat(a.context.pods().isStale()).isTrue();
    assertThat(a.context.pods().snapshot()).isEmpty();
    assertThat(agent.health().problems()).singleElement().asString().contains("add a PodWatcher");
  }

  @Test
  void componentsDoNotShareCheckpoints() throws IOException {
    start(a, b);
    a.context.checkpoints().write("state", 1, "a".getBytes(UTF_8));
    assertThat(b.context.checkpoints().read("state", 1)).isEmpty();
    assertThat(CheckpointStore.open(dir).ownedBy("Component/a").names("")).containsExactly("state");
  }

  private static final class Watcher extends Bare implements PodFeed {
    volatile Runnable listener;
    volatile boolean fresh;

    Watcher() {
      super("watcher");
    }

    @Override
    protected void onStart(AgentContext context) {
      ComponentRuntime.of(context).offerPods(() -> this);
    }

    @Override
    public List<PodView> pods() {
      return List.of();
    }

    @Override
    public boolean isFresh() {
      return fresh;
    }

    @Override
    public void addListener(Runnable listener) {
      this.listener = listener;
    }
  }
}

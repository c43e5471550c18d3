package io.davit.eviction;

import static io.davit.eviction.WirePlugin.forced;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.common.util.concurrent.Uninterruptibles;
import io.davit.core.PodView;
import io.davit.core.internal.grpc.Transport;
import io.davit.proto.eviction.GetEvictPodsRequest;
import java.lang.management.BufferPoolMXBean;
import java.lang.management.ManagementFactory;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Each request holds 7.5 MB of pods. */
class LargeRequestTest extends Rig {
  private final WirePlugin good = new WirePlugin("z-good");

  @BeforeEach
  void fillTheNode() {
    String filler = "x".repeat(30_000);
    List<PodView> pods =
        IntStream.range(0, 250)
            .mapToObj(i -> put(pod("p" + i).annotation("filler", filler)))
            .toList();
    good.names(forced(pods.get(0)));
    killer = victim -> {};
  }

  private static WirePlugin[] plugins(int count) {
    return IntStream.range(0, count)
        .mapToObj(i -> new WirePlugin("p" + i))
        .toArray(WirePlugin[]::new);
  }

  private static long directBytes() {
    return ManagementFactory.getPlatformMXBeans(BufferPoolMXBean.class).stream()
        .mapToLong(BufferPoolMXBean::getMemoryUsed)
        .sum();
  }

  @Test
  void twentyPluginsThatDoNotReadCostFewCopiesAndStopNoOther() {
    start(plugins(20));
    serve(good, sandbox.closeAfter(new Transport(Thread.ofPlatform().factory())));
    await().until(() -> good.verdict != null);
    CountDownLatch thaw = new CountDownLatch(1);
    pluginTransport.timers().execute(() -> Uninterruptibles.awaitUninterruptibly(thaw));
    long before = directBytes();
    try {
      awaitRounds()
          .until(() -> {
            clock.advance(Duration.ofSeconds(1));
            settle();
            assertThat(directBytes() - before).as("a copy each is 150 MB").isLessThan(64 << 20);
            return !victims.isEmpty();
          });
    } finally {
      agent.close();
      thaw.countDown();
    }
  }

  @Test
  void pluginsThatThinkLongHoldNobodyUp() {
    WirePlugin[] slow = plugins(3);
    List.of(slow).forEach(one -> one.gates.put("GetEvictPods", new CompletableFuture<>()));
    start(slow[0], slow[1], slow[2], good);

    clock.advance(Duration.ofSeconds(1));

    await().until(() -> good.requests.size() == 3);
    assertThat(good.lastOffer()).hasSize(250);
    assertThat(slow).allMatch(one -> one.requests(GetEvictPodsRequest.class).size() == 1);
  }
}

package io.davit.kube.internal;

import static java.util.Map.entry;
import static org.assertj.core.api.Assertions.assertThat;

import io.davit.kube.internal.watch.Watch;
import io.davit.kube.internal.watch.WatchSource;
import io.davit.testkit.ApiRefusal;
import io.davit.testkit.ApiRequest;
import io.davit.testkit.FakeApiServer.Fault;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class WatchTest extends Rig {
  private final List<Map<String, Integer>> told = new CopyOnWriteArrayList<>();
  private Watch<Integer> watch;

  private void start() {
    runtime
        .loop()
        .run(() ->
            watch =
                api.watch(
                    WIDGETS,
                    "",
                    widget -> widget.at("/spec/size").intValue(),
                    () -> told.add(watch.items())));
  }

  private void startWatching() {
    try (Fault _ = server.hold(request -> request.verb().equals("watch"))) {
      start();
      await().until(watch::isFresh);
      clock.advance(Duration.ofMillis(1));
    }
    // An age that returns to zero shows that the client has the answer to its watch.
    await().until(() -> watch.age().orElseThrow().isZero());
  }

  @Test
  void followsAddsChangesAndDeletes() {
    server.put("widgets", widget("a", 1));
    server.put("widgets", widget("b", 1));
    startWatching();

    server.put("widgets", widget("a", 2));
    server.put("widgets", widget("c", 3));
    server.delete("widgets", "ns", "b");

    await().until(() -> told.contains(Map.of("ns/a", 2, "ns/c", 3)));
    assertThat(told.get(0)).isEqualTo(Map.of("ns/a", 1, "ns/b", 1));
    assertThat(watch.problems()).isEmpty();
    assertThat(server.requests("list", "widgets"))
        .singleElement()
        .satisfies(list -> assertThat(list.query()).containsOnlyKeys("limit"));
  }

  @Test
  void convergesThroughSilenceThenGoneThenAFailedRelist() {
    server.put("widgets", widget("a", 1));
    server.put("widgets", widget("b", 1));
    startWatching();
    server.put("widgets", widget("b", 2));
    await().until(() -> watch.items().containsValue(2));

    server.silenceWatches();
    server.delete("widgets", "ns", "a");
    Fault noLists = server.refuse(request -> true, 500);
    clock.advance(Duration.ofSeconds(101));
    assertThat(watch.isFresh()).isFalse();
    await().until(() -> watch.failure().isPresent());
    assertThat(watch.problems())
        .singleElement()
        .asString()
        .startsWith("the view of widgets is 101 s old: cannot ");
    advanceUntil(() -> watch.problems().toString().contains("cannot list widgets: 500"));
    assertThat(watch.items()).containsKey("ns/a");
    noLists.close();
    advanceUntil(() -> watch.problems().isEmpty() && server.watches().size() == 1);
    assertThat(watch.items()).containsOnlyKeys("ns/b");

    server.silenceWatches();
    server.delete("widgets", "ns", "b");
    server.expireWatches();
    await().until(() -> watch.failure().filter(failure -> failure.code() == 410).isPresent());
    advanceUntil(watch::isFresh);
    assertThat(watch.items()).isEmpty();
    assertThat(meters.counter("kube_watch_failed", "resource", "widgets").count()).isGreaterThan(2);
  }

  @Test
  void aStretchThatEndsOnTimeProvesAQuietWatchAliveAndNeedsNoList() {
    startWatching();
    String version =
        server.put("widgets", widget("a", 1)).at("/metadata/resourceVersion").asString();
    await().until(() -> watch.items().size() == 1);

    for (int i = 0; i < 4; i++) {
      clock.advance(Duration.ofSeconds(50));
      server.endWatches();
      await().until(() -> server.watches().size() == 1 && watch.age().orElseThrow().isZero());
      assertThat(watch.isFresh()).isTrue();
    }

    assertThat(server.requests("list", "widgets")).hasSize(1);
    assertThat(server.watches().get(0).query()).containsEntry("resourceVersion", version);
  }

  @Test
  void bookmarksKeepAWatchFreshWithoutARequestAndTheirAbsenceIsNoticed() {
    startWatching();
    server.put("gadgets", widget("other", 1));
    for (int minute = 0; minute < 15; minute++) {
      clock.advance(Duration.ofMinutes(1));
      server.sendBookmarks();
      await().until(() -> watch.age().orElseThrow().isZero());
    }
    assertThat(server.requests()).hasSize(2);

    server.silenceWatches();
    server.put("widgets", widget("a", 1));
    clock.advance(Duration.ofSeconds(75));

    await().until(() -> watch.problems().toString().contains("went silent for 75 s"));
    assertThat(watch.isFresh()).isFalse();
    advanceUntil(watch::isFresh);
    assertThat(watch.items()).containsOnlyKeys("ns/a");
  }

  @Test
  void resumesAfterAnOutageWithoutAList() {
    server.put("widgets", widget("a", 1));
    startWatching();
    server.stop();
    await().until(() -> !watch.isFresh());
    server.delete("widgets", "ns", "a");
    server.put("widgets", widget("b", 1));
    Fault starting = server.refuse(request -> true, 503);
    server.resume();
    advanceUntil(() -> watch.problems().toString().contains("503"));

    starting.close();

    advanceUntil(() -> watch.isFresh() && watch.items().keySet().equals(Set.of("ns/b")));
    assertThat(server.requests("list", "widgets")).hasSize(1);
  }

  @Test
  void aResumedVersionThatTheServerNeverConfirmsIsListedAgain() {
    startWatching();
    server.stop();
    await().until(() -> !watch.isFresh());
    server.resume();
    advanceUntil(watch::isFresh);

    clock.advance(Duration.ofMinutes(9));

    await().until(() -> server.requests("list", "widgets").size() == 2);
  }

  @Test
  void watchesThatExpireTogetherListAtDifferentTimes() {
    List<Watch<String>> watches =
        Stream.generate(() -> api.watch(WIDGETS, "", any -> "", () -> {})).limit(40).toList();
    await().until(() -> server.watches().size() == 40);
    server.expireWatches();
    await().until(() -> watches.stream().noneMatch(Watch::isFresh));

    clock.advance(Duration.ofSeconds(5));
    await().until(() -> watches.stream().anyMatch(Watch::isFresh));

    assertThat(server.requests("list", "widgets").size()).isLessThan(80);
    clock.advance(Duration.ofSeconds(5));
    await().until(() -> watches.stream().allMatch(Watch::isFresh));
  }

  @Test
  void aPermissionThatStaysMissingIsAskedForEverLessOften() {
    server.refuse(request -> true, 403);
    start();
    await().until(() -> watch.failure().isPresent());
    clock.advance(Duration.ofHours(1));
    await().until(() -> meters.counter("kube_watch_failed", "resource", "widgets").count() == 2);

    clock.advance(Duration.ofMinutes(4));
    runtime.loop().run(() -> {});

    assertThat(clock.pendingTimers()).isOne();
    assertThat(server.requests()).hasSize(2);
  }

  @Test
  void aServerThatEndsWatchesAtOnceIsNotHammered() {
    startWatching();

    server.endWatches();

    await().until(() -> watch.failure().isPresent());
    assertThat(server.requests()).extracting(ApiRequest::verb).containsExactly("list", "watch");
  }

  @Test
  void aWatchThatBreaksSaysSoInPlainWords() {
    startWatching();
    server.put("widgets", widget("a", 1));
    await().until(() -> !watch.items().isEmpty());

    server.stop();

    await().until(() -> watch.failure().isPresent());
    assertThat(watch.failure().orElseThrow().toString())
        .contains("the connection to the API server was lost");
  }

  @Test
  void startsDuringAnOutageAndIsStaleDuringTheNext() {
    server.stop();
    server.put("widgets", widget("a", 1));
    start();
    await().until(() -> watch.failure().isPresent());
    assertThat(watch.isSynced()).isFalse();
    assertThat(watch.problems())
        .singleElement()
        .asString()
        .startsWith("widgets have not been listed yet: ");
    server.resume();
    advanceUntil(() -> watch.problems().isEmpty());

    server.stop();

    await().until(() -> !watch.isFresh());
    assertThat(watch.isSynced()).isTrue();
    assertThat(watch.items()).containsExactly(entry("ns/a", 1));
  }

  @Test
  void waitsAsLongAsTheServerAsks() {
    Fault busy =
        server.intercept(request -> {
          throw new ApiRefusal(429, "busy", 20);
        });
    long began = clock.nanoTime();
    start();
    await().until(() -> watch.failure().isPresent());
    busy.close();

    advanceUntil(watch::isFresh);

    assertThat(Duration.ofNanos(clock.nanoTime() - began))
        .isGreaterThanOrEqualTo(Duration.ofSeconds(20));
  }

  @Test
  void namesUndecodableObjectsKeepsTheirLastGoodVersionAndLetsTheRestFlow() {
    server.put("widgets", widget("a", 1));
    server.put("widgets", widget("deep", "[".repeat(300) + "]".repeat(300)));
    startWatching();

    server.put("widgets", widget("a", "'large'"));
    server.put("widgets", widget("b", 2));

    await().until(() -> watch.items().size() == 2);
    assertThat(watch.items()).containsExactly(entry("ns/a", 1), entry("ns/b", 2));
    assertThat(watch.problems())
        .hasSize(2)
        .contains("cannot decode widgets ns/deep: nested more than 200 deep");
    assertThat(watch.problems().get(0)).startsWith("cannot decode widgets ns/a: ");
    assertThat(watch.isFresh("ns/a")).isFalse();
    assertThat(watch.isFresh("ns/b")).isTrue();
    assertThat(meters.counter("kube_watch_undecodable", "resource", "widgets").count())
        .isEqualTo(2);

    server.put("widgets", widget("a", 5));
    server.delete("widgets", "ns", "deep");
    await().until(() -> watch.problems().isEmpty());
  }

  @Test
  void anEventOverTheLimitIsRefusedAndAListCatchesUp() {
    startWatching();

    server.put(
        "widgets", widget("a", 1).put("fill", "x".repeat((WatchSource.MAX_EVENT_MIB + 1) << 20)));

    await().until(() -> watch.problems().toString().contains("over the limit of 8 MiB"));
    advanceUntil(() -> watch.items().size() == 1);
  }

  @Test
  void closingHangsUpAndSilencesTheListener() {
    startWatching();
    runtime.loop().run(watch::close);
    told.clear();

    await()
        .until(() -> {
          server.put("widgets", widget("a", server.list("widgets").hashCode()));
          return server.watches().isEmpty();
        });

    assertThat(told).isEmpty();
    assertThat(watch.isFresh()).isFalse();
  }
}

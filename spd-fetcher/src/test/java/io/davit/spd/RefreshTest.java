package io.davit.spd;

import static io.davit.spd.SpdLookup.Status.NOT_FOUND;
import static io.davit.spd.SpdLookup.Status.UNAVAILABLE;
import static org.assertj.core.api.Assertions.assertThat;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.read.ListAppender;
import com.google.common.util.concurrent.Uninterruptibles;
import io.davit.spd.internal.Refresher;
import io.davit.testkit.ApiRefusal;
import io.davit.testkit.FakeApiServer.Fault;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Test;
import org.slf4j.LoggerFactory;
import tools.jackson.databind.node.ObjectNode;

class RefreshTest extends Rig {
  private void assertOncePerTtl(String name) {
    advanceUntil(() -> !lookup(name).isStale() && gets().size() >= 4);
    assertThat(gaps()).allSatisfy(gap -> assertThat(gap).isGreaterThanOrEqualTo(TTL));
  }

  @Test
  void asksNothingWhileTheCncShowsTheCachedHashAndOnceMoreWhenItChanges() {
    publish("web", "h1");
    start();
    for (int i = 0; i < 20; i++) {
      assertThat(hash("web")).isEqualTo("h1");
      advance(1);
    }
    assertThat(gets()).hasSize(1);
    advanceUntil(() -> heard.contains("web=h1"));

    publish("web", "h2");
    await().until(() -> fetcher.cnc().orElseThrow().serviceProfiles().get(0).hash().equals("h2"));
    assertThat(problems()).isEmpty();
    clock.advance(Duration.ofMillis(50));

    await().until(() -> heard.equals(List.of("web=h1", "web=h2")));
    advance(10);
    assertThat(hash("web")).isEqualTo("h2");
    assertThat(gets()).hasSize(2);
    assertThat(server.requests())
        .filteredOn(request -> request.resource().equals(CNC))
        .extracting(request -> request.verb() + " " + request.query().get("fieldSelector"))
        .containsExactly("list metadata.name=node-1", "watch metadata.name=node-1");
  }

  @Test
  void aChangeWithinTheTtlWaitsForIt() {
    publish("web", "h1");
    start();
    assertThat(hash("web")).isEqualTo("h1");

    publish("web", "h2");

    advanceUntil(() -> hash("web").equals("h2"));
    assertThat(gaps())
        .singleElement()
        .satisfies(gap -> assertThat(gap).isGreaterThanOrEqualTo(TTL));
  }

  @Test
  void asksOncePerTtlWhileTheHashesDiffer() {
    server.put(SPD, profile("web", "h1"));
    putCnc("web", "other");
    start();

    assertOncePerTtl("web");
    advanceUntil(() -> heard.equals(List.of("web=h1")));
  }

  @Test
  void asksOncePerTtlWhenTheCncCannotBeRead() {
    publish("web", "h1");
    server.refuse(request -> request.resource().equals(CNC), 403);
    start();

    assertOncePerTtl("web");
    assertThat(total("spd_manager_get_cnc_target_failed")).isGreaterThanOrEqualTo(4);
    assertThat(problems()).contains("\"list\" on \"customnodeconfigs\"");
    assertThat(fetcher.health().ready()).isTrue();
  }

  @Test
  void asksOncePerTtlForAMissingProfile() {
    start();
    assertOncePerTtl("missing");
  }

  @Test
  void asksOncePerTtlWhenRequestsFail() {
    server.refuse(request -> request.is("get", SPD), 500);
    start();

    assertOncePerTtl("web");
    assertThat(total("spd_manager_update_cache_failed")).isGreaterThanOrEqualTo(3);
  }

  @Test
  void waitsLongerWhenTheServerAsks() {
    server.intercept(request -> {
      if (request.is("get", SPD)) {
        throw new ApiRefusal(429, "busy", 9);
      }
    });
    start();

    advanceUntil(() -> lookup("web").status() == UNAVAILABLE && !gaps().isEmpty());

    assertThat(gaps().get(0)).isGreaterThanOrEqualTo(Duration.ofSeconds(9));
  }

  @Test
  void profilesFetchedTogetherComeDueAtDifferentTimes() {
    start();
    for (int i = 0; i < 40; i++) {
      server.put(SPD, profile("p" + i, "h1"));
      assertThat(hash("p" + i)).isEqualTo("h1");
    }
    int timers = clock.pendingTimers();
    server.hold(request -> true);

    clock.advance(TTL.plus(TTL.dividedBy(10)));

    assertThat(timers - clock.pendingTimers()).isBetween(1, 39);
  }

  @Test
  void aMissingNameThatNobodyAsksForRestsUntilTheCncListsIt() {
    start();
    assertThat(lookup("late").status()).isEqualTo(NOT_FOUND);
    advance(10);
    assertThat(gets()).hasSize(1);

    publish("late", "h1");

    advanceUntil(() -> heard.contains("late=h1"));
  }

  @Test
  void aRestingNameIsFetchedAgainByItsNextLookup() {
    start();
    assertThat(hash("late")).isEqualTo("none");
    server.put(SPD, profile("late", "h1"));
    advance(3);

    assertThat(hash("late")).isEqualTo("h1");
  }

  @Test
  void anUndecodableProfileIsNamedAndTheLastGoodOneStays() {
    publish("web", "h1");
    start();
    assertThat(hash("web")).isEqualTo("h1");
    ObjectNode bad = profile("web", "h2");
    bad.putObject("spec").put("baselinePercent", "half");

    server.put(SPD, bad);
    putCnc("web", "h2");

    advanceUntil(() -> lookup("web").isStale());
    assertThat(hash("web")).isEqualTo("h1");
    assertThat(problems())
        .contains(
            "cannot decode profile ns/web: spec.baselinePercent must be a 32-bit integer, not \"half\"");
    publish("web", "h3");
    advanceUntil(() -> hash("web").equals("h3") && problems().isEmpty());
  }

  @Test
  void anUndecodableCncVouchesForNothing() {
    publish("web", "h1");
    start();
    assertThat(hash("web")).isEqualTo("h1");

    server.put(SPD, profile("web", "h2"));
    server.put(
        CNC,
        "{\"metadata\": {\"name\": \"node-1\"}, \"status\": {\"serviceProfileConfigList\": 1}}");

    advanceUntil(() -> hash("web").equals("h2"));
    assertThat(problems()).contains("cannot decode customnodeconfigs node-1");
  }

  @Test
  void staleServiceShowsInTheAnswerMetricsAndHealthUntilTheCncVouchesAgain() {
    publish("web", "h1");
    start();
    assertThat(hash("web")).isEqualTo("h1");

    Fault noProfiles = server.refuse(request -> request.is("get", SPD), 503);
    server.stop();
    advanceUntil(() -> lookup("web").isStale() && total("spd_manager_stale_served") > 0);
    advanceUntil(() ->
        meters.find("spd_manager_stale_profiles").gauges().stream()
            .anyMatch(gauge -> gauge.value() == 1));
    assertThat(problems()).contains("serving 1 stale profile", "the view of customnodeconfigs is");
    assertThat(fetcher.health().ready()).isTrue();

    server.resume();
    advanceUntil(() -> !lookup("web").isStale() && problems().isEmpty());
    noProfiles.close();
  }

  @Test
  void aListenerThatBlocksOrThrowsHoldsUpNobodyAndCatchesUpWithTheLatest() {
    CountDownLatch release = new CountDownLatch(1);
    List<String> slowHeard = new CopyOnWriteArrayList<>();
    publish("web", "h1");
    start(builder ->
        builder
            .listener((namespace, name, profile) -> {
              throw new AssertionError("broken");
            })
            .listener((namespace, name, profile) -> {
              slowHeard.add(profile.orElseThrow().hash());
              Uninterruptibles.awaitUninterruptibly(release);
            }));
    assertThat(hash("web")).isEqualTo("h1");
    await().until(() -> slowHeard.size() == 1);
    advanceUntil(() -> problems().contains("profile listener 3 is stuck"));

    for (String hash : List.of("h2", "h3")) {
      publish("web", hash);
      advanceUntil(() -> heard.contains("web=" + hash));
    }
    release.countDown();

    advanceUntil(() -> slowHeard.equals(List.of("h1", "h3")));
  }

  @Test
  void aFailureIsLoggedOnceHoweverRareTheLookupsAndEndsOnlyWithAnAnswer() {
    ListAppender<ILoggingEvent> logged = new ListAppender<>();
    Logger logger = (Logger) LoggerFactory.getLogger(Refresher.class);
    logger.setLevel(Level.INFO);
    logged.start();
    logger.addAppender(logged);
    try {
      server.put(SPD, profile("bad", "h1").put("spec", 1));
      Fault forbidden = server.refuse(request -> request.name().equals("secret"), 403);
      start();
      for (int i = 0; i < 3; i++) {
        assertThat(lookup("secret").status()).isEqualTo(UNAVAILABLE);
        assertThat(lookup("bad").status()).isEqualTo(UNAVAILABLE);
        advance(11);
      }
      assertThat(logged.list)
          .extracting(ILoggingEvent::getLevel)
          .containsExactly(Level.WARN, Level.WARN);

      forbidden.close();
      assertThat(lookup("secret").status()).isEqualTo(NOT_FOUND);
      advance(6);
      assertThat(logged.list).hasSize(3).last().asString().contains("works again");
    } finally {
      logger.detachAppender(logged);
      logger.setLevel(null);
    }
  }
}

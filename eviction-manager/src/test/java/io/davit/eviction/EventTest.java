package io.davit.eviction;

import static io.davit.eviction.WirePlugin.condition;
import static io.davit.eviction.WirePlugin.forced;
import static io.davit.proto.eviction.ConditionType.NODE_CONDITION;
import static org.assertj.core.api.Assertions.assertThat;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.read.ListAppender;
import io.davit.core.PodView;
import io.davit.testkit.ApiRequest;
import io.davit.testkit.FakeApiServer;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.slf4j.LoggerFactory;

class EventTest extends Rig {
  private final WirePlugin plugin = new WirePlugin("plugin");

  @Test
  void evictsEvenIfEventsAreForbiddenAndSaysSo() {
    PodView web = put("web");
    server.refuse(request -> request.is("create", "events"), 403);
    start(plugin.names(forced(web)));

    round();

    awaitGone(web);
    await().until(() -> problems().toString().contains("permission \"create\" on \"events\""));
  }

  @Test
  void anEventThatFailsInPassingIsSentAgainUnderItsName() {
    PodView web = put(pod("web").terminationGracePeriodSeconds(600));
    killer = victim -> {};
    FakeApiServer.Fault busy = server.refuse(request -> request.is("create", "events"), 503);
    start(plugin.names(forced(web)));

    roundsUntil(() -> server.requests("create", "events").size() > 1);
    busy.close();

    roundsUntil(() -> events(web).contains("EvictCreated"));
    assertThat(server.requests("create", "events"))
        .as("so that a repeat of one that did arrive is a conflict, not a second event")
        .map(request -> request.body().at("/metadata/name").asString())
        .containsOnly(server.list("events").get(0).at("/metadata/name").asString());
    assertThat(problems()).noneMatch(problem -> problem.contains("events"));
  }

  @Test
  void aLostEventLeavesHealthAfterAWhile() {
    PodView web = put(pod("web").terminationGracePeriodSeconds(600));
    killer = victim -> {};
    server.refuse(request -> request.is("create", "events"), 404);
    start(plugin.names(forced(web)));
    round();
    await().until(() -> problems().toString().contains("cannot create events"));

    clock.advance(Duration.ofMinutes(6));

    assertThat(problems()).noneMatch(problem -> problem.contains("events"));
  }

  @Test
  void aStopDuringWritesWarnsOfNothing() {
    killer = victim -> {};
    server.hold(ApiRequest::isWrite);
    start(plugin.names(forced(put("web"))).says(condition(NODE_CONDITION, "Low", "NoSchedule")));
    round();
    await().until(() -> server.requests().stream().filter(ApiRequest::isWrite).count() == 2);
    ListAppender<ILoggingEvent> logged = new ListAppender<>();
    Logger logger = (Logger) LoggerFactory.getLogger("io.davit.eviction");
    logger.setLevel(Level.WARN);
    logged.start();
    logger.addAppender(logged);
    try {
      agent.close();
    } finally {
      logger.detachAppender(logged);
      logger.setLevel(null);
    }

    assertThat(logged.list).isEmpty();
  }
}

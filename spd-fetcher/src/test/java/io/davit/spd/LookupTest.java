package io.davit.spd;

import static io.davit.spd.SpdLookup.Status.FOUND;
import static io.davit.spd.SpdLookup.Status.INVALID_NAME;
import static io.davit.spd.SpdLookup.Status.NOT_FOUND;
import static io.davit.spd.SpdLookup.Status.NOT_NAMED;
import static io.davit.spd.SpdLookup.Status.UNAVAILABLE;
import static io.davit.testkit.PodBuilder.pod;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.read.ListAppender;
import io.davit.core.PodView;
import io.davit.spd.internal.ProfileKey;
import io.davit.spd.internal.ProfileTable;
import io.davit.spd.internal.RequestQueue;
import io.davit.testkit.FakeApiServer.Fault;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.slf4j.LoggerFactory;

class LookupTest extends Rig {
  private static PodView naming(String profile) {
    return pod("p").namespace("ns").annotation(SpdFetcher.POD_ANNOTATION, profile).build();
  }

  /** Each answer has the queue set its timer anew, which must not overlap a step of the clock. */
  private void startPacedAndAnswerOnly(String name) {
    server.hold(request -> request.is("get", SPD) && !request.name().equals(name));
    start(builder -> builder.requestsPerSecond(5));
  }

  @Test
  void findsAPodsProfileThroughItsAnnotation() {
    publish("web", "h1");
    start();

    SpdLookup first = fetcher.lookup(naming(" web\n"));

    assertThat(first.profile().orElseThrow().hash()).isEqualTo("h1");
    assertThat(fetcher.lookupAsync(naming("web"))).isCompletedWithValue(first);
    assertThat(fetcher.lookup("ns ", " web")).isSameAs(first);
    assertThat(gets())
        .singleElement()
        .satisfies(get -> assertThat(get.query()).isEqualTo(Map.of("resourceVersion", "0")));
  }

  @Test
  void aResolverReplacesTheAnnotation() {
    publish("web", "h1");
    start(builder -> builder.resolver(pod -> pod.label("app")));

    assertThat(fetcher.lookup(pod("p").namespace("ns").label("app", "web").build()).status())
        .isEqualTo(FOUND);
    assertThat(fetcher.lookup(naming("web")).status()).isEqualTo(NOT_NAMED);
  }

  @Test
  void missingUnnamedAndUnavailableAreDifferentAnswers() {
    server.refuse(request -> request.name().equals("secret"), 403);
    start();

    assertThat(lookup("missing").status()).isEqualTo(NOT_FOUND);
    assertThat(lookup("missing").profile()).isEmpty();
    assertThat(fetcher.lookup(pod("p").build()).status()).isEqualTo(NOT_NAMED);
    assertThat(fetcher.lookupAsync(naming(" ")).join().status()).isEqualTo(NOT_NAMED);
    assertThat(lookup("secret").status()).isEqualTo(UNAVAILABLE);
    assertThatThrownBy(lookup("secret")::profile)
        .isInstanceOf(SpdException.class)
        .hasMessageContaining(
            "\"get\" on \"" + SPD + "\" in API group \"workload.katalyst.kubewharf.io\"");
    advanceUntil(() -> total("spd_manager_cache_not_found") == 4);
  }

  @Test
  void anInvalidNameReachesNeitherAUrlNorAFile() {
    start();

    for (String name : List.of("../x", "a/b", "..", "a?b", "Web", "a\nb", "a".repeat(254))) {
      assertThat(fetcher.lookup(naming(name)).status()).isEqualTo(INVALID_NAME);
      assertThatThrownBy(lookup(name)::profile).hasMessageStartingWith("profile name \"");
    }
    assertThat(fetcher.lookupAsync("a.b", "web").join().problem().orElseThrow())
        .startsWith("namespace");

    assertThat(gets()).isEmpty();
    assertThat(stateDir).isEmptyDirectory();
  }

  @Test
  void aPodThatNamesAnImpossibleProfileHasNoneAndIsNamed() {
    start();

    assertThat(fetcher.lookup(naming("My_App")).profile()).isEmpty();
    assertThat(fetcher.lookupAsync(naming("My_App")).join().profile()).isEmpty();

    assertThat(problems())
        .containsOnlyOnce("has no profile: profile name \"My_App\"")
        .startsWith("pod ns/");
    advanceUntil(() -> {
      clock.advance(Duration.ofMinutes(1));
      return !problems().contains("My_App");
    });
  }

  @Test
  void aProfilesMetersEndWithIt() {
    server.put(SPD, profile("web", "h1"));
    start(builder -> builder.unusedTimeout(Duration.ofSeconds(10)));
    assertThat(hash("web")).isEqualTo("h1");
    assertThat(hash("missing")).isEqualTo("none");
    assertThat(meters.getMeters()).anyMatch(meter -> meter.getId().getTag("spdName") != null);

    advanceUntil(() ->
        meters.getMeters().stream().allMatch(meter -> meter.getId().getTag("spdName") == null));
  }

  @Test
  void eachProfileFailsAndRecoversByItself() {
    ListAppender<ILoggingEvent> logged = new ListAppender<>();
    logged.list = new CopyOnWriteArrayList<>();
    Logger logger = (Logger) LoggerFactory.getLogger("io.davit.spd");
    logged.start();
    logger.addAppender(logged);
    logger.setLevel(Level.INFO);
    try {
      Fault first = server.refuse(request -> request.name().equals("first"), 403);
      server.refuse(request -> request.name().equals("second"), 403);
      start();
      assertThat(lookup("first").status()).isEqualTo(UNAVAILABLE);
      assertThat(lookup("second").status()).isEqualTo(UNAVAILABLE);

      first.close();
      advanceUntil(() -> lookup("first").status() == NOT_FOUND);

      assertThat(logged.list)
          .map(ILoggingEvent::getFormattedMessage)
          .filteredOn(line -> line.contains("works again"))
          .containsExactly("fetching profile ns/first works again");
    } finally {
      logger.detachAppender(logged);
      logger.setLevel(null);
    }
  }

  @Test
  void concurrentMissesShareOneRequestAndASlowProfileDelaysNoOther() {
    server.put(SPD, profile("slow", "h1"));
    server.put(SPD, profile("quick", "h2"));
    Fault slow = server.hold(request -> request.name().equals("slow"));
    start();

    List<CompletableFuture<SpdLookup>> waiting =
        IntStream.range(0, 100).mapToObj(i -> fetcher.lookupAsync("ns", "slow")).toList();
    fetcher.lookupAsync("ns", "slow").cancel(true);
    assertThat(hash("quick")).isEqualTo("h2");
    assertThat(waiting).noneMatch(CompletableFuture::isDone);
    slow.close();

    assertThat(waiting).allMatch(lookup -> lookup.join().status() == FOUND);
    assertThat(gets()).hasSize(2);
  }

  @Test
  void theFirstLookupWaitsABoundedTimeAndTheRequestGoesOn() {
    publish("web", "h1");
    Fault slow = server.hold(request -> request.is("get", SPD));
    start(builder -> builder.lookupTimeout(Duration.ofMillis(20)));

    assertThat(lookup("web").problem())
        .contains("cannot get profile ns/web: no answer within 20ms");
    CompletableFuture<SpdLookup> async = fetcher.lookupAsync("ns", "web");
    advanceUntil(async::isDone);
    assertThat(async.join().status()).isEqualTo(UNAVAILABLE);

    slow.close();
    await().until(() -> lookup("web").status() == FOUND);
    assertThat(gets()).hasSize(1);
  }

  @Test
  void aCachedLookupDoesNotWaitForARefresh() {
    publish("web", "h1");
    start();
    assertThat(hash("web")).isEqualTo("h1");
    server.hold(request -> request.is("get", SPD));

    publish("web", "h2");
    advanceUntil(() -> gets().size() == 2);

    assertThat(fetcher.lookupAsync("ns", "web")).isCompleted();
    assertThat(hash("web")).isEqualTo("h1");
  }

  @Test
  void anInterruptOrAClosingFetcherEndsTheWait() {
    server.hold(request -> request.is("get", SPD));
    start();
    CompletableFuture<SpdLookup> waiting = fetcher.lookupAsync("ns", "web");

    Thread.currentThread().interrupt();
    SpdLookup interrupted = lookup("web");
    assertThat(Thread.interrupted()).isTrue();
    fetcher.close();

    assertThat(interrupted.status()).isEqualTo(UNAVAILABLE);
    assertThat(waiting.join().problem()).contains("the profile fetcher is not running");
    assertThat(lookup("web").status()).isEqualTo(UNAVAILABLE);
  }

  @Test
  void aMillionMissingNamesCostBoundedMemoryAndRequestsAndStarveNoRealProfile() {
    publish("web", "h1");
    startPacedAndAnswerOnly("web");

    int admitted = 0;
    for (int i = 0; i < 1_000_000; i++) {
      SpdLookup now = fetcher.lookupAsync("ns", "missing-" + i).getNow(null);
      admitted += now == null || now.status() != UNAVAILABLE ? 1 : 0;
    }

    assertThat(admitted).isEqualTo(ProfileTable.MAX_UNKNOWN_NAMES);
    assertThat(lookup("more").problem().orElseThrow())
        .contains("limit of 4000 names without a profile");
    await().until(() -> gets().size() == 5);
    CompletableFuture<SpdLookup> real = fetcher.lookupAsync("ns", "web");
    assertThat(fetcher.health().ready()).isTrue();
    advance(1);
    assertThat(real.join().status()).isEqualTo(FOUND);
    assertThat(gets()).hasSizeLessThanOrEqualTo(10);
    advance(5);
    assertThat(problems()).contains("refused 997001 lookups");
    advanceUntil(() -> !fetcher.lookupAsync("ns", "more").isDone());
  }

  @Test
  void onlySoManyRequestsAreUnderWayAtOnce() {
    Fault slow = server.hold(request -> request.is("get", SPD));
    start(builder -> builder.requestsPerSecond(1000));
    List<CompletableFuture<SpdLookup>> waiting =
        IntStream.range(0, 300).mapToObj(i -> fetcher.lookupAsync("ns", "p" + i)).toList();

    await().until(() -> gets().size() == RequestQueue.MAX_RECENT);
    advance(10);
    await().until(() -> gets().size() == RequestQueue.MAX_IN_FLIGHT);
    advance(1);
    assertThat(gets()).hasSize(RequestQueue.MAX_IN_FLIGHT);
    slow.close();
    assertThat(waiting).allMatch(lookup -> lookup.join().status() == NOT_FOUND);
  }

  @Test
  void theTableRefusesEvenListedNamesPastItsLimit() {
    ProfileTable table = new ProfileTable(SpdLookup::new);
    for (int i = 0; i < ProfileTable.MAX_NAMES; i++) {
      assertThat(table.await(new ProfileKey("ns", "p" + i), true, 0, entry -> {})).isNotDone();
    }

    assertThat(table.await(new ProfileKey("ns", "more"), true, 0, entry -> {}).join().problem())
        .contains("the profile cache is at its limit of 20000 names");
  }

  @Test
  void theBuilderRefusesWrongSettings() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> SpdFetcher.builder().cacheTtl(Duration.ZERO))
        .withMessageContaining("cacheTtl");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> SpdFetcher.builder().requestsPerSecond(0))
        .withMessageContaining("requestsPerSecond 0");
  }

  @Test
  void manySlowProfilesDelayNoOther() {
    server.put(SPD, profile("quick", "h1"));
    server.hold(request -> request.name().startsWith("slow"));
    start();
    List<CompletableFuture<SpdLookup>> slow =
        IntStream.range(0, 80).mapToObj(i -> fetcher.lookupAsync("ns", "slow-" + i)).toList();
    await().until(() -> gets().size() >= 32);
    CompletableFuture<SpdLookup> quick = fetcher.lookupAsync("ns", "quick");
    advance(2);
    assertThat(quick.join().status()).isEqualTo(FOUND);
    assertThat(slow).noneMatch(CompletableFuture::isDone);
  }

  @Test
  void aProfileThatTheCncDoesNotListIsFoundBehindAFloodOfMissingNames() {
    server.put(SPD, profile("unlisted", "h1"));
    startPacedAndAnswerOnly("unlisted");
    for (int i = 0; i < 30_000; i++) {
      var _ = fetcher.lookupAsync("ns", "missing-" + i);
    }
    assertThat(fetcher.health().ready()).isTrue();
    advance(1);
    CompletableFuture<SpdLookup> real = fetcher.lookupAsync("ns", "unlisted");
    assertThat(fetcher.health().ready()).isTrue();
    advance(1);
    assertThat(real.join().status()).isEqualTo(FOUND);
  }

  @Test
  void aWaitingNameLeavesTheFloodOnceTheCncListsIt() {
    startPacedAndAnswerOnly("p500");
    List<CompletableFuture<SpdLookup>> waiting =
        IntStream.range(0, 1000).mapToObj(i -> fetcher.lookupAsync("ns", "p" + i)).toList();
    await().until(() -> gets().size() == 5);
    publish("p500", "h1");
    await().until(() -> fetcher.cnc().isPresent());
    assertThat(fetcher.health().ready()).isTrue();
    advance(1);
    assertThat(waiting.get(500).join().status()).isEqualTo(FOUND);
  }
}

package io.davit.eviction;

import static io.davit.proto.eviction.ThresholdMetType.HARD_MET;
import static io.davit.proto.eviction.ThresholdMetType.NOT_MET;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import io.davit.core.PodView;
import io.davit.proto.eviction.EvictionRecord;
import io.davit.testkit.ApiRefusal;
import io.davit.testkit.FakeApiServer;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

/** A pod that cannot go now does not shield the others from a threshold. */
class BlockedPodTest extends Rig {
  private final WirePlugin plugin = new WirePlugin("plugin");

  private FakeApiServer.Fault protect(String namePrefix) {
    return server.refuse(
        request -> request.is("create", "pods") && request.name().startsWith(namePrefix), 429);
  }

  private void putBudget(String name, String selector, int allowed) {
    server.put(
        "poddisruptionbudgets",
        """
        {"metadata": {"namespace": "default", "name": "%s"}, "spec": {"selector": %s},
         "status": {"disruptionsAllowed": %d, "currentHealthy": 3, "desiredHealthy": 2,
                    "expectedPods": 4}}
        """
            .formatted(name, selector, allowed));
  }

  private boolean isGone(String pod) {
    return server.get("pods", "default", pod).isEmpty();
  }

  /**
   * One round for each pod. A round that overlapped a refusal, or came after the last pod had gone,
   * would try a protected pod again.
   */
  private void passOver(List<PodView> guarded, String last) {
    for (PodView pod : guarded) {
      assertThat(round()).containsExactly(pod.name());
      await().until(() -> events(pod).contains("EvictFailed"));
    }
    assertThat(round()).containsExactly(last);
    await().until(() -> isGone(last));
  }

  private List<EvictionRecord> lastRecords() {
    var requests = plugin.topRequests();
    return requests.get(requests.size() - 1).getCandidateEvictionRecordsList();
  }

  @Test
  void theNextPodGoesWhenABudgetProtectsTheLargest() {
    PodView guarded = put("guarded");
    FakeApiServer.Fault budget = protect("guarded");
    start(plugin.ranks(guarded, put("next")));

    passOver(List.of(guarded), "next");

    assertThat(events(guarded)).containsExactly("EvictFailed");
    plugin.meets(NOT_MET, "", 0);
    round();
    budget.close();
    for (int second = 0; second < 12; second++) {
      round();
    }
    assertThat(isGone("guarded")).as("once the pressure has gone").isFalse();
  }

  @Test
  void manyProtectedPodsAreEachPassedOverForAsLongAsThePressureLasts() {
    List<PodView> ranking = new ArrayList<>();
    for (int i = 0; i < 4; i++) {
      ranking.add(put("guarded-" + i));
    }
    ranking.add(put("small"));
    protect("guarded");
    start(plugin.ranks(ranking.toArray(PodView[]::new)));

    passOver(ranking.subList(0, 4), "small");
  }

  @Test
  void aSystemPodIsNeverAmongThoseToChooseFrom() {
    start(plugin.ranks(put(pod("system").annotation(QOS, "system_cores")), put("next")));

    assertThat(round()).containsExactly("next");
  }

  @Test
  void aPodThatIsRefusedForAnotherCauseGivesWayToo() {
    PodView odd = put(pod("odd").terminationGracePeriodSeconds(600));
    server.refuse(request -> request.is("create", "pods") && request.name().equals("odd"), 500);
    start(plugin.ranks(odd, put("next")));

    roundsUntil(() -> isGone("next"));
  }

  @Test
  void aBusyServerIsNotTakenForABudget() {
    PodView largest = put("largest");
    FakeApiServer.Fault busy =
        server.intercept(request -> {
          if (request.is("create", "pods")) {
            throw new ApiRefusal(429, "too many requests", 3);
          }
        });
    start(plugin.ranks(largest, put("next")));
    round();
    await().until(() -> evictions().size() == 1);

    assertThat(round()).isEmpty();

    busy.close();
  }

  @Test
  void aPodThatTakesLongToStopShieldsOthersForAMinuteOnly() {
    killer = victim -> {};
    start(plugin.ranks(put(pod("slow").terminationGracePeriodSeconds(3600)), put("next")));
    assertThat(round()).containsExactly("slow");
    assertThat(round()).isEmpty();

    for (int second = 0; second < 55; second++) {
      round();
    }
    assertThat(victims).hasSize(1);

    roundsUntil(() -> victims.size() == 2);
    assertThat(victims.get(1).pod().name()).isEqualTo("next");
  }

  @Test
  void withNobodyElseToNameItSaysSoAndTriesTheProtectedPodAgain() {
    put("bystander");
    FakeApiServer.Fault budget = protect("guarded");
    start(plugin.ranks(put("guarded")));

    roundsUntil(() -> problems().toString().contains("nothing can be evicted"));

    assertThat(problems())
        .contains(
            "eviction plugin plugin: its hard threshold \"memory\" is met, and nothing can be"
                + " evicted: it names only default/guarded");
    assertThat(manager.health().ready()).isTrue();

    budget.close();
    roundsUntil(() -> isGone("guarded"));
    roundsUntil(() -> problems().toString().contains("it names no pod"));
    plugin.meets(NOT_MET, "", 0);
    roundsUntil(() -> problems().isEmpty());
  }

  @Test
  void aPluginMayStillNameAPodThatWasPassedOver() {
    PodView system = put(pod("system").annotation(QOS, "system_cores"));
    start(plugin.meets(HARD_MET, "memory", 0, system, put("plain")));

    assertThat(round()).containsExactly("plain");
    assertThat(problems()).isEmpty();
  }

  @Test
  void thePluginGetsEachPodsBudget() {
    PodView web = put(pod("web").label("app", "web"));
    PodView db = put(pod("db").label("app", "db").label("tier", "data"));
    PodView plain = put(pod("plain").label("tier", "data").label("free", ""));
    putBudget("web", "{\"matchLabels\": {\"app\": \"web\"}}", 1);
    putBudget(
        "data",
        """
        {"matchExpressions": [{"key": "tier", "operator": "In", "values": ["data"]},
                              {"key": "app", "operator": "NotIn", "values": ["web"]},
                              {"key": "free", "operator": "DoesNotExist"}]}
        """,
        0);
    putBudget("nobody", "null", 0);
    start(plugin.ranks());

    round();
    round();

    assertThat(lastRecords())
        .map(
            EvictionRecord::getUid,
            EvictionRecord::getHasPdb,
            EvictionRecord::getDisruptionsAllowed,
            EvictionRecord::getCurrentHealthy,
            EvictionRecord::getDesiredHealthy,
            EvictionRecord::getExpectedPods)
        .containsExactly(
            tuple(db.uid(), true, 0, 3, 2, 4),
            tuple(plain.uid(), false, 0, 0, 0, 0),
            tuple(web.uid(), true, 1, 3, 2, 4));
    assertThat(server.requests("list", "poddisruptionbudgets")).hasSize(1);
  }

  @Test
  void budgetsAreNotReadWithoutPressure() {
    put("web");
    start(plugin);

    round();

    assertThat(server.requests("list", "poddisruptionbudgets")).isEmpty();
  }

  @Test
  void aPodIsOfferedAgainOnceItsBudgetAllowsADisruption() {
    PodView guarded = put(pod("guarded").label("app", "web"));
    PodView next = put("next");
    putBudget("web", "{\"matchLabels\": {\"app\": \"web\"}}", 0);
    FakeApiServer.Fault budget = protect("guarded");
    start(plugin.ranks(guarded, next));
    passOver(List.of(guarded), "next");
    plugin.meets(NOT_MET, "", 0);
    round();

    budget.close();
    putBudget("web", "{\"matchLabels\": {\"app\": \"web\"}}", 1);
    long later = clock.nanoTime() + Duration.ofSeconds(31).toNanos();
    while (clock.nanoTime() < later) {
      round();
    }
    plugin.ranks(guarded, put("small"));

    assertThat(round()).containsExactly("guarded");
  }

  @Test
  void withoutTheRightToListBudgetsARefusalStillTells() {
    PodView guarded = put("guarded");
    protect("guarded");
    server.refuse(request -> request.is("list", "poddisruptionbudgets"), 403);
    start(plugin.ranks(guarded, put("next")));

    roundsUntil(() -> isGone("next"));

    assertThat(lastRecords())
        .map(EvictionRecord::getUid, EvictionRecord::getHasPdb)
        .containsExactly(tuple(guarded.uid(), true));
    assertThat(problems()).anyMatch(problem -> problem.contains("poddisruptionbudgets"));
  }
}

package io.davit.eviction;

import static io.davit.eviction.WirePlugin.condition;
import static io.davit.eviction.WirePlugin.forced;
import static io.davit.eviction.WirePlugin.grace;
import static io.davit.eviction.WirePlugin.soft;
import static io.davit.proto.eviction.ConditionType.NODE_CONDITION;
import static io.davit.proto.eviction.ThresholdMetType.HARD_MET;
import static io.davit.proto.eviction.ThresholdMetType.NOT_MET;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import com.google.protobuf.ByteString;
import io.davit.core.PluginStatus;
import io.davit.core.PodView;
import io.davit.proto.eviction.EvictPod;
import io.grpc.Status;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;

class BadPluginTest extends Rig {
  private static final long TOO_LONG = Duration.ofDays(365).toSeconds() + 1;

  private final WirePlugin bad = new WirePlugin("bad");
  private final WirePlugin good = new WirePlugin("good");

  @Test
  void aResponseWithAnyFaultIsRefusedWholeAndByName() {
    PodView web = put("web");
    PodView other = put("other");
    PodView critical = put(pod("critical").priority(2_000_000_000));
    PodView elsewhere = put(pod("elsewhere").nodeName("node-2"));
    start(bad, good);
    EvictPod.Builder json = forced(web).setPod(ByteString.copyFromUtf8("{}"));

    refused("GetEvictPods", "\"default/critical\"", () -> bad.names(forced(web), forced(critical)));
    refused("GetEvictPods", "was not offered", () -> bad.names(forced(web), soft(elsewhere)));
    refused("GetEvictPods", "UID \"old\"", () -> bad.names(forced(pod("web").uid("old").build())));
    refused("GetEvictPods", "UID \"\"", () -> bad.names(forced(web).clearPod()));
    refused("GetEvictPods", "not a core/v1 Pod", () -> bad.names(forced(web), json));
    refused("GetEvictPods", "-1 s", () -> bad.names(forced(web).setDeletionOptions(grace(-1))));
    refused(
        "GetEvictPods",
        "365 days",
        () -> bad.names(forced(web).setDeletionOptions(grace(TOO_LONG))));
    refused(
        "GetEvictPods",
        "taint key",
        () -> bad.names(forced(web)).says(condition(NODE_CONDITION, "a b", "NoSchedule")));
    refused("ThresholdMet", "365 days", () -> bad.meets(HARD_MET, "cpu", TOO_LONG, web));
    refused(
        "ThresholdMet",
        "met_type 7",
        () -> bad.threshold = bad.threshold.toBuilder().setMetTypeValue(7).build());
    refused(
        "ThresholdMet",
        "was not offered",
        () ->
            bad.threshold =
                bad.meets(HARD_MET, "cpu", 0, web).threshold.toBuilder()
                    .addCandidatePods(critical.bytes())
                    .build());
    refused(
        "GetTopEvictionPods", "was not offered", () -> bad.meets(HARD_MET, "", 0, web, critical));
    refused(
        "GetTopEvictionPods",
        "\"default/web\"",
        () ->
            bad.threshold =
                bad.meets(HARD_MET, "cpu", 0, web).threshold.toBuilder()
                    .addCandidatePods(other.bytes())
                    .build());

    good.names(forced(other));
    assertThat(round()).containsExactly("other");
    assertThat(
            meters
                .counter("eviction_plugin_refused", "name", "bad", "method", "GetEvictPods")
                .count())
        .isEqualTo(8);
  }

  private void refused(String method, String why, Runnable fault) {
    bad.evict = bad.evict.getDefaultInstanceForType();
    bad.meets(NOT_MET, "", 0);
    fault.run();

    assertThat(round()).isEmpty();

    assertThat(problems())
        .singleElement()
        .asString()
        .startsWith("eviction plugin bad: " + method + " refused: ")
        .contains(why);
    assertThat(manager.health().ready()).isTrue();
    assertThat(manager.plugins())
        .map(PluginStatus::name, status -> status.problems().size())
        .containsExactly(tuple("bad", 1), tuple("good", 0));
  }

  @Test
  void oneFailedCallDoesNotSkipTheOther() {
    PodView a = put("a");
    bad.meets(HARD_MET, "cpu", 0, a).fails("GetEvictPods", new IllegalStateException("two\nlines"));
    start(bad);
    assertThat(round()).containsExactly("a");
    assertThat(problems())
        .containsExactly("eviction plugin bad: GetEvictPods failed: UNKNOWN: two\\x0alines");

    bad.gates.clear();
    bad.names(forced(put("b"))).fails("ThresholdMet", new IllegalStateException("no"));
    assertThat(round()).containsExactly("b");

    bad.gates.clear();
    bad.names().meets(NOT_MET, "", 0);
    round();
    assertThat(problems()).isEmpty();
  }

  @Test
  void aSlowPluginHoldsNobodyUpAndItsLateAnswerSharesTheBurst() {
    CompletableFuture<Boolean> gate = new CompletableFuture<>();
    bad.names(forced(put("late-1")), forced(put("late-2"))).gates.put("GetEvictPods", gate);
    builder.burst(2);
    start(bad, good);
    clock.advance(Duration.ofSeconds(1));
    await().until(() -> bad.requests.size() == 2 && good.requests.size() == 3);
    settle();
    clock.advance(Duration.ofMillis(500));
    await().until(() -> rounds() == 1);

    good.names(forced(put("prompt")));
    roundsUntil(() -> !victims.isEmpty());
    assertThat(bad.requests).as("one call at a time").hasSize(2);
    gate.complete(true);

    await().until(() -> victims.size() == 2);
    settle();
    assertThat(gauge("victims_cnt", "type", "total")).isEqualTo(2);
    assertThat(victims).map(victim -> victim.pod().name()).containsExactly("prompt", "late-1");
  }

  @Test
  void aPluginThatHangsMissesItsDeadlineByName() {
    bad.gates.put("GetToken", new CompletableFuture<>());
    bad.gates.put("GetEvictPods", new CompletableFuture<>());
    builder.callTimeout(Duration.ofMillis(100));
    start(bad);

    round();

    assertThat(problems().get(0))
        .startsWith("eviction plugin bad: GetEvictPods failed: DEADLINE_EXCEEDED");
  }

  @Test
  void aStoppedPluginIsNotCalledHarmsNoHealthAndIsForgotten() {
    start(bad, good);
    round();

    sockets.get("bad").close();
    await().until(() -> !manager.plugins().get(0).registered());
    round();

    assertThat(problems()).isEmpty();
    assertThat(meters.counter("eviction_plugin_called", "name", "bad").count()).isOne();
    clock.advance(Duration.ofMinutes(5));
    await()
        .untilAsserted(
            () -> assertThat(manager.plugins()).map(PluginStatus::name).containsExactly("good"));
    roundsUntil(() -> meters.find("eviction_plugin_called").tag("name", "bad").meters().isEmpty());
    assertThat(meters.getMeters()).noneMatch(meter -> "bad".equals(meter.getId().getTag("name")));
    assertThat(meters.counter("eviction_plugin_called", "name", "good").count()).isPositive();
  }

  @Test
  void theAnswerOfAPluginThatDiedMidRoundIsDropped() {
    bad.names(forced(put("web"))).gates.put("ThresholdMet", new CompletableFuture<>());
    start(bad, good);
    CompletableFuture<Boolean> gate = new CompletableFuture<>();
    good.gates.put("GetEvictPods", gate);
    clock.advance(Duration.ofSeconds(1));
    await().until(() -> bad.requests.size() == 3);

    sockets.get("bad").close();
    await().until(() -> !manager.plugins().get(0).registered());
    gate.complete(true);

    await().until(() -> rounds() == 1);
    assertThat(gauge("victims_cnt", "type", "total")).isZero();
  }

  @Test
  void podsOverAGoPluginsLimitAreSentWholeAndTheRefusalIsExplained() {
    for (int i = 0; i < 5; i++) {
      put(pod("big-" + i).annotation("filler", "x".repeat(1 << 20)));
    }
    bad.fails("GetEvictPods", Status.RESOURCE_EXHAUSTED.asRuntimeException());
    start(bad, good);

    round();

    assertThat(good.lastOffer()).hasSize(5);
    assertThat(problems())
        .singleElement()
        .asString()
        .matches(
            "eviction plugin bad: GetEvictPods failed: the pods come to 524\\d+ bytes, over the 4 MiB.*");
  }

  @Test
  void aPodThatCannotBeReadIsLeftOutByName() {
    PodView fine = put("fine");
    server.put(PodView.of(pod("odd").build().bytes().concat(ByteString.fromHex("1a020801"))));
    start(good);

    round();

    assertThat(good.lastOffer()).containsExactly(fine);
    assertThat(problems()).singleElement().asString().startsWith("pod default/odd is not offered");
  }
}

package io.davit.eviction;

import static io.davit.eviction.WirePlugin.condition;
import static io.davit.eviction.WirePlugin.forced;
import static io.davit.proto.eviction.ConditionType.NODE_CONDITION;
import static io.davit.proto.eviction.ThresholdMetType.HARD_MET;
import static io.davit.proto.eviction.ThresholdMetType.NOT_MET;
import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.PodView;
import io.davit.proto.eviction.ThresholdMetResponse;
import io.grpc.Status;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** The status page and the metrics that explain evictions. */
class SayWhyTest extends Rig {
  private final WirePlugin plugin = new WirePlugin("plugin");

  SayWhyTest() {
    servesHttp = true;
  }

  private JsonNode page(String query) throws IOException {
    int port = agent.httpAddress().orElseThrow().getPort();
    URI uri = URI.create("http://127.0.0.1:" + port + "/evictions" + query);
    try (InputStream body = uri.toURL().openStream()) {
      return JsonMapper.shared().readTree(body);
    }
  }

  private String outcome(String pod) throws IOException {
    JsonNode found = page("?pod=default/" + pod).at("/pods/0");
    return found.path("outcome").asString("") + ": " + found.path("detail").asString("");
  }

  private void observes(double value) {
    plugin.threshold =
        plugin.threshold.toBuilder().setObservedValue(value).setThresholdValue(0.9).build();
  }

  @Test
  void thePageTellsWhoWasEvictedAndWhoWasPassedOver() throws IOException {
    PodView guarded = put("guarded");
    put(pod("critical").priority(2_000_000_000));
    server.refuse(request -> request.is("create", "pods") && request.name().equals("guarded"), 429);
    start(plugin.ranks(guarded, put("next")));
    observes(0.95);

    round();
    await().until(() -> outcome("guarded").startsWith("failed"));
    round();
    await().until(() -> outcome("next").startsWith("evicted"));

    assertThat(outcome("guarded")).startsWith("passed over").contains("429");
    JsonNode page = page("");
    assertThat(page.path("state").asString()).isEqualTo("acting");
    assertThat(page.path("rounds").findValuesAsString("pod"))
        .containsExactly("default/next", "default/guarded");
    assertThat(page.at("/rounds/0").toString())
        .contains("\"threshold\":\"hard met\"", "\"observed\":0.95", "\"limit\":0.9")
        .contains("met: observed 0.95, limit 0.9");
    assertThat(page.path("exempt").toString()).contains("default/critical", "is critical");
    assertThat(page("?pod=default/next").path("exempt")).isEmpty();
  }

  @Test
  void thePageTellsWhyNobodyGoesYet() throws IOException {
    killer = _ -> {};
    builder.burst(1);
    start(plugin.names(forced(put("a")), forced(put("b"))).meets(HARD_MET, "cpu", 600));

    round();

    assertThat(outcome("b")).isEqualTo("left alone: the round's burst of 1 was used up");
    assertThat(page("").at("/rounds/0/note").asString()).contains("grace period of 600 s");
  }

  @Test
  void onlyTheLastRoundsAreKept() throws IOException {
    start(plugin);
    for (int i = 0; i < 15; i++) {
      round();
    }

    assertThat(page("").path("rounds")).hasSize(12);
  }

  @Test
  void aThresholdIsAMetricForAsLongAsThePluginGivesIt() {
    start(plugin.meets(NOT_MET, "memory", 0));
    observes(0.5);
    round();
    assertThat(gauge("eviction_observed_value", "name", "plugin", "scope", "memory"))
        .isEqualTo(0.5);
    assertThat(gauge("eviction_threshold_value", "name", "plugin")).isEqualTo(0.9);
    assertThat(gauge("eviction_threshold_met", "name", "plugin")).isZero();

    plugin.threshold = ThresholdMetResponse.newBuilder().setMetType(HARD_MET).build();
    round();
    assertThat(meters.find("eviction_threshold_met").gauges()).hasSize(1);
    assertThat(gauge("eviction_threshold_met", "name", "plugin")).isEqualTo(2);

    plugin.fails("ThresholdMet", Status.INTERNAL.asRuntimeException());
    round();
    assertThat(meters.find("eviction_observed_value").gauges()).isEmpty();
  }

  @Test
  void aTaintIsAMetricWhileItIsInForce() throws IOException {
    builder.conditionPeriod(Duration.ofSeconds(2));
    start(plugin.says(condition(NODE_CONDITION, "Low", "NoSchedule")));

    roundsUntil(() -> meters.find("eviction_taint").gauge() != null);

    assertThat(gauge("eviction_taint", "key", "node.katalyst.kubewharf.io/Low")).isOne();
    assertThat(page("").at("/taints/0/effect").asString()).isEqualTo("NoSchedule");

    plugin.evict = plugin.evict.toBuilder().clearCondition().build();
    roundsUntil(() -> meters.find("eviction_taint").gauge() == null);
  }
}

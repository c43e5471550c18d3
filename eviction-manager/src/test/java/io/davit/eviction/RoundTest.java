package io.davit.eviction;

import static io.davit.eviction.WirePlugin.condition;
import static io.davit.eviction.WirePlugin.forced;
import static io.davit.eviction.WirePlugin.grace;
import static io.davit.eviction.WirePlugin.soft;
import static io.davit.proto.eviction.ConditionType.NODE_CONDITION;
import static io.davit.proto.eviction.ThresholdMetType.HARD_MET;
import static io.davit.proto.eviction.ThresholdMetType.NOT_MET;
import static io.davit.proto.eviction.ThresholdMetType.SOFT_MET;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.tuple;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnknownFieldSet;
import io.davit.core.PluginStatus;
import io.davit.core.PodView;
import io.davit.core.PodView.ContainerState;
import io.davit.proto.eviction.EvictPod;
import io.davit.proto.eviction.GetEvictPodsRequest;
import io.davit.proto.eviction.GetThresholdMetRequest;
import io.davit.proto.eviction.GetTopEvictionPodsRequest;
import io.davit.skeleton.Eviction;
import io.davit.skeleton.EvictionPlugin;
import io.davit.skeleton.Evictions;
import io.davit.testkit.ApiRequest;
import io.davit.testkit.FakeApiServer;
import io.davit.testkit.PodBuilder;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class RoundTest extends Rig {
  private final WirePlugin first = new WirePlugin("first");
  private final WirePlugin second = new WirePlugin("second");

  @Test
  void offersTheActiveUnprotectedPodsOfThisNodeWhole() {
    ByteString unknown =
        UnknownFieldSet.newBuilder().mergeVarintField(999, 1).build().toByteString();
    PodView plain = PodView.of(pod("plain").build().bytes().concat(unknown));
    server.put(plain);
    PodView pending = put(pod("pending").phase("Pending").priority(1_999_999_999));
    PodView system = put(pod("system").annotation(QOS, "system_cores"));
    PodView stopping =
        put(
            pod("stopping")
                .deletionTime(clock.now())
                .containerStatus("c", "", ContainerState.RUNNING));
    put(
        pod("stopped")
            .deletionTime(clock.now())
            .containerStatus("c", "", ContainerState.TERMINATED));
    put(pod("succeeded").phase("Succeeded"));
    put(pod("failed").phase("Failed"));
    put(pod("critical").priority(2_000_000_000));
    put(pod("mirror").annotation("kubernetes.io/config.mirror", "abc"));
    put(pod("static").annotation("kubernetes.io/config.source", "file"));
    put(pod("labelled").label("example.com/keep", ""));
    put(pod("annotated").annotation("example.com/spare", "false"));
    put(pod("elsewhere").nodeName("node-2"));
    builder.skipLabel(" example.com/keep\n").skipAnnotation("example.com/spare");
    start(first);

    assertThat(round()).isEmpty();

    assertThat(first.lastOffer()).containsExactly(pending, plain, stopping, system);
    assertThat(first.requests.get(1)).isInstanceOf(GetEvictPodsRequest.class);
    assertThat(((GetThresholdMetRequest) first.requests.get(2)).getActivePodsList())
        .containsExactly(pending.bytes(), plain.bytes(), stopping.bytes(), system.bytes());
    assertThat(first.requests).hasSize(3);
    assertThat(gauge("running_pod_cnt")).isEqualTo(9);
    assertThat(gauge("candidate_pod_cnt")).isEqualTo(4);
    assertThat(meters.counter("eviction_plugin_called", "name", "first").count()).isEqualTo(1);
    assertThat(problems()).isEmpty();
  }

  @Test
  void theBurstTakesTheLeastImportantAndCountsOnlyThose() {
    first.names(
        forced(put(pod("high").priority(9))),
        forced(put(pod("middle").priority(5))),
        forced(put(pod("low").priority(1))),
        forced(put(pod("reclaimed").priority(99).annotation(QOS, "reclaimed_cores"))),
        soft(put(pod("soft").priority(-1))));
    killer = victim -> {};
    start(first);

    assertThat(round()).containsExactly("low", "middle", "reclaimed");
    assertThat(gauge("victims_cnt", "type", "total")).isEqualTo(3);
    assertThat(meters.get("victims_cnt").tags("type", "plugin", "name", "first").gauges())
        .hasSize(3);
    assertThat(gauge("victims_cnt", "victim_name", "reclaimed", "qos", "reclaimed_cores")).isOne();

    assertThat(round()).as("those under way take no place").containsExactly("high", "soft");
    assertThat(round()).isEmpty();
  }

  @Test
  void aNegativeBurstIsNoLimit() {
    first.names(
        IntStream.range(0, 12)
            .mapToObj(i -> forced(put("p" + i)))
            .toArray(EvictPod.Builder[]::new));
    builder.burst(-1);
    start(first);

    assertThat(round()).hasSize(12);
  }

  @Test
  void podsCutByTheBurstAreForgotten() {
    first.names(forced(put("a")), forced(put("b")));
    builder.burst(1);
    start(first);
    assertThat(round()).containsExactly("a");

    first.names();

    assertThat(round()).isEmpty();
  }

  @Test
  void promotesOneSoftPodEachRoundLeastImportantFirst() {
    List<PodView> order =
        List.of(
            put(pod("z-reclaimed").priority(50).annotation(QOS, "reclaimed_cores")),
            put(PodBuilder.pod("y-no-priority").nodeName(NODE)),
            put(pod("x-negative").priority(-5)),
            put("v-plain"),
            put("w-plain"),
            put("b-cpu"),
            put("a-memory"));
    List<EvictPod.Builder> left =
        new ArrayList<>(order.stream().limit(5).map(WirePlugin::soft).toList());
    left.add(soft(put(pod("system").priority(-9).annotation(QOS, "system_cores"))));
    WirePlugin cpu = new WirePlugin("cpu").meets(SOFT_MET, "cpu", 0, order.get(5));
    second.meets(SOFT_MET, "memory", 0, order.get(6));
    start(first, second, cpu);

    for (PodView next : order) {
      first.names(left.toArray(EvictPod.Builder[]::new));
      assertThat(round()).containsExactly(next.name());
      awaitGone(next);
      left.removeIf(entry -> entry.getPod().equals(next.bytes()));
    }
  }

  @Test
  void noFurtherSoftPodGoesWhileTheChosenOneIsStopping() {
    first.names(soft(put("a")), soft(put("b")));
    killer = victim -> {};
    start(first);

    assertThat(round()).containsExactly("a");
    assertThat(round()).isEmpty();
  }

  @Test
  void aForcedPodDoesNotUseUpThePromotionAndALaterEntryWins() {
    PodView both = put("a-both");
    first.names(forced(both).setReason("early"), soft(both), soft(put("b")));
    second.names(forced(both).setReason("late").setEvictionPluginName("someone-else"));
    start(first, second);

    assertThat(round()).containsExactly("a-both", "b");
    assertThat(victims).map(Victim::plugin, Victim::reason).contains(tuple("second", "late"));
  }

  @Test
  void aThresholdMustHoldInEveryRoundOfItsGracePeriod() {
    PodView one = put("one");
    PodView two = put("two");
    start(first.meets(SOFT_MET, "cpu", 2, one));
    round();
    round();
    first.meets(NOT_MET, "cpu", 0, one);
    round();
    first.meets(SOFT_MET, "cpu", 2, one);
    round();
    round();
    first.fails("ThresholdMet", new IllegalStateException("no data"));
    round();
    first.gates.clear();
    round();
    round();
    assertThat(first.topRequests()).isEmpty();

    first.meets(HARD_MET, "memory", 2, one, two);

    assertThat(round()).as("a new scope and level keep the timer").containsExactly("one", "two");
    assertThat(first.topRequests())
        .map(GetTopEvictionPodsRequest::getTopN, GetTopEvictionPodsRequest::getEvictionScope)
        .containsExactly(tuple(1L, "memory"));
  }

  @Test
  void aThresholdWithANegativeGracePeriodIsConfirmedAtOnce() {
    start(first.meets(HARD_MET, "memory", -1, put("web")));

    assertThat(round()).containsExactly("web");
  }

  @Test
  void aSoftThresholdAsksAmongItsCandidatesAndIgnoresDeletionOptions() {
    put("bystander");
    PodView a = put(pod("a").terminationGracePeriodSeconds(7));
    PodView b = put("b");
    first.meets(SOFT_MET, "cpu", 0, a, b);
    ByteString stub = PodBuilder.pod("a").build().bytes();
    first.threshold =
        first.threshold.toBuilder().addCandidatePods(stub).addCandidatePods(b.bytes()).build();
    first.top = first.top.toBuilder().setDeletionOptions(grace(0)).build();
    start(first);

    assertThat(round()).containsExactly("a");
    assertThat(victims.get(0).gracePeriod()).hasSeconds(7);
    assertThat(first.topRequests().get(0).getTopN()).isZero();
    assertThat(first.topRequests().get(0).getActivePodsList())
        .containsExactly(a.bytes(), b.bytes());
  }

  @Test
  void aPodForcedTwiceGetsBothReasonsAndTheLongerGracePeriod() {
    PodView a = put("a");
    PodView b = put("b");
    PodView c = put("c");
    first.names(
        forced(a).setDeletionOptions(grace(20)),
        forced(b).setDeletionOptions(grace(5)),
        forced(c).setDeletionOptions(grace(3)));
    first.meets(HARD_MET, "cpu", 0, c);
    second.meets(HARD_MET, "memory", 0, a, b);
    second.top = second.top.toBuilder().setDeletionOptions(grace(10)).build();
    start(first, second);

    round();

    assertThat(victims)
        .map(victim -> victim.pod().name(), victim -> victim.gracePeriod().toSeconds())
        .containsExactlyInAnyOrder(tuple("a", 20L), tuple("b", 10L), tuple("c", 3L));
    assertThat(victims).allMatch(victim -> victim.reason().startsWith("asked; hard threshold"));
  }

  @Test
  void protectionAndGraceComeFromTheManagersOwnCopy() {
    put(pod("system").annotation(QOS, "system_cores"));
    PodView web = put(pod("web").terminationGracePeriodSeconds(30));
    first.names(forced(pod("system").build()), forced(pod("renamed").uid(web.uid()).build()));
    start(first);

    assertThat(round()).containsExactly("web");
    assertThat(victims.get(0).pod()).isEqualTo(web);
    assertThat(victims.get(0).gracePeriod()).hasSeconds(30);
  }

  @Test
  void aPodThatIsReplacedOrBecomesProtectedDuringTheCallIsSpared() {
    first.names(forced(put("replaced")), forced(put("promoted")), forced(put("plain")));
    CompletableFuture<Boolean> gate = new CompletableFuture<>();
    first.gates.put("GetEvictPods", gate);
    start(first);
    clock.advance(Duration.ofSeconds(1));
    await().until(() -> first.requests.size() == 2);

    put(pod("replaced").uid("another"));
    put(pod("promoted").annotation(QOS, "system_cores"));
    gate.complete(true);

    await().until(() -> rounds() == 1 && victims.size() == 1);
    assertThat(gauge("victims_cnt", "type", "total")).isOne();
    assertThat(victims.get(0).pod().name()).isEqualTo("plain");
  }

  @Test
  void nothingIsAskedOrEvictedOnAStaleView() {
    first.names(forced(put("web")));
    CompletableFuture<Boolean> gate = new CompletableFuture<>();
    first.gates.put("GetEvictPods", gate);
    start(first, second);
    clock.advance(Duration.ofSeconds(1));
    await().until(() -> first.requests.size() == 2 && second.requests.size() == 3);

    FakeApiServer.Fault outage = server.refuse(request -> !request.isWrite(), 503);
    server.expireWatches();
    await().until(() -> !manager.health().ready());
    gate.complete(true);
    await().until(() -> rounds() == 1);
    round();

    assertThat(victims).isEmpty();
    assertThat(second.requests).hasSize(3);
    assertThat(meters.counter("eviction_round_skipped").count()).isOne();
    assertThat(problems())
        .contains("nothing is evicted until the view of this node's pods is fresh");

    outage.close();
    roundsUntil(() -> !victims.isEmpty());
  }

  @Test
  void aRoundLeftOutRestartsAThresholdsGracePeriod() {
    start(first.meets(HARD_MET, "cpu", 1, put("web")));
    round();
    FakeApiServer.Fault outage = server.refuse(request -> !request.isWrite(), 503);
    server.expireWatches();
    await().until(() -> !manager.health().ready());
    round();
    outage.close();

    roundsUntil(() -> first.requests(GetThresholdMetRequest.class).size() == 2);

    assertThat(first.topRequests()).isEmpty();
    assertThat(round()).containsExactly("web");
  }

  @Test
  void aDryRunAsksLogsAndCountsButWritesNothing() {
    server.put(
        "nodes",
        """
        {"metadata": {"name": "node-1"},
         "spec": {"taints": [{"key": "node.katalyst.kubewharf.io/Theirs", "effect": "NoSchedule"}]}}
        """);
    PodView told =
        put(pod("told").annotation("katalyst.kubewharf.io/pod_soft_evict_notify", "true"));
    first.names(forced(put("a")), soft(told)).says(condition(NODE_CONDITION, "Low", "NoSchedule"));
    first.meets(HARD_MET, "cpu", 0, put("b"));
    builder.dryRun(true);
    start(first);

    assertThat(round()).isEmpty();
    assertThat(round()).isEmpty();

    assertThat(gauge("dryrun_victims_cnt", "type", "total")).isEqualTo(3);
    assertThat(gauge("dryrun_victims_cnt", "name", "first", "victim_name", "b")).isOne();
    assertThat(meters.counter("dryrun_condition_cnt", "name", "first").count()).isEqualTo(2);
    assertThat(server.requests()).noneMatch(ApiRequest::isWrite);
    assertThat(noticeDir).doesNotExist();
  }

  @Test
  void dryRunCanBeSetForEachPluginAndChangedWhileRunning() {
    first.names(forced(put("a"))).says(condition(NODE_CONDITION, "Dry", "NoSchedule"));
    second.names(forced(put("b"))).says(condition(NODE_CONDITION, "Real", "NoSchedule"));
    builder.dryRunPlugins("*", " -second ");
    start(first, second);

    assertThat(round()).containsExactly("b");
    await().until(() -> taints().equals(List.of("node.katalyst.kubewharf.io/Real:NoSchedule")));

    manager.setDryRunPlugins("second");

    assertThat(round()).containsExactly("a");
  }

  @Test
  void hostsAPluginInItsOwnProcessWithoutAToken() {
    put("web");
    builder.tokenCheck(token -> Optional.empty()).add(new EvictAll());
    start();
    await().until(() -> manager.plugins().stream().anyMatch(PluginStatus::registered));

    assertThat(round()).containsExactly("web");
  }

  @Test
  void theBuilderRefusesWhatCannotWork() {
    builder.add(new EvictAll());
    Map<String, Runnable> mistakes =
        Map.of(
            "plugin all was added twice", () -> builder.add(new EvictAll()),
            "must be one name", () -> builder.dryRunPlugins("a,b"),
            "\"mem*\"", () -> builder.dryRunPlugins("mem*"),
            "skipLabel \"app=web\"", () -> builder.skipLabel("app=web"),
            "roundInterval", () -> builder.roundInterval(Duration.ZERO));

    mistakes.forEach((message, mistake) ->
        assertThatIllegalArgumentException()
            .isThrownBy(mistake::run)
            .withMessageContaining(message));
  }

  private static final class EvictAll implements EvictionPlugin {
    @Override
    public String name() {
      return "all";
    }

    @Override
    public Evictions evictPods(List<PodView> pods) {
      return Evictions.of(pods.stream().map(pod -> Eviction.forced(pod, "all")).toList());
    }
  }
}

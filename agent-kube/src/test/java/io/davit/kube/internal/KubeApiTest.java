package io.davit.kube.internal;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.kube.internal.http.ApiConnection;
import io.davit.kube.internal.http.ApiException;
import io.davit.kube.internal.http.Resource;
import io.davit.kube.internal.watch.Watch;
import io.davit.testkit.ApiRefusal;
import io.davit.testkit.ApiRequest;
import java.time.Duration;
import java.util.TreeMap;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.node.ObjectNode;

class KubeApiTest extends Rig {
  @Test
  void keepsUnknownFieldsThroughAReadAndAWrite() {
    server.put("widgets", widget("a", "{'novel': [1.5, 9007199254740993, 'NewEnum', null]}"));

    ObjectNode read = api.get(WIDGETS, "ns", "a").join();
    read.withObjectProperty("spec").put("ours", true);
    api.update(WIDGETS, read).join();

    assertThat(server.get("widgets", "ns", "a").orElseThrow().get("spec"))
        .isEqualTo(
            json("{'size': {'novel': [1.5, 9007199254740993, 'NewEnum', null]}, 'ours': true}"));
    assertThat(failureOf(api.update(WIDGETS, read)).isConflict()).isTrue();
  }

  @Test
  void addressesEachVerbAsKubernetesDoes() {
    ObjectNode created = api.create(WIDGETS, widget("a", 1)).join();
    api.updateStatus(WIDGETS, created.set("status", json("{'x': 1}"))).join();
    api.patch(WIDGETS, "ns", "a", json("{'spec': {'size': null, 'hue': 2}}")).join();
    api.patchStatus(WIDGETS, "ns", "a", json("{'status': {'y': 2}}")).join();
    ObjectNode cached = api.getCached(WIDGETS, "ns", "a").join();
    assertThat(api.list(WIDGETS, "", Watch.named("a")).join()).containsExactly(cached);
    api.delete(WIDGETS, "ns", "a", json("{}")).join();
    assertThat(failureOf(api.get(Resource.NODES, "", "n")).isNotFound()).isTrue();

    assertThat(cached.get("spec")).isEqualTo(json("{'hue': 2}"));
    assertThat(cached.get("status")).isEqualTo(json("{'x': 1, 'y': 2}"));
    String widgets = "/apis/example.com/v1/namespaces/ns/widgets";
    assertThat(server.requests())
        .extracting(
            request -> request.verb() + " " + request.path() + new TreeMap<>(request.query()))
        .containsExactly(
            "create " + widgets + "{}",
            "update " + widgets + "/a/status{}",
            "patch " + widgets + "/a{}",
            "patch " + widgets + "/a/status{}",
            "get " + widgets + "/a{resourceVersion=0}",
            "list /apis/example.com/v1/widgets{fieldSelector=metadata.name=a, limit=500}",
            "delete " + widgets + "/a{}",
            "get /api/v1/nodes/n{}");
  }

  @Test
  void dryRunChangesNothing() {
    ObjectNode stored = server.put("widgets", widget("a", 1));

    ObjectNode answer = api.dryRun().patch(WIDGETS, "ns", "a", widget("a", 2)).join();
    api.dryRun().delete(WIDGETS, "ns", "a", json("{}")).join();

    assertThat(answer.at("/spec/size").asInt()).isEqualTo(2);
    assertThat(server.list("widgets")).containsExactly(stored);
    assertThat(server.requests("delete", "widgets"))
        .extracting(ApiRequest::body)
        .containsExactly(json("{'dryRun': ['All']}"));
  }

  @Test
  void sendsARequestOnceWhateverTheAnswer() {
    for (int code : new int[] {429, 500, 503}) {
      server.clearRequests();
      try (var _ = server.refuse(request -> true, code)) {
        assertThat(failureOf(api.get(WIDGETS, "ns", "a")).code()).isEqualTo(code);
      }
      assertThat(server.requests()).hasSize(1);
    }
  }

  @Test
  void passesOnRetryAfterWithinReason() {
    server.intercept(request -> {
      throw new ApiRefusal(429, "slow\ndown", request.name().equals("a") ? 7 : 1_000_000);
    });

    ApiException failure = failureOf(api.get(WIDGETS, "ns", "a"));

    assertThat(failure).hasMessage("cannot get widgets ns/a: 429: slow\\x0adown");
    assertThat(failure.atLeastRetryAfter(Duration.ofSeconds(1))).hasSeconds(7);
    assertThat(failure.atLeastRetryAfter(Duration.ofSeconds(9))).hasSeconds(9);
    assertThat(failureOf(api.get(WIDGETS, "ns", "b")).retryAfter()).contains(Duration.ofMinutes(5));
  }

  @Test
  void forbiddenNamesTheMissingPermission() {
    server.refuse(request -> true, 403);

    assertThat(failureOf(api.post(Resource.PODS, "ns", "a", "eviction", json("{}"))))
        .hasMessageContaining(
            "needs the RBAC permission \"create\" on \"pods/eviction\" in API group \"\"");
  }

  @Test
  void aRefusalThatIsNotAboutPermissionsGivesTheServersOwnCause() {
    String terminating =
        "unable to create new content in namespace ns because it is being terminated";
    server.intercept(request -> {
      throw request.isWrite()
          ? new ApiRefusal(403, terminating)
          : ApiRefusal.plainText(403, "blocked by the gateway\n");
    });

    assertThat(failureOf(api.create(WIDGETS, widget("a", 1))))
        .hasMessage("cannot create widgets: 403: " + terminating);
    assertThat(failureOf(api.get(WIDGETS, "ns", "a")))
        .hasMessage("cannot get widgets ns/a: 403: blocked by the gateway");
  }

  @Test
  void aListLargerThanAnyAnswerComesInPagesOfOneVersion() {
    for (int i = 10; i < 45; i++) {
      server.put("widgets", widget("w" + i, i).put("fill", "\u00e4".repeat(500_000)));
    }
    server.intercept(request -> {
      if (request.query().containsKey("continue")) {
        server.delete("widgets", "ns", "w44");
      }
    });

    assertThat(api.list(WIDGETS, "", "", widget -> widget.at("/spec/size").asInt()).join())
        .isEqualTo(IntStream.range(10, 45).boxed().toList());
  }

  @Test
  void invalidNamesNeverReachAUrl() {
    for (String name : new String[] {"", "..", "a/b", "a?watch=1", "a%2Fb", "A", "a".repeat(254)}) {
      ApiException failure = failureOf(api.delete(WIDGETS, "ns", name, json("{}")));
      assertThat(failure.code()).isEqualTo(400);
      assertThat(failure).hasMessageContaining("name \"" + name);
    }
    assertThat(failureOf(api.get(WIDGETS, "../x", "a"))).hasMessageContaining("namespace");
    assertThat(server.requests()).isEmpty();

    assertThat(failureOf(api.get(WIDGETS, "n".repeat(63), "a".repeat(253))).code()).isEqualTo(404);
  }

  @Test
  void anUnansweredRequestEndsAtItsDeadline() {
    server.hold(request -> true);

    ApiException failure =
        failureOf(api.withTimeout(Duration.ofMillis(50)).get(WIDGETS, "ns", "a"));

    assertThat(failure.code()).isZero();
    assertThat(failure).hasMessage("cannot get widgets ns/a: no answer within 50 ms");
  }

  @Test
  void refusesAnAnswerOverTheLimit() {
    ObjectNode huge = widget("a", 1).put("fill", "x".repeat(ApiConnection.MAX_ANSWER_MIB << 20));
    server.put("widgets", huge);

    assertThat(failureOf(api.get(WIDGETS, "ns", "a"))).hasMessageContaining("limit of 32 MiB");
  }

  @Test
  void closingTheAgentEndsRequestsAndLeavesTheCallersClientOpen() {
    server.hold(request -> true);
    CompletableFuture<ObjectNode> held = api.get(WIDGETS, "ns", "a");

    runtime.close();

    assertThat(failureOf(held)).hasMessageContaining("closed");
    assertThat(failureOf(api.get(WIDGETS, "ns", "a"))).hasMessageContaining("closed");
    assertThat(client.getHttpClient().isClosed()).isFalse();
  }
}

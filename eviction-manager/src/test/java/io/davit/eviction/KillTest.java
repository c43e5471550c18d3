package io.davit.eviction;

import static io.davit.eviction.WirePlugin.forced;
import static io.davit.eviction.WirePlugin.grace;
import static io.davit.eviction.WirePlugin.soft;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.Empty;
import com.google.protobuf.UnknownFieldSet;
import io.davit.core.PodView;
import io.davit.core.PodView.ContainerState;
import io.davit.core.internal.grpc.Rpc;
import io.davit.core.internal.grpc.UnixServer;
import io.davit.proto.eviction.EvictPod;
import io.davit.testkit.ApiRefusal;
import io.davit.testkit.FakeApiServer;
import io.grpc.MethodDescriptor;
import io.grpc.ServerServiceDefinition;
import io.grpc.protobuf.ProtoUtils;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Semaphore;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

class KillTest extends Rig {
  private final WirePlugin plugin = new WirePlugin("plugin");

  @Test
  void evictsThroughThePolicyApiByUidAndRecordsIt() {
    PodView web = put(pod("web").uid("u1").terminationGracePeriodSeconds(30));
    start(plugin.names(forced(web).setDeletionOptions(grace(0))));

    round();

    await().until(() -> events(web).size() == 2);
    assertThat(events(web)).containsExactlyInAnyOrder("EvictCreated", "EvictSucceeded");
    assertThat(evictions().get(0).path()).isEqualTo("/api/v1/namespaces/default/pods/web/eviction");
    assertThat(evictions().get(0).body())
        .isEqualTo(
            JsonMapper.shared()
                .readTree(
                    """
                    {"apiVersion": "policy/v1", "kind": "Eviction",
                     "metadata": {"namespace": "default", "name": "web"},
                     "deleteOptions": {"gracePeriodSeconds": 0, "preconditions": {"uid": "u1"}}}
                    """));
    JsonNode event = server.list("events").get(0);
    assertThat(event.path("reportingComponent").asString()).isEqualTo("davit-eviction-manager");
    assertThat(event.path("action").asString()).isEqualTo("Evicting");
    assertThat(event.path("message").asString()).endsWith("default/web for plugin: asked");
    assertThat(gauge("kill_pod", "state", "succeeded", "pod_name", "web", "plugin_name", "plugin"))
        .isOne();

    clock.advance(Duration.ofMinutes(6));
    await().until(() -> rounds() == 2);
    settle();
    roundsUntil(() -> meters.find("kill_pod").gauges().isEmpty());
    assertThat(meters.get("victims_cnt").gauges()).hasSize(1);
  }

  @Test
  void aSuccessorThatTheViewHasNotSeenIsSparedByThePrecondition() {
    start(plugin.names(forced(put("web"))));
    CountDownLatch tried = new CountDownLatch(1);
    killer =
        victim -> {
          server.put(pod("web").uid("successor").build());
          try {
            victim.evict();
          } finally {
            tried.countDown();
          }
        };

    round();

    await().until(() -> tried.getCount() == 0);
    assertThat(evictions()).hasSize(1);
    assertThat(server.get("pods", "default", "web")).isPresent();
  }

  @Test
  void aPodThatBecameProtectedBehindASilentWatchIsSpared() {
    start(plugin.names(forced(put("web"))));
    await().until(() -> server.watches().stream().anyMatch(watch -> watch.is("watch", "pods")));
    server.silenceWatches();
    server.put(pod("web").annotation(QOS, "system_cores").build());
    server.clearRequests();

    // The pod is looked up again only once the first attempt is over.
    for (int attempts = 1; attempts <= 2; attempts++) {
      int wanted = attempts;
      awaitRounds()
          .until(() -> {
            long rounds = rounds();
            clock.advance(Duration.ofSeconds(1));
            await().until(() -> rounds() > rounds);
            return gauge("victims_cnt", "type", "total") == 1;
          });
      await().until(() -> server.requests("list", "pods").size() == wanted || !victims.isEmpty());
      assertThat(victims).isEmpty();
    }
  }

  @Test
  void nothingIsEvictedUntilTheApiServerConfirmsThePod() {
    start(plugin.names(forced(put("web"))));
    FakeApiServer.Fault away = server.refuse(request -> request.is("list", "pods"), 503);
    server.clearRequests();
    clock.advance(Duration.ofSeconds(1));
    await().until(() -> rounds() == 1);
    await().until(() -> !server.requests("list", "pods").isEmpty() || !victims.isEmpty());
    assertThat(victims).isEmpty();

    away.close();

    roundsUntil(() -> !evictions().isEmpty());
  }

  @Test
  void deletionIsAnOptionAndAPodThatIsAlreadyGoneIsASuccess() {
    PodView web = put(pod("web").uid("u1").terminationGracePeriodSeconds(30));
    killer =
        victim -> {
          victim.delete();
          victim.delete();
        };
    start(plugin.names(forced(web)));

    round();

    await().until(() -> events(web).contains("EvictSucceeded"));
    assertThat(evictions()).isEmpty();
    assertThat(server.requests("delete", "pods").get(0).body())
        .hasToString("{\"gracePeriodSeconds\":30,\"preconditions\":{\"uid\":\"u1\"}}");
  }

  @Test
  void aBudgetIsAskedAgainEveryFiveSecondsAndThenGivesWayToOtherPods() {
    PodView guarded = put("a-guarded");
    PodView free = put("b-free");
    List<Long> seconds = new CopyOnWriteArrayList<>();
    killer =
        victim -> {
          seconds.add(Duration.ofNanos(clock.nanoTime()).toSeconds());
          victim.evict();
        };
    server.refuse(request -> request.name().equals("a-guarded"), 429);
    start(plugin.names(soft(guarded), soft(free)));

    roundsUntil(() -> server.get("pods", "default", "b-free").isEmpty());

    assertThat(victims.get(0).pod()).isEqualTo(guarded);
    assertThat(seconds.get(1) - seconds.get(0)).isGreaterThanOrEqualTo(5);
    await().until(() -> events(guarded).equals(List.of("EvictFailed")));
    assertThat(gauge("kill_pod", "state", "failed", "pod_name", "a-guarded")).isOne();
    assertThat(problems())
        .anyMatch(p -> p.matches("cannot evict default/a-guarded for plugin: .*429.*"));

    remove(guarded);
    assertThat(problems()).noneMatch(problem -> problem.startsWith("cannot evict"));
  }

  @Test
  void waitsAsLongAsTheServerSaysAndThenOnlyForAPluginThatStillAsks() {
    PodView web = put("web");
    FakeApiServer.Fault budget =
        server.intercept(request -> {
          if (request.is("create", "pods")) {
            throw new ApiRefusal(429, "the budget is spent", 12);
          }
        });
    start(plugin.names(forced(web)));
    round();
    plugin.names();

    roundsUntil(() -> events(web).contains("EvictFailed"));
    budget.close();

    assertThat(clock.nanoTime()).isGreaterThan(Duration.ofSeconds(12).toNanos());
    assertThat(round()).isEmpty();
    assertThat(evictions()).hasSize(1);
    plugin.names(forced(web));
    roundsUntil(() -> evictions().size() == 2);
  }

  @Test
  void aKillerThatThrowsIsCalledAgain() {
    PodView web = put("web");
    killer =
        victim -> {
          killer = Victim::evict;
          throw new IOException("not yet");
        };
    start(plugin.names(forced(web)));
    round();
    plugin.names();

    await()
        .until(() -> {
          settle();
          clock.advance(Duration.ofMillis(5));
          return victims.size() == 2;
        });

    await().until(() -> events(web).contains("EvictSucceeded"));
    assertThat(victims).hasSize(2);
  }

  @Test
  void aKillerWhoseExceptionCannotTellItsMessageFailsLikeAnyOther() {
    PodView web = put("web");
    killer =
        victim -> {
          throw new IOException() {
            @Override
            public String getMessage() {
              throw new IllegalStateException("no message either");
            }
          };
        };
    start(plugin.names(forced(web)));

    roundsUntil(() -> events(web).contains("EvictFailed"));

    assertThat(problems()).anyMatch(problem -> problem.startsWith("cannot evict default/web"));
  }

  @Test
  void aVictimThatIsKeptFailsOnceTheManagerHasClosed() {
    killer = victim -> {};
    start(plugin.names(forced(put("web"))));
    round();

    agent.close();

    assertThatThrownBy(victims.get(0)::evict).isInstanceOf(RuntimeException.class);
    assertThat(evictions()).isEmpty();
  }

  @Test
  void aKillThatWaitedForAWorkerIsCheckedAgainFirst() {
    Semaphore release = new Semaphore(0);
    killer = victim -> release.acquire();
    plugin.names(
        Stream.concat(
                IntStream.range(0, 10).mapToObj(i -> "p" + i), Stream.of("x-spared", "z-last"))
            .map(name -> forced(put(name)))
            .toArray(EvictPod.Builder[]::new));
    WirePlugin turnedDry = new WirePlugin("turned-dry").names(forced(put("y-dry")));
    builder.burst(-1);
    start(plugin, turnedDry);
    clock.advance(Duration.ofSeconds(1));
    await().until(() -> rounds() == 1 && victims.size() == 10);

    put(pod("x-spared").annotation(QOS, "system_cores"));
    manager.setDryRunPlugins("turned-dry");
    // One free worker takes the waiting kills in order, and stays in the first that it carries out.
    release.release();

    await()
        .untilAsserted(() ->
            assertThat(victims.stream().skip(10))
                .map(victim -> victim.pod().name())
                .as("with the problems %s", problems())
                .containsExactly("z-last"));
  }

  @Test
  void aPodUnderWayIsKilledAgainOnlyWithAShorterGracePeriod() {
    PodView web = put(pod("web").terminationGracePeriodSeconds(30));
    killer = victim -> {};
    start(plugin.names(forced(web)));
    round();

    plugin.names(forced(web).setDeletionOptions(grace(60)));
    assertThat(round()).isEmpty();
    plugin.names(forced(web).setDeletionOptions(grace(29)));
    assertThat(round()).containsExactly("web");
    assertThat(round()).isEmpty();
  }

  @Test
  void aPodThatOutstaysOneAndAHalfGracePeriodsIsReported() {
    PodView web = put(pod("web").terminationGracePeriodSeconds(10));
    killer = victim -> {};
    start(plugin.names(forced(web)));
    round();
    plugin.names();
    await().until(() -> events(web).equals(List.of("EvictCreated")));
    settle();

    for (int second = 0; second < 14; second++) {
      round();
    }
    assertThat(problems()).isEmpty();
    round();

    await().until(() -> events(web).contains("EvictExceededGracePeriod"));
    assertThat(problems())
        .containsExactly("cannot evict default/web for plugin: it was not seen to stop within 15s");

    remove(web);

    await().until(() -> events(web).contains("EvictSucceeded"));
    assertThat(problems()).isEmpty();
  }

  @Test
  void stopsRunningContainersThroughTheRuntime() throws IOException {
    List<UnknownFieldSet> stops = new CopyOnWriteArrayList<>();
    var marshaller = ProtoUtils.marshaller(Empty.getDefaultInstance());
    ServerServiceDefinition runtime =
        ServerServiceDefinition.builder("runtime.v1.RuntimeService")
            .addMethod(
                MethodDescriptor.newBuilder(marshaller, marshaller)
                    .setType(MethodDescriptor.MethodType.UNARY)
                    .setFullMethodName("runtime.v1.RuntimeService/StopContainer")
                    .build(),
                Rpc.direct(request -> {
                  stops.add(request.getUnknownFields());
                  return Empty.getDefaultInstance();
                }))
            .build();
    Path socket = sandbox.dir().resolve("runtime.sock");
    UnixServer served =
        sandbox.closeAfter(UnixServer.open(pluginTransport, socket, List.of(runtime)));
    PodView web =
        put(
            pod("web")
                .terminationGracePeriodSeconds(4)
                .containerStatus("app", "containerd://a1", ContainerState.RUNNING)
                .containerStatus("done", "containerd://d1", ContainerState.TERMINATED));
    killer = victim -> victim.stopContainers(socket);
    start(plugin.names(forced(web)));

    round();

    await().until(() -> events(web).equals(List.of("ContainerStopped")));
    assertThat(stops).singleElement().hasToString("1: \"a1\"\n2: 4\n");
    assertThat(gauge("kill_container", "state", "succeeded", "container_name", "app")).isOne();
    assertThat(evictions()).isEmpty();
    await().until(() -> served.connections() == 0);
  }

  @Test
  void aPodWithNoContainerToStopGivesWayToOthers() {
    killer = victim -> victim.stopContainers(sandbox.dir().resolve("runtime.sock"));
    builder.burst(1);
    start(plugin.names(forced(put("a-pending")), forced(put("b-next"))));
    assertThat(round()).containsExactly("a-pending");

    roundsUntil(() -> victims.size() > 1);

    assertThat(victims.get(1).pod().name()).isEqualTo("b-next");
    assertThat(server.list("events")).isEmpty();
  }
}

package io.davit.kube.internal;

import static io.davit.testkit.PodBuilder.pod;
import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.PodView;
import io.davit.core.PodView.ContainerState;
import io.davit.core.internal.Settings;
import io.davit.kube.internal.http.Resource;
import io.davit.kube.internal.watch.Watch;
import io.davit.testkit.FakeApiServer;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class NodePodsTest extends Rig {
  private final PodView web = pod("web").nodeName("node-1").label("app", "web").build();

  private NodePods watching() {
    NodePods pods = NodePods.of(runtime, api, "node-1");
    await().until(() -> pods.isFresh() && server.watches().size() == 1);
    return pods;
  }

  @Test
  void asksOnlyForThisNodesPodsAndKeepsTheirBytes() {
    for (int i = 0; i < 10_000; i++) {
      server.put(pod("other-" + i).nodeName("node-2").build());
    }
    server.put(web);
    NodePods pods = watching();
    PodView large = pod("large").nodeName("node-1").annotation("a", "x".repeat(200_000)).build();

    server.put(large);

    await().until(() -> pods.pods().equals(List.of(large, web)));
    assertThat(server.requests())
        .allSatisfy(request ->
            assertThat(request.query()).containsEntry("fieldSelector", "spec.nodeName=node-1"));
  }

  @Test
  void manyLargeFinishedPodsNeitherStopTheListNorStayInMemory() {
    for (int i = 0; i < 140; i++) {
      server.put(
          pod("job-" + i)
              .nodeName("node-1")
              .label("job", "j")
              .annotation("a", "x".repeat(250_000))
              .container("main", Map.of("cpu", "1"))
              .containerStatus("main", "containerd://" + i, ContainerState.TERMINATED)
              .phase("Succeeded")
              .build());
    }
    server.put(web);

    NodePods pods = watching();

    assertThat(pods.pods()).hasSize(141).contains(web).allMatch(pod -> pod.bytes().size() < 500);
    PodView job = pods.pod("default", "job-7").orElseThrow();
    assertThat(job.isFinished()).isTrue();
    assertThat(job.uid()).isEqualTo(pod("job-7").build().uid());
    assertThat(job.labels()).containsEntry("job", "j");
    assertThat(job.containerStatuses().get(0).containerId()).isEqualTo("containerd://7");
  }

  @Test
  void anAgentsWatchesOnAClusterWithoutBookmarksMakeAtMostOneRequestAMinute() {
    FakeApiServer.Fault unanswered = server.hold(request -> request.verb().equals("watch"));
    NodePods pods = NodePods.of(runtime, api, "node-1");
    List<Watch<String>> others =
        Stream.of("nodes", "customnoderesources", "customnodeconfigs", "resourceslices")
            .map(plural -> api.watch(new Resource("", "v1", plural), "", any -> "", () -> {}))
            .toList();
    await().until(() -> pods.isFresh() && others.stream().allMatch(Watch::isFresh));
    // An age that returns to zero shows that the client has the answer to its watch.
    await().until(() -> server.requests().size() == 10);
    clock.advance(Duration.ofSeconds(1));
    unanswered.close();
    await()
        .until(() ->
            pods.age().orElseThrow().isZero()
                && others.stream().allMatch(w -> w.age().orElseThrow().isZero()));
    server.clearRequests();

    for (int minute = 1; minute <= 36; minute++) {
      clock.advance(Duration.ofMinutes(1));
      int now = minute;
      await().until(() -> server.requests().size() == now / 2 + now / 9 * 4);
      await()
          .until(() ->
              pods.age().orElseThrow().toMinutes() == now % 2
                  && others.stream().allMatch(w -> w.age().orElseThrow().toMinutes() == now % 9));
      assertThat(pods.isFresh()).isTrue();
      assertThat(others).allMatch(Watch::isFresh);
    }

    assertThat(server.requests())
        .hasSizeLessThanOrEqualTo(36)
        .allMatch(r -> r.verb().equals("watch"));
  }

  @Test
  void componentsShareOneWatchAndOneThrowingListenerHarmsNoOther() {
    server.put(web);
    NodePods pods = watching();
    NodePods second =
        NodePods.of(runtime.child(new Settings()), KubeApi.of(runtime, client), "node-1");
    List<Integer> sizes = new CopyOnWriteArrayList<>();
    pods.addListener(() -> {
      throw new IllegalStateException("broken");
    });
    second.addListener(() -> sizes.add(second.pods().size()));
    await().until(() -> sizes.contains(1));

    server.delete("pods", "default", "web");

    await().until(() -> sizes.contains(0));
    assertThat(server.requests("watch", "pods")).hasSize(1);
  }

  @Test
  void aPodIsNotCurrentOnceReplacedOrWhileTheViewIsStale() {
    server.put(web);
    NodePods pods = watching();
    assertThat(pods.current(web)).contains(web);

    PodView successor = pod("web").nodeName("node-1").uid("second").build();
    server.put(successor);
    await().until(() -> pods.current(successor).isPresent());
    assertThat(pods.current(web)).isEmpty();

    server.silenceWatches();
    server.hold(request -> true);
    clock.advance(Duration.ofSeconds(86));
    assertThat(pods.isFresh()).isFalse();
    assertThat(pods.current(successor)).isEmpty();
    assertThat(pods.problems())
        .singleElement()
        .asString()
        .startsWith("the view of pods is 86 s old");
  }

  @Test
  void readsErrorsSentAsProtobuf() {
    NodePods pods = watching();
    server.refuse(request -> true, 403);

    server.expireWatches();

    await().until(() -> pods.problems().toString().contains("410: too old resource version"));
    advanceUntil(() ->
        pods.problems()
            .toString()
            .contains("\"list\" on \"pods\" in API group \"\": refused by the test"));
  }

  @Test
  void confirmingAPodSeesPastAWatchThatHasGoneSilent() {
    server.put(web);
    server.put(pod("web").namespace("elsewhere").nodeName("node-1").uid(web.uid()).build());
    NodePods pods = watching();
    server.silenceWatches();
    PodView changed = pod("web").nodeName("node-1").uid(web.uid()).label("app", "db").build();
    server.put(changed);
    assertThat(pods.current(web)).contains(web);
    assertThat(pods.confirm(web).join()).contains(changed);

    server.put(pod("web").nodeName("node-1").uid("second").build());
    assertThat(pods.confirm(web).join()).isEmpty();
    server.delete("pods", "default", "web");
    assertThat(pods.confirm(web).join()).isEmpty();
    server.refuse(request -> true, 500);
    assertThat(failureOf(pods.confirm(web)).code()).isEqualTo(500);
  }
}

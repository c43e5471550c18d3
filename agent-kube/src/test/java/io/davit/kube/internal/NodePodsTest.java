package io.davit.kube.internal;

import static io.davit.testkit.PodBuilder.pod;
import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.PodView;
import io.davit.core.internal.Settings;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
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
        .allSatisfy(
            request ->
                assertThat(request.query()).containsEntry("fieldSelector", "spec.nodeName=node-1"));
  }

  @Test
  void componentsShareOneWatchAndOneThrowingListenerHarmsNoOther() {
    server.put(web);
    NodePods pods = watching();
    NodePods second =
        NodePods.of(runtime.child(new Settings()), KubeApi.of(runtime, client), "node-1");
    List<Integer> sizes = new CopyOnWriteArrayList<>();
    pods.addListener(
        () -> {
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
    clock.advance(Duration.ofSeconds(41));
    assertThat(pods.isFresh()).isFalse();
    assertThat(pods.current(successor)).isEmpty();
    assertThat(pods.problems())
        .singleElement()
        .asString()
        .startsWith("the view of pods is 41 s old");
  }

  @Test
  void readsErrorsSentAsProtobuf() {
    NodePods pods = watching();
    server.refuse(request -> true, 403);

    server.expireWatches();

    await().until(() -> pods.problems().toString().contains("410: too old resource version"));
    advanceUntil(
        () ->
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

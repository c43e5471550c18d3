package io.davit.kube.internal;

import static io.davit.testkit.PodBuilder.pod;
import static org.assertj.core.api.Assertions.assertThat;

import io.davit.core.PodView;
import io.davit.kube.internal.http.Resource;
import io.davit.testkit.ApiRefusal;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.node.ObjectNode;

/** The API server's rules that other tests count on the fake to keep. */
class FakeApiServerTest extends Rig {
  private CompletableFuture<ObjectNode> evict(String uid) {
    ObjectNode eviction = json("{'deleteOptions': {'preconditions': {'uid': '" + uid + "'}}}");
    return api.post(Resource.PODS, "default", "web", "eviction", eviction);
  }

  @Test
  void anEvictionHonoursItsUidPrecondition() {
    server.put(pod("web").uid("new").build());

    assertThat(failureOf(evict("old")).isConflict()).isTrue();
    evict("new").join();

    assertThat(failureOf(evict("new")).isNotFound()).isTrue();
  }

  @Test
  void servesAnInformerAPodThatWasPutInProtobuf() {
    server.put(pod("first").label("a", "b").build());
    try (var informer = client.pods().inNamespace("default").inform()) {
      assertThat(informer.getStore().getByKey("default/first").getMetadata().getLabels())
          .containsEntry("a", "b");

      server.put(pod("second").build());

      await().until(() -> informer.getStore().listKeys().contains("default/second"));
    }
  }

  @Test
  void showsAPodThatWasPutInJsonInProtobuf() {
    server.put(
        "pods",
        json("{'metadata': {'namespace': 'ns', 'name': 'web'}, 'spec': {'nodeName': 'n'}}"));
    NodePods pods = NodePods.of(runtime, api, "n");
    await().until(pods::isSynced);
    assertThat(pods.pods()).extracting(PodView::name).containsExactly("web");

    api.patch(Resource.PODS, "ns", "web", json("{'metadata': {'labels': {'a': 'b'}}}")).join();

    await().until(() -> pods.pods().getFirst().label("a").isPresent());
  }

  @Test
  void generatesNamesAndRefusesDuplicates() {
    ObjectNode created = api.create(WIDGETS, json("{'metadata': {'generateName': 'w-'}}")).join();

    assertThat(created.at("/metadata/name").asString()).matches("w-.{5}");
    assertThat(failureOf(api.create(WIDGETS, created)).isConflict()).isTrue();
  }

  @Test
  void statusAndSpecAreWrittenApartAndAnIdleWriteKeepsTheVersion() {
    ObjectNode stored = server.put("widgets", widget("a", 1));

    api.patch(WIDGETS, "ns", "a", json("{'status': {'x': 1}}")).join();
    api.patchStatus(WIDGETS, "ns", "a", json("{'spec': {'size': 2}}")).join();

    assertThat(server.list("widgets")).containsExactly(stored);
  }

  @Test
  void admissionMayPruneOrRefuse() {
    server.admit((request, object) -> {
      if (object.at("/spec/size").asInt() < 0) {
        throw new ApiRefusal(422, "negative");
      }
      object.remove("extra");
    });

    assertThat(api.create(WIDGETS, widget("a", 1).put("extra", 1)).join().has("extra")).isFalse();
    assertThat(failureOf(api.patch(WIDGETS, "ns", "a", widget("a", -1))).code()).isEqualTo(422);
  }
}

package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.davit.core.PodView;
import io.davit.core.internal.ComponentRuntime;
import io.davit.kube.KubeClients;
import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.NodePods;
import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** The watch of this node's pods, in the real API server's protobuf. */
class PodWatchIT {
  @RegisterExtension static final RealNode node = new RealNode();

  private static List<String> names(NodePods pods) {
    return pods.pods().stream().map(PodView::name).toList();
  }

  @Test
  void followsThisNodesPodsThroughAnOutage() {
    node.create(TestPod.named("elsewhere").boundTo("node-2"));
    String uid = node.runPod(TestPod.named("first")).at("/metadata/uid").asString();
    try (ComponentRuntime runtime = ComponentRuntime.standalone("test")) {
      NodePods pods = NodePods.of(runtime, KubeApi.of(runtime, null), RealNode.NAME);
      await().until(pods::isFresh);
      assertThat(pods.pods()).extracting(PodView::uid).containsExactly(uid);

      node.create(TestPod.named("second").label("app", "web"));
      await()
          .until(() ->
              pods.pod("default", "second")
                  .filter(pod -> pod.phase().equals("Running"))
                  .isPresent());
      assertThat(pods.pods().get(1).labels()).containsEntry("app", "web");

      node.nodectl("stop", "apiserver");
      await().until(() -> pods.problems().toString().contains("cannot connect to the API server"));
      assertThat(pods.isFresh()).isFalse();
      assertThat(names(pods)).containsExactly("first", "second");

      node.nodectl("start", "apiserver");
      node.kubectl("delete", "pod", "first", "--force");
      await().until(() -> pods.isFresh() && names(pods).equals(List.of("second")));
    }
  }

  @Test
  void namesAMissingRightAndOnceGivenItStaysFreshWithoutListingAgain() {
    String rule = "{apiGroups: [''], resources: [pods], verbs: [%s]}";
    Path kubeconfig = node.account("watcher", rule.formatted("list"));
    try (KubernetesClient client = KubeClients.create(Config.fromKubeconfig(kubeconfig.toFile()));
        ComponentRuntime runtime = ComponentRuntime.standalone("test")) {
      NodePods pods = NodePods.of(runtime, KubeApi.of(runtime, client), RealNode.NAME);
      await()
          .untilAsserted(() ->
              assertThat(pods.problems().toString())
                  .contains("permission \"watch\" on \"pods\"", "is forbidden"));

      node.account("watcher", rule.formatted("list, watch"));
      await().until(() -> served("watch") == 1 && pods.isFresh());
      long lists = served("list");

      node.create(TestPod.named("seen"));
      await().failFast(() -> !pods.isFresh()).until(() -> names(pods).contains("seen"));
      assertThat(served("watch")).isOne();
      assertThat(served("list")).isEqualTo(lists);
    }
  }

  private static long served(String verb) {
    return node.audit().stream()
        .filter(event ->
            event.isByAccount("watcher") && event.verb().equals(verb) && event.code() == 200)
        .count();
  }
}

package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;
import static org.awaitility.Awaitility.await;

import io.davit.core.PodView;
import io.davit.core.Quantity;
import io.davit.core.internal.ComponentRuntime;
import io.davit.kube.KubeClients;
import io.davit.kube.internal.KubeApi;
import io.davit.kube.internal.NodePods;
import io.davit.kube.internal.http.ApiException;
import io.davit.kube.internal.http.Resource;
import io.davit.testkit.FakeApiServer;
import io.fabric8.kubernetes.api.model.ConfigMap;
import io.fabric8.kubernetes.api.model.ListOptionsBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.informers.SharedIndexInformer;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** What tests count on {@link FakeApiServer} for, asked of it and of the real server alike. */
class ApiServerContractIT {
  @RegisterExtension static final RealNode node = new RealNode();

  private static final Resource MAPS = new Resource("", "v1", "configmaps");
  private static final Resource CNRS = Resource.CUSTOM_NODE_RESOURCES;
  private static final String NS = "default";

  @BeforeAll
  static void installDefinitions() {
    node.installKatalystCrds();
  }

  @Nested
  class Fake extends Contract {
    @AutoClose private final FakeApiServer server = FakeApiServer.start();

    @Override
    KubernetesClient connect() {
      return KubeClients.forUrl(server.url());
    }
  }

  @Nested
  class Real extends Contract {
    @Override
    KubernetesClient connect() {
      return KubeClients.create();
    }

    @Test
    void theFakeTranslatesARunningPodAsThisServerDoes() {
      JsonNode running =
          node.runPod(
              TestPod.named("translated")
                  .label("a", "b")
                  .annotation("c", "d")
                  .request("cpu", "10m")
                  .limit("memory", "64Mi")
                  .sidecar("side"));
      NodePods pods = NodePods.of(runtime, api, RealNode.NAME);
      await()
          .untilAsserted(() -> {
            JsonNode json = node.get("pod", "translated");
            assertThat(pods.pod(NS, "translated").map(PodView::resourceVersion))
                .contains(version(json));
            PodView real = pods.pod(NS, "translated").orElseThrow();
            try (FakeApiServer fake = FakeApiServer.start();
                KubernetesClient other = KubeClients.forUrl(fake.url())) {
              fake.put(real);
              ObjectNode translated = fake.get("pods", NS, "translated").orElseThrow();
              translated.withObject("/metadata").remove("resourceVersion");
              assertPartOf("", translated, json);

              fake.put("pods", json.asObject());
              NodePods served = NodePods.of(runtime, KubeApi.of(runtime, other), RealNode.NAME);
              assertThat(facts(served.confirm(real).join().orElseThrow())).isEqualTo(facts(real));
              assertThat(real.uid()).isEqualTo(running.at("/metadata/uid").asString());
            }
          });
    }
  }

  private static void assertPartOf(String path, JsonNode part, JsonNode whole) {
    if (part.isObject()) {
      part.forEachEntry((key, value) -> assertPartOf(path + "/" + key, value, whole.path(key)));
    } else if (part.isArray()) {
      assertThat(whole.size()).as(path).isEqualTo(part.size());
      for (int i = 0; i < part.size(); i++) {
        assertPartOf(path + "/" + i, part.get(i), whole.get(i));
      }
    } else {
      assertThat((Object) part).as(path).isEqualTo(whole);
    }
  }

  private static List<Object> facts(PodView pod) {
    return List.of(
        pod.uid(),
        pod.labels(),
        pod.annotations(),
        pod.creationTime(),
        pod.nodeName(),
        pod.priority(),
        pod.terminationGracePeriodSeconds(),
        pod.containers(),
        pod.sidecars(),
        pod.effectiveRequests(),
        pod.phase(),
        pod.qosClass(),
        pod.startTime(),
        pod.containerStatuses(),
        pod.initContainerStatuses());
  }

  private static ObjectNode json(String quoted, String name) {
    return JsonMapper.shared().readTree(quoted.replace("%s", name).replace('\'', '"')).asObject();
  }

  private static ObjectNode json(String quoted) {
    return json(quoted, "");
  }

  private static ObjectNode map(String name) {
    return json(
        "{'apiVersion':'v1','kind':'ConfigMap','metadata':{'namespace':'default','name':'%s'},'data':{'a':'1','b':'2'}}",
        name);
  }

  private static String version(JsonNode object) {
    return object.at("/metadata/resourceVersion").asString();
  }

  private static String refusal(CompletableFuture<?> request) {
    ApiException failure = ApiException.of(catchThrowable(request::join));
    return failure.code() + " " + failure.status().path("reason").asString();
  }

  abstract static class Contract {
    @AutoClose final ComponentRuntime runtime = ComponentRuntime.standalone("contract");
    @AutoClose KubernetesClient client;
    KubeApi api;

    abstract KubernetesClient connect();

    @BeforeEach
    void open() {
      client = connect();
      api = KubeApi.of(runtime, client).withTimeout(Duration.ofMinutes(1));
    }

    @Test
    void refusesWhatIsAbsentTakenOrOutOfDate() {
      assertThat(refusal(api.get(MAPS, NS, "taken"))).isEqualTo("404 NotFound");
      ObjectNode first = api.create(MAPS, map("taken")).join();
      assertThat(refusal(api.create(MAPS, map("taken")))).isEqualTo("409 AlreadyExists");

      api.patch(MAPS, NS, "taken", json("{'data':{'a':'2'}}")).join();

      assertThat(refusal(api.update(MAPS, first))).isEqualTo("409 Conflict");
      assertThat(refusal(api.patch(MAPS, NS, "taken", first))).isEqualTo("409 Conflict");
      assertThat(refusal(api.delete(MAPS, NS, "taken", json("{'preconditions':{'uid':'other'}}"))))
          .isEqualTo("409 Conflict");
    }

    @Test
    void mergesPatchesAndStoresNeitherIdleWritesNorDryRuns() {
      String created = version(api.create(MAPS, map("merged")).join());
      api.dryRun().patch(MAPS, NS, "merged", json("{'data':{'a':'9'}}")).join();
      api.dryRun().delete(MAPS, NS, "merged", json("{}")).join();
      assertThat(version(api.patch(MAPS, NS, "merged", json("{'data':{'a':'1'}}")).join()))
          .isEqualTo(created);

      ObjectNode patched =
          api.patch(MAPS, NS, "merged", json("{'data':{'a':null,'c':'3'}}")).join();

      assertThat((Object) patched.get("data")).isEqualTo(json("{'b':'2','c':'3'}"));
    }

    @Test
    void writesTheStatusAndTheRestApart() {
      api.create(
              CNRS,
              json(
                  "{'apiVersion':'%s','kind':'CustomNodeResource','metadata':{'name':'apart'},'status':{'topologyPolicy':'created'}}",
                  CNRS.apiVersion()))
          .join();
      String both = "{'metadata':{'labels':{'by':'%s'}},'status':{'topologyPolicy':'%s'}}";

      assertThat(
              api.patch(CNRS, "", "apart", json(both, "main"))
                  .join()
                  .at("/status/topologyPolicy")
                  .asString(""))
          .isNotIn("created", "main");
      ObjectNode stored = api.patchStatus(CNRS, "", "apart", json(both, "status")).join();

      assertThat(stored.at("/metadata/labels/by").asString()).isEqualTo("main");
      assertThat(stored.at("/status/topologyPolicy").asString()).isEqualTo("status");
    }

    @Test
    void servesFabric8sInformersAndPagedLists() {
      ObjectNode labels = json("{'metadata':{'labels':{'informed':'yes'}}}");
      for (String name : List.of("one", "two")) {
        api.create(MAPS, map(name)).join();
      }
      api.patch(MAPS, NS, "one", labels).join();
      var selected = client.configMaps().inNamespace(NS).withLabel("informed", "yes");
      try (SharedIndexInformer<ConfigMap> informer = selected.inform()) {
        // The first list may come from a cache that lags behind the write.
        await().until(() -> informer.getStore().listKeys().equals(List.of("default/one")));

        api.patch(MAPS, NS, "two", labels).join();
        await().until(() -> informer.getStore().listKeys().size() == 2);
        assertThat(
                client
                    .configMaps()
                    .inNamespace(NS)
                    .list(new ListOptionsBuilder().withLimit(1L).build())
                    .getMetadata()
                    .getContinue())
            .isNotEmpty();

        api.delete(MAPS, NS, "one", json("{}")).join();
        await().until(() -> informer.getStore().listKeys().equals(List.of("default/two")));
      }
    }

    @Test
    void showsAPodMadeInJsonInProtobufAndEvictsItByItsUid() {
      ObjectNode created =
          api.create(
                  Resource.PODS,
                  json(
                      "{'apiVersion':'v1','kind':'Pod','metadata':{'namespace':'default','name':'evicted','labels':{'a':'b'}},'spec':{'nodeName':'elsewhere','containers':[{'name':'main','image':'none','resources':{'requests':{'cpu':'250m'}}}]}}"))
              .join();
      NodePods pods = NodePods.of(runtime, api, "elsewhere");
      await().until(pods::isFresh);
      PodView pod = pods.pod(NS, "evicted").orElseThrow();
      assertThat(pod.uid()).isEqualTo(created.at("/metadata/uid").asString());
      assertThat(pod.labels()).containsEntry("a", "b");
      assertThat(pod.effectiveRequests()).containsEntry("cpu", Quantity.parse("250m"));

      assertThat(refusal(evict("other"))).isEqualTo("409 Conflict");
      evict(pod.uid()).join();

      await().until(() -> pods.pods().isEmpty());
    }

    private CompletableFuture<ObjectNode> evict(String uid) {
      return api.post(
          Resource.PODS,
          NS,
          "evicted",
          "eviction",
          json(
              "{'apiVersion':'policy/v1','kind':'Eviction','metadata':{'name':'evicted'},'deleteOptions':{'gracePeriodSeconds':0,'preconditions':{'uid':'%s'}}}",
              uid));
    }
  }
}

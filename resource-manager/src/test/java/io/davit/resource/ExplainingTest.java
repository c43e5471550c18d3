package io.davit.resource;

import static io.davit.resource.Node.ALIGNED;
import static io.davit.resource.Node.answer;
import static io.davit.resource.Node.await;
import static io.davit.resource.Node.info;
import static io.davit.resource.Node.pod;
import static io.davit.resource.Node.register;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.davit.proto.qrm.AllocatableTopologyAwareResource;
import io.davit.proto.qrm.ContainerTopologyAwareResources;
import io.davit.proto.qrm.GetTopologyAwareAllocatableResourcesResponse;
import io.davit.proto.qrm.GetTopologyAwareResourcesRequest;
import io.davit.proto.qrm.GetTopologyAwareResourcesResponse;
import io.davit.proto.qrm.TopologyAwareQuantity;
import io.davit.proto.qrm.TopologyAwareResource;
import io.davit.proto.qrm.TopologyHint;
import io.davit.proto.reporter.ReportContent;
import io.davit.skeleton.CpuSet;
import io.davit.skeleton.QrmResponses;
import io.davit.testkit.DavitExtension;
import io.davit.testkit.ResourcePluginStub;
import io.davit.testkit.Sandbox;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** What the manager tells the scheduler and the operator. */
@ExtendWith(DavitExtension.class)
class ExplainingTest {
  private Node node;
  private ResourcePluginStub cpu;

  @BeforeEach
  void create(Sandbox sandbox) throws IOException {
    node = new Node(sandbox);
    cpu = node.stub("cpu", "5");
  }

  @Test
  void thePageShowsTheHintsTheChoiceTheGrantAndWhyThereIsNone() throws IOException {
    List<TopologyHint> hints =
        List.of(QrmResponses.hint(CpuSet.of(0, 1), false), QrmResponses.hint(CpuSet.of(1), true));
    node.start(node.builder().topologyPolicy(TopologyPolicy.RESTRICTED).httpPort(0));
    register(
        cpu.options(ALIGNED)
            .onTopologyHints(
                r -> QrmResponses.hints(r, r.getPodName().equals("a") ? hints : List.of()))
            .onAllocate(r ->
                QrmResponses.allocation(r, info("5").toBuilder().putEnvs("K", "secret").build())));
    node.put(pod("a", "cpu"));
    node.put(pod("big", "cpu"));
    node.put(pod("daemon", "cpu").owner("DaemonSet", "d"));

    JsonNode expected =
        json(
            """
            {"policy": "restricted", "enforcing": "applier", "standingBy": false,
             "pods": [{"namespace": "default", "name": "a", "uid": "a", "containers": [
               {"name": "main", "type": "MAIN", "inForce": true, "cpus": "5", "resources": [
                 {"resource": "cpu", "plugin": "cpu", "requested": 1.0,
                  "hints": [{"nodes": "1", "preferred": true}, {"nodes": "0-1", "preferred": false}],
                  "choice": {"nodes": "1", "preferred": true},
                  "grant": [{"resource": "cpu", "property": "CpusetCpus", "value": "5", "quantity": 1.0}]
                 }]}]}]}
            """);
    await().untilAsserted(() -> assertThat(page("?pod=default/a")).isEqualTo(expected));
    await()
        .untilAsserted(() -> {
          JsonNode pods = page("").path("pods");
          assertThat(pods.at("/1/problem").asString("")).contains("finds no NUMA nodes");
          assertThat(pods.at("/1/containers/0/resources/0/hints")).isEqualTo(json("[]"));
          assertThat(pods.at("/2/containers/0/note").asString("")).contains("DaemonSet");
        });
  }

  @Test
  void theZonesHaveWhatPluginsOfferAndWhatBoundPodsHold() throws Exception {
    var card =
        on(1, 100).toBuilder().setType("NIC").setName("eth0").putAnnotations("ns", "x").build();
    ResourcePluginStub nic =
        offering(node.stub("nic", ""), "example.com/bandwidth", card, on(9, 1), on(0, Double.NaN));
    holding(nic, "example.com/bandwidth", card.toBuilder().setResourceValue(2.5).build());
    holding(offering(cpu, "cpu", on(0, 4), on(1, 4)), "cpu", on(1, 1));
    cpu.onAllocate(r -> answer(r, r.getPodName().equals("owner") ? "5" : "6-7"));
    node.start(node.builder().topologyPolicy(TopologyPolicy.NUMERIC));
    register(cpu, nic);
    node.put(pod("owner", "cpu"));
    node.put(pod("pooled", "cpu", "nic"));
    node.put(
        pod("bound")
            .container("main", Map.of("cpu", "300m"))
            .annotation(
                "katalyst.kubewharf.io/memory_enhancement", "{\"numa_binding\": \"true\"}"));
    await().until(() -> node.manager.allocations().size() == 3);

    JsonNode expected =
        json(
            """
            {"type": "Numa", "name": "1",
             "resources": {"allocatable": {"cpu": "4"}, "capacity": {"cpu": "4"}},
             "attributes": [{"name": "numa_distance", "value": "21,10"}],
             "allocations": [{"consumer": "default/bound/bound", "requests": {"cpu": "0.3"}},
                             {"consumer": "default/owner/owner", "requests": {"cpu": "1"}}],
             "children": [{"type": "NIC", "name": "eth0",
               "resources": {"allocatable": {"example.com/bandwidth": "100"},
                             "capacity": {"example.com/bandwidth": "100"}},
               "attributes": [{"name": "ns", "value": "x"}],
               "allocations": [{"consumer": "default/pooled/pooled",
                                "requests": {"example.com/bandwidth": "2.5"}}]}]}
            """);
    await().untilAsserted(() -> assertThat(reported(0).at("/1/children/0")).isEqualTo(expected));
    assertThat(reported(0)).map(zone -> zone.path("type").asString()).containsOnly("Socket");
    assertThat(reported(1).asString()).isEqualTo("NumericContainerLevel");
    assertThat(cpu.requests(GetTopologyAwareResourcesRequest.class)).hasSize(2);

    nic.stop();
    await().until(() -> node.manager.endpoint("nic").isEmpty());
    assertThat(reported(0).at("/1/children/0")).isEqualTo(expected);
    node.delete("owner");
    await().untilAsserted(() -> assertThat(reported(0).toString()).doesNotContain("owner"));
    node.put(
        pod("bound")
            .container("main", Map.of("cpu", "300m"))
            .annotation("katalyst.kubewharf.io/memory_enhancement", "{\"numa_binding\": "));
    await().untilAsserted(() -> assertThat(reported(0).toString()).doesNotContain("bound"));
  }

  @Test
  void aManagerThatStandsByReportsNoEmptyNode() {
    node.start();
    node.start();
    assertThatThrownBy(node.manager.topologyReporter()::report).hasMessageContaining("stands by");
  }

  private static TopologyAwareQuantity on(int numaNode, double amount) {
    return TopologyAwareQuantity.newBuilder().setNode(numaNode).setResourceValue(amount).build();
  }

  private static ResourcePluginStub offering(
      ResourcePluginStub stub, String resource, TopologyAwareQuantity... quantities) {
    var offered =
        AllocatableTopologyAwareResource.newBuilder()
            .addAllTopologyAwareAllocatableQuantityList(List.of(quantities))
            .addAllTopologyAwareCapacityQuantityList(List.of(quantities));
    return stub.onAllocatableResources(_ ->
        GetTopologyAwareAllocatableResourcesResponse.newBuilder()
            .putAllocatableResources(resource, offered.build())
            .build());
  }

  private static void holding(
      ResourcePluginStub stub, String resource, TopologyAwareQuantity amount) {
    var held = TopologyAwareResource.newBuilder().addOriginalTopologyAwareQuantityList(amount);
    stub.onTopologyAwareResources(_ ->
        GetTopologyAwareResourcesResponse.newBuilder()
            .setContainerTopologyAwareResources(
                ContainerTopologyAwareResources.newBuilder()
                    .putAllocatedResources(resource, held.build()))
            .build());
  }

  private JsonNode reported(int index) throws Exception {
    ReportContent content = node.manager.topologyReporter().report().get(index);
    return json(content.getField(0).getValue().toStringUtf8());
  }

  private JsonNode page(String query) throws IOException {
    int port = node.manager.httpAddress().orElseThrow().getPort();
    URI page = URI.create("http://127.0.0.1:" + port + "/allocations" + query);
    try (InputStream body = page.toURL().openStream()) {
      return json(new String(body.readAllBytes(), UTF_8));
    }
  }

  private static JsonNode json(String text) {
    return JsonMapper.shared().readTree(text);
  }
}

package io.davit.reporter;

import static org.assertj.core.api.Assertions.assertThat;

import io.davit.kube.KubeClients;
import io.davit.reporter.internal.cnr.JsonSchema;
import io.davit.testkit.ApiRequest;
import io.davit.testkit.FakeApiServer;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.util.List;
import java.util.function.Consumer;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/** A manager that publishes to a fake API server. */
abstract class PublishingRig extends ManagerRig {
  static final String CNRS = "customnoderesources";

  final FakeApiServer server = closing(FakeApiServer.start());
  final KubernetesClient client = closing(KubeClients.forUrl(server.url()));

  @Override
  ReporterManager.Builder builder() {
    return super.builder().client(client).nodeName("n");
  }

  JsonNode stored(String pointer) {
    return server
        .get(CNRS, "", "n")
        .map(cnr -> cnr.at(pointer))
        .orElse(JsonSchema.NODES.missingNode());
  }

  void awaitStored(String pointer, String quoted) {
    eventually(() -> assertThat((Object) stored(pointer)).isEqualTo(Json.json(quoted)));
  }

  void awaitEmpty(String pointer) {
    eventually(() -> assertThat(JsonSchema.isEmpty(stored(pointer))).as(pointer).isTrue());
  }

  /** Changes the object as another writer would. */
  void edit(Consumer<ObjectNode> change) {
    ObjectNode cnr = server.get(CNRS, "", "n").orElseThrow();
    change.accept(cnr);
    server.put(CNRS, cnr);
  }

  List<ApiRequest> writes() {
    return server.requests().stream().filter(ApiRequest::isWrite).toList();
  }

  long passes() {
    return meters.summary("reporter_generic_sync_cost").count();
  }
}

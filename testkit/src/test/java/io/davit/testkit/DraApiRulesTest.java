package io.davit.testkit;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

@ExtendWith(DavitExtension.class)
class DraApiRulesTest {
  @Test
  void aSliceHas128DevicesOr64IfOneIsTainted(FakeApiServer api) throws Exception {
    ObjectNode slice = JsonMapper.shared().createObjectNode();
    slice.putObject("metadata").put("generateName", "slice-");
    for (int i = 0; i < 128; i++) {
      slice.withArray("/spec/devices").addObject().put("name", "d" + i);
    }
    assertThat(send(api, "POST", "resourceslices", slice)).doesNotContain("at most");

    slice.withArray("/spec/devices/0/taints").addObject().put("key", "hot");

    assertThat(send(api, "POST", "resourceslices", slice)).contains("at most 64");
    api.disableFeatureGate("DRADeviceTaints");
    assertThat(send(api, "POST", "resourceslices", slice)).contains("d127").doesNotContain("hot");
    slice.withArray("/spec/sharedCounters").addObject().put("name", "card");
    assertThat(send(api, "POST", "resourceslices", slice)).contains("exclude each other");
  }

  @Test
  void aDevicesStatusMustNameItsShare(FakeApiServer api) throws Exception {
    DraClaimBuilder.of("a", "example.com", "node").device("r", "d").share(Map.of()).putInto(api);
    ObjectNode claim = api.get("resourceclaims", "default", "a").orElseThrow();
    ObjectNode entry = claim.withArray("/status/devices").addObject();
    entry.put("driver", "example.com").put("pool", "node").put("device", "d");
    String path = "namespaces/default/resourceclaims/a/status";

    assertThat(send(api, "PUT", path, claim)).contains("is not allocated");
    entry.set("shareID", claim.findValue("shareID"));
    assertThat(send(api, "PUT", path, claim)).contains("ResourceClaim").doesNotContain("is not");
  }

  @Test
  void anUnknownGateIsRefused(FakeApiServer api) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> api.disableFeatureGate("Taints"))
        .withMessageContaining("DRADeviceTaints");
  }

  private static String send(FakeApiServer api, String method, String path, ObjectNode body)
      throws Exception {
    HttpRequest request =
        HttpRequest.newBuilder(URI.create(api.url() + "/apis/resource.k8s.io/v1/" + path))
            .header("Content-Type", "application/json")
            .method(method, HttpRequest.BodyPublishers.ofString(body.toString()))
            .build();
    try (HttpClient client = HttpClient.newBuilder().proxy(HttpClient.Builder.NO_PROXY).build()) {
      return client.send(request, HttpResponse.BodyHandlers.ofString()).body();
    }
  }
}

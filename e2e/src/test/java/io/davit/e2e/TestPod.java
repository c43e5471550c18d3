package io.davit.e2e;

import java.util.List;
import java.util.function.Consumer;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/** The manifest of a pod that the node can run: one sleeping container, named {@code main}. */
final class TestPod {
  private static final String BASE =
      """
      {"apiVersion": "v1", "kind": "Pod", "metadata": {},
       "spec": {"hostNetwork": true, "terminationGracePeriodSeconds": 1, "containers": [
         {"name": "main", "image": "localhost/busybox:test", "imagePullPolicy": "Never"}]}}
      """;

  private final ObjectNode pod = (ObjectNode) JsonMapper.shared().readTree(BASE);
  private final ObjectNode container = (ObjectNode) pod.at("/spec/containers/0");

  static TestPod named(String name) {
    return new TestPod().edit(pod -> pod.withObject("/metadata").put("name", name));
  }

  private TestPod() {}

  String name() {
    return pod.at("/metadata/name").asString();
  }

  /** Sets a limit, which is also the request unless that is set. */
  TestPod limit(String resource, Object quantity) {
    container.withObject("/resources/limits").put(resource, quantity.toString());
    return this;
  }

  TestPod request(String resource, Object quantity) {
    container.withObject("/resources/requests").put(resource, quantity.toString());
    return this;
  }

  /** Gives the container the devices of an existing ResourceClaim. */
  TestPod claim(String claim) {
    pod.withArray("/spec/resourceClaims")
        .addObject()
        .put("name", claim)
        .put("resourceClaimName", claim);
    container.withArray("/resources/claims").addObject().put("name", claim);
    return this;
  }

  TestPod label(String key, String value) {
    pod.withObject("/metadata/labels").put(key, value);
    return this;
  }

  TestPod annotation(String key, String value) {
    pod.withObject("/metadata/annotations").put(key, value);
    return this;
  }

  TestPod command(String... words) {
    ArrayNode command = container.putArray("command");
    List.of(words).forEach(command::add);
    return this;
  }

  /** Skips the scheduler, so that the kubelet alone decides whether the pod fits. */
  TestPod boundTo(String node) {
    pod.withObject("/spec").put("nodeName", node);
    return this;
  }

  /** Changes anything else. */
  TestPod edit(Consumer<ObjectNode> change) {
    change.accept(pod);
    return this;
  }

  String manifest() {
    return pod.toString();
  }
}

package io.davit.e2e;

import java.util.List;
import java.util.function.Consumer;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/**
 * The manifest of a pod that the node can run. It begins with one sleeping container, named {@code
 * main}. Resources, claims and commands go to the container that was added last.
 */
final class TestPod {
  private static final String BASE =
      """
      {"apiVersion": "v1", "kind": "Pod", "metadata": {},
       "spec": {"hostNetwork": true, "terminationGracePeriodSeconds": 1}}
      """;

  private final ObjectNode pod = (ObjectNode) JsonMapper.shared().readTree(BASE);
  private ObjectNode container;

  static TestPod named(String name) {
    return new TestPod().edit(pod -> pod.withObject("/metadata").put("name", name));
  }

  private TestPod() {
    container("main");
  }

  /** Adds a sleeping container. */
  TestPod container(String name) {
    return add("/spec/containers", name);
  }

  /** Adds an init container, which ends at once unless it is given a command. */
  TestPod initContainer(String name) {
    return add("/spec/initContainers", name).command("true");
  }

  /** Adds a sleeping native sidecar. */
  TestPod sidecar(String name) {
    return add("/spec/initContainers", name).editContainer(c -> c.put("restartPolicy", "Always"));
  }

  private TestPod add(String list, String name) {
    container = pod.withArray(list).addObject().put("name", name);
    container.put("image", "localhost/busybox:test").put("imagePullPolicy", "Never");
    return this;
  }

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

  /** Sets a limit of the whole pod, which is also its request. */
  TestPod podLimit(String resource, Object quantity) {
    pod.withObject("/spec/resources/limits").put(resource, quantity.toString());
    pod.withObject("/spec/resources/requests").put(resource, quantity.toString());
    return this;
  }

  /** Gives the container the devices of an existing ResourceClaim. */
  TestPod claim(String claim) {
    return claim("resourceClaimName", claim);
  }

  /** Gives the container the devices of a claim that is made from a ResourceClaimTemplate. */
  TestPod claimFromTemplate(String template) {
    return claim("resourceClaimTemplateName", template);
  }

  private TestPod claim(String source, String name) {
    ArrayNode claims = pod.withArray("/spec/resourceClaims");
    if (!claims.findValuesAsString("name").contains(name)) {
      claims.addObject().put("name", name).put(source, name);
    }
    container.withArray("/resources/claims").addObject().put("name", name);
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

  /** Gives the pod a network of its own. */
  TestPod podNetwork() {
    pod.withObject("/spec").remove("hostNetwork");
    return this;
  }

  TestPod editContainer(Consumer<ObjectNode> change) {
    change.accept(container);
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

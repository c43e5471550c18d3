package io.davit.e2e;

import static org.awaitility.Awaitility.await;

import io.davit.testkit.KubeletVersion;
import io.davit.testkit.contract.KubeletContract;
import java.nio.file.Path;
import java.util.Optional;
import org.junit.jupiter.api.extension.RegisterExtension;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

/** Holds the real kubelet to the tests that the fake one passes. */
@AlsoOn134
class KubeletContractIT extends KubeletContract {
  @RegisterExtension static final RealNode node = new RealNode();

  @Override
  protected KubeletVersion version() {
    return RealNode.is134() ? KubeletVersion.V1_34 : KubeletVersion.V1_37;
  }

  @Override
  protected Path root() {
    return RealNode.KUBELET_DIR;
  }

  @Override
  protected void restartKubelet() {
    node.nodectl("restart", "kubelet");
  }

  @Override
  protected Counts counts(String resource) {
    JsonNode status = node.get("node", RealNode.NAME).path("status");
    return new Counts(
        status.path("capacity").path(resource).asInt(0),
        status.path("allocatable").path(resource).asInt(0));
  }

  @Override
  protected String runPod(String name, String resource, int initCount, int count) {
    TestPod pod = TestPod.named(name).boundTo(RealNode.NAME).limit(resource, count);
    if (initCount > 0) {
      pod.edit(manifest -> {
        ObjectNode init = (ObjectNode) manifest.at("/spec/containers/0").deepCopy();
        init.put("name", "init").putArray("command").add("true");
        init.withObject("/resources/limits").put(resource, initCount);
        manifest.withArray("/spec/initContainers").add(init);
      });
    }
    node.create(pod);
    return await()
        .until(
            () -> node.get("pod", name).path("status"),
            status -> !status.path("phase").asString().equals("Pending"))
        .path("message")
        .asString("");
  }

  @Override
  protected String runPodWithClaim(String name, String driver) {
    node.apply(
        """
        apiVersion: resource.k8s.io/v1
        kind: DeviceClass
        metadata: {name: %1$s}
        spec: {selectors: [{cel: {expression: 'device.driver == "%2$s"'}}]}
        ---
        apiVersion: resource.k8s.io/v1
        kind: ResourceSlice
        metadata: {name: %1$s}
        spec:
          driver: %2$s
          allNodes: true # so that the kubelet does not delete it
          pool: {name: %1$s, generation: 1, resourceSliceCount: 1}
          devices: [{name: gpu}]
        ---
        apiVersion: resource.k8s.io/v1
        kind: ResourceClaim
        metadata: {name: %1$s}
        spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: %1$s}}]}}
        """
            .formatted(name, driver));
    node.create(TestPod.named(name).claim(name));
    return await().until(() -> outcomeOf(name), Optional::isPresent).orElseThrow();
  }

  private static Optional<String> outcomeOf(String pod) {
    if (node.get("pod", pod).at("/status/phase").asString().equals("Running")) {
      return Optional.of("");
    }
    String failures = "reason=FailedPrepareDynamicResources,involvedObject.name=" + pod;
    return node.get("events", "--field-selector", failures).at("/items/0/message").asStringOpt();
  }

  @Override
  protected void deletePod(String name) {
    node.deletePod(name);
  }
}

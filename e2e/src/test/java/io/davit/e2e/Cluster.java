package io.davit.e2e;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** A kubelet, a runtime and an API server as a fault run needs them, fake or real. */
interface Cluster extends AutoCloseable {
  /** A pod as the API server has it. {@code Running} means that the kubelet has admitted it. */
  record Pod(String uid, String phase, boolean deleted) {}

  /** A resource as the kubelet has it. */
  record Supply(int capacity, int allocatable) {}

  Path kubeletDir();

  Path kubeconfig();

  void stopKubelet();

  void startKubelet();

  void stopRuntime();

  void startRuntime();

  void stopApiServer();

  void startApiServer();

  /** Whether pods and profiles can be changed now. */
  boolean isWritable();

  /** Creates a pod that asks for nothing, and returns its UID. */
  String createPod(String name, Map<String, String> annotations);

  /**
   * Creates a pod with a card, the QRM resource and a claim of its own name for this DRA device,
   * and returns its UID.
   */
  String createHolder(String name, String device);

  /** Begins to delete a pod or, if forced, removes it at once. It may be gone already. */
  void deletePod(String name, boolean forced);

  void deleteClaim(String name);

  /** Changes the profile {@code default/web} and then the CNC, as Katalyst's controller does. */
  void publishProfile(String hash);

  /** Lets several claims share the first device of each slice, as its driver never said. */
  void editSlices();

  /** The limit that holds for a holder's container, or 0. */
  long memoryLimit(String name) throws IOException;

  Map<String, Pod> pods();

  Supply supply(String resource);

  List<JsonNode> slices();

  /** The CustomNodeResource, or an empty object. */
  JsonNode nodeResource();

  @Override
  void close();

  static ObjectNode claim(String name, String podUid, String device) {
    return json(
        """
        {"apiVersion": "resource.k8s.io/v1", "kind": "ResourceClaim",
         "metadata": {"namespace": "default", "name": "%1$s"},
         "spec": {"devices": {"requests": [{"name": "dev", "exactly": {"deviceClassName": "any"}}]}},
         "status": {"reservedFor": [{"resource": "pods", "name": "%1$s", "uid": "%2$s"}],
           "allocation": {"devices": {"results": [
             {"request": "dev", "driver": "%3$s", "pool": "%4$s", "device": "%5$s"}]}}}}
        """
            .formatted(name, podUid, FaultPlugins.DRIVER, RealNode.NAME, device));
  }

  static ObjectNode profile(String hash) {
    return json(
        """
        {"apiVersion": "workload.katalyst.kubewharf.io/v1alpha1", "kind": "ServiceProfileDescriptor",
         "metadata": {"namespace": "default", "name": "web",
           "annotations": {"spd.katalyst.kubewharf.io/config.hash": "%s"}},
         "spec": {"targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}}
        """
            .formatted(hash));
  }

  static ObjectNode nodeConfig(String hash) {
    return json(
        """
        {"apiVersion": "config.katalyst.kubewharf.io/v1alpha1", "kind": "CustomNodeConfig",
         "metadata": {"name": "%s"},
         "status": {"serviceProfileConfigList": [{
           "configType": {"group": "", "version": "", "resource": ""},
           "configNamespace": "default", "configName": "web", "hash": "%s"}]}}
        """
            .formatted(RealNode.NAME, hash));
  }

  static ObjectNode json(String text) {
    return JsonMapper.shared().readValue(text, ObjectNode.class);
  }
}

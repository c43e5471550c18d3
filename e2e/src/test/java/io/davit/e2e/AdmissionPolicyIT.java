package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

/** With the token of a manifest's pod, the API server lets only that pod's node be changed. */
@AlsoOn134
class AdmissionPolicyIT {
  @RegisterExtension static final RealNode node = new RealNode();

  private static final String HERE = RealNode.NAME;
  private static final String THERE = "node-2";

  @BeforeAll
  static void addAnotherNode() {
    node.installKatalystCrds();
    node.apply("apiVersion: v1\nkind: Node\nmetadata: {name: %s}".formatted(THERE));
  }

  @Test
  void aDriverWritesOnlyItsOwnSlicesOnItsOwnNode() {
    String token = tokenOf("dra-driver");

    assertRefused(token, "of its own node, node-1", "create", "-f", slice("a", THERE, "dra"));
    assertRefused(token, "dra.drivers", "create", "-f", slice("b", HERE, "other"));
    as(token, "create", "-f", slice("own", HERE, "dra")).awaitSuccess();
    node.kubectl("create", "-f", slice("foreign", THERE, "dra"));
    assertRefused(token, "of its own node", "delete", "resourceslice", "foreign", "--wait=false");
    as(token, "delete", "resourceslice", "own", "--wait=false").awaitSuccess();
  }

  @Test
  void aDriverWritesOnlyTheStatusOfClaimsOnItsOwnNode() {
    String token = tokenOf("dra-driver");
    for (String owner : List.of(THERE, HERE)) {
      String claim =
          file(
              """
              apiVersion: resource.k8s.io/v1
              kind: ResourceClaim
              metadata: {name: %1$s}
              spec: {devices: {requests: [{name: one, exactly: {deviceClassName: any}}]}}
              status:
                allocation:
                  devices: {results: [{request: one, driver: dra.example.com, pool: %1$s, device: a}]}
                  nodeSelector:
                    nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [%1$s]}]}]
              """
                  .formatted(owner));
      node.kubectl("create", "-f", claim);
      String[] write = {"replace", "--subresource=status", "-f", claim};
      node.kubectl(write);
      if (owner.equals(HERE)) {
        as(token, write).awaitSuccess();
      } else {
        assertRefused(token, "only the resourceclaims of its own node", write);
      }
    }
  }

  @Test
  void anAgentChangesOnlyItsOwnNodeAndEvictsOnlyItsPods() {
    String token = tokenOf("agent");
    node.create(TestPod.named("near").boundTo(HERE));
    node.create(TestPod.named("far").boundTo(THERE));

    assertRefused(token, "only the nodes of its own node", taint(THERE));
    assertRefused(token, "only the customnoderesources of", "create", "-f", nodeResource(THERE));
    assertRefused(token, "evict only the pods of its own node", evict("far", "?dryRun=All"));
    assertRefused(token, "evict only the pods of its own node", evict("far", ""));
    assertThat(node.get("pod", "far").at("/metadata/deletionTimestamp").isMissingNode()).isTrue();

    as(token, taint(HERE)).awaitSuccess();
    as(token, "create", "-f", nodeResource(HERE)).awaitSuccess();
    as(token, evict("near", "")).awaitSuccess();
    node.kubectl(evict("far", ""));
  }

  @Test
  void aTokenOfNoPodChangesNothing() {
    tokenOf("agent");
    String unbound = node.kubectl("create", "token", Release.NAMESPACE, "davit-agent").strip();

    assertRefused(unbound, "own node, (none)", taint(HERE));
  }

  /** The pod has no image here, and so never runs. */
  private static String tokenOf(String manifest) {
    Release.manifest(node, manifest);
    String name = "davit-" + manifest;
    String pods =
        "/api/v1/namespaces/kube-system/pods?fieldSelector=spec.nodeName%%3D%s,spec.serviceAccountName%%3D%s"
            .formatted(HERE, name);
    String pod =
        await()
            .until(
                () -> node.api(pods).at("/items/0/metadata/name").asString(""), n -> !n.isEmpty());
    return node.kubectl(
            "create",
            "token",
            Release.NAMESPACE,
            name,
            "--bound-object-kind=Pod",
            "--bound-object-name=" + pod)
        .strip();
  }

  /** A new policy takes a moment to come into force, so the first tries change nothing. */
  private static void assertRefused(String token, String why, String... args) {
    List<String> tentative = new ArrayList<>(List.of(args));
    if (!tentative.contains("--raw")) {
      tentative.add("--dry-run=server");
    }
    await()
        .untilAsserted(() -> {
          Program kubectl = as(token, tentative.toArray(String[]::new));
          assertThat(kubectl.awaitExit()).isOne();
          assertThat(kubectl.stderr()).contains("ValidatingAdmissionPolicy", why);
        });
  }

  private static Program as(String token, String... args) {
    Launch kubectl = Launch.of("kubectl", "--token=" + token);
    kubectl.command.addAll(List.of(args));
    return node.start(kubectl);
  }

  private static String[] taint(String name) {

    return new String[] {
      "apply",
      "--server-side",
      "--force-conflicts",
      "-f",
      file(
          """
          apiVersion: v1
          kind: Node
          metadata: {name: %s}
          spec: {taints: [{key: tried, effect: PreferNoSchedule}]}
          """
              .formatted(name))
    };
  }

  private static String[] evict(String pod, String query) {

    String path = "/api/v1/namespaces/default/pods/" + pod + "/eviction" + query;
    return new String[] {
      "create",
      "--raw",
      path,
      "-f",
      file(
          "{\"apiVersion\": \"policy/v1\", \"kind\": \"Eviction\", \"metadata\": {\"name\": \"%s\"}}"
              .formatted(pod))
    };
  }

  private static String slice(String name, String owner, String driver) {
    return file(
        """
        apiVersion: resource.k8s.io/v1
        kind: ResourceSlice
        metadata: {name: %s}
        spec: {nodeName: %s, driver: %s.example.com, pool: {name: pool, generation: 1, resourceSliceCount: 1}}
        """
            .formatted(name, owner, driver));
  }

  private static String nodeResource(String name) {
    return file(
        """
        apiVersion: node.katalyst.kubewharf.io/v1alpha1
        kind: CustomNodeResource
        metadata: {name: %s}
        """
            .formatted(name));
  }

  private static String file(String content) {
    return node.write("object", content).toString();
  }
}

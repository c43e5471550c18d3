package io.davit.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import java.nio.file.Path;
import java.util.Set;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/**
 * The pod of a DaemonSet in {@code deploy/}. The node has no controller manager, service-account
 * admission or pod network, so this does their parts.
 */
final class DeployedPod implements AutoCloseable {
  static final Path DEPLOY = Path.of("../deploy").toAbsolutePath().normalize();
  private static final String NAMESPACE = "--namespace=kube-system";

  // The node has no private copy of these, so they move into its own directory.
  private static final Set<String> MACHINE_DIRS = Set.of("/var/lib/davit", "/opt/katalyst");

  private final RealNode node;
  private final String name;
  private final ObjectNode container;

  /** Applies a manifest and creates its pod. */
  DeployedPod(RealNode node, String manifest) {
    this(node, manifest, manifest, container -> {});
  }

  private DeployedPod(RealNode node, String manifest, String name, Consumer<ObjectNode> change) {
    this.node = node;
    this.name = name;
    node.kubectl("apply", "--validate=strict", "-f", DEPLOY.resolve(manifest + ".yaml").toString());
    ObjectNode pod =
        (ObjectNode) node.get(NAMESPACE, "daemonset", "davit-" + manifest).at("/spec/template");
    pod.put("apiVersion", "v1").put("kind", "Pod");
    pod.withObject("/metadata").put("name", name).put("namespace", "kube-system");
    ObjectNode spec = pod.withObject("/spec").put("hostNetwork", true);
    container = (ObjectNode) spec.at("/containers/0");
    if (spec.has("serviceAccountName")) {
      mountCredentials(spec);
    }
    for (JsonNode host : spec.findValues("hostPath")) {
      String path = host.path("path").asString();
      if (MACHINE_DIRS.contains(path)) {
        ((ObjectNode) host).put("path", node.dir() + path);
      }
    }
    change.accept(container);
    node.apply(pod.toString());
  }

  /** Another command in the pod for Katalyst's kinds. Pods share the node's ports here. */
  static DeployedPod katalystPlugin(RealNode node, String command, int port) {
    return new DeployedPod(
        node,
        "katalyst-plugin",
        command,
        container -> {
          ((ArrayNode) container.get("args")).set(0, command).set(1, "--http-port=" + port);
          container.withObject("/ports/0").put("containerPort", port);
        });
  }

  private void mountCredentials(ObjectNode spec) {
    String authority = name + "-ca";
    Path certificate = node.dir().resolve("certs/apiserver.crt");
    node.kubectl("create", NAMESPACE, "configmap", authority, "--from-file=ca.crt=" + certificate);
    spec.withArray("/volumes")
        .add(
            json(
                """
                {"name": "api", "projected": {"sources": [
                  {"serviceAccountToken": {"path": "token"}}, {"configMap": {"name": "%s"}}]}}
                """
                    .formatted(authority)));
    container
        .withArray("/volumeMounts")
        .addObject()
        .put("name", "api")
        .put("mountPath", "/var/run/secrets/kubernetes.io/serviceaccount");
    ArrayNode env = container.withArray("/env");
    env.addObject().put("name", "KUBERNETES_SERVICE_HOST").put("value", "127.0.0.1");
    env.addObject().put("name", "KUBERNETES_SERVICE_PORT").put("value", "6443");
  }

  /** Waits for the manifest's own probes to pass. */
  DeployedPod awaitReady() {
    await()
        .failFast(this::assertNeverRestarted)
        .untilAsserted(
            () -> assertThat(status().path("ready").asBoolean(false)).as(this::describe).isTrue());
    return this;
  }

  /** Checks that it ran throughout, from its class cache, with 30 % of its limit to spare. */
  void assertFits() {
    assertNeverRestarted();
    String id = status().path("containerID").asString().replace("containerd://", "");
    String pid = find(node.run("ctr", "-n", "k8s.io", "tasks", "list"), id + "\\s+(\\d+)");
    long peakMib =
        Long.parseLong(find(node.run("cat", "/proc/" + pid + "/status"), "VmHWM:\\s+(\\d+)")) >> 10;
    long limitMib =
        Long.parseLong(find(container.at("/resources/limits/memory").asString(), "(\\d+)Mi"));
    System.out.printf("%s: peak %d MiB of %d%n", name, peakMib, limitMib);

    assertThat(peakMib).as("peak MiB of %s", name).isLessThanOrEqualTo(limitMib * 7 / 10);
    assertThat(node.run("cat", "/proc/" + pid + "/maps")).contains("app.jsa");
    assertThat(find(node.run("cat", "/proc/" + pid + "/mounts"), "(?m)^\\S+ / \\S+ (r[ow])"))
        .isEqualTo("ro");
    assertThat(log())
        .doesNotContain(
            "RBAC", "Read-only", "NoClassDefFound", "ERROR", "WARNING", "PlatformDependent");
  }

  private void assertNeverRestarted() {
    assertThat(status().path("restartCount").asInt(0)).as(this::describe).isZero();
  }

  private JsonNode status() {
    return node.get(NAMESPACE, "pod", name).at("/status/containerStatuses/0");
  }

  private String describe() {
    return name + ": " + status() + "\n" + log();
  }

  private String log() {
    return node.run("sh", "-c", "cat /var/log/pods/kube-system_$0_*/main/* || true", name);
  }

  @Override
  public void close() {
    System.out.println(log());
    node.kubectl("delete", NAMESPACE, "pod", name);
  }

  private static JsonNode json(String text) {
    return JsonMapper.shared().readTree(text);
  }

  private static String find(String text, String regex) {
    Matcher found = Pattern.compile(regex).matcher(text);
    assertThat(found.find()).as("%s in %s", regex, text).isTrue();
    return found.group(1);
  }
}
